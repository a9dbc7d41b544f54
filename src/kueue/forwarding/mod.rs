//! Forwarding: a removed LocalQueue is recreated on the successor of its ClusterQueue. Work names
//! its LocalQueue, so Kueue then starts the work in the new queue, and no Job or Pod has to be
//! edited.

mod entries;
mod forwarders;
mod names;
mod record;
mod replace;
mod stored;
mod templates;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    rc::Rc,
};

pub use self::{entries::entries_of, templates::read_templates};
use self::{
    names::PoolNames,
    record::Entries,
    stored::{RecordError, Stored},
};
use super::{
    Engine,
    objects::KueueKind,
    pools::{Pool, Queues, successor},
};
use crate::{
    engine::{Context, Failed, Halt},
    model::{Key, StayReason, Uid},
};

pub const QUEUES_AND_WORK: [KueueKind; 3] =
    [KueueKind::LocalQueue, KueueKind::ClusterQueue, KueueKind::Workload];

#[derive(Default)]
pub struct Forwarding {
    /// `None` if the record cannot be read. Only a run that forwards nothing tolerates that.
    record: Option<Stored<Entries>>,
    /// `None` if the run forwards nothing.
    names: Option<Stored<PoolNames>>,
    /// Every LocalQueue that the record has listed during this run, with its old ClusterQueue.
    listed: BTreeMap<Key, Rc<str>>,
    /// The entries that this run itself has asked for.
    added: BTreeSet<Key>,
    /// The entries whose namespace is gone or Terminating.
    without_namespace: BTreeSet<Key>,
    /// The forwarders that this run has made, with the old pool if the LocalQueue was hand-made.
    pub made: BTreeMap<Key, Option<Rc<str>>>,
    /// Why a forwarder could not be made.
    refused: BTreeMap<Key, String>,
    pub has_made_placeholders: bool,
    /// The Workloads on a missing LocalQueue that a live queue had admitted before the run began.
    /// They have not moved in this run.
    pub moved_earlier: HashSet<Uid>,
}

impl Forwarding {
    /// Reads the records. Returns whether there are forwarders to make.
    pub async fn start(&mut self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        let Context { settings, catalog, .. } = engine.context;
        if !catalog.has_kueue() {
            return Ok(false);
        }
        self.read_record(engine.context).await?;
        if settings.forwards() {
            self.names = Some(Stored::read(engine.context).await.map_err(halt)?);
        }
        let has_work_to_watch = self.has_work_to_watch(engine.queues());
        if has_work_to_watch {
            engine.store.read(&catalog.kueue_scopes(&QUEUES_AND_WORK)).await?;
        }
        let may_lose_a_queue =
            engine.queues().all(KueueKind::LocalQueue).any(|queue| queue.is_selected());
        if settings.forwards() && (has_work_to_watch || may_lose_a_queue) {
            engine.rules.templates = read_templates(engine.context.cluster, None).await?;
        }
        engine.rules.chosen_successors = self.chosen_successors(engine.queues());
        let queues = engine.queues();
        let admitted =
            queues.work().filter(|work| work.is_admitted() && queues.runs_in_live_queue(work));
        let without_queue = admitted.filter(|work| queues.local_queue_of(work).is_none());
        self.moved_earlier = without_queue.map(|work| work.uid.clone()).collect();
        Ok(!self.missing_forwarders(queues).is_empty())
    }

    /// A chosen successor is kept, even when a second queue comes to match the rule.
    fn chosen_successors(&self, queues: Queues<'_>) -> HashMap<Rc<str>, Rc<str>> {
        let forwarders = queues.all(KueueKind::LocalQueue);
        let shown = forwarders
            .filter_map(|queue| Some((queue.forwarded()?.from.clone(), queue.pool()?.clone())));
        let recorded = self.pool_names().into_iter().flat_map(PoolNames::successors);
        shown.chain(recorded).collect()
    }

