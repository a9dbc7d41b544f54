//! Sends the patch of a phase to the objects that it would change.

use std::{collections::HashSet, rc::Rc};

use tokio::time::Instant;

use super::{Engine, Halt};
use crate::{
    cluster::Change,
    model::{Record, StayReason, Uid},
    select::Decisions,
    text,
};

const NOT_STORED: &str = "the server took the patch, but did not store it; \
    the kind may lack one of its fields, or a webhook may undo it";

impl Engine<'_> {
    /// Returns whether it has patched anything. A pass patches each object once.
    pub(super) async fn patch_phase(&mut self, phase: usize) -> Result<bool, Halt> {
        let started = Instant::now();
        let mut done = HashSet::new();
        let patched = self.patch_in_rounds(phase, &mut done).await;
        self.note_time(phase, started.elapsed());
        patched.map(|()| !done.is_empty())
    }

    async fn patch_in_rounds(&mut self, phase: usize, done: &mut HashSet<Uid>) -> Result<(), Halt> {
        let own = |decisions: &Decisions| -> Vec<_> {
            let own = decisions.to_patch().filter(|patch| patch.phase == phase);
            own.map(|patch| patch.record.clone()).collect()
        };
        // Objects that appear later are the next pass's, or a stream of them would never end this.
        let in_pass: HashSet<_> =
            own(&self.decisions()).iter().map(|one| one.uid.clone()).collect();
        let due = |decisions: &Decisions, done: &HashSet<Uid>| {
            let mut batch = own(decisions);
            batch.retain(|one| in_pass.contains(&one.uid) && !done.contains(&one.uid));
            batch
        };
        loop {
            let expected = due(&self.decisions(), done);
            if expected.is_empty() {
                return Ok(());
            }
            let batch = due(&self.refresh(&self.scopes_of(&expected)).await?, done);
            if !self.back_up_changed(batch.iter()).await? {
                self.patch(phase, batch, done).await?;
            }
        }
    }

    async fn patch(
        &mut self,
        phase: usize,
        batch: Vec<Rc<Record>>,
        done: &mut HashSet<Uid>,
    ) -> Result<(), Halt> {
        let super::Context { plan, catalog, .. } = self.context;
        let Some((first, patch)) = batch.first().zip(plan.phases[phase].patch.as_ref()) else {
            return Ok(());
        };
        let objects = text::count(batch.len(), &catalog.resource_of(first).kind);
        tracing::info!("phase {} of {}: patching {objects}", phase + 1, plan.phases.len());
        let change =
            |record: &Record| record.due_patch(phase).map(|_| Change::Patch(patch.clone().into()));
        let mut answered = HashSet::new();
        let targets = batch.iter().cloned().enumerate();
        let failed =
            self.write_units(targets, change, |one| _ = answered.insert(one.uid.clone())).await?;
        self.give_up(failed);
        for record in batch {
            let Some(now) = self.last_seen().latest(&record).cloned() else { continue };
            // With a lost reply, only the object's new state shows that the patch has arrived.
            match (now.due_patch(phase), answered.contains(&record.uid)) {
                (Some(_), false) => {}
                (Some(still), true) if !still.is_close => {
                    self.give_up([(record, StayReason::WriteFailed(NOT_STORED.into()))]);
                }
                _ => {
                    done.insert(record.uid.clone());
                    self.backup.note_change(record.digest, now.digest);
                    let patched = self.pass.patched.entry(record.uid.clone());
                    patched.or_insert((record, Default::default())).1.insert(phase);
                }
            }
        }
        Ok(())
    }
}
