//! Simulates a run on a copy of what has been read, for a plan whose writes can change what it
//! selects. It assumes that each write succeeds, and that only the garbage collector reacts.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use serde_json::Value;

use super::schedule::{Schedule, Step};
use crate::{
    config::plan::{Phase, Propagation},
    decide::{Decisions, MergePatch, RunState, Snapshot, View, Writes, drop_managers},
    engine::{Context, Halt},
    kueue::{Engine, KueueState, PoolForecast, Steps},
    model::{FieldChange, Record, Uid},
};

/// The state in which the run would end.
pub struct Forecast {
    pub snapshot: Snapshot,
    pub state: RunState,
    pub rules: KueueState,
    /// The last version of each object that would change.
    pub changed: HashMap<Uid, Rc<Record>>,
    /// In a dry run, what each patch would do.
    pub fields: Vec<(Rc<Record>, Vec<FieldChange>)>,
}

impl Forecast {
    /// `None` if the plan only deletes, since its first decisions are then final.
    pub fn of(engine: &Engine<'_>) -> Option<Self> {
        Self::is_needed(engine).then(|| Self::rehearse(engine, PoolForecast::new(engine)))
    }

    /// As [`Self::of`], but a pool that a patch turns into an orphan stays if its work cannot move.
    pub async fn with_work(engine: &Engine<'_>, work: &mut Steps) -> Result<Option<Self>, Halt> {
        if !Self::is_needed(engine) {
            return Ok(None);
        }
        Ok(Some(Self::rehearse(engine, PoolForecast::with_work(engine, work).await?)))
    }

    fn is_needed(engine: &Engine<'_>) -> bool {
        let affects_others = |phase: &Phase| {
            !phase.deletes()
                || phase.propagation == Propagation::Orphan
                || phase.wide_effect().is_some()
        };
        engine.context.plan.phases.iter().any(affects_others)
    }

    fn rehearse<'e>(engine: &'e Engine<'_>, pools: PoolForecast<'e>) -> Self {
        let (snapshot, state, rules) =
            (engine.store.last_seen().clone(), engine.state().clone(), KueueState::default());
        let end = Self { snapshot, state, rules, changed: HashMap::new(), fields: Vec::new() };
        Rehearsal { engine, pools, end, decisions: engine.next_decisions() }.run()
    }

    pub fn view<'a>(&'a self, engine: &'a Engine<'_>) -> View<'a> {
        View { snapshot: &self.snapshot, state: &self.state, ..engine.view() }
    }

    fn note_contents<'r>(
        &mut self,
        engine: &Engine<'_>,
        orphans: impl IntoIterator<Item = &'r Rc<Record>>,
    ) {
        let Context { catalog, plan, .. } = engine.context;
        self.state.deletes.note_contents((&self.snapshot, catalog, plan), orphans);
    }

    pub fn writes(&self, engine: &Engine<'_>) -> Writes {
        let exists = |record: &&Rc<Record>| engine.store.last_seen().latest(record).is_some();
        let patched = self.state.patches.patched.values().map(|(record, _)| record);
        Writes {
            deletes: self.state.deletes.planned.values().filter(exists).cloned().collect(),
            patches: patched.filter(exists).cloned().collect(),
        }
    }
}

struct Rehearsal<'e, 'a> {
    engine: &'e Engine<'a>,
    pools: PoolForecast<'e>,
    end: Forecast,
    /// The decisions with which a new pass would begin at `end`.
    decisions: Decisions,
}

impl Rehearsal<'_, '_> {
    fn run(mut self) -> Forecast {
        let mut schedule = Schedule::new(self.engine.context);
        while schedule.has_a_pass_left()
            && (self.decisions.has_writes() || self.decisions.unexpected().next().is_some())
        {
            self.hold_back_pools();
            schedule.begin_pass(false);
            self.end.note_contents(self.engine, self.decisions.to_remove());
            self.end.state.begin_pass(&self.decisions);
            while let Some(step) = schedule.next_step() {
                match step {
                    Step::RemovePools(phases) => self.remove_pools(*phases.end()),
                    Step::Remove(phase) => self.remove(phase),
                    Step::Patch(phase) if self.patch(phase) => {
                        schedule.note_changes(phase, &self.end.state, &self.decisions);
                    }
                    Step::Patch(_) => {}
                    Step::Expect(phase) => {
                        self.expect(phase);
                        schedule.note_changes(phase, &self.end.state, &self.decisions);
                    }
                }
            }
        }
        Forecast { rules: self.pools.rules, ..self.end }
    }

    fn decide(&mut self) {
        self.decisions = self.engine.decide(self.end.view(self.engine), &self.pools.rules, false);
    }

    fn hold_back_pools(&mut self) {
        let staying = self.pools.held_back(self.end.view(self.engine), &self.decisions);
        if !staying.is_empty() {
            self.end
                .state
                .setbacks
                .given_up
                .extend(staying.into_iter().map(|(part, why)| (part.uid.clone(), why)));
            self.decide();
        }
    }

