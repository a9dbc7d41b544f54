//! A stand-in for every node's kubelet. It runs nothing: a bound Pod is Running and Ready at once.

use serde_json::{Value, json};

use crate::support::api::Api;
use crate::support::controller::{Cache, ControlLoop};
use crate::support::kueue::{has_ended, is_terminating};

pub fn start(api: &Api) -> ControlLoop {
    ControlLoop::start(Cache::watch(api, &["Pod"]), |cache| {
        for pod in cache.all("Pod").iter().filter(|pod| pod["spec"]["nodeName"].is_string()) {
            if !is_terminating(pod) {
                if pod["status"]["phase"] == "Pending" {
                    cache.patch_status(pod, pod_status("Running"));
                }
            } else if !has_ended(pod) {
                // A kubelet reports the end of a Pod's containers before it lets the Pod go.
                cache.patch_status(pod, pod_status("Failed"));
            } else if pod["metadata"]["deletionGracePeriodSeconds"] != 0 {
                cache.delete_at_once(pod);
            }
        }
        None
    })
}

/// The status of a bound Pod in this phase.
pub fn pod_status(phase: &str) -> Value {
    let ready = if phase == "Running" { "True" } else { "False" };
    let conditions =
        json!([{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": ready}]);
    json!({"phase": phase, "conditions": conditions})
}
