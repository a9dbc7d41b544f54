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
    cluster::Change, config::plan::Propagation, decide::Decisions, model::Record, output::Progress,
};

/// An orphan that may go in this round. See [`crate::decide::Removal`].
struct Due {
    level: usize,
    unit: usize,
    record: Rc<Record>,
}

pub struct PhaseRemoval<'e, 'a> {
    pub engine: &'e mut Engine<'a>,
    pub saver: &'e mut Saver<'a>,
    pub phase: usize,
}

impl PhaseRemoval<'_, '_> {
    /// Also removes the objects of earlier phases that had to wait for this one.
    pub async fn run(mut self) -> Result<(), Halt> {
        loop {
            let decisions = self.engine.decisions();
            let expected = self.due(&decisions);
            let departing: Vec<_> = decisions.awaited(self.phase).cloned().collect();
            drop(decisions);
            if expected.is_empty() && departing.is_empty() {
                return Ok(());
            } else if expected.is_empty() {
                await_departure(self.engine, departing).await?;
                continue;
            }
            let mut batch = self.confirm(expected).await?;
            // An object that changed after the pass's backup is saved again. That is a write and
            // can take long, so the batch is then confirmed by another read.
            if self.saver.save_changed(self.engine, batch.iter().map(|due| &due.record)).await? {
                batch = self.confirm(batch).await?;
                retain_in_order(&mut batch, |record| !self.saver.needs_backup(record));
            }
            self.engine.announce_contents(batch.iter().map(|due| &due.record));
            let reached = self.delete(&batch).await?;
            let held: Vec<_> = batch.drain(..reached).map(|due| due.record).collect();
            let released = self.children_left_by(&held);
            Release { engine: self.engine, held }.run().await?;
            self.engine.read(&scopes_of(self.engine.context.catalog, &released)).await?;
        }
    }

    /// The objects that lose one of these owners, and that the next phases may then judge anew.
    fn children_left_by(&self, owners: &[Rc<Record>]) -> Vec<Rc<Record>> {
        let phases = &self.engine.context.plan.phases;
        let leaves_children = |owner: &&Rc<Record>| {
            owner.phase.is_some_and(|phase| phases[phase].propagation == Propagation::Orphan)
        };
        let owners: HashSet<_> =
            owners.iter().filter(leaves_children).map(|owner| &owner.uid).collect();
        let children = self.engine.last_seen().records().filter(|child| {
            child.excerpt.is_some() && child.owners.iter().any(|owner| owners.contains(&owner.uid))
        });
        children.cloned().collect()
    }

    /// Those of `expected` that are still due after a fresh read of all that could hold them.
    async fn confirm(&mut self, expected: Vec<Due>) -> Result<Vec<Due>, Halt> {
        let decisions =
            self.engine.refresh_holders_of(expected.iter().map(|due| &due.record)).await?;
        let expected: HashSet<_> = expected.iter().map(|due| &due.record.uid).collect();
        let mut batch = self.due(&decisions);
        retain_in_order(&mut batch, |record| expected.contains(&record.uid));
        Ok(batch)
    }

    /// What may be deleted now, by level and then by unit. Pools that are partly removed come first.
    fn due(&self, decisions: &Decisions) -> Vec<Due> {
        let due = decisions.removals().filter(|(record, removal)| {
            removal.phase <= self.phase
                && record
                    .pool()
                    .is_none_or(|pool| self.engine.state.pass.cleared_pools.contains(pool))
        });
        let due = due.filter_map(|(record, removal)| {
            Some(Due { level: removal.level?, unit: removal.unit, record: record.clone() })
        });
        let mut batch: Vec<_> = due.collect();
        let goes_first = |due: &Due| {
            due.level == 0 && self.engine.state.setbacks.dead_webhooks.contains(&due.record.uid)
        };
        if batch.iter().any(goes_first) {
            batch.retain(goes_first);
        }
        batch.sort_by_cached_key(|Due { level, unit, record }| {
            let is_begun = record
                .pool()
                .is_some_and(|pool| self.engine.state.deletes.begun_pools.contains(pool));
            (*level, !is_begun, *unit, record.pool().cloned())
        });
        batch
    }

    /// Deletes level by level, and stops after a level that is not all gone. Returns how many
    /// objects the levels up to there have.
    async fn delete(&mut self, batch: &[Due]) -> Result<usize, Halt> {
        let Context { plan, catalog, budget, .. } = self.engine.context;
        let alive = batch.iter().map(|due| &due.record).filter(|record| !record.is_terminating);
        let count = alive.clone().count();
        let mut progress = (count > 0).then(|| {
            let objects = catalog.count(alive);
            Progress::new(
                format!("phase {} of {}: deleting {objects}", self.phase + 1, plan.phases.len()),
                count,
            )
        });
        let round = Round::start(
            budget,
            self.engine.pace.clone(),
            self.engine.state.deletes.begun_pools.clone(),
        );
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
            let alive = level.iter().filter(|due| !due.record.is_terminating);
            let alive: Vec<UnitMember> = alive.map(|due| (due.unit, due.record.clone())).collect();
            let units = alive.chunk_by(|a, b| a.0 == b.0).take_while(|_| !round.borrow().is_over());
            let targets = units.filter(|unit| round.borrow_mut().admits(unit)).flatten().cloned();
            let failed = self.engine.write_units(targets, deletion, &mut on_deleted).await?;
            self.engine.give_up(failed);
            reached += level.len();
            if level
                .iter()
                .any(|due| self.engine.last_seen().get(due.record.kind, &due.record.key).is_some())
            {
                break;
            }
        }
        let round = round.into_inner();
        (self.engine.pace, self.engine.state.deletes.begun_pools) = (round.pace, round.begun_pools);
        self.engine.give_up(round.too_late);
        Ok(reached)
    }
}

/// Also drops the levels above one that loses an object, since they may be waiting for it.
fn retain_in_order(batch: &mut Vec<Due>, is_wanted: impl Fn(&Record) -> bool) {
    let last = batch.iter().find(|due| !is_wanted(&due.record)).map_or(usize::MAX, |due| due.level);
    batch.retain(|due| due.level <= last && is_wanted(&due.record));
}
