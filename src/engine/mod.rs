//! The steps that a run is made of: read, decide, back up, and write one round.
//!
//! No step calls its caller. `sweep` puts them in order.
//!
//! Most failures go through that same loop. A conflict puts the newer record in the store. A failed
//! write or a lack of time gives one object a `StayReason`, and `decide` spreads it to that object's
//! pool and to all that the pool uses. Only a `Halt` ends the run early.

mod contents;
mod counting;
mod dead_webhooks;
mod ending;
mod endpoints;
mod finalizers;
mod gate;
mod guarded;
mod holders;
mod metadata_patches;
mod patching;
pub mod permissions;
mod removal;
mod rollback;
mod round;
mod saver;
mod signals;
mod waits;
mod write;

use std::{cell::RefCell, collections::HashSet, rc::Rc};

use futures::{TryFutureExt, future::try_join_all};
use tokio::time::Instant;

use self::write::Attempts;
pub use self::{
    ending::Ending,
    finalizers::await_unused,
    gate::{GateStatus, WorkerGate},
    metadata_patches::patch_metadata,
    patching::PhasePatch,
    removal::PhaseRemoval,
    rollback::keep_crds,
    saver::Saver,
    signals::Signals,
    waits::await_none,
    write::Failed,
};
use crate::{
    catalog::Scope,
    model::{NO_BACKUP_OF_DATA, Record, StayReason, Uid},
    pace::Pace,
    pools::{self, Pools, Queues},
    select::{Decisions, GraphBuilder, PassState, Snapshot},
    store::Store,
    terminal::Waiting,
};
pub use crate::{halt::Halt, store::Context};

/// What the run has read and settled. Every step reads, decides and writes through it.
pub struct Engine<'a> {
    pub context: Context<'a>,
    pub pass: PassState,
    pub pace: Pace,
    pub warnings: Vec<String>,
    pub store: Store<'a>,
    pub gate: Option<&'a WorkerGate<'a>>,
    /// The objects to which a write was sent that has had no answer, and so may still arrive.
    pub unanswered: Rc<RefCell<HashSet<Uid>>>,
    attempts: Attempts,
}

impl<'a> Engine<'a> {
    pub fn new(context: Context<'a>, gate: Option<&'a WorkerGate<'a>>) -> Self {
        let (store, pace) = (Store::new(context), Pace::new(context.settings.request_interval));
        let (pass, warnings, unanswered, attempts) = Default::default();
        Self { context, pass, pace, warnings, gate, store, unanswered, attempts }
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Fails if these orphans would bring the run's deletes past `SWEEP_MAX_DELETES`.
    pub fn check_limit<'r>(
        &self,
        orphans: impl IntoIterator<Item = &'r Rc<Record>>,
    ) -> Result<(), Halt> {
        let (planned, limit) = (&self.pass.planned, self.context.settings.max_deletes);
        let new = orphans.into_iter().filter(|orphan| !planned.contains_key(&orphan.uid));
        match planned.len() + new.count() {
            total if total > limit => Err(Halt::TooMany { found: total.to_string(), limit }),
            _ => Ok(()),
        }
    }

    /// From now on, only what these decisions remove may go.
    pub fn begin_pass(&mut self, decisions: &Decisions) {
        let new =
            decisions.to_remove().filter(|orphan| !self.pass.planned.contains_key(&orphan.uid));
        for claim in new.filter(|orphan| orphan.is_bound_claim()) {
            tracing::warn!("{}: {NO_BACKUP_OF_DATA}", self.context.catalog.name_of(claim));
        }
        self.announce_contents(decisions.to_remove());
        self.pass.begin(decisions);
        self.note_leftover_webhooks();
        self.forget_failed_writes();
        // A controller that was made between two lists would look gone, so all is read once more.
        let mut owners = decisions.to_remove().flat_map(|record| &record.owners);
        if owners.any(|owner| owner.controller.is_some()) {
            self.store.freshness.forget_all();
        }
    }

    pub fn end_pass(&mut self) {
        self.pass.remaining = None;
        self.pass.cleared_pools.clear();
        self.note_leftover_webhooks();
    }

    /// Gives every object its full time and number of attempts again.
    pub fn forget_failed_writes(&mut self) {
        self.attempts = Attempts::default();
    }