    /// Saves what these pools' LocalQueues will need. Returns false if it had to give up on a pool.
    pub async fn record_pools(&mut self, engine: &mut Engine<'_>, pools: &[&Pool]) -> bool {
        if let Err(error) =
            self.update_names(engine, |all| pools.iter().for_each(|pool| all.add(pool))).await
        {
            engine.give_up(unrecorded(pools.iter().copied(), &error));
            return false;
        }
        let named = engine.queues().named_by_work();
        let by_pool = pools.iter().map(|&pool| (pool, entries_of(engine.queues(), pool, &named)));
        let by_pool: Vec<_> = by_pool.collect();
        let new: Entries = by_pool.iter().flat_map(|(_, entries)| entries.clone()).collect();
        self.added.extend(new.keys().cloned());
        let Err(error) = self.update_record(engine.context, |all| entries::merge(all, &new)).await
        else {
            return true;
        };
        if !engine.context.settings.forwards() {
            self.continue_without_record(engine.context, &error);
            return true;
        }
        let with_entries = by_pool.iter().filter(|(_, entries)| !entries.is_empty());
        engine.give_up(unrecorded(with_entries.map(|&(pool, _)| pool), &error));
        false
    }

    /// Makes the forwarders that are still missing, also for work that came during the run.
    pub async fn catch_up(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        self.record_late_work(engine.context, engine.queues()).await?;
        self.make_forwarders(engine).await
    }

    /// Whether any work may be on a LocalQueue that a run has removed or forwarded.
    pub fn has_work_to_watch(&self, queues: Queues<'_>) -> bool {
        !self.listed.is_empty()
            || self.pool_names().is_some_and(|names| !names.is_empty())
            || queues.all(KueueKind::LocalQueue).any(|queue| queue.forwarded().is_some())
    }

    /// Drops the entries that the last read of the queues and the work shows to be no longer
    /// needed.
    pub async fn prune(&mut self, engine: &mut Engine<'_>) {
        let (queues, named) = (engine.queues(), engine.queues().named_by_work());
        let mut done: Entries =
            self.record.iter().flat_map(|record| record.entries.clone()).collect();
        // A replacement for an evicted Pod may not have its Workload yet, so this run keeps what it
        // has added.
        done.retain(|key, entry| {
            let is_needed = entry.wanted || named.contains(key) || self.added.contains(key);
            !is_needed
                || self.without_namespace.contains(key)
                || entries::is_settled(queues, key, entry)
        });
        let prune = |all: &mut Entries| all.retain(|key, entry| done.get(key) != Some(entry));
        let pruned = self.update_record(engine.context, prune).await;
        let restored = self.pool_names().map(|names| names.restored(queues)).unwrap_or_default();
        let pruned = pruned.and(self.update_names(engine, |all| all.forget(&restored)).await);

        if let Err(error) = pruned {
            engine
                .context
                .warn(format!("the records of removed LocalQueues are not up to date: {error}"));
        }
    }

    /// The old ClusterQueue of a LocalQueue that this run removed, or that a record lists.
    pub fn old_pool_of<'a>(&'a self, queues: Queues<'a>, local_queue: &Key) -> Option<&'a Rc<str>> {
        let removed =
            queues.kueue.cleared_local_queues.get(local_queue).and_then(|queue| queue.pool());
        removed
            .or_else(|| self.listed.get(local_queue))
            .or_else(|| self.pool_names()?.pool_of(queues, local_queue))
    }

    /// Whether a `default` or a hand-made LocalQueue still waits for a successor that may appear.
    pub fn awaits_a_successor(&self, queues: Queues<'_>) -> bool {
        self.record.iter().flat_map(|record| &record.entries).any(|(key, entry)| {
            entry.wanted
                && (&*key.name == "default" || entry.is_hand_made())
                && queues.local_queue(key).is_none()
                && successor(queues, &entry.cluster_queue).is_err_and(|why| why.may_appear())
        })
    }

