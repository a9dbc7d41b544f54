//! Workloads: eviction, the release of a reservation, and the end.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::Reconciler;
use crate::support::api::{Id, owner_reference, text};
use crate::support::kueue::objects::*;

impl Reconciler {
    pub(super) fn evict(&mut self) {
        for workload in self.cache.all("Workload") {
            // A deactivated Workload is marked as evicted even if it was only pending.
            let is_deactivated =
                workload["spec"]["active"] == false && !is_true(&workload, "Finished");
            if (holds_reservation(&workload) || is_deactivated)
                && !is_true(&workload, "Evicted")
                && let Some(reason) = self.reason_to_evict(&workload)
            {
                let conditions = conditions_with(&workload, &[("Evicted", true, reason)]);
                self.cache.patch_status(&workload, json!({"conditions": conditions}));
            }
        }
    }

    fn reason_to_evict(&mut self, workload: &Value) -> Option<&'static str> {
        if workload["spec"]["active"] == false {
            return Some("Deactivated");
        }
        if !is_true(workload, "Admitted") {
            return None;
        }
        let drains = |queue: &Value| stop_policy(queue) == "HoldAndDrain";
        let local = self.local_queue(workload);
        if local.as_ref().is_some_and(|local| drains(local)) {
            return Some("LocalQueueStopped");
        }
        let attempt = |queue: &Value| {
            let (version, generation) =
                (&workload["metadata"]["resourceVersion"], &queue["metadata"]["generation"]);
            format!("{version}/{}/{generation}", name(queue))
        };
        // A drain acts through LocalQueues, wherever the work was admitted.
        let draining = local.as_ref().and_then(|local| self.cluster_queue(local));
        let Some(draining) = draining.filter(|queue| drains(queue)) else {
            let holder = self.cache.get("ClusterQueue", "", reserved_queue(workload)?);
            let holder = holder.filter(|queue| drains(queue))?;
            self.missed.insert(Id::of(workload), attempt(&holder));
            return None;
        };
        // A LocalQueue that comes back does not resume the drain by itself.
        let reached = stop_policy(&*local?) == "None"
            && self.missed.get(&Id::of(workload)) != Some(&attempt(&draining));
        reached.then_some("ClusterQueueStopped")
    }

    pub(super) fn release(&mut self) {
        let mut evicted = self.cache.all("Workload");
        evicted.retain(|w| {
            holds_reservation(w) && is_true(w, "Evicted") && !self.options.never_finish_evictions
        });
        let mut due =
            self.next_release.take().unwrap_or(Instant::now() + self.options.time_per_release);
        for workload in evicted {
            if Instant::now() < due {
                self.next_release = Some(due);
                return;
            }
            if !self.stop_job(&workload) || self.has_started_pods(&workload) {
                continue;
            }
            let changes =
                [("QuotaReserved", false, "Pending"), ("Admitted", false, "NoReservation")];
            let status = json!({"admission": null, "admissionChecks": null, "conditions": conditions_with(&workload, &changes)});
            if self.cache.patch_status(&workload, status) {
                due += self.options.time_per_release;
            }
        }
    }

    pub(super) fn finish(&self, workload: &Value, reason: &str) {
        let conditions = conditions_with(workload, &[("Finished", true, reason)]);
        self.cache.patch_status(workload, json!({"conditions": conditions}));
    }

    pub(super) fn reservations(&self, queue: &Value) -> Vec<Arc<Value>> {
        let mut workloads = self.cache.all("Workload");
        workloads.retain(|workload| reserved_queue(workload) == Some(name(queue)));
        workloads
    }

    pub(super) fn local_queue(&self, workload: &Value) -> Option<Arc<Value>> {
        self.cache.get(
            "LocalQueue",
            text(&workload["metadata"]["namespace"]),
            text(&workload["spec"]["queueName"]),
        )
    }
}

/// A Workload for `count` Pods with this spec, named as Kueue does: `<kind>-<name>-<hash>`.
pub fn new_workload(owner: &Value, pod_spec: &Value, count: &Value) -> Value {
    let metadata = &owner["metadata"];
    let (kind, hash) = (text(&owner["kind"]).to_lowercase(), &text(&metadata["uid"])[..5]);
    let pods = json!({"name": "main", "count": count, "template": {"spec": pod_spec}});
    json!({
        "kind": "Workload",
        "metadata": {
            "namespace": metadata["namespace"],
            "name": format!("{kind}-{}-{hash}", name(owner)),
            "ownerReferences": [owner_reference(owner)],
        },
        "spec": {"queueName": metadata["labels"][QUEUE_LABEL], "podSets": [pods]},
    })
}

pub fn owner(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]
}

/// Whether the Workload's Job or Pods may run.
pub fn may_run(workload: &Value) -> bool {
    holds_reservation(workload) && is_true(workload, "Admitted") && !is_true(workload, "Evicted")
}
