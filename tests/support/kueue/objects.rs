//! Reading and writing the parts of Kueue's objects that the harness cares about.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::api::{items, text};

pub const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// On each Pod of a group, with the name of the group and of its Workload.
pub const GROUP_LABEL: &str = "kueue.x-k8s.io/pod-group-name";
pub const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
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

/// What a Workload asks for. The fixtures use whole CPUs and one set of Pods.
pub fn cpus(workload: &Value) -> u64 {
    let container = &workload["spec"]["podSets"][0]["template"]["spec"]["containers"][0];
    quantity(&container["resources"]["requests"]["cpu"]) * pod_count(workload)
}

pub fn pod_count(workload: &Value) -> u64 {
    workload["spec"]["podSets"][0]["count"].as_u64().unwrap_or(1)
}

/// A whole quantity. The API server writes a thousand as "1k".
pub fn quantity(value: &Value) -> u64 {
    let spelt_out = text(value).replace('k', "000").replace('M', "000000");
    value.as_u64().or(spelt_out.parse().ok()).unwrap_or(0)
}

/// A condition about the present generation of `object`.
pub fn new_condition(object: &Value, kind: &str, holds: bool, reason: &str) -> Value {
    json!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "reason": reason,
        "message": reason,
        "observedGeneration": object["metadata"]["generation"],
        "lastTransitionTime": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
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

/// The status that admits a Workload.
pub fn admission(workload: &Value, queue: &str, flavor: &str) -> Value {
    let usage = json!({"cpu": cpus(workload).to_string()});
    let assignment = json!({"name": "main", "count": pod_count(workload), "flavors": {"cpu": flavor}, "resourceUsage": usage});
    let mut changes =
        vec![("QuotaReserved", true, "QuotaReserved"), ("Admitted", true, "Admitted")];
    if is_true(workload, "Evicted") {
        changes.push(("Evicted", false, "QuotaReserved"));
    }
    json!({
        "admission": {"clusterQueue": queue, "podSetAssignments": [assignment]},
        "conditions": conditions_with(workload, &changes),
    })
}