    fn pool_names(&self) -> Option<&PoolNames> {
        Some(&self.names.as_ref()?.entries)
    }

    /// Also records each successor that is known by now.
    async fn update_names(
        &mut self,
        engine: &mut Engine<'_>,
        change: impl Fn(&mut PoolNames),
    ) -> Result<(), RecordError> {
        let Some(names) = &mut self.names else { return Ok(()) };
        let change = |all: &mut PoolNames| {
            change(all);
            all.note_successors(engine.queues());
        };
        names.update(engine.context, change).await?;
        engine.rules.chosen_successors = self.chosen_successors(engine.queues());
        Ok(())
    }

    /// Whether a later run will know about this LocalQueue. In a dry run, whether it would.
    pub fn is_recorded(&self, local_queue: &Key, is_dry_run: bool) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| is_dry_run || record.entries.contains_key(local_queue))
    }

    /// Work can arrive on a LocalQueue between the last read and its delete. Another run may also
    /// have added to the record, and been killed.
    async fn record_late_work(
        &mut self,
        context: Context<'_>,
        queues: Queues<'_>,
    ) -> Result<(), Halt> {
        if self.record.is_none() {
            return Ok(());
        }
        if context.settings.forwards() {
            self.read_record(context).await?;
        }
        let named = queues.named_by_work();
        let unlisted = named.iter().filter(|key| !self.listed.contains_key(key));
        let gone = unlisted.filter(|key| queues.local_queue(key).is_none());
        let late = gone.filter_map(|key| {
            let removed = queues.kueue.cleared_local_queues.get(key)?;
            let queue = queues.named(KueueKind::ClusterQueue, removed.pool()?);
            entries::entry_for(queues, removed, queue.map(|queue| queue.uid.clone()), &named)
        });
        let late: Entries = late.collect();
        let updated = self.update_record(context, |all| entries::merge(all, &late)).await;
        updated.or_else(|error| self.fail_unless_optional(context, error))
    }

    async fn read_record(&mut self, context: Context<'_>) -> Result<(), Halt> {
        match Stored::read(context).await {
            Ok(record) => self.record = Some(record),
            Err(RecordError::Request(error)) if error.is_transient() => return Err(error.into()),
            Err(error) => return self.fail_unless_optional(context, error),
        }
        self.note_listed();
        Ok(())
    }

    async fn update_record(
        &mut self,
        context: Context<'_>,
        change: impl Fn(&mut Entries),
    ) -> Result<(), RecordError> {
        let Some(record) = &mut self.record else { return Ok(()) };
        let updated = record.update(context, change).await;
        self.note_listed();
        updated
    }

    fn note_listed(&mut self) {
        let entries = self.record.iter().flat_map(|record| &record.entries);
        self.listed.extend(entries.map(|(key, entry)| (key.clone(), entry.cluster_queue.clone())));
    }

    fn fail_unless_optional(
        &mut self,
        context: Context<'_>,
        error: RecordError,
    ) -> Result<(), Halt> {
        if context.settings.forwards() {
            return Err(halt(error));
        }
        self.continue_without_record(context, &error);
        Ok(())
    }

    fn continue_without_record(&mut self, context: Context<'_>, error: &RecordError) {
        self.record = None;
        context.warn(format!(
            "later runs can neither name nor forward work that is left waiting: {error}"
        ));
    }
}

fn halt(error: RecordError) -> Halt {
    match error {
        RecordError::Request(error) => error.into(),
        _ => Halt::NotForwarded(error.to_string()),
    }
}

/// A pool stays if later runs would not know its LocalQueues.
fn unrecorded<'p>(pools: impl Iterator<Item = &'p Pool>, error: &RecordError) -> Failed {
    let reason = StayReason::WriteFailed(
        format!("its LocalQueues could not be recorded: {error}").into(),
        None,
    );
    pools.filter_map(Pool::first_part).map(|part| (part.clone(), reason.clone())).collect()
}
