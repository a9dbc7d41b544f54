//! Forwarding: a removed LocalQueue is made again on the successor of its ClusterQueue. Work names
//! its LocalQueue, so Kueue then starts it in the new queue, and no Job or Pod has to be edited.

mod entries;
mod forwarders;
mod moving;
mod record;
mod successor;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use tokio::time::Instant;

pub use self::forwarders::FORWARDED_LABEL;
use self::record::{Entries, Error, ForwardingRecord};
use super::{Kueue, pools::Pool};
use crate::{
    config::Forward,
    engine::{Engine, Halt},
    model::{Key, StayReason},
    store::Scope,
};

#[derive(Default)]
pub struct Forwarding {
    /// `None` if it cannot be read, which a run that forwards nothing can do without.
    record: Option<ForwardingRecord>,
    /// Every LocalQueue that the record has listed during this run, with its old ClusterQueue.
    listed: BTreeMap<Key, Rc<str>>,
    /// The entries that this run itself has asked for.
    added: BTreeSet<Key>,
    /// The entries whose namespace is gone or Terminating.
    homeless: BTreeSet<Key>,
    /// The forwarders that this run has made, and whether each replaces a hand-made LocalQueue.
    made: BTreeMap<Key, bool>,
    /// Why a forwarder could not be made.
    refused: BTreeMap<Key, String>,
    /// When the wait for successors ends.
    wait_ends: Option<Instant>,
    /// How many pools waited for a successor before the last pass.
    awaited: usize,
}

