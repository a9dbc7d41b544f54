//! Removes the objects of a phase, round by round.

use std::{cell::RefCell, collections::HashSet, rc::Rc};

use tokio::time::Instant;

use super::{
    Engine, Halt,
    round::{Round, Target},
};
use crate::{cluster::Change, model::Record, select::Decisions, terminal::Progress, text};

/// An orphan that may go in this round. See [`crate::decide::Removal`].
struct Due {
    level: usize,
    unit: usize,
    record: Rc<Record>,
}

impl Engine<'_> {
    /// Also removes the objects of earlier phases that had to wait for this one.
    pub async fn remove_phase(&mut self, phase: usize) -> Result<(), Halt> {
        let started = Instant::now();
        let removed = self.remove_in_rounds(phase).await;
        self.note_time(phase, started.elapsed());
        removed
    }

    async fn remove_in_rounds(&mut self, phase: usize) -> Result<(), Halt> {
        loop {
            let decisions = self.decisions();
            let expected = self.due(&decisions, phase);
            let departing: Vec<_> = decisions.awaited(phase).cloned().collect();
            drop(decisions);
            if expected.is_empty() && departing.is_empty() {
                return Ok(());
            } else if expected.is_empty() {
                self.await_departure(departing).await?;
                continue;
            }
            let mut batch = self.confirm(expected, phase).await?;
            // An object that changed after the pass's backup is saved again. That is a write and
            // can take long, so the batch is then confirmed by another read.
            if self.back_up_changed(batch.iter().map(|due| &due.record)).await? {
                batch = self.confirm(batch, phase).await?;
                retain_in_order(&mut batch, |record| !self.needs_backup(record));
            }
            let reached = self.delete(phase, &batch).await?;
            self.await_release(batch.drain(..reached).map(|due| due.record).collect()).await?;
        }
    }

    /// Those of `expected` that are still due after a fresh read of all that could hold them.
    async fn confirm(&mut self, expected: Vec<Due>, phase: usize) -> Result<Vec<Due>, Halt> {
        let decisions = self.refresh_holders_of(expected.iter().map(|due| &due.record)).await?;
        let expected: HashSet<_> = expected.iter().map(|due| &due.record.uid).collect();
        let mut batch = self.due(&decisions, phase);
        retain_in_order(&mut batch, |record| expected.contains(&record.uid));
        Ok(batch)
    }

    /// What may be deleted now, by level and then by unit. Groups that are partly removed come first.
    fn due(&self, decisions: &Decisions, phase: usize) -> Vec<Due> {
        let due = decisions.removals().filter(|(record, removal)| {
            removal.phase <= phase
                && record.group().is_none_or(|one| self.extension.is_cleared(one))
        });
        let due = due.filter_map(|(record, removal)| {
            Some(Due { level: removal.level?, unit: removal.unit, record: record.clone() })
        });
        let mut batch: Vec<_> = due.collect();
        batch.sort_by_cached_key(|Due { level, unit, record }| {
            let is_begun =
                record.group().is_some_and(|one| self.journal.begun_groups.contains(one));
            (*level, !is_begun, *unit, record.group().cloned())
        });
        batch
    }

    /// Goes on to the next level only once all of the last is gone. Returns how many it reached.
    async fn delete(&mut self, phase: usize, batch: &[Due]) -> Result<usize, Halt> {
        let super::Context { plan, catalog, budget, .. } = self.context;
        let mut alive = batch.iter().filter(|due| !due.record.is_terminating);
        let count = alive.clone().count();
        let mut progress = alive.next().map(|first| {
            let objects = text::count(count, &catalog.resource_of(&first.record).kind);
            Progress::new(
                format!("phase {} of {}: deleting {objects}", phase + 1, plan.phases.len()),
                count,
            )
        });
        let round = Round::start(budget, self.pace.clone(), self.journal.begun_groups.clone());
        let round = RefCell::new(round);
        let deletion = |record: &Record| {
            let propagation = plan.phases[record.phase?].propagation;
            (!record.is_terminating).then_some(Change::Delete(propagation))
        };
        let mut on_deleted = |record: &Record| {
            tracing::debug!("deleted {}", catalog.name_of(record));
            round.borrow_mut().note_deleted(record);
            progress.iter_mut().for_each(Progress::advance);
        };
        let mut reached = 0;
        for level in batch.chunk_by(|a, b| a.level == b.level) {
            let alive = level.iter().filter(|due| !due.record.is_terminating);
            let alive: Vec<Target> = alive.map(|due| (due.unit, due.record.clone())).collect();
            let units = alive.chunk_by(|a, b| a.0 == b.0).take_while(|_| !round.borrow().is_over());
            let targets = units.filter(|unit| round.borrow_mut().admits(unit)).flatten().cloned();
            let failed = self.write_units(targets, deletion, &mut on_deleted).await?;
            self.give_up(failed);
            reached += level.len();
            if level
                .iter()
                .any(|due| self.last_seen().get(due.record.kind, &due.record.key).is_some())
            {
                break;
            }
        }
        let round = round.into_inner();
        (self.pace, self.journal.begun_groups) = (round.pace, round.begun_groups);
        self.give_up(round.too_late);
        Ok(reached)
    }
}

/// Also drops the levels above one that loses an object, since they may be waiting for it.
fn retain_in_order(batch: &mut Vec<Due>, is_wanted: impl Fn(&Record) -> bool) {
    let last = batch.iter().find(|due| !is_wanted(&due.record)).map_or(usize::MAX, |due| due.level);
    batch.retain(|due| due.level <= last && is_wanted(&due.record));
}
