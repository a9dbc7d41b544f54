//! One round: each kind is read, and each of its objects gets its next step.

use futures::{StreamExt, stream};
use tokio::{sync::Semaphore, time::Instant};

use super::{
    Restore,
    batch::Batch,
    entry::{Contents, Entry, MOST_WRITES, Status},
    slices,
};
use crate::{
    backup,
    cluster::{Cause, Error},
    kueue,
    output::{Progress, text},
};

/// How much the objects that are being written at once may take, parsed.
const MOST_PARSED_WEIGHT: usize = 32 << 20;

pub struct Rounds<'a> {
    restore: Restore<'a>,
    has_written: bool,
    /// When to stop waiting for blocked entries, and for retried entries. A write extends both.
    deadlines: [Instant; 2],
    /// The latest deadline for which an entry is waiting.
    awaited: Option<Instant>,
}

impl<'a> Rounds<'a> {
    pub fn new(restore: Restore<'a>) -> Self {
        Self { restore, has_written: false, deadlines: deadlines(restore), awaited: None }
    }

    /// `None` if there is no reason to pause before the next round.
    pub fn waits_until(&self) -> Option<Instant> {
        self.awaited.filter(|&until| !self.has_written && Instant::now() < until)
    }

    pub fn is_settled(&self) -> bool {
        !self.has_written && self.waits_until().is_none()
    }

    pub async fn run(&mut self, contents: &mut Contents, label: &str) -> Result<(), Error> {
        let total = contents.entries().count();
        let label = if self.restore.options.dry_run { "comparing" } else { label };
        let mut progress =
            Progress::new(format!("{label} {}", text::count(total, "object")), total);
        self.visit_kinds(contents, Some(&mut progress)).await
    }

    pub async fn retry_waiting(&mut self, contents: &mut Contents) -> Result<(), Error> {
        self.visit_kinds(contents, None).await
    }

    /// Without `progress`, it skips the kinds that have no waiting entry.
    async fn visit_kinds(
        &mut self,
        contents: &mut Contents,
        mut progress: Option<&mut Progress>,
    ) -> Result<(), Error> {
        let is_saved =
            |kind: &str| contents.entries().any(|entry| *entry.saved.type_name.kind == *kind);
        let adds_kinds = is_saved("CustomResourceDefinition") || is_saved("APIService");
        let queues =
            contents.entries().filter(|entry| kueue::restore::is_queue(&entry.saved.type_name));
        let saved_queues = queues.map(|entry| entry.saved.key.clone()).collect();
        let volumes =
            contents.entries().filter(|entry| entry.saved.type_name.is("", "PersistentVolume"));
        let saved_volumes = volumes.map(|entry| entry.saved.key.clone()).collect();
        let parsing = Semaphore::new(MOST_PARSED_WEIGHT);
        let slices = contents.kinds.iter_mut().flat_map(|kind| {
            let slices = slices::of(kind);
            let is_one_of_many = slices.len() > 1;
            slices.into_iter().map(move |slice| (slice, is_one_of_many))
        });
        for (entries, is_one_of_many) in slices {
            if progress.is_none() && !entries.iter().any(|entry| entry.status.may_pass()) {
                continue;
            }
            let was_unloaded = entries.iter().any(|entry| entry.saved.json.is_none());
            slices::load(self.restore.cluster, &contents.backup, entries).await?;
            let batch = match Batch::read(
                self.restore,
                entries,
                is_one_of_many,
                &saved_queues,
                &saved_volumes,
            )
            .await
            {
                Err(error) if error.is_transient() => return Err(error),
                batch => batch,
            };

            let type_name = entries[0].saved.type_name.clone();
            let unserved =
                || format!("the cluster does not serve its kind in {}", type_name.api_version);
            let advance = async |entry: &mut Entry| {
                let Some(json) = &entry.saved.json else { return Ok(()) };
                let weight = backup::weight(json.as_bytes()).min(MOST_PARSED_WEIGHT);
                let _turn = parsing.acquire_many(weight as u32).await;
                entry.status = match &batch {
                    Ok(Some(batch)) => {
                        batch.advance(entry).await.or_else(|error| status_after(error, entry))?
                    }
                    Ok(None) if adds_kinds && self.restore.options.dry_run => Status::Unverified,
                    Ok(None) if adds_kinds => Status::Obstructed(unserved()),
                    Ok(None) => Status::Failed(unserved()),
                    Err(error) => Status::Failed(error.to_string()),
                };
                Ok::<_, Error>(())
            };
            let mut steps = stream::iter(&mut *entries)
                .map(advance)
                .buffer_unordered(self.restore.settings.concurrency);
            while steps.next().await.transpose()?.is_some() {
                progress.iter_mut().for_each(|progress| progress.advance());
            }
            drop(steps);
            if was_unloaded {
                entries.iter_mut().for_each(|entry| entry.saved.unload());
            }
        }
        self.has_written =
            contents.entries().any(|entry| matches!(entry.status, Status::Unverified));
        if self.has_written {
            self.deadlines = deadlines(self.restore);
        }
        let deadline = |entry: &Entry| match entry.status {
            Status::Obstructed(_) => Some(self.deadlines[0]),
            Status::Retrying(_) => Some(self.deadlines[1]),
            _ => None,
        };
        self.awaited = contents.entries().filter_map(deadline).max();
        Ok(())
    }
}

fn deadlines(Restore { settings, budget, .. }: Restore<'_>) -> [Instant; 2] {
    [settings.finalizer_grace, settings.drain_timeout].map(|wanted| budget.end_of_wait(wanted))
}

/// Only a timeout of the whole restore is fatal. Any other error fails just that object.
fn status_after(error: Error, entry: &mut Entry) -> Result<Status, Error> {
    Ok(match error.cause {
        Cause::OutOfTime => return Err(error),
        // Another writer was faster, or the reply to an earlier attempt was lost.
        Cause::Conflict | Cause::AlreadyExists | Cause::Gone
            if entry.attempts + 1 < MOST_WRITES =>
        {
            entry.attempts += 1;
            Status::Unverified
        }
        Cause::Transient => Status::Retrying(error.to_string()),
        Cause::NotServed => Status::Obstructed(error.to_string()),
        _ => {
            entry.was_refused = true;
            Status::Failed(error.to_string())
        }
    })
}