    /// Fails if the worker has changed since the gate opened. Call it before each round of writes.
    /// The check does not borrow the engine, so it can run beside a read.
    pub fn check_worker(&self) -> impl Future<Output = Result<(), Halt>> + use<'a> {
        try_join_all(self.gate.map(WorkerGate::check_unless_recent)).map_ok(drop)
    }

    /// The last read, with the run's own writes since. It may be stale, so use it to plan, to undo
    /// and to report, and read again before a delete.
    pub fn last_seen(&self) -> &Snapshot {
        &self.store.snapshot
    }

    /// Kueue's objects, as last seen.
    pub fn queues(&self) -> Queues<'_> {
        let Context { catalog, plan, settings, .. } = self.context;
        Queues { snapshot: self.last_seen(), catalog, plan, settings, pass: &self.pass }
    }

    /// The pools as last seen, with the decisions of the present pass.
    pub fn pools(&self) -> Pools {
        self.queues().pools().with(&self.decisions())
    }

    /// Whether a phase with `expect: none` has something to wait for, and has not given up.
    pub fn has_a_wait_ahead(&self) -> bool {
        let unmet = self.last_seen().unmet_expectation();
        unmet.is_some_and(|(phase, _)| !self.pass.waited_out.contains_key(&phase))
    }

    /// The decisions of the present pass, on what was last seen.
    pub fn decisions(&self) -> Decisions {
        self.decide(self.last_seen(), &self.pass, self.pass.remaining.is_some())
    }

    /// The decisions with which a new pass would begin, on what was last seen.
    pub fn next_decisions(&self) -> Decisions {
        self.decide(self.last_seen(), &self.pass, false)
    }

    /// The decisions with which a new run would begin, on what was last seen.
    pub fn decisions_of_a_new_run(&self) -> Decisions {
        self.decide(self.last_seen(), &PassState::default(), false)
    }

    pub fn decide(&self, snapshot: &Snapshot, pass: &PassState, in_pass: bool) -> Decisions {
        let Context { catalog, plan, settings, cluster, .. } = self.context;
        let mut graph = GraphBuilder::new(snapshot, catalog, plan, pass, in_pass);
        if plan.phases.iter().any(|phase| settings.backs_up(phase)) {
            graph.guard_backup(cluster.own_namespace());
        }
        pools::add_to_graph(&mut graph, Queues { snapshot, pass, ..self.queues() }, in_pass);
        graph.decide()
    }

    /// Reads `scopes` and decides on them. What no longer goes then leaves the pass for good.
    pub async fn refresh(&mut self, scopes: &[Scope]) -> Result<Decisions, Halt> {
        // The worker is checked here, so that no request comes between this read and a delete.
        let (worker, read) = tokio::join!(self.check_worker(), self.store.read(scopes));
        worker.and(read)?;
        // If the check was slow, the read has grown old and is repeated. Otherwise this is free.
        self.read(scopes).await?;
        let decisions = self.decisions();
        if let Some(remaining) = &mut self.pass.remaining {
            *remaining = decisions.to_remove().map(|record| record.uid.clone()).collect();
        }
        Ok(decisions)
    }

    /// Looks for what the phases select. If there is any, reads all that could hold it.
    pub async fn survey(&mut self) -> Result<(), Halt> {
        if self.store.read_selected().await? {
            self.read(&self.context.catalog.everything()).await?;
            self.read_contents(self.last_seen().records().cloned().collect()).await?;
        }
        Ok(())
    }

    /// See [`Store::read`].
    pub async fn read(&mut self, scopes: &[Scope]) -> Result<(), Halt> {
        self.store.read(scopes).await?;
        self.pace.read = self.store.freshness.read_time;
        Ok(())
    }

    /// Decides on a new read of everything that could hold these objects.
    async fn refresh_holders_of(
        &mut self,
        held: impl Iterator<Item = &Rc<Record>> + Clone,
    ) -> Result<Decisions, Halt> {
        let holders::Reads { near, far } =
            holders::reads_before_deleting(self.context, held.clone());
        self.store.read_if_older(&far, self.pace.longest_round()).await?;
        self.read_contents(held.cloned().collect()).await?;
        self.refresh(&near).await
    }

    /// Sleeps between two reads of a wait, at least for as long as the last one took.
    pub async fn pause(&mut self, waiting: &mut Waiting, awaited: &str, until: Instant) {
        waiting.say(awaited, until);
        waiting.backoff.pause(self.store.freshness.forget_all(), until).await;
    }

    pub fn leave_to_next_pass(&mut self, record: &Record) {
        self.pass.remaining.as_mut().map(|remaining| remaining.remove(&record.uid));
    }

    /// These objects stay, in later passes too.
    pub fn give_up(&mut self, objects: impl IntoIterator<Item = (Rc<Record>, StayReason)>) {
        let reasons = objects.into_iter().map(|(record, reason)| (record.uid.clone(), reason));
        self.pass.given_up.extend(reasons);
    }

    /// Takes `give_up` back, if its reason is one that may have passed.
    pub fn try_again(&mut self, record: &Record, may_have_passed: fn(&StayReason) -> bool) {
        if self.pass.given_up.get(&record.uid).is_some_and(may_have_passed) {
            self.pass.given_up.remove(&record.uid);
        }
    }
}
