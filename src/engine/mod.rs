//! The steps that a run is made of: read, decide, back up, and write one round.
//!
//! No step calls its caller. A command puts them in order.
//!
//! Most failures are handled by that same loop. A conflict puts the newer record in the store. A
//! failed write or a lack of time gives one object a `StayReason`, and `decide` spreads that reason
//! to the object's pool and to all that the pool uses. Only a `Halt` ends the run early.

mod context;
mod dead_webhooks;
mod ending;
mod endpoints;
mod finalizers;
mod gate;
mod guarded;
mod halt;
mod holders;
mod metadata_patches;
mod patching;
pub mod permissions;
mod removal;
mod rollback;
mod round;
mod saver;
mod signals;
mod store;
mod waits;
mod write;

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use futures::{TryFutureExt, future::try_join_all};

use self::write::Attempts;
pub use self::{
    context::{Context, Warnings},
    ending::Ending,
    finalizers::{await_unused, strip_stuck_finalizers},
    gate::{GateStatus, WorkerGate},
    halt::Halt,
    metadata_patches::patch_metadata,
    patching::PhasePatch,
    removal::PhaseRemoval,
    rollback::keep_crds,
    saver::Saver,
    signals::Signals,
    store::Store,
    waits::await_none,
    write::Failed,
};
use crate::{
    cluster::{Pace, Scope},
    decide::{Decisions, DrainRules, GraphBuilder, RunState, View},
    model::{NO_BACKUP_OF_DATA, Record, StayReason, Uid},
};

/// What the run has read and done. Other modules change it only through its methods.
///
/// Only a step that decides and then acts needs all of it. A step that only reads or waits takes
/// the [`Store`].
pub struct Engine<'a, R> {
    pub context: Context<'a>,
    pub gate: Option<&'a WorkerGate<'a>>,
    pub store: Store<'a>,
    /// The drain owns the state in these rules. The engine only applies them in each decision.
    pub rules: R,
    state: RunState,
    pace: Pace,
    /// The objects with an unanswered write, which may still take effect.
    unanswered: Rc<RefCell<HashSet<Uid>>>,
    attempts: Attempts,
}

impl<'a, R: DrainRules> Engine<'a, R> {
    pub fn new(context: Context<'a>, gate: Option<&'a WorkerGate<'a>>) -> Self {
        let (store, pace) = (Store::new(context), Pace::new(context.settings.request_interval));
        let (rules, state, unanswered, attempts) = Default::default();
        Self { context, gate, store, rules, state, pace, unanswered, attempts }
    }

    pub fn state(&self) -> &RunState {
        &self.state
    }

    pub fn pace(&self) -> Pace {
        self.pace.with_read_time(self.store.freshness.read_time)
    }

    /// The objects with an unanswered write, which may still take effect.
    pub fn take_unanswered(&self) -> HashSet<Uid> {
        self.unanswered.take()
    }

