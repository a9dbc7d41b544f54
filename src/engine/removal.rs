//! Removes the objects of a phase, round by round.
//!
//! Each object gets its own DELETE. The garbage collector removes only 20 a second, and
//! `deletecollection` can neither select on most fields nor take a precondition for each object.

use std::{cell::RefCell, collections::HashSet, rc::Rc};

use super::{
    Context, Engine, Halt, Saver,
    finalizers::Release,
    holders::scopes_of,
    round::{Round, UnitMember},
    waits::await_departure,
};
use crate::{
    cluster::Change,
    config::plan::Propagation,
    decide::{Decisions, DrainRules},
    model::Record,
    output::Progress,
};

/// An orphan that may be deleted in this round. See [`crate::decide::Removal`].
struct ReadyOrphan {
    level: usize,
    unit: usize,
    record: Rc<Record>,
}

pub struct PhaseRemoval<'e, 'a, R> {
    pub engine: &'e mut Engine<'a, R>,
    pub saver: &'e mut Saver<'a>,
    pub phase: usize,
}

impl<R: DrainRules> PhaseRemoval<'_, '_, R> {
    /// Also removes the objects of earlier phases that had to wait for this phase.
    pub async fn run(mut self) -> Result<(), Halt> {
        let mut candidates = self.candidates();
        // A decision covers all objects, so it is skipped where the phase has nothing left.
        while self.has_orphans() {
            let mut expected = std::mem::take(&mut candidates);
            if expected.is_empty() {
                let decisions = self.engine.decisions();
                expected = records(self.ready(&decisions));
                let departing: Vec<_> = decisions.awaited(self.phase).cloned().collect();
                drop(decisions);
                if expected.is_empty() && departing.is_empty() {
                    return Ok(());
                } else if expected.is_empty() {
                    let staying = await_departure(&mut self.engine.store, departing).await?;
                    self.engine.give_up(staying);
                    continue;
                }
            }
            let mut batch = self.confirm(expected).await?;
            // An object that changed after the pass's backup is saved again. That is a write and
            // can take long, so the batch is then confirmed by another read.
            if self.engine.save_changed(self.saver, batch.iter().map(|ready| &ready.record)).await?
            {
                batch = self.confirm(records(batch)).await?;
                retain_in_order(&mut batch, |record| !self.saver.needs_backup(record));
            }
            self.engine.announce_contents(batch.iter().map(|ready| &ready.record));
            let reached = self.delete(&batch).await?;
            let held: Vec<_> = batch.drain(..reached).map(|ready| ready.record).collect();
            let released = self.children_left_by(&held);
            Release { engine: self.engine, held }.run().await?;
            self.engine.store.read(&scopes_of(self.engine.context.catalog, &released)).await?;
        }
        Ok(())
    }

    /// What the first round confirms, if that is plain without a decision: the phase's own orphans,
    /// where nothing of an earlier phase is left and none needs a drain. Otherwise it is empty.
    fn candidates(&self) -> Vec<Rc<Record>> {
        let state = &self.engine.state;
        let orphans: Vec<_> = self.orphans().cloned().collect();
        let is_plain = |orphan: &Rc<Record>| {
            orphan.phase == Some(self.phase)
                && orphan.pool().is_none()
                && state.pass.remaining.as_ref().is_some_and(|all| all.contains(&orphan.uid))
        };
        if state.setbacks.dead_webhooks.is_empty() && orphans.iter().all(is_plain) {
            orphans
        } else {
            Vec::new()
        }
    }

    /// The orphans of this phase and of earlier phases.
    fn orphans(&self) -> impl Iterator<Item = &Rc<Record>> {
        let records = self.engine.store.last_seen().records();
        records.filter(|record| record.phase.is_some_and(|phase| phase <= self.phase))
    }

    fn has_orphans(&self) -> bool {
        !self.engine.state.setbacks.dead_webhooks.is_empty() || self.orphans().next().is_some()
    }

    /// The objects that lose one of these owners, which may change what later phases decide on
    /// them.
    fn children_left_by(&self, owners: &[Rc<Record>]) -> Vec<Rc<Record>> {
        let phases = &self.engine.context.plan.phases;
        let leaves_children = |owner: &&Rc<Record>| {
            owner.phase.is_some_and(|phase| phases[phase].propagation == Propagation::Orphan)
        };
        let owners: HashSet<_> =
            owners.iter().filter(leaves_children).map(|owner| &owner.uid).collect();
        if owners.is_empty() {
            return Vec::new();
        }
        let children = self.engine.store.last_seen().records().filter(|child| {
            child.excerpt.is_some() && child.owners.iter().any(|owner| owners.contains(&owner.uid))
        });
        children.cloned().collect()
    }

