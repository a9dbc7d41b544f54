//! Pods: one waits behind its gate until its Workload is admitted, and is deleted when that is
//! evicted. The Pods of a group or of a StatefulSet share one Workload.

use serde_json::{Value, json};

use super::Reconciler;
use super::workloads::{may_run, new_workload, owner};
use crate::support::api::{Id, items, owner_reference, text};
use crate::support::kueue::objects::*;

/// Keeps the evicted Pods of a group Terminating for as long as their Workload exists.
const MANAGED: &str = "kueue.x-k8s.io/managed";
const IS_GROUP: &str = "kueue.x-k8s.io/is-group-workload";

impl Reconciler {
    /// Kueue's webhook copies a Deployment's own label over that of its template.
    pub(super) fn label_deployment_templates(&self) {
        for deployment in self.cache.all("Deployment") {
            let queue = &deployment["metadata"]["labels"][QUEUE_LABEL];
            let template = &deployment["spec"]["template"];
            if queue.is_string() && template["metadata"]["labels"][QUEUE_LABEL] != *queue {
                let template = json!({"metadata": {"labels": {QUEUE_LABEL: queue}}});
                self.cache.patch(&deployment, json!({"spec": {"template": template}}));
            }
        }
    }

    /// A Workload with no reservation also follows the label of its Pods or StatefulSet.
    pub(super) fn make_pod_workloads(&self) {
        for pod in self.cache.all("Pod").iter().filter(|pod| is_gated(pod) && !is_terminating(pod))
        {
            let Some(wanted) = self.wanted_workload(pod) else { continue };
            let queue = &wanted["spec"]["queueName"];
            match self.stored(&wanted) {
                None if is_complete(&wanted) => self.cache.create(wanted),
                Some(stored)
                    if !holds_reservation(&stored) && stored["spec"]["queueName"] != *queue =>
                {
                    self.cache.patch(&stored, json!({"spec": {"queueName": queue}}));
                }
                _ => {}
            }
        }
    }

    pub(super) fn start_and_delete_pods(&self) {
        for pod in self.cache.all("Pod") {
            let Some(wanted) = self.wanted_workload(&pod) else { continue };
            let is_held = items(&pod["metadata"]["finalizers"]).contains(&json!(MANAGED));
            match self.stored(&wanted) {
                None if is_held => {
                    _ = self.cache.patch(&pod, json!({"metadata": {"finalizers": null}}))
                }
                Some(_) if is_terminating(&pod) => {}
                Some(workload) if is_gated(&pod) && may_run(&workload) => {
                    let mut patch = json!({"spec": {"schedulingGates": null}});
                    if group(&pod).is_some() {
                        patch["metadata"] = json!({"finalizers": [MANAGED]});
                    }
                    self.cache.patch(&pod, patch);
                }
                // The garbage collector takes a single Pod's Workload with it.
                Some(workload) if !is_gated(&pod) && is_true(&workload, "Evicted") => {
                    self.cache.delete(&pod)
                }
                _ => {}
            }
        }
    }

    /// The Workload that a Pod belongs to, as it would be made now. None if Kueue ignores the Pod.
    fn wanted_workload(&self, pod: &Value) -> Option<Value> {
        let namespace = text(&pod["metadata"]["namespace"]);
        let mut workload = new_workload(pod, &pod["spec"], &json!(1));
        if owner(pod)["kind"] == "StatefulSet" {
            let set = self.cache.get("StatefulSet", namespace, text(&owner(pod)["name"]))?;
            workload = new_workload(&set, &pod["spec"], &set["spec"]["replicas"]);
            workload["metadata"]["annotations"] = json!({IS_GROUP: "true"});
        } else if let Some(name) = group(pod) {
            let mut members = self.cache.all("Pod");
            members.retain(|other| {
                other["metadata"]["namespace"] == namespace && group(other) == Some(name)
            });
            let not_controller = |member| {
                let mut reference = owner_reference(member);
                reference["controller"] = json!(false);
                reference
            };
            let metadata = &mut workload["metadata"];
            metadata["name"] = json!(name);
            metadata["annotations"] = json!({IS_GROUP: "true"});
            metadata["ownerReferences"] =
                members.iter().map(|member| not_controller(member)).collect();
            workload["spec"]["podSets"][0]["count"] =
                json!(quantity(&pod["metadata"]["annotations"][GROUP_SIZE]));
        }
        workload["spec"]["queueName"].is_string().then_some(workload)
    }

    fn stored(&self, workload: &Value) -> Option<std::sync::Arc<Value>> {
        let id = Id::of(workload);
        self.cache.get(&id.kind, &id.namespace, &id.name)
    }
}

fn group(pod: &Value) -> Option<&str> {
    pod["metadata"]["labels"][GROUP_LABEL].as_str()
}

/// A group gets its Workload only once all of its Pods exist.
fn is_complete(workload: &Value) -> bool {
    owner(workload)["kind"] != "Pod"
        || items(&workload["metadata"]["ownerReferences"]).len() as u64 == pod_count(workload)
}
