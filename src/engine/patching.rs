//! Tries a phase's patch as a dry run on the server, then sends it to the objects that it would
//! change.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use super::{Context, Engine, Halt, PhaseRemoval, Saver, guarded::WriteResult, holders::scopes_of};
use crate::{
    cluster::Change,
    decide::{Decisions, DrainRules, MergePatch, NotStored, disown_patch},
    model::{FieldChange, Record, StayReason, Uid},
};

/// A patch that the server's dry run has shown to change an object.
struct Judged {
    record: Rc<Record>,
    /// The fingerprint of the values that the server would store.
    stored: u64,
}

pub struct PhasePatch<'e, 'a, R> {
    engine: &'e mut Engine<'a, R>,
    saver: &'e mut Saver<'a>,
    phase: usize,
    /// The objects that are backed up, and not yet known to be patched.
    judged: HashMap<Uid, Judged>,
    patched: HashSet<Uid>,
    /// By JSON pointer, whether the server has this field of the patch.
    has_field: HashMap<String, bool>,
}

impl<'e, 'a, R: DrainRules> PhasePatch<'e, 'a, R> {
    pub fn new(engine: &'e mut Engine<'a, R>, saver: &'e mut Saver<'a>, phase: usize) -> Self {
        Self {
            engine,
            saver,
            phase,
            judged: HashMap::new(),
            patched: HashSet::new(),
            has_field: HashMap::new(),
        }
    }

    /// Returns whether it has patched anything. A pass patches each object once.
    pub async fn run(mut self) -> Result<bool, Halt> {
        // No read is needed first: no other object can block a patch, and a stale patch gets a
        // conflict.
        let mut batch = self.pending(&self.engine.decisions());
        // Objects that appear later wait for the next pass, or a stream of them would never let
        // this end.
        let in_pass: HashSet<_> = batch.iter().map(|record| record.uid.clone()).collect();
        self.engine.forget_failed_writes();
        while !batch.is_empty() {
            let lacking = batch.iter().filter(|record| self.lacks_patch(record));
            let lacking: Vec<_> = lacking.cloned().collect();
            let dead_webhooks = self.engine.state.setbacks.dead_webhooks.len();
            self.judge(&lacking).await?;
            self.send(&lacking).await?;
            self.disown(&batch).await?;
            if self.engine.state.setbacks.dead_webhooks.len() > dead_webhooks {
                PhaseRemoval { engine: self.engine, saver: self.saver, phase: self.phase }
                    .run()
                    .await?;
            }
            batch = self.pending(&self.engine.decisions());
            batch.retain(|record| in_pass.contains(&record.uid));
            if !batch.is_empty() {
                let scopes = scopes_of(self.engine.context.catalog, &batch);
                self.engine.refresh(&scopes).await?;
                self.note_arrivals(&HashSet::new());
                batch = self.pending(&self.engine.decisions());
                batch.retain(|record| in_pass.contains(&record.uid));
            }
        }
        Ok(!self.patched.is_empty())
    }

    fn pending(&self, decisions: &Decisions) -> Vec<Rc<Record>> {
        let own = decisions.to_patch().filter(|patch| patch.phase == self.phase);
        let own = own.map(|patch| &patch.record);
        own.filter(|record| self.lacks_patch(record) || self.blocks_apply(record))
            .cloned()
            .collect()
    }

    fn lacks_patch(&self, record: &Record) -> bool {
        !self.patched.contains(&record.uid) && self.engine.state.patches.lacks(record, self.phase)
    }

    fn blocks_apply(&self, record: &Record) -> bool {
        record.pending_patch(self.phase).is_some_and(|patch| patch.blocks_apply)
    }

    fn is_judged(&self, record: &Record) -> bool {
        self.judged.get(&record.uid).is_some_and(|known| known.record.is_same_for_deciding(record))
    }

    /// Sends the patch as a dry run, and backs up the objects that it would change.
    async fn judge(&mut self, batch: &[Rc<Record>]) -> Result<(), Halt> {
        let Context { plan, settings, .. } = self.engine.context;
        let phase = &plan.phases[self.phase];
        let unjudged: Vec<_> = batch.iter().filter(|record| !self.is_judged(record)).collect();
        let trial = |record: &Record| {
            MergePatch::of(phase, &record.fields())
                .map(|patch| Change::TrialPatch(patch.into_json()))
        };
        let mut verdicts = Vec::new();
        let on_answer = |record: &Rc<Record>, result: &WriteResult| {
            let before = record.fields();
            if let (WriteResult::Tried(json), Some(patch)) =
                (result, MergePatch::of(phase, &before))
            {
                let answer = serde_json::from_str(json).unwrap_or_default();
                let judged = Judged { record: record.clone(), stored: patch.fingerprint(&answer) };
                let removed = MergePatch::check_removed(phase, &answer);
                let verdict = removed.and_then(|()| patch.judge(&before, &answer));
                verdicts.push((judged, verdict, patch.vanished(&before, &answer)));
            }
        };
        let targets = unjudged.into_iter().cloned().enumerate();
        let failed = self.engine.write_units(targets, trial, on_answer).await?;
        self.engine.give_up(failed);
        let mut changing: Vec<(Judged, Vec<FieldChange>)> = Vec::new();
        for (judged, mut verdict, vanished) in verdicts {
            if verdict.is_ok() && phase.patch.is_some() {
                // Without an answer, the object is judged again in the next round.
                let Some(lacking) = self.lacking_fields(&judged.record, vanished).await? else {
                    continue;
                };
                verdict = lacking.first().map_or(verdict, |pointer| {
                    Err(NotStored::Field(pointer[1..].replace('/', ".")))
                });
            }
            match verdict {
                Err(why) => self.engine.give_up([(judged.record, not_stored(why))]),
                Ok(changes) if changes.is_empty() => {
                    let values = judged
                        .record
                        .pending_patch(self.phase)
                        .and_then(|pending| pending.differing);
                    let key = (judged.record.uid.clone(), self.phase);
                    self.engine.state.patches.accepted.extend(values.map(|values| (key, values)));
                }
                Ok(changes) => changing.push((judged, changes)),
            }
        }
        for (judged, changes) in changing.iter_mut().filter(|_| settings.backs_up(phase)) {
            self.saver.backup.note_patch(judged.record.digest, std::mem::take(changes));
        }
        let records = changing.iter().map(|(judged, _)| &judged.record);
        self.engine.save_changed(self.saver, records).await?;
        self.judged
            .extend(changing.into_iter().map(|(judged, _)| (judged.record.uid.clone(), judged)));
        Ok(())
    }