    /// The objects of `expected` that are still ready after a fresh read of all that could hold
    /// them.
    async fn confirm(&mut self, expected: Vec<Rc<Record>>) -> Result<Vec<ReadyOrphan>, Halt> {
        let decisions = self.engine.refresh_holders_of(expected.iter()).await?;
        let expected: HashSet<_> = expected.iter().map(|record| &record.uid).collect();
        let mut batch = self.ready(&decisions);
        retain_in_order(&mut batch, |record| expected.contains(&record.uid));
        Ok(batch)
    }

    /// What may be deleted now, by level and then by unit. Pools that are partly removed come first.
    fn ready(&self, decisions: &Decisions) -> Vec<ReadyOrphan> {
        let ready = decisions.removals().filter(|(record, removal)| {
            removal.phase <= self.phase
                && record
                    .pool()
                    .is_none_or(|pool| self.engine.state.pass.cleared_pools.contains(pool))
        });
        let ready = ready.filter_map(|(record, removal)| {
            Some(ReadyOrphan { level: removal.level?, unit: removal.unit, record: record.clone() })
        });
        let mut batch: Vec<_> = ready.collect();
        let is_moved_ahead = |ready: &ReadyOrphan| {
            ready.level == 0 && self.engine.state.setbacks.dead_webhooks.contains(&ready.record.uid)
        };
        if batch.iter().any(is_moved_ahead) {
            batch.retain(is_moved_ahead);
        }
        batch.sort_by_cached_key(|ReadyOrphan { level, unit, record }| {
            let is_begun = record
                .pool()
                .is_some_and(|pool| self.engine.state.deletes.begun_pools.contains(pool));
            (*level, !is_begun, *unit, record.pool().cloned())
        });
        batch
    }

    /// Deletes level by level, and stops after a level that is not entirely gone. Returns the
    /// number of objects in the levels that it reached.
    async fn delete(&mut self, batch: &[ReadyOrphan]) -> Result<usize, Halt> {
        let Context { plan, catalog, budget, .. } = self.engine.context;
        let alive = batch.iter().map(|ready| &ready.record).filter(|record| !record.is_terminating);
        let count = alive.clone().count();
        let mut progress = (count > 0).then(|| {
            let objects = catalog.count(alive);
            Progress::new(
                format!("phase {} of {}: deleting {objects}", self.phase + 1, plan.phases.len()),
                count,
            )
        });
        let round =
            Round::start(budget, self.engine.pace(), self.engine.state.deletes.begun_pools.clone());
        let round = RefCell::new(round);
        let deletion = |record: &Record| {
            let propagation = plan.phases[record.phase?].propagation;
            (!record.is_terminating).then_some(Change::Delete(propagation))
        };
        let mut on_deleted = |record: &Rc<Record>, _: &_| {
            tracing::debug!("deleted {}", catalog.name_of(record));
            round.borrow_mut().note_deleted(record);
            progress.iter_mut().for_each(Progress::advance);
        };
        let mut reached = 0;
        for level in batch.chunk_by(|a, b| a.level == b.level) {
            let alive = level.iter().filter(|ready| !ready.record.is_terminating);
            let alive: Vec<UnitMember> =
                alive.map(|ready| (ready.unit, ready.record.clone())).collect();
            let units = alive.chunk_by(|a, b| a.0 == b.0).take_while(|_| !round.borrow().is_over());
            let targets = units.filter(|unit| round.borrow_mut().admits(unit)).flatten().cloned();
            let failed = self.engine.write_units(targets, deletion, &mut on_deleted).await?;
            self.engine.give_up(failed);
            reached += level.len();
            if level.iter().any(|ready| {
                self.engine.store.last_seen().get(ready.record.kind, &ready.record.key).is_some()
            }) {
                break;
            }
        }
        let round = round.into_inner();
        (self.engine.pace, self.engine.state.deletes.begun_pools) = (round.pace, round.begun_pools);
        self.engine.give_up(round.too_late);
        Ok(reached)
    }
}

fn records(batch: Vec<ReadyOrphan>) -> Vec<Rc<Record>> {
    batch.into_iter().map(|ready| ready.record).collect()
}

/// If a level loses an object, the higher levels are dropped too, since they may be waiting for it.
fn retain_in_order(batch: &mut Vec<ReadyOrphan>, is_wanted: impl Fn(&Record) -> bool) {
    let last = batch
        .iter()
        .find(|ready| !is_wanted(&ready.record))
        .map_or(usize::MAX, |ready| ready.level);
    batch.retain(|ready| ready.level <= last && is_wanted(&ready.record));
}
