//! AdmissionChecks: a Workload with a reservation is `Admitted` only once each check is `Ready`.

use serde_json::{Value, json};

use super::Reconciler;
use crate::support::api::items;
use crate::support::kueue::objects::*;

impl Reconciler {
    /// Kueue looks at the ClusterQueue that the LocalQueue points at now. That need not be the one
    /// that holds the reservation, which can so lose its check.
    pub(super) fn settle_unadmitted_reservations(&self) {
        let mut waiting = self.cache.all("Workload");
        waiting.retain(|workload| {
            holds_reservation(workload)
                && !is_true(workload, "Admitted")
                && !is_true(workload, "Evicted")
        });
        for workload in waiting {
            let Some(local) = self.local_queue(&workload) else { continue };
            let is_open = |queue: &Value| stop_policy(queue) == "None" && !is_terminating(queue);
            let queue =
                self.cluster_queue(&local).filter(|queue| is_open(queue) && is_open(&local));
            let status = match queue.map(|queue| check_states(&workload, &queue)) {
                None => {
                    let cancelled = [("QuotaReserved", false, "Inadmissible")];
                    json!({"admission": null, "conditions": conditions_with(&workload, &cancelled)})
                }
                Some(states) if are_ready(&states) => {
                    let conditions = conditions_with(&workload, &[("Admitted", true, "Admitted")]);
                    json!({"admissionChecks": states, "conditions": conditions})
                }
                Some(states) if states != items(&workload["status"]["admissionChecks"]) => {
                    json!({"admissionChecks": states})
                }
                Some(_) => continue,
            };
            self.cache.patch_status(&workload, status);
        }
    }
}

/// The Workload's state for each of the queue's checks. One that it lacks is `Pending`.
pub fn check_states(workload: &Value, queue: &Value) -> Vec<Value> {
    let state = |check: &Value| {
        let mut states = items(&workload["status"]["admissionChecks"]).iter();
        states.find(|state| state["name"] == check["name"]).cloned().unwrap_or_else(|| {
            json!({"name": check["name"], "state": "Pending", "message": "", "lastTransitionTime": now()})
        })
    };
    items(&queue["spec"]["admissionChecksStrategy"]["admissionChecks"]).iter().map(state).collect()
}

pub fn are_ready(states: &[Value]) -> bool {
    states.iter().all(|state| state["state"] == "Ready")
}
