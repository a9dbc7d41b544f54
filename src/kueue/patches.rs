//! The patches that stop queues and work, and those that resume them.
//!
//! Each returns `None` when the object already is as it should be.

use serde_json::{Value, json};

use super::facts::{ClusterQueue, Facts, StopNote, StopPolicy};
use crate::{cluster::Change, config::Busy, model::Record};

/// On a queue that a run has stopped; holds a [`StopNote`].
pub const STOP_ANNOTATION: &str = "upgrade-sweep/stop-policy";
/// On a Workload that a run has deactivated.
pub const DEACTIVATED_LABEL: &str = "upgrade-sweep/deactivated";

impl ClusterQueue {
    pub fn policy(&self) -> StopPolicy {
        self.stop_policy.unwrap_or_default()
    }

    /// The policy from before a run's stop, or the present one if someone has changed it since.
    fn admins_policy(&self) -> Option<StopPolicy> {
        match self.note {
            Some(note) if note.set == self.policy() => note.before,
            _ => self.stop_policy,
        }
    }

    fn stop(&self, wanted: StopPolicy) -> Option<Change> {
        let before = self.admins_policy();
        let set = wanted.max(before.unwrap_or_default());
        let note = json!(StopNote { before, set }).to_string();
        let patch = json!({"metadata": {"annotations": {STOP_ANNOTATION: note}}, "spec": {"stopPolicy": set}});
        (set != self.policy()).then_some(Change::Patch(patch))
    }
}

/// Stops admission. A Terminating queue needs no patch, since it admits nothing.
pub fn hold(record: &Record, busy: Busy) -> Option<Change> {
    let queue = record.cluster_queue().filter(|_| !record.is_terminating)?;
    // A drain that another run began goes on, unless this run must not evict.
    let wanted =
        if busy.evicts() { queue.policy().max(StopPolicy::Hold) } else { StopPolicy::Hold };
    queue.stop(wanted)
}

pub fn drain(record: &Record) -> Option<Change> {
    record.cluster_queue()?.stop(StopPolicy::HoldAndDrain)
}

/// Evicts a Workload that its queue's drain cannot reach.
pub fn deactivate(record: &Record) -> Option<Change> {
    let patch =
        json!({"metadata": {"labels": {DEACTIVATED_LABEL: "true"}}, "spec": {"active": false}});
    record.workload()?.is_active.then_some(Change::Patch(patch))
}

/// Undoes what any run has done to a queue or a Workload.
pub fn resume(record: &Record) -> Option<Change> {
    let patch = match record.kueue()? {
        Facts::ClusterQueue(queue) if queue.note.is_some() => {
            json!({"metadata": {"annotations": {STOP_ANNOTATION: null}}, "spec": {"stopPolicy": queue.admins_policy()}})
        }
        Facts::Workload(workload) if workload.is_labelled => {
            json!({"metadata": {"labels": {DEACTIVATED_LABEL: null}}, "spec": {"active": true}})
        }
        _ => return None,
    };
    Some(Change::Patch(patch))
}

impl Facts {
    /// Turns a stopped queue's JSON into what it was before, for its backup.
    pub fn undo_own_stop(&self, object: &mut Value) {
        let Self::ClusterQueue(queue) = self else { return };
        if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
            annotations.remove(STOP_ANNOTATION);
        }
        if let Some(Value::Object(spec)) = object.get_mut("spec") {
            spec.remove("stopPolicy");
            spec.extend(
                queue.admins_policy().map(|policy| ("stopPolicy".to_owned(), json!(policy))),
            );
        }
    }
}
