//! The patches that stop queues and work, and those that resume them.
//!
//! Each returns `None` when the object already is as it should be.

use serde_json::json;

use super::objects::{
    ClusterQueue, DEACTIVATED_LABEL, Facts, STOP_ANNOTATION, StopNote, StopPolicy,
};
use crate::{
    cluster::Change,
    config::{Busy, plan::Propagation},
    model::Record,
};

fn stop(queue: &ClusterQueue, wanted: StopPolicy) -> Option<Change> {
    let before = queue.admins_policy();
    let set = wanted.max(before.unwrap_or_default());
    let note = json!(StopNote { before, set }).to_string();
    let patch =
        json!({"metadata": {"annotations": {STOP_ANNOTATION: note}}, "spec": {"stopPolicy": set}});
    (set != queue.policy()).then_some(Change::Patch(patch))
}

/// Stops admission. A Terminating queue needs no patch, since it admits nothing.
pub fn hold(record: &Record, busy: Busy) -> Option<Change> {
    let queue = record.cluster_queue().filter(|_| !record.is_terminating)?;
    // A drain that another run began continues, unless this run must not evict.
    let wanted =
        if busy.evicts() { queue.policy().max(StopPolicy::Hold) } else { StopPolicy::Hold };
    stop(queue, wanted)
}

pub fn drain(record: &Record) -> Option<Change> {
    stop(record.cluster_queue()?, StopPolicy::HoldAndDrain)
}

/// Evicts a Workload that its queue's drain cannot reach.
pub fn deactivate(record: &Record) -> Option<Change> {
    let patch =
        json!({"metadata": {"labels": {DEACTIVATED_LABEL: "true"}}, "spec": {"active": false}});
    record.workload()?.is_active.then_some(Change::Patch(patch))
}

/// Marks a queue or a Workload as stopped by a run, without stopping it. The mark changes its
/// resourceVersion, so the server refuses a stop that is still in flight. [`resume`] removes the
/// mark.
pub fn block_late_stop(record: &Record) -> Option<Change> {
    let metadata = match record.kueue_facts().filter(|_| resume(record).is_none())? {
        Facts::ClusterQueue(queue) => {
            let note = StopNote { before: queue.stop_policy, set: queue.policy() };
            json!({"annotations": {STOP_ANNOTATION: json!(note).to_string()}})
        }
        Facts::Workload(workload) if workload.is_active => {
            json!({"labels": {DEACTIVATED_LABEL: "true"}})
        }
        _ => return None,
    };
    Some(Change::Patch(json!({"metadata": metadata})))
}

/// Undoes what any run has done to a queue or a Workload, and deletes a placeholder.
pub fn resume(record: &Record) -> Option<Change> {
    let patch = match record.kueue_facts()? {
        Facts::ClusterQueue(queue) if queue.note.is_some() => {
            json!({"metadata": {"annotations": {STOP_ANNOTATION: null}}, "spec": {"stopPolicy": queue.admins_policy()}})
        }
        Facts::Workload(workload) if workload.is_deactivated_by_a_run => {
            json!({"metadata": {"labels": {DEACTIVATED_LABEL: null}}, "spec": {"active": true}})
        }
        Facts::LocalQueue(queue) if queue.placeholder.is_some() && !record.is_terminating => {
            return Some(Change::Delete(Propagation::Background));
        }
        _ => return None,
    };
    Some(Change::Patch(patch))
}
