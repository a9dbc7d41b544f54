//! Forwarding: a removed LocalQueue is made again on the successor of its ClusterQueue. Work names
//! its LocalQueue, so Kueue then starts it in the new queue, and no Job or Pod has to be edited.

mod entries;
mod forwarders;
mod names;
mod record;
mod stored;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

pub use self::entries::entries_of;
use self::{
    names::PoolNames,
    record::Entries,
    stored::{RecordError, Stored},
};
use crate::{
    config::Forward,
    engine::{Context, Engine, Halt},
    model::{Key, Record, StayReason, kueue::KueueKind},
    pools::{Pool, Queues},
};

pub const QUEUES_AND_WORK: [KueueKind; 3] =
    [KueueKind::LocalQueue, KueueKind::ClusterQueue, KueueKind::Workload];

#[derive(Default)]
pub struct Forwarding {
    /// `None` if it cannot be read, which a run that forwards nothing can do without.
    record: Option<Stored<Entries>>,
    /// `None` if the run forwards nothing. An error is told once there are names to record.
    names: Option<Result<Stored<PoolNames>, RecordError>>,
    /// Every LocalQueue that the record has listed during this run, with its old ClusterQueue.
    listed: BTreeMap<Key, Rc<str>>,
    /// The entries that this run itself has asked for.
    added: BTreeSet<Key>,
    /// The entries whose namespace is gone or Terminating.
    without_namespace: BTreeSet<Key>,
    /// The forwarders that this run has made, and whether each replaces a hand-made LocalQueue.
    pub made: BTreeMap<Key, bool>,
    /// Why a forwarder could not be made.
    refused: BTreeMap<Key, String>,
    /// The LocalQueues of every pool that this run has cleared for removal.
    cleared: BTreeMap<Key, Rc<Record>>,
}

impl Forwarding {
    /// Reads the records. Returns whether there are forwarders to make.
    pub async fn start(&mut self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        let Context { settings, catalog, .. } = engine.context;
        if !catalog.has_kueue() {
            return Ok(false);
        }
        self.read_record(engine).await?;
        if settings.forward() != Forward::None {
            self.names = Some(Stored::read(engine.context).await);
        }
        if self.has_work_to_watch(engine.queues()) {
            engine.read(&catalog.kueue_scopes(&QUEUES_AND_WORK)).await?;
        }
        Ok(!self.due_forwarders(engine.queues()).is_empty())
    }

    /// Saves what these pools' LocalQueues will need. Returns false if it had to give up on a pool.
    pub async fn record_pools(&mut self, engine: &mut Engine<'_>, pools: &[&Pool]) -> bool {
        self.record_names(engine, pools).await;
        let named = engine.queues().named_by_work();
        let by_pool = pools.iter().map(|&pool| (pool, entries_of(engine.queues(), pool, &named)));
        let by_pool: Vec<_> = by_pool.collect();
        let new: Entries = by_pool.iter().flat_map(|(_, entries)| entries.clone()).collect();
        self.added.extend(new.keys().cloned());
        let Err(error) = self.update_record(engine.context, |all| entries::merge(all, &new)).await
        else {
            return true;
        };
        if engine.context.settings.forward() == Forward::None {
            self.do_without_the_record(engine, &error);
            return true;
        }
        let reason = StayReason::WriteFailed(
            format!("its LocalQueues could not be recorded: {error}").into(),
        );
        let unrecorded = by_pool.iter().filter(|(_, entries)| !entries.is_empty());
        let parts = unrecorded.filter_map(|(pool, _)| pool.first_part());
        engine.give_up(parts.map(|part| (part.clone(), reason.clone())));
        false
    }

    /// Remembers the LocalQueues of a pool that is about to go, for work that arrives meanwhile.
    pub fn note_cleared(&mut self, pool: &Pool) {
        self.cleared
            .extend(pool.local_queues.iter().map(|queue| (queue.key.clone(), queue.clone())));
    }

    /// Makes the forwarders that are still missing, also for work that came during the run.
    pub async fn catch_up(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        self.record_latecomers(engine).await?;
        self.make_forwarders(engine).await
    }

