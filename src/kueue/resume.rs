//! Undoes what this run, or an earlier one, did to the queues and Workloads that stay.

use std::collections::HashSet;

use super::{
    Engine,
    objects::{DEACTIVATED_LABEL, KueueKind},
    patches,
    pools::Queues,
};
use crate::{
    cluster::Change,
    config::Busy,
    engine::{Context, Halt},
    model::{Record, StayReason, Uid},
};

/// Changes that this run may have made, and that its last read does not show.
#[derive(Clone, Copy)]
pub struct UnseenChanges {
    pub deactivated_workloads: bool,
    pub placeholders: bool,
}

/// Returns what could not be undone, or could not be checked.
pub async fn resume_everything(engine: &mut Engine<'_>, unseen: UnseenChanges) -> Vec<String> {
    let Context { catalog, settings, .. } = engine.context;
    let Some(workloads) = catalog.find_kueue(KueueKind::Workload) else {
        return Vec::new();
    };
    let mut undo = Undo::of(|queues, record| !is_left_as_it_is(queues, record));
    // Known changes are undone first, since there may be no time for more. The reads then find what
    // other runs have left.
    undo.block_late_stops(engine).await;
    undo.resume_known(engine).await;
    let mut kinds = vec![KueueKind::ClusterQueue];
    kinds.extend(unseen.placeholders.then_some(KueueKind::LocalQueue));
    let read = engine.store.read(&catalog.kueue_scopes(&kinds)).await;
    undo.problems.extend(read.err().map(|halt| halt.to_string()));
    undo.resume_known(engine).await;
    // Even with a selector, a list of Workloads makes the API server go through them all. A
    // follow-up has read them if there is any trace of an earlier run.
    if unseen.deactivated_workloads
        || !(settings.follow_up || engine.store.last_seen().has_read(workloads))
    {
        let read = engine.store.read_labelled(workloads, DEACTIVATED_LABEL).await;
        undo.problems.extend(read.err().map(|halt| halt.to_string()));
        undo.resume_known(engine).await;
    }
    undo.problems.dedup();
    undo.problems
}

/// Activates these Workloads again. Returns what could not be undone.
pub async fn resume_workloads(engine: &mut Engine<'_>, uids: &HashSet<Uid>) -> Vec<String> {
    let mut undo = Undo::of(|_, record| uids.contains(&record.uid));
    undo.block_late_stops(engine).await;
    undo.resume_known(engine).await;
    undo.problems
}

struct Undo<F> {
    applies_to: F,
    given_up: HashSet<Uid>,
    problems: Vec<String>,
}

impl<F: Fn(Queues<'_>, &Record) -> bool> Undo<F> {
    fn of(applies_to: F) -> Self {
        Self { applies_to, given_up: HashSet::new(), problems: Vec::new() }
    }

    /// An unanswered stop could otherwise take effect after the run has ended, and never be undone.
    async fn block_late_stops(&mut self, engine: &mut Engine<'_>) {
        let unanswered = engine.take_unanswered();
        let change = |record: &Record| {
            patches::block_late_stop(record).filter(|_| unanswered.contains(&record.uid))
        };
        self.write(engine, change, "may still get a stop that had no answer").await;
    }

    async fn resume_known(&mut self, engine: &mut Engine<'_>) {
        self.write(engine, patches::resume, "is still stopped").await;
    }

    /// Writes until no known object needs `change`.
    async fn write(
        &mut self,
        engine: &mut Engine<'_>,
        change: impl Fn(&Record) -> Option<Change>,
        problem: &str,
    ) {
        let Context { catalog, budget, .. } = engine.context;
        loop {
            let pending = engine.store.last_seen().records().filter(|record| {
                change(record).is_some()
                    && !self.given_up.contains(&record.uid)
                    && (self.applies_to)(engine.queues(), record)
            });
            let pending: Vec<_> = pending.cloned().collect();
            if pending.is_empty() {
                return;
            }
            budget.allow_for_resuming();
            pending
                .iter()
                .for_each(|record| tracing::info!("resuming {}", catalog.name_of(record)));
            // During the shutdown, even a denied write comes back as a failure of its object alone.
            for (record, reason) in engine.write_each(pending, &change).await.unwrap_or_default() {
                let why = match &reason {
                    StayReason::WriteFailed(message, _) => message,
                    _ => "it kept changing",
                };
                self.problems.push(format!("{} {problem}: {why}", catalog.name_of(&record)));
                self.given_up.insert(record.uid.clone());
            }
        }
    }
}

/// A follow-up may be seeing the changes of a hook that is running now.
fn is_left_as_it_is(queues: Queues<'_>, record: &Record) -> bool {
    let settings = queues.settings;
    if let Some(placeholder) = record.placeholder() {
        // Git or a chart would make a hand-made LocalQueue again for as long as the old work runs.
        let old = queues.named(KueueKind::ClusterQueue, &placeholder.from);
        return old.is_some_and(|old| {
            settings.follow_up || (placeholder.is_for_hand_made && old.is_terminating)
        });
    }
    // A handover's deleted queue admits nothing anyway.
    record.cluster_queue().is_some()
        && (settings.follow_up || (settings.busy == Busy::Handover && record.is_terminating))
}

/// Reactivates the Workloads that a run has deactivated, once they have released their quota.
pub async fn reactivate(engine: &mut Engine<'_>) -> Result<(), Halt> {
    let workloads = engine.queues().all(KueueKind::Workload);
    let released = workloads.filter(|workload| workload.reserved_in().is_none()).cloned().collect();
    // What fails here is tried again during the shutdown.
    engine.write_each(released, patches::resume).await.map(drop)
}
