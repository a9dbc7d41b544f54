//! Admission: a pending Workload gets a reservation, or a condition that says why not.

use serde_json::{Value, json};

use super::Reconciler;
use super::checks::{are_ready, check_states};
use crate::support::api::{items, text};
use crate::support::kueue::objects::*;

/// The reason and the message of `QuotaReserved=False`.
type WhyPending = (&'static str, String);

impl Reconciler {
    pub(super) fn admit(&self) {
        for workload in self.cache.all("Workload") {
            let is_pending =
                workload["status"]["admission"].is_null() && !is_true(&workload, "Finished");
            if !is_pending || workload["spec"]["active"] == false {
                continue;
            }
            let status = match self.reserve(&workload) {
                Ok(status) => status,
                Err((_, message))
                    if condition(&workload, "QuotaReserved")["message"] == message =>
                {
                    continue;
                }
                Err((reason, message)) => {
                    let mut conditions =
                        conditions_with(&workload, &[("QuotaReserved", false, reason)]);
                    conditions.as_array_mut().unwrap().last_mut().unwrap()["message"] =
                        json!(message);
                    json!({"conditions": conditions})
                }
            };
            self.cache.patch_status(&workload, status);
        }
    }

    /// The status that gives the Workload its reservation.
    fn reserve(&self, workload: &Value) -> Result<Value, WhyPending> {
        let inadmissible =
            |kind, name: &Value, what| ("Inadmissible", format!("{kind} {} {what}", text(name)));
        let local_name = &workload["spec"]["queueName"];
        let local = self
            .local_queue(workload)
            .ok_or_else(|| inadmissible("LocalQueue", local_name, "doesn't exist"))?;
        if stop_policy(&local) != "None" {
            return Err(inadmissible("LocalQueue", local_name, "is inactive"));
        }
        let queue_name = &local["spec"]["clusterQueue"];
        let queue = self
            .cluster_queue(&local)
            .ok_or_else(|| inadmissible("ClusterQueue", queue_name, "doesn't exist"))?;
        if self.queue_state(&queue) != "Ready" {
            return Err(inadmissible("ClusterQueue", queue_name, "is inactive"));
        }
        let namespace = self.cache.get("Namespace", "", text(&workload["metadata"]["namespace"]));
        let selector = &queue["spec"]["namespaceSelector"];
        if !namespace.is_some_and(|namespace| selects(selector, &namespace["metadata"]["labels"])) {
            return Err((
                "Pending",
                "workload namespace doesn't match ClusterQueue selector".into(),
            ));
        }
        let assignments = self.assign_flavors(workload, &queue).map_err(|why| ("Pending", why))?;
        let checks = check_states(workload, &queue);
        let mut status = reservation(workload, name(&queue), assignments, are_ready(&checks));
        status["admissionChecks"] = json!((!checks.is_empty()).then_some(checks));
        Ok(status)
    }
}

/// A null selector selects nothing, and an empty one everything.
fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let value = &labels[text(&expression["key"])];
        match text(&expression["operator"]) {
            "In" => items(&expression["values"]).contains(value),
            "NotIn" => !items(&expression["values"]).contains(value),
            "Exists" => !value.is_null(),
            _ => value.is_null(),
        }
    };
    let mut exact = selector["matchLabels"].as_object().into_iter().flatten();
    !selector.is_null()
        && exact.all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}
