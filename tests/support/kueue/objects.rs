//! Reading and writing the parts of Kueue's objects that the harness cares about.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::api::{items, text};

pub const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// On each Pod of a group, with the name of the group and of its Workload.
pub const GROUP_LABEL: &str = "kueue.x-k8s.io/pod-group-name";
pub const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
/// On each Pod that Kueue has started, with the name of its Workload.
pub const WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/workload";
/// The scheduling gate that keeps a Pod waiting for its admission.
pub const GATE: &str = "kueue.x-k8s.io/admission";
/// Kueue writes it into the Pod template of a Job that it starts.
pub const ADMITTED_BY: &str = "kueue.x-k8s.io/cluster-queue-name";
pub const ELASTIC: &str = "kueue.x-k8s.io/elastic-job";
/// On the Workload of an elastic Job's scale-up: `<namespace>/<name>` of the one before.
pub const REPLACEMENT_FOR: &str = "kueue.x-k8s.io/workload-slice-replacement-for";

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn has_finalizer(object: &Value) -> bool {
    items(&object["metadata"]["finalizers"]).iter().any(|finalizer| finalizer == IN_USE)
}

pub fn is_gated(pod: &Value) -> bool {
    items(&pod["spec"]["schedulingGates"]).iter().any(|gate| gate["name"] == GATE)
}

pub fn has_ended(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

pub fn stop_policy(queue: &Value) -> &str {
    queue["spec"]["stopPolicy"].as_str().unwrap_or("None")
}

/// The condition of this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|found| found["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub fn is_true(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

/// The ClusterQueue in which a Workload holds a reservation.
pub fn reserved_queue(workload: &Value) -> Option<&str> {
    workload["status"]["admission"]["clusterQueue"]
        .as_str()
        .filter(|_| !is_true(workload, "Finished"))
}

pub fn holds_reservation(workload: &Value) -> bool {
    reserved_queue(workload).is_some()
}

/// What all the Pods of a pod set ask for. The fixtures use whole numbers.
pub fn requests(pod_set: &Value) -> BTreeMap<String, u64> {
    let mut total = BTreeMap::new();
    for container in items(&pod_set["template"]["spec"]["containers"]) {
        for (resource, amount) in
            container["resources"]["requests"].as_object().into_iter().flatten()
        {
            *total.entry(resource.clone()).or_default() +=
                quantity(amount) * pod_set["count"].as_u64().unwrap_or(1);
        }
    }
    total
}

pub fn pod_count(workload: &Value) -> u64 {
    workload["spec"]["podSets"][0]["count"].as_u64().unwrap_or(1)
}

/// A whole quantity. The API server writes a thousand as "1k".
pub fn quantity(value: &Value) -> u64 {
    let spelt_out = text(value).replace('k', "000").replace('M', "000000");
    value.as_u64().or(spelt_out.parse().ok()).unwrap_or(0)
}

pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// A condition about the present generation of `object`.
pub fn new_condition(object: &Value, kind: &str, holds: bool, reason: &str) -> Value {
    json!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "reason": reason,
        "message": reason,
        "observedGeneration": object["metadata"]["generation"],
        "lastTransitionTime": now(),
    })
}

/// The object's conditions, with these in place of any of the same types.
pub fn conditions_with(object: &Value, changes: &[(&str, bool, &str)]) -> Value {
    let is_kept = |old: &&Value| changes.iter().all(|(kind, ..)| old["type"] != *kind);
    let kept = items(&object["status"]["conditions"]).iter().filter(is_kept).cloned();
    kept.chain(
        changes.iter().map(|&(kind, holds, reason)| new_condition(object, kind, holds, reason)),
    )
    .collect()
}

/// The status that admits a Workload, with one flavor for all that it asks for.
pub fn admission(workload: &Value, queue: &str, flavor: &str) -> Value {
    let assign = |pod_set| {
        let resources = requests(pod_set).into_keys();
        assignment(pod_set, &resources.map(|resource| (resource, flavor.into())).collect())
    };
    let assignments = items(&workload["spec"]["podSets"]).iter().map(assign).collect();
    reservation(workload, queue, assignments, true)
}

/// An entry of `podSetAssignments`. `flavors` has the flavor of each resource that counts.
pub fn assignment(pod_set: &Value, flavors: &BTreeMap<String, String>) -> Value {
    let counted =
        requests(pod_set).into_iter().filter(|(resource, _)| flavors.contains_key(resource));
    let usage: Value = counted.map(|(resource, amount)| (resource, amount.to_string())).collect();
    let count = pod_set["count"].as_u64().unwrap_or(1);
    json!({"name": pod_set["name"], "count": count, "flavors": flavors, "resourceUsage": usage})
}

/// The status that reserves quota for a Workload.
pub fn reservation(
    workload: &Value,
    queue: &str,
    assignments: Vec<Value>,
    is_admitted: bool,
) -> Value {
    let mut changes = vec![("QuotaReserved", true, "QuotaReserved")];
    if is_admitted {
        changes.push(("Admitted", true, "Admitted"));
    }
    if is_true(workload, "Evicted") {
        changes.push(("Evicted", false, "QuotaReserved"));
    }
    json!({
        "admission": {"clusterQueue": queue, "podSetAssignments": assignments},
        "conditions": conditions_with(workload, &changes),
    })
}