    /// Fails if these orphans would bring the run's deletes past `SWEEP_MAX_DELETES`.
    pub fn check_limit<'r>(
        &self,
        orphans: impl IntoIterator<Item = &'r Rc<Record>>,
    ) -> Result<(), Halt> {
        let (planned, limit) = (&self.state.deletes.planned, self.context.settings.max_deletes);
        let new = orphans.into_iter().filter(|orphan| !planned.contains_key(&orphan.uid));
        match planned.len() + new.count() {
            total if total > limit => Err(Halt::TooMany { found: total.to_string(), limit }),
            _ => Ok(()),
        }
    }

    /// From now on, only what these decisions remove may be deleted.
    pub fn begin_pass(&mut self, decisions: &Decisions) {
        let new = decisions
            .to_remove()
            .filter(|orphan| !self.state.deletes.planned.contains_key(&orphan.uid));
        for claim in new.filter(|orphan| orphan.is_bound_claim()) {
            tracing::warn!("{}: {NO_BACKUP_OF_DATA}", self.context.catalog.name_of(claim));
        }
        self.announce_contents(decisions.to_remove());
        self.state.begin_pass(decisions);
        self.note_leftover_webhooks();
        self.forget_failed_writes();
        // A controller that was created between two lists would look missing, so everything is read
        // again.
        let mut owners = decisions.to_remove().flat_map(|record| &record.owners);
        if owners.any(|owner| owner.controller.is_some()) {
            self.store.freshness.forget_all();
        }
    }

    /// Notes what deleting these orphans cascades to. A real run logs whatever is new.
    pub fn announce_contents<'r>(&mut self, orphans: impl IntoIterator<Item = &'r Rc<Record>>) {
        let Context { plan, catalog, settings, .. } = self.context;
        let news = self.state.deletes.note_contents((&self.store.snapshot, catalog, plan), orphans);
        for (orphan, also) in news.into_iter().filter(|_| !settings.dry_run) {
            tracing::warn!("{} also removes {also}, not backed up", catalog.name_of(orphan));
            also.bound_claims
                .iter()
                .for_each(|claim| tracing::warn!("{claim}: {NO_BACKUP_OF_DATA}"));
        }
    }

    pub fn end_pass(&mut self) {
        self.state.pass = Default::default();
        self.note_leftover_webhooks();
    }

    /// Gives every object its full time and number of attempts again.
    pub fn forget_failed_writes(&mut self) {
        self.attempts = Attempts::default();
    }

    /// Fails if the worker has changed since the gate opened. Call it before each round of writes.
    /// The check does not borrow the engine, so it can run beside a read.
    pub fn check_worker(&self) -> impl Future<Output = Result<(), Halt>> + use<'a, R> {
        try_join_all(self.gate.map(WorkerGate::check_unless_recent)).map_ok(drop)
    }

    /// What was last seen, with all else that a decision needs.
    pub fn view(&self) -> View<'_> {
        let Context { settings, plan, catalog, .. } = self.context;
        View { settings, plan, catalog, snapshot: self.store.last_seen(), state: &self.state }
    }

    /// Whether a phase with `expect: none` has something to wait for, and has not timed out.
    pub fn has_pending_wait(&self) -> bool {
        let unmet = self.store.last_seen().unmet_expectation();
        unmet.is_some_and(|(phase, _)| !self.state.setbacks.timed_out.contains_key(&phase))
    }

    /// The decisions of the present pass, on what was last seen.
    pub fn decisions(&self) -> Decisions {
        self.decide(self.view(), &self.rules, self.state.pass.remaining.is_some())
    }

    /// The decisions with which a new pass would begin, on what was last seen.
    pub fn next_decisions(&self) -> Decisions {
        self.decide(self.view(), &self.rules, false)
    }

    /// With `in_pass`, only the orphans that remain in the pass may be removed.
    pub fn decide(&self, view: View<'_>, rules: &R, in_pass: bool) -> Decisions {
        let mut graph = GraphBuilder::new(view, in_pass);
        if view.plan.phases.iter().any(|phase| view.settings.backs_up(phase)) {
            graph.guard_backup(self.context.cluster.own_namespace());
        }
        rules.add_to(&mut graph, view, in_pass);
        graph.decide()
    }

    /// Reads `scopes` and decides. An orphan that now stays is dropped for the rest of the pass.
    pub async fn refresh(&mut self, scopes: &[Scope]) -> Result<Decisions, Halt> {
        // The worker is checked here, so that no request comes between this read and a delete.
        let (worker, read) = tokio::join!(self.check_worker(), self.store.read(scopes));
        worker.and(read)?;
        // If the check was slow, the read has grown old and is repeated. Otherwise this is free.
        self.store.read(scopes).await?;
        let decisions = self.decisions();
        if let Some(remaining) = &mut self.state.pass.remaining {
            decisions.not_to_remove().for_each(|record| _ = remaining.remove(&record.uid));
        }
        Ok(decisions)
    }

    /// Saves the objects that have changed since the pass's backup, and gives up on those that keep
    /// changing. Returns whether there were any.
    async fn save_changed(
        &mut self,
        saver: &mut Saver<'_>,
        records: impl Iterator<Item = &Rc<Record>>,
    ) -> Result<bool, Halt> {
        let changed: Vec<_> =
            records.filter(|record| saver.needs_backup(record)).cloned().collect();
        saver.save(&self.store, &changed).await?;
        let changing = changed.iter().filter_map(|record| self.attempts.count(record));
        let changing: Vec<_> = changing.collect();
        self.give_up(changing);
        Ok(!changed.is_empty())
    }

    /// For a dry run, which continues as if its patches had been sent.
    pub fn assume(
        &mut self,
        patched: impl Iterator<Item = Rc<Record>>,
        given_up: HashMap<Uid, StayReason>,
    ) {
        patched.for_each(|record| self.store.snapshot.put(record));
        self.state.setbacks.given_up.extend(given_up);
    }

    /// Decides on a new read of everything that could hold these objects.
    async fn refresh_holders_of(
        &mut self,
        held: impl Iterator<Item = &Rc<Record>> + Clone,
    ) -> Result<Decisions, Halt> {
        let holders::Reads { near, far } =
            holders::reads_before_deleting(self.context, held.clone());
        self.store.read_if_older(&far, self.pace().longest_round()).await?;
        self.store.read_contents(held.cloned().collect()).await?;
        self.refresh(&near).await
    }

    pub fn leave_to_next_pass(&mut self, record: &Record) {
        self.state.pass.remaining.as_mut().map(|remaining| remaining.remove(&record.uid));
    }

    /// The drain has stopped this pool and seen it empty, so the pass may delete it.
    pub fn clear_pool(&mut self, name: &Rc<str>) {
        self.state.pass.cleared_pools.insert(name.clone());
    }

    /// The pool is about to lose work, so it is finished before another pool is begun.
    pub fn begin_pool(&mut self, name: &Rc<str>) {
        self.state.deletes.begun_pools.insert(name.clone());
    }

    /// These objects stay, in later passes too.
    pub fn give_up(&mut self, objects: impl IntoIterator<Item = (Rc<Record>, StayReason)>) {
        let reasons = objects.into_iter().map(|(record, reason)| (record.uid.clone(), reason));
        self.state.setbacks.given_up.extend(reasons);
    }

    /// Reverts `give_up`, for a reason that may no longer apply.
    pub fn try_again(&mut self, record: &Record, may_have_passed: fn(&StayReason) -> bool) {
        if self.state.setbacks.given_up.get(&record.uid).is_some_and(may_have_passed) {
            self.state.setbacks.given_up.remove(&record.uid);
        }
    }
}
