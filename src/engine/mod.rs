//! A run in progress: the gate, the passes and their rounds of guarded writes.

mod account;
mod backing_up;
mod departures;
mod ending;
mod extension;
mod finalizers;
mod gate;
mod guarded;
mod halt;
mod holders;
mod journal;
mod node_labels;
mod pace;
mod pass;
mod patching;
mod permissions;
mod preview;
mod removal;
mod result;
mod round;
mod run;
mod shutdown;
mod signals;
mod write;

use std::rc::Rc;

use futures::{TryFutureExt, future::try_join_all};
use tokio::time::Instant;

pub use self::{
    ending::Ending,
    extension::{Extension, NoExtension},
    halt::Halt,
    pace::Pace,
    result::{Holder, ObjectFate, ObjectResult, RunResult},
    run::{connect, run},
    signals::Signals,
    write::Failed,
};
use self::{gate::Gate, journal::Journal, write::Attempts};
use crate::{
    backup::Backup,
    budget::{Backoff, Budget},
    cluster::Cluster,
    config::{Plan, Settings},
    model::{KindId, Record, StayReason},
    select::{Decisions, GraphBuilder, PassState},
    store::{Catalog, Scope, Snapshot, Store},
};

/// What does not change during a run.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub plan: &'a Plan,
    pub budget: &'a Budget,
    pub cluster: &'a Cluster,
    pub catalog: &'a Catalog,
}

pub struct Engine<'a> {
    context: Context<'a>,
    extension: &'a dyn Extension,
    gate: Option<&'a Gate<'a>>,
    is_past_the_gate: bool,
    store: Store<'a>,
    backup: Backup<'a>,
    pass: PassState,
    attempts: Attempts,
    journal: Journal,
    pace: Pace,
}

impl<'a> Engine<'a> {
    pub fn context(&self) -> Context<'a> {
        self.context
    }

    pub fn pace(&self) -> &Pace {
        &self.pace
    }

    /// Whether the run has seen the new worker, or has no need to.
    pub fn is_past_the_gate(&self) -> bool {
        self.is_past_the_gate
    }

    /// Fails if the worker has changed since the gate opened. Call it before each round of writes.
    /// The check does not borrow the engine, so it can run beside a read.
    pub fn check_worker(&self) -> impl Future<Output = Result<(), Halt>> + use<'a> {
        try_join_all(self.gate.map(Gate::check_unless_recent)).map_ok(drop)
    }

    /// See [`Store::last_seen`].
    pub fn last_seen(&self) -> &Snapshot {
        self.store.last_seen()
    }

    /// The decisions of the present pass, on what was last seen.
    pub fn decisions(&self) -> Decisions {
        self.decide(&self.pass, self.pass.remaining.is_some())
    }

    /// The decisions with which a new pass would begin, on what was last seen.
    pub fn next_decisions(&self) -> Decisions {
        self.decide(&self.pass, false)
    }

    fn decide(&self, pass: &PassState, in_pass: bool) -> Decisions {
        let Context { catalog, plan, .. } = self.context;
        let mut graph = GraphBuilder::new(self.last_seen(), catalog, plan, pass, in_pass);
        self.extension.add_to_graph(&mut graph, in_pass);
        graph.decide()
    }

    /// Reads `scopes` and decides on them. What no longer goes then leaves the pass for good.
    pub async fn refresh(&mut self, scopes: &[Scope]) -> Result<Decisions, Halt> {
        // The worker is checked here, so that no request comes between this read and a delete.
        let (worker, read) = tokio::join!(self.check_worker(), self.store.read(scopes));
        worker?;
        read.map_err(|error| Halt::from_read(error, self.context.settings))?;
        // If the check was slow, the read has grown old and is repeated. Otherwise this is free.
        self.read(scopes).await?;
        let decisions = self.decisions();
        if let Some(remaining) = &mut self.pass.remaining {
            *remaining = decisions.to_remove().map(|record| record.uid.clone()).collect();
        }
        Ok(decisions)
    }

    /// See [`Store::read`].
    pub async fn read(&mut self, scopes: &[Scope]) -> Result<(), Halt> {
        let read = self.store.read(scopes).await;
        read.map_err(|error| Halt::from_read(error, self.context.settings))?;
        self.pace.note_read_time(self.store.read_time());
        Ok(())
    }

    /// See [`Store::read_labelled`].
    pub async fn read_labelled(&mut self, kind: KindId, label: &str) -> Result<(), Halt> {
        let read = self.store.read_labelled(kind, label).await;
        read.map_err(|error| Halt::from_read(error, self.context.settings))
    }

    /// See [`Store::pause`].
    pub async fn pause(&mut self, backoff: &mut Backoff, until: Instant) {
        self.store.pause(backoff, until).await;
    }

    pub fn leave_to_next_pass(&mut self, record: &Record) {
        self.pass.remaining.as_mut().map(|remaining| remaining.remove(&record.uid));
    }

    /// These objects stay, in later passes too.
    pub fn give_up(&mut self, objects: impl IntoIterator<Item = (Rc<Record>, StayReason)>) {
        let reasons = objects.into_iter().map(|(record, reason)| (record.uid.clone(), reason));
        self.pass.given_up.extend(reasons);
    }

    /// Takes `give_up` back, if it was for one of the extension's own `causes`.
    pub fn try_again(&mut self, record: &Record, causes: &[&str]) {
        if let Some(StayReason::Other(why)) = self.pass.given_up.get(&record.uid)
            && causes.contains(&why.cause)
        {
            self.pass.given_up.remove(&record.uid);
        }
    }
}