    /// Whether any work may be on a LocalQueue that a run has removed or forwarded.
    pub fn has_work_to_watch(&self, queues: Queues<'_>) -> bool {
        !self.listed.is_empty()
            || self.pool_names().is_some_and(|names| !names.is_empty())
            || queues.all(KueueKind::LocalQueue).any(|queue| queue.forwarded().is_some())
    }

    /// Drops what the records no longer need, going by the last read of the queues and the work.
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
        let mut pruned = self.update_record(engine.context, prune).await;
        if let Some(Ok(names)) = &mut self.names {
            pruned =
                pruned.and(names.update(engine.context, |all| all.forget_restored(queues)).await);
        }
        if let Err(error) = pruned {
            engine.warn(format!("the forwarding record lists more than it needs to: {error}"));
        }
    }

    /// The old ClusterQueue of a LocalQueue that this run removed, or that a record lists.
    pub fn old_pool_of(&self, queues: Queues<'_>, local_queue: &Key) -> Option<&Rc<str>> {
        let removed = self.cleared.get(local_queue).and_then(|queue| queue.pool());
        removed
            .or_else(|| self.listed.get(local_queue))
            .or_else(|| self.pool_names()?.pool_of(queues, local_queue))
    }

    fn pool_names(&self) -> Option<&PoolNames> {
        Some(&self.names.as_ref()?.as_ref().ok()?.entries)
    }

    /// RBAC that was written for an earlier release does not cover this record, so it is optional.
    async fn record_names(&mut self, engine: &mut Engine<'_>, pools: &[&Pool]) {
        let add = |all: &mut PoolNames| pools.iter().for_each(|pool| all.add(pool));
        if let Some(Ok(names)) = &mut self.names
            && let Err(error) = names.update(engine.context, add).await
        {
            self.names = Some(Err(error));
        }
        if let Some(Err(error)) = self.names.take_if(|names| names.is_err()) {
            engine.warn(format!(
                "a LocalQueue that work names only later will not be forwarded: {error}"
            ));
        }
    }

    /// Whether a later run will know about this LocalQueue. In a dry run, whether it would.
    pub fn is_recorded(&self, local_queue: &Key, is_dry_run: bool) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| is_dry_run || record.entries.contains_key(local_queue))
    }

    /// Work can arrive on a LocalQueue between the last read and its delete. Another run may also
    /// have added to the record, and been killed.
    async fn record_latecomers(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        if self.record.is_none() {
            return Ok(());
        }
        if engine.context.settings.forward() != Forward::None {
            self.read_record(engine).await?;
        }
        let (queues, named) = (engine.queues(), engine.queues().named_by_work());
        let unlisted = named.iter().filter(|key| !self.listed.contains_key(key));
        let gone = unlisted.filter(|key| queues.local_queue(key).is_none());
        let late = gone.filter_map(|key| {
            let removed = self.cleared.get(key)?;
            let queue = queues.named(KueueKind::ClusterQueue, removed.pool()?);
            entries::entry_for(queues, removed, queue.map(|queue| queue.uid.clone()), &named)
        });
        let late: Entries = late.collect();
        let updated = self.update_record(engine.context, |all| entries::merge(all, &late)).await;
        updated.or_else(|error| self.fail_or_do_without(engine, error))
    }

    async fn read_record(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        match Stored::read(engine.context).await {
            Ok(record) => self.record = Some(record),
            Err(RecordError::Request(error)) if error.is_transient() => return Err(error.into()),
            Err(error) => return self.fail_or_do_without(engine, error),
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

    fn fail_or_do_without(
        &mut self,
        engine: &mut Engine<'_>,
        error: RecordError,
    ) -> Result<(), Halt> {
        match error {
            _ if engine.context.settings.forward() == Forward::None => {
                self.do_without_the_record(engine, &error);
                Ok(())
            }
            RecordError::Request(error) => Err(error.into()),
            _ => Err(Halt::NotForwarded(error.to_string())),
        }
    }

    fn do_without_the_record(&mut self, engine: &mut Engine<'_>, error: &RecordError) {
        self.record = None;
        engine.warn(format!(
            "later runs can neither name nor forward work that is left waiting: {error}"
        ));
    }
}
