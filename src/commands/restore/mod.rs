//! The command `restore`: undoes a run from its backup.
//!
//! A round visits the kinds in order. It reads a kind's objects, and sends each object the one
//! write that it needs next. Rounds repeat until a round has nothing to write. So the last round is
//! the read-back, and a restore that was killed can simply be run again.
//!
//! - A deleted object is recreated, with its owners and its volume if those exist. A `status` comes
//!   back only for a kind that has no status subresource. A Service gets a new automatic address or
//!   port only if another Service has its own.
//! - A queue or flavor that only Kueue's finalizer keeps is recreated, and then forwarders are
//!   replaced. Nothing is removed for an object that the server would refuse.
//! - For any other Terminating object, the restore waits up to `SWEEP_FINALIZER_GRACE`.

mod batch;
mod create;
mod entry;
mod fields;
mod generated;
mod lists;
mod live;
mod order;

mod round;
mod saved;
mod slices;
mod step;
mod summary;
mod volumes;

use std::{rc::Rc, time::Duration};

pub use self::summary::Summary;
use self::{entry::Contents, round::Rounds};
use crate::{
    backup::stored,
    cluster::{Budget, Cluster, Waiting},
    config::Settings,
    engine::Halt,
    kueue,
    output::text,
};

/// The memory that a backup may take, however low `SWEEP_MAX_BACKUP` is.
const LEAST_ROOM: usize = 512 << 20;

pub struct Options {
    /// Where the backups are.
    pub namespace: String,
    pub only_namespace: Option<String>,
    pub overwrite: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy)]
pub struct Restore<'a> {
    pub cluster: &'a Cluster,
    pub settings: &'a Settings,
    pub budget: &'a Budget,
    pub options: &'a Options,
}

impl Restore<'_> {
    pub async fn list(self) -> Result<Summary, Halt> {
        let namespace = &self.options.namespace;
        Ok(Summary::of_backups(namespace, &stored::list(self.cluster, namespace, None).await?))
    }

    pub async fn undo(self, run: &str) -> Result<Summary, Halt> {
        let mut contents = self.load(run).await?;
        // Before any write, since a restore that fails or is interrupted has no summary.
        summary::trust_warnings(&contents).iter().for_each(|warning| tracing::warn!("{warning}"));
        let mut rounds = Rounds::new(self);
        rounds.run(&mut contents, "restoring").await?;
        while !self.options.dry_run && !rounds.is_settled() {
            self.wait_for_obstacles(&mut rounds, &mut contents).await?;
            rounds.run(&mut contents, "reading back").await?;
        }
        let still_inactive = self.reactivate_work(&contents).await?;
        contents.problems.extend(still_inactive);
        Ok(Summary::of_restore(&contents, self.options.dry_run))
    }

    async fn load(self, run: &str) -> Result<Contents, Halt> {
        let Options { namespace, only_namespace, .. } = self.options;
        let Some(backup) =
            stored::list(self.cluster, namespace, Some(run)).await?.remove(run).map(Rc::new)
        else {
            return Err(Halt::Invalid(format!(
                "the namespace {namespace} has no backup of the run {run}; \
                 `upgrade-sweep restore -n NAMESPACE` lists the backups of a namespace"
            )));
        };
        let mut copies = saved::Copies::default();
        let (parts, mut problems) = backup.usable_parts();
        let most = usize::try_from(self.settings.max_backup)
            .unwrap_or(usize::MAX)
            .saturating_mul(8)
            .max(LEAST_ROOM);
        for (part, name) in parts.into_iter().enumerate() {
            let add = |index, copy| copies.add((part, index), copy).map(|()| copies.weight <= most);
            problems.extend(backup.read(self.cluster, name, |_| true, add).await?.err());
            if copies.weight > most {
                return Err(Halt::CannotStart(format!(
                    "the backup would take more than {} of memory; if its run had a higher SWEEP_MAX_BACKUP, set that again",
                    text::bytes(most as u64)
                )));
            }
        }
        let wanted = copies.into_objects().filter(|saved| {
            saved
                .key
                .namespace()
                .zip(only_namespace.as_deref())
                .is_none_or(|(own, only)| own == only)
        });
        let contents = Contents::new(wanted, problems, backup);
        if let Some(only) = only_namespace
            && !contents.entries().any(|entry| entry.saved.is_about_namespace(only))
            && contents.problems.is_empty()
        {
            return Err(Halt::Invalid(format!(
                "--only-namespace {only}: the backup has nothing of that namespace"
            )));
        }
        Ok(contents)
    }

    /// A killed run can leave work deactivated. Returns what could not be activated.
    async fn reactivate_work(self, contents: &Contents) -> Result<Vec<String>, Halt> {
        let mut types = contents.kinds.iter().map(|kind| &kind[0].saved.type_name);
        let Some(queues) = types.find(|own| kueue::restore::is_queue(own) && !self.options.dry_run)
        else {
            return Ok(Vec::new());
        };
        let (namespace, window) = (
            self.options.only_namespace.as_deref(),
            self.budget.retry_window(self.settings.drain_timeout),
        );
        Ok(kueue::restore::reactivate_workloads(self.cluster, queues, namespace, window).await?)
    }

    /// Retries only the kinds that are waiting, until one makes progress or none waits.
    async fn wait_for_obstacles(
        self,
        rounds: &mut Rounds<'_>,
        contents: &mut Contents,
    ) -> Result<(), Halt> {
        let mut waiting = Waiting::default();
        while let Some(until) = rounds.waits_until() {
            let count = contents.entries().filter(|entry| entry.status.may_pass()).count();
            waiting.pause(&text::count(count, "object"), Duration::ZERO, until).await;
            rounds.retry_waiting(contents).await?;
        }
        Ok(())
    }
}