impl Kueue<'_> {
    /// Reads the record. Returns whether there are forwarders to make.
    pub(super) async fn start_forwarding(&self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        self.read_record(engine).await?;
        if !self.forwarding.borrow().listed.is_empty() {
            engine.read(&self.queues_and_work()).await?;
        }
        Ok(!self.due_forwarders(engine.last_seen()).is_empty())
    }

    /// Saves what these pools' LocalQueues will need. Returns false if it had to give up on a pool.
    pub(super) async fn record_pools(&self, engine: &mut Engine<'_>, pools: &[&Pool]) -> bool {
        let named = self.named_queues(engine.last_seen());
        let by_pool =
            pools.iter().map(|&pool| (pool, self.entries_of(engine.last_seen(), pool, &named)));
        let by_pool: Vec<_> = by_pool.collect();
        let new: Entries = by_pool.iter().flat_map(|(_, entries)| entries.clone()).collect();
        self.forwarding.borrow_mut().added.extend(new.keys().cloned());
        let Err(error) = self.update_record(engine, |all| entries::merge(all, &new)).await else {
            return true;
        };
        if self.settings.forward() == Forward::None {
            self.do_without_the_record(engine, &error);
            return true;
        }
        let reason = StayReason::WriteFailed(
            format!("its LocalQueues could not be recorded: {error}").into(),
        );
        let unrecorded = by_pool.iter().filter(|(_, entries)| !entries.is_empty());
        engine.give_up(
            unrecorded.filter_map(|(pool, _)| Some((pool.parts().next()?.clone(), reason.clone()))),
        );
        false
    }

    /// Makes the forwarders that are still missing, reads what became of the work, and drops the
    /// entries that are no longer needed.
    pub(super) async fn finish_forwarding(&self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        if self.settings.dry_run {
            return Ok(());
        }
        self.record_latecomers(engine).await?;
        if self.forwarding.borrow().listed.is_empty() && self.progress.borrow().evicted.is_empty() {
            return Ok(());
        }
        self.make_forwarders(engine).await?;
        engine.read(&self.queues_and_work()).await?;
        let (snapshot, named) = (engine.last_seen(), self.named_queues(engine.last_seen()));
        let done: Entries = {
            let Forwarding { record, added, homeless, .. } = &*self.forwarding.borrow();
            let entries = record.iter().flat_map(|record| &record.entries);
            // A replacement for an evicted Pod may not have its Workload yet, so this run keeps
            // what it has added.
            let done = entries.filter(|&(key, entry)| {
                let is_needed = entry.wanted || named.contains(key) || added.contains(key);
                !is_needed || homeless.contains(key) || self.is_settled(snapshot, key, entry)
            });
            done.map(|(key, entry)| (key.clone(), entry.clone())).collect()
        };
        let missing = self.missing_forwarders(engine);
        let pruned = self
            .update_record(engine, |all| all.retain(|key, entry| done.get(key) != Some(entry)))
            .await;
        if let Err(error) = pruned {
            engine.warn(format!("the forwarding record lists more than it needs to: {error}"));
        }
        missing
    }

    /// The old ClusterQueue of a LocalQueue that this run removed, or that the record lists.
    pub(super) fn old_pool_of(&self, local_queue: &Key) -> Option<Rc<str>> {
        let removed = self
            .progress
            .borrow()
            .local_queues
            .get(local_queue)
            .and_then(|one| one.group().cloned());
        removed.or_else(|| self.forwarding.borrow().listed.get(local_queue).cloned())
    }

    /// Whether a later run will know about this LocalQueue. In a dry run, whether it would.
    pub(super) fn is_recorded(&self, local_queue: &Key) -> bool {
        let record = &self.forwarding.borrow().record;
        record
            .as_ref()
            .is_some_and(|one| self.settings.dry_run || one.entries.contains_key(local_queue))
    }

    /// Work can arrive on a LocalQueue between the last read and its delete. Another run may also
    /// have added to the record, and been killed.
    async fn record_latecomers(&self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        if !engine.is_past_the_gate() || self.forwarding.borrow().record.is_none() {
            return Ok(());
        }
        if self.settings.forward() != Forward::None {
            self.read_record(engine).await?;
        }
        let (snapshot, named) = (engine.last_seen(), self.named_queues(engine.last_seen()));
        let late: Entries = {
            let (progress, forwarding) = (self.progress.borrow(), self.forwarding.borrow());
            let unlisted = named.iter().filter(|key| !forwarding.listed.contains_key(key));
            let gone = unlisted.filter(|key| snapshot.get(self.kinds.local_queues, key).is_none());
            let removed = gone.filter_map(|key| progress.local_queues.get(key));
            let entry = |one: &Rc<crate::model::Record>| {
                let queue = snapshot.get(self.kinds.cluster_queues, &Key::new(None, one.group()?));
                self.entry_for(one, queue.map(|queue| queue.uid.clone()), &named)
            };
            removed.filter_map(entry).collect()
        };
        match self.update_record(engine, |all| entries::merge(all, &late)).await {
            Err(error) => self.fail_or_do_without(engine, error),
            Ok(()) => Ok(()),
        }
    }

    async fn read_record(&self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        match ForwardingRecord::read(engine.context()).await {
            Ok(record) => {
                self.keep(record);
                Ok(())
            }
            Err(Error::Request(error)) if error.is_transient() => Err(error.into()),
            Err(error) => self.fail_or_do_without(engine, error),
        }
    }

    async fn update_record(
        &self,
        engine: &Engine<'_>,
        change: impl Fn(&mut Entries),
    ) -> Result<(), Error> {
        let Some(mut record) = self.forwarding.borrow().record.clone() else { return Ok(()) };
        let updated = record.update(engine.context(), change).await;
        self.keep(record);
        updated
    }

    fn keep(&self, record: ForwardingRecord) {
        let forwarding = &mut *self.forwarding.borrow_mut();
        let listed =
            record.entries.iter().map(|(key, one)| (key.clone(), one.cluster_queue.clone()));
        forwarding.listed.extend(listed);
        forwarding.record = Some(record);
    }

    fn fail_or_do_without(&self, engine: &mut Engine<'_>, error: Error) -> Result<(), Halt> {
        match error {
            _ if self.settings.forward() == Forward::None => {
                self.do_without_the_record(engine, &error)
            }
            Error::Request(error) => return Err(error.into()),
            _ => return Err(Halt::Unfinished(error.to_string())),
        }
        Ok(())
    }

    fn do_without_the_record(&self, engine: &mut Engine<'_>, error: &Error) {
        self.forwarding.borrow_mut().record = None;
        engine.warn(format!(
            "later runs can neither name nor forward work that is left waiting: {error}"
        ));
    }

    fn queues_and_work(&self) -> Vec<Scope> {
        let kinds = [self.kinds.local_queues, self.kinds.cluster_queues, self.kinds.workloads];
        self.catalog.scopes(|kind| kinds.contains(&kind))
    }
}