    /// Asks which of these fields the server lacks. Before 1.25, it drops unknown fields silently.
    async fn lacking_fields(
        &mut self,
        record: &Rc<Record>,
        mut pointers: Vec<String>,
    ) -> Result<Option<Vec<String>>, Halt> {
        let phase = &self.engine.context.plan.phases[self.phase];
        for pointer in &pointers {
            if self.has_field.contains_key(pointer) {
                continue;
            }
            let probe = |record: &Record| {
                Some(Change::TrialPatch(MergePatch::of(phase, &record.fields())?.probing(pointer)))
            };
            let mut is_accepted = false;
            let on_answer =
                |_: &_, result: &_| is_accepted = matches!(result, &WriteResult::Tried(_));
            let refused = self
                .engine
                .write_units([(0, record.clone())].into_iter(), probe, on_answer)
                .await?;
            if !is_accepted && refused.is_empty() {
                return Ok(None);
            }
            self.has_field.insert(pointer.clone(), !is_accepted);
        }
        pointers.retain(|pointer| !self.has_field[pointer]);
        Ok(Some(pointers))
    }

    async fn send(&mut self, batch: &[Rc<Record>]) -> Result<(), Halt> {
        let (Context { plan, catalog, .. }, phase) = (self.engine.context, self.phase);
        let batch: Vec<_> = batch.iter().filter(|record| self.is_judged(record)).collect();
        if batch.is_empty() {
            return Ok(());
        }
        let objects = catalog.count(batch.iter().copied());
        tracing::info!("phase {} of {}: patching {objects}", phase + 1, plan.phases.len());
        self.watch(batch.iter().copied());
        let change = |record: &Record| {
            let patch = MergePatch::of(&plan.phases[phase], &record.fields())?;
            Some(Change::Patch(patch.into_json()))
        };
        let mut answered = HashSet::new();
        let on_answer = |record: &Rc<Record>, _: &_| _ = answered.insert(record.uid.clone());
        self.engine.check_worker().await?;
        let targets = batch.into_iter().cloned().enumerate();
        let failed = self.engine.write_units(targets, change, on_answer).await;
        self.note_arrivals(&answered);
        self.engine.give_up(failed?);
        Ok(())
    }

    fn watch<'r>(&self, records: impl Iterator<Item = &'r Rc<Record>>) {
        let mut sent = self.engine.store.reader.sent.borrow_mut();
        sent.extend(records.map(|record| (record.uid.clone(), self.phase)));
    }

    /// If a reply is lost, only the object's new values show that the patch has arrived.
    fn note_arrivals(&mut self, answered: &HashSet<Uid>) {
        let phase = self.phase;
        let values =
            |record: &Record| record.pending_patch(phase).and_then(|pending| pending.differing);
        for (uid, Judged { record, stored }) in std::mem::take(&mut self.judged) {
            let now = self.engine.store.last_seen().latest(&record).cloned();
            match now.as_deref().map(values) {
                None if !record.is_terminating => {}
                Some(now) if now == values(&record) && answered.contains(&uid) => {
                    self.engine.give_up([(record, not_stored(NotStored::Anything))]);
                }
                Some(Some(now)) if now != stored && !answered.contains(&uid) => {
                    self.judged.insert(uid, Judged { record, stored });
                }
                _ => {
                    let digest = now.as_ref().map_or(record.digest, |now| now.digest);
                    self.saver.backup.note_change(record.digest, digest);
                    self.engine.state.patches.note_patch(&record, now.as_ref(), phase);
                    self.patched.insert(uid);
                }
            }
        }
    }

    /// See [`disown_patch`]. This needs a separate write, since a patch always adds its sender's
    /// entry.
    async fn disown(&mut self, batch: &[Rc<Record>]) -> Result<(), Halt> {
        let latest = batch.iter().filter_map(|record| self.engine.store.last_seen().latest(record));
        let owned = latest.filter(|record| self.blocks_apply(record) && !self.lacks_patch(record));
        let owned: Vec<_> = owned.cloned().collect();
        self.watch(owned.iter());
        let change = |record: &Record| disown_patch(&record.fields()).map(Change::Patch);
        let failed = self.engine.write_each(owned.clone(), change).await?;
        self.engine.give_up(failed);
        for record in owned {
            let now = self.engine.store.last_seen().latest(&record).cloned();
            // An earlier run sent the patch, and this run has completed it.
            if now.is_some_and(|now| !self.blocks_apply(&now)) {
                let patched = self.engine.state.patches.patched.entry(record.uid.clone());
                patched.or_insert((record, Default::default())).1.insert(self.phase);
            }
        }
        Ok(())
    }
}

fn not_stored(why: NotStored) -> StayReason {
    let causes = "the kind may lack that field, or a default or a webhook may undo it";
    StayReason::WriteFailed(format!("the server takes the patch, but {why}; {causes}").into(), None)
}
