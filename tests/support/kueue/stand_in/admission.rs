//! Admission: a pending Workload gets a reservation, or a condition that says why not.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Reconciler;
use super::queues::{cohort, first_flavor};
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
            let status = match self.queue_with_room(&workload) {
                Ok(queue) => {
                    admission(&workload, name(&queue), text(&first_flavor(&queue)["name"]))
                }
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

    fn queue_with_room(&self, workload: &Value) -> Result<Arc<Value>, WhyPending> {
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
        let no_flavor =
            |why| ("Pending", format!("couldn't assign flavors to pod set main: {why}"));
        if let Some(resource) = uncovered_resource(workload, &queue) {
            return Err(no_flavor(format!("resource {resource} unavailable in ClusterQueue")));
        }
        if cpus(workload) > self.free_cpus(&queue) {
            let flavor = text(&first_flavor(&queue)["name"]);
            return Err(no_flavor(format!("insufficient quota for cpu in flavor {flavor}")));
        }
        Ok(queue)
    }

    /// What is unused in the queue and in those that it can borrow from.
    fn free_cpus(&self, queue: &Value) -> u64 {
        let mut sharing = self.cache.all("ClusterQueue");
        sharing.retain(|other| {
            let lends = cohort(queue).is_some()
                && cohort(other) == cohort(queue)
                && first_flavor(other)["name"] == first_flavor(queue)["name"]
                && self.queue_state(other) == "Ready";
            lends || name(other) == name(queue)
        });
        let quota: u64 = sharing
            .iter()
            .map(|q| quantity(&first_flavor(q)["resources"][0]["nominalQuota"]))
            .sum();
        quota.saturating_sub(
            sharing.iter().flat_map(|q| self.reservations(q)).map(|w| cpus(&w)).sum(),
        )
    }
}

fn uncovered_resource<'a>(workload: &'a Value, queue: &Value) -> Option<&'a String> {
    let container = &workload["spec"]["podSets"][0]["template"]["spec"]["containers"][0];
    let covered = items(&queue["spec"]["resourceGroups"][0]["coveredResources"]);
    let mut requested = container["resources"]["requests"].as_object()?.keys();
    requested.find(|resource| !covered.contains(&json!(resource)))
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
