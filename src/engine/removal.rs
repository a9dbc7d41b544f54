//! Removes the objects of a phase, round by round.

use std::{cell::RefCell, collections::HashSet, rc::Rc};

use tokio::time::Instant;

use super::{
    Engine, Halt,
    round::{Round, Target},
};
use crate::{
    cluster::Change, model::Record, select::Decisions, store::Scope, terminal::Progress, text,
};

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
            let expected = self.ready(&self.decisions(), phase);
            if expected.is_empty() {
                return Ok(());
            }
            let mut batch = self.confirm(expected, phase).await?;
            // An object that changed after the pass's backup is saved again. That is a write and
            // can take long, so the batch is then confirmed by another read.
            let changed = batch.iter().map(|(_, record)| record);
            let changed: Vec<_> = changed.filter(|one| self.needs_backup(one)).cloned().collect();
            if !changed.is_empty() {
                self.back_up(changed.iter()).await?;
                let changing = changed.iter().filter_map(|record| self.attempts.count(record));
                let changing: Vec<_> = changing.collect();
                self.give_up(changing);
                batch = self.confirm(batch, phase).await?;
                batch.retain(|(_, record)| !self.needs_backup(record));
            }
            self.delete(phase, &batch).await?;
            self.await_release(batch.into_iter().map(|(_, record)| record).collect()).await?;
        }
    }

    /// Those of `expected` that are still ready after a fresh read of all that could hold them.
    async fn confirm(&mut self, expected: Vec<Target>, phase: usize) -> Result<Vec<Target>, Halt> {
        let holders = self.holders_of(expected.iter().map(|(_, record)| record));
        let expected: HashSet<_> = expected.into_iter().map(|(_, one)| one.uid.clone()).collect();
        let decisions = self.refresh(&holders).await?;
        let mut batch = self.ready(&decisions, phase);
        batch.retain(|(_, record)| expected.contains(&record.uid));
        Ok(batch)
    }

    /// The reads that show everything that could hold these objects.
    pub(super) fn holders_of<'r>(&self, held: impl Iterator<Item = &'r Rc<Record>>) -> Vec<Scope> {
        let kinds: HashSet<_> = held.map(|record| record.kind).collect();
        let can_hold = |user| kinds.iter().any(|&kind| self.extension.can_hold(user, kind));
        self.context.catalog.scopes(can_hold)
    }

    /// What may be deleted now, unit by unit. Groups that are partly removed come first.
    fn ready(&self, decisions: &Decisions, phase: usize) -> Vec<Target> {
        let ready = decisions.removals().filter(|(record, removal)| {
            removal.ready
                && removal.phase <= phase
                && record.group().is_none_or(|group| self.extension.is_cleared(group))
        });
        let mut batch: Vec<_> = ready.map(|(one, removal)| (removal.unit, one.clone())).collect();
        batch.sort_by_cached_key(|(unit, record)| {
            let is_begun =
                record.group().is_some_and(|one| self.journal.begun_groups.contains(one));
            (!is_begun, *unit, record.group().cloned())
        });
        batch
    }

    async fn delete(&mut self, phase: usize, batch: &[Target]) -> Result<(), Halt> {
        let super::Context { plan, catalog, budget, .. } = self.context;
        let due: Vec<_> = batch.iter().filter(|(_, one)| !one.is_terminating).cloned().collect();
        let Some((_, first)) = due.first() else { return Ok(()) };
        let objects = text::count(due.len(), &catalog.resource_of(first).kind);
        let label = format!("phase {} of {}: deleting {objects}", phase + 1, plan.phases.len());
        let mut progress = Progress::new(label, due.len());
        let round = Round::start(budget, self.pace.clone(), self.journal.begun_groups.clone());
        let round = RefCell::new(round);

        let units = due.chunk_by(|a, b| a.0 == b.0).take_while(|_| !round.borrow().is_over());
        let targets = units.filter(|unit| round.borrow_mut().admits(unit)).flatten().cloned();
        let deletion = |record: &Record| {
            let propagation = plan.phases[record.phase?].propagation;
            (!record.is_terminating).then_some(Change::Delete(propagation))
        };
        let on_deleted = |record: &Record| {
            tracing::debug!("deleted {}", catalog.name_of(record));
            round.borrow_mut().note_deleted(record);
            progress.advance();
        };
        let failed = self.write_units(targets, deletion, on_deleted).await?;
        let round = round.into_inner();
        (self.pace, self.journal.begun_groups) = (round.pace, round.begun_groups);
        self.give_up(failed.into_iter().chain(round.too_late));
        Ok(())
    }
}
