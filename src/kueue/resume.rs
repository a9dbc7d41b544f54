//! Undoes what this run, or an earlier one, did to the queues and Workloads that stay.

use std::collections::HashSet;

use super::patches;
use crate::{
    config::{Busy, Settings},
    engine::{Context, Engine},
    model::{
        Record, StayReason, Uid,
        kueue::{DEACTIVATED_LABEL, KueueKind},
    },
};

/// Returns what could not be undone, or could not be checked.
pub async fn resume_everything(engine: &mut Engine<'_>, has_deactivated: bool) -> Vec<String> {
    let catalog = engine.context.catalog;
    let Some(workloads) = catalog.find_kueue(KueueKind::Workload) else {
        return Vec::new();
    };
    let (mut given_up, mut problems) = (HashSet::new(), Vec::new());
    // What is known goes first, since there may be no time for more. The reads then find what
    // other runs have left.
    problems.extend(forestall_late_stops(engine).await);
    problems.extend(resume_known(engine, &mut given_up).await);
    let read = engine.read(&catalog.kueue_scopes(&[KueueKind::ClusterQueue])).await;
    problems.extend(read.err().map(|halt| halt.to_string()));
    problems.extend(resume_known(engine, &mut given_up).await);
    // Even with a selector, a list of Workloads makes the API server go through them all.
    if has_deactivated || !engine.last_seen().has_read(workloads) {
        let read = engine.store.read_labelled(workloads, DEACTIVATED_LABEL).await;
        problems.extend(read.err().map(|halt| halt.to_string()));
        problems.extend(resume_known(engine, &mut given_up).await);
    }
    problems.dedup();
    problems
}

/// A stop that had no answer could otherwise arrive after the run has ended, and stay.
async fn forestall_late_stops(engine: &mut Engine<'_>) -> Vec<String> {
    let (Context { catalog, settings, budget, .. }, mut problems) = (engine.context, Vec::new());
    let mut unanswered = engine.unanswered.take();
    loop {
        let at_risk = engine.last_seen().records().filter(|record| {
            unanswered.contains(&record.uid)
                && !is_left_stopped(settings, record)
                && patches::forestall_stop(record).is_some()
        });
        let at_risk: Vec<_> = at_risk.cloned().collect();
        if at_risk.is_empty() {
            return problems;
        }
        budget.allow_for_resuming();
        let failed = engine.write_each(at_risk, patches::forestall_stop).await;
        for (record, _) in failed.unwrap_or_default() {
            problems.push(format!("the stop of {} may still arrive", catalog.name_of(&record)));
            unanswered.remove(&record.uid);
        }
    }
}

async fn resume_known(engine: &mut Engine<'_>, given_up: &mut HashSet<Uid>) -> Vec<String> {
    let (Context { catalog, settings, budget, .. }, mut problems) = (engine.context, Vec::new());
    loop {
        let records = engine.last_seen().records().filter(|record| !given_up.contains(&record.uid));
        let due: Vec<_> =
            records.filter(|record| is_to_resume(settings, record)).cloned().collect();
        if due.is_empty() {
            return problems;
        }
        budget.allow_for_resuming();
        due.iter().for_each(|record| tracing::info!("giving back {}", catalog.name_of(record)));
        // During the shutdown, even a denied write comes back as a failure of its object alone.
        for (record, reason) in engine.write_each(due, patches::resume).await.unwrap_or_default() {
            let why = match &reason {
                StayReason::WriteFailed(message) => message,
                _ => "it kept changing",
            };
            problems.push(format!("{} is still stopped: {why}", catalog.name_of(&record)));
            given_up.insert(record.uid.clone());
        }
    }
}

fn is_to_resume(settings: &Settings, record: &Record) -> bool {
    patches::resume(record).is_some() && !is_left_stopped(settings, record)
}

/// A handover's deleted queue admits nothing anyway. A stop that a follow-up sees may be that of a
/// hook which is running now.
fn is_left_stopped(settings: &Settings, record: &Record) -> bool {
    record.cluster_queue().is_some()
        && (settings.follow_up || (settings.busy == Busy::Handover && record.is_terminating))
}
