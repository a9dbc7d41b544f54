//! Sends the patch of a phase to the objects that it would change.

use std::{collections::HashSet, rc::Rc};

use super::{Context, Engine, Halt, Saver, holders::scopes_of};
use crate::{
    cluster::Change,
    model::{Record, StayReason, Uid},
    select::Decisions,
    text,
};

const NOT_STORED: &str = "the server took the patch, but did not store it; \
    the kind may lack one of its fields, or a webhook may undo it";

pub struct PhasePatch<'e, 'a> {
    pub engine: &'e mut Engine<'a>,
    pub saver: &'e mut Saver<'a>,
    pub phase: usize,
}

impl PhasePatch<'_, '_> {
    /// Returns whether it has patched anything. A pass patches each object once.
    pub async fn run(mut self) -> Result<bool, Halt> {
        let (phase, catalog, done) = (self.phase, self.engine.context.catalog, &mut HashSet::new());
        let own = |decisions: &Decisions| -> Vec<_> {
            let own = decisions.to_patch().filter(|patch| patch.phase == phase);
            own.map(|patch| patch.record.clone()).collect()
        };
        // Objects that appear later are the next pass's, or a stream of them would never end this.
        let in_pass: HashSet<_> =
            own(&self.engine.decisions()).iter().map(|record| record.uid.clone()).collect();
        let due = |decisions: &Decisions, done: &HashSet<Uid>| {
            let mut batch = own(decisions);
            batch.retain(|record| in_pass.contains(&record.uid) && !done.contains(&record.uid));
            batch
        };
        loop {
            let expected = due(&self.engine.decisions(), done);
            if expected.is_empty() {
                return Ok(!done.is_empty());
            }
            let batch = due(&self.engine.refresh(&scopes_of(catalog, &expected)).await?, done);
            if !self.saver.save_changed(self.engine, batch.iter()).await? {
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
        let Context { plan, catalog, .. } = self.engine.context;
        let Some((first, patch)) = batch.first().zip(plan.phases[phase].patch.as_ref()) else {
            return Ok(());
        };
        let objects = text::count(batch.len(), &catalog.resource_of(first).kind);
        tracing::info!("phase {} of {}: patching {objects}", phase + 1, plan.phases.len());
        let change =
            |record: &Record| record.due_patch(phase).map(|_| Change::Patch(patch.clone().into()));
        let mut answered = HashSet::new();
        let targets = batch.iter().cloned().enumerate();
        let failed = self
            .engine
            .write_units(targets, change, |record| _ = answered.insert(record.uid.clone()))
            .await?;
        self.engine.give_up(failed);
        for record in batch {
            let Some(now) = self.engine.last_seen().latest(&record).cloned() else { continue };
            // With a lost reply, only the object's new state shows that the patch has arrived.
            match (now.due_patch(phase), answered.contains(&record.uid)) {
                (Some(_), false) => {}
                (Some(still), true) if !still.differs_only_by_defaults => {
                    self.engine.give_up([(record, StayReason::WriteFailed(NOT_STORED.into()))]);
                }
                _ => {
                    done.insert(record.uid.clone());
                    self.saver.backup.note_change(record.digest, now.digest);
                    let patched = self.engine.pass.patched.entry(record.uid.clone());
                    patched.or_insert((record, Default::default())).1.insert(phase);
                }
            }
        }
        Ok(())
    }
}