    fn remove_pools(&mut self, last_phase: usize) {
        if self.decisions.to_remove().any(|orphan| orphan.pool().is_some()) {
            let drained = self.pools.drain(self.end.view(self.engine), &self.decisions);
            drained.iter().for_each(|work| self.end.snapshot.remove(work));
            self.decide();
            self.remove(last_phase);
        }
    }

    fn remove(&mut self, phase: usize) {
        loop {
            let remaining = self.end.state.pass.remaining.as_ref();
            let pending = self.decisions.removals().filter(|(orphan, removal)| {
                removal.phase <= phase
                    && removal.level.is_some()
                    && remaining.is_some_and(|all| all.contains(&orphan.uid))
            });
            let removed = pending.map(|(orphan, _)| orphan).chain(self.decisions.awaited(phase));
            let removed: Vec<_> = removed.cloned().collect();
            if removed.is_empty() {
                return;
            }
            self.end.note_contents(self.engine, &removed);
            self.delete(removed, phase);
            self.decide();
        }
    }

    /// Deletes these objects, and does what Kubernetes does then.
    fn delete(&mut self, mut removed: Vec<Rc<Record>>, phase: usize) {
        let Context { plan, catalog, .. } = self.engine.context;
        let (mut gone, mut orphaning) = (HashSet::new(), HashSet::new());
        for generation in 0.. {
            for record in &removed {
                self.end.snapshot.remove(record);
                gone.insert(record.uid.clone());
                let own = record.phase.filter(|_| generation == 0).map(|own| &plan.phases[own]);
                if own.is_some_and(|own| own.propagation == Propagation::Orphan) {
                    orphaning.insert(record.uid.clone());
                }
                // The object may still exist when a later phase looks, and would then be patched.
                if generation > 1
                    || record.finalizers.iter().any(|name| !plan.finalizers.contains(name))
                {
                    let later = record.patches.iter().filter(|pending| pending.phase > phase);
                    for pending in
                        later.filter(|pending| pending.is_selected && !record.is_protected)
                    {
                        self.end.state.patches.note_patch(record, None, pending.phase);
                    }
                }
            }
            let containers: Vec<_> =
                removed.iter().filter(|record| catalog.is_container(record)).collect();
            let taken = self.end.snapshot.records().filter(|record| {
                let mut owners = record.owners.iter().map(|owner| &owner.uid);
                let is_collected = !record.owners.is_empty()
                    && !self.pools.keeps(record)
                    && owners.all(|uid| gone.contains(uid) && !orphaning.contains(uid));
                is_collected || containers.iter().any(|outer| catalog.contains(outer, record))
            });
            removed = taken.cloned().collect();
            if removed.is_empty() {
                break;
            }
        }
        let released = self.end.snapshot.records().filter(|record| {
            record.excerpt.is_some() && record.owners.iter().any(|owner| gone.contains(&owner.uid))
        });
        for child in Vec::from_iter(released.cloned()) {
            let mut object = child.fields();
            if let Some(owners) = object["metadata"]["ownerReferences"].as_array_mut() {
                owners.retain(|owner| owner["uid"].as_str().is_none_or(|uid| !gone.contains(uid)));
            }
            self.replace(&child, &object);
        }
    }

    /// A dry run reports what exists now. A real run must be ready for the phases after the wait.
    fn expect(&mut self, phase: usize) {
        if !self.engine.context.settings.dry_run {
            let removed = self.decisions.unexpected().filter(|&(_, own)| own == phase);
            removed.for_each(|(record, _)| self.end.snapshot.remove(record));
            self.decide();
        }
    }

    /// Returns whether it has patched anything.
    fn patch(&mut self, phase: usize) -> bool {
        let Context { plan, settings, .. } = self.engine.context;
        let pending = self.decisions.to_patch().filter(|patch| patch.phase == phase);
        let pending: Vec<_> = pending.map(|patch| patch.record.clone()).collect();
        for record in &pending {
            let before = record.fields();
            let Some(patch) = MergePatch::of(&plan.phases[phase], &before) else { continue };
            let mut after = before.clone();
            patch.apply(&mut after);
            drop_managers(&mut after);
            if settings.dry_run {
                self.end.fields.push((record.clone(), patch.changes(&before, &after)));
            }
            let now = self.replace(record, &after);
            self.end.state.patches.note_patch(record, Some(&now), phase);
            if now.is_terminating && now.finalizers.is_empty() {
                self.end.snapshot.remove(&now);
            }
        }
        if !pending.is_empty() {
            self.decide();
        }
        !pending.is_empty()
    }

    /// An object that cannot be parsed in its new form stays unchanged, since the server would
    /// refuse it.
    fn replace(&mut self, record: &Rc<Record>, object: &Value) -> Rc<Record> {
        let now = self
            .engine
            .store
            .record_of(record.kind, &object.to_string())
            .map_or_else(|_| record.clone(), Rc::new);

        self.end.snapshot.put(now.clone());
        self.end.changed.insert(now.uid.clone(), now.clone());
        now
    }
}
