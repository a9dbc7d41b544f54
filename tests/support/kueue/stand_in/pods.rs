//! Pods: one waits behind its gate until its Workload is admitted, and is deleted when that is
//! evicted. The Pods of a group or of a StatefulSet share one Workload.

use std::sync::Arc;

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

    /// Each Pod of a StatefulSet gets the name of their Workload as its group's, and is an owner of it.
    pub(super) fn tie_stateful_set_pods(&self) {
        let place = if self.options.group_name_in_label { "labels" } else { "annotations" };
        for pod in self.cache.all("Pod") {
            let is_member = owner(&pod)["kind"] == "StatefulSet" && !is_terminating(&pod);
            let Some(workload) = is_member.then(|| self.workload_of(&pod)).flatten() else {
                continue;
            };
            if pod["metadata"][place][GROUP_LABEL].is_null() {
                self.cache
                    .patch(&pod, json!({"metadata": {place: {GROUP_LABEL: name(&workload)}}}));
            }
            let mut owners = items(&workload["metadata"]["ownerReferences"]).to_vec();
            if owners.iter().all(|owner| owner["uid"] != pod["metadata"]["uid"]) {
                owners.push(plain_owner(&pod));
                self.cache.patch(&workload, json!({"metadata": {"ownerReferences": owners}}));
            }
        }
    }

    pub(super) fn delete_pods_without_workload(&self) {
        for pod in self.cache.all("Pod").iter().filter(|pod| is_started(pod)) {
            if self.wanted_workload(pod).is_some_and(|wanted| self.stored(&wanted).is_none()) {
                self.cache.delete(pod);
            }
        }
    }

    /// A single Pod's Workload ends with it, a group's when all have succeeded, and a StatefulSet's never.
    pub(super) fn finish_pod_workloads(&self) {
        let pods = self.cache.all("Pod");
        for pod in pods.iter().filter(|pod| has_ended(pod) && owner(pod)["kind"] != "StatefulSet") {
            let Some(workload) = self.workload_of(pod) else { continue };
            let succeeded = pods.iter().filter(|member| {
                member["status"]["phase"] == "Succeeded" && was_started_by(member, &workload)
            });
            let has_succeeded = succeeded.count() as u64 == pod_count(&workload);
            if !is_true(&workload, "Finished") && (has_succeeded || group(pod).is_none()) {
                self.finish(&workload, if has_succeeded { "Succeeded" } else { "Failed" });
            }
        }
    }

    pub(super) fn start_and_delete_pods(&self) {
        for pod in self.cache.all("Pod") {
            let Some(wanted) = self.wanted_workload(&pod) else { continue };
            let is_held = items(&pod["metadata"]["finalizers"]).contains(&json!(MANAGED));
            match self.stored(&wanted).filter(|workload| !is_true(workload, "Finished")) {
                None if is_held => {
                    _ = self.cache.patch(&pod, json!({"metadata": {"finalizers": null}}))
                }
                Some(_) if is_terminating(&pod) => {}
                Some(workload) if is_gated(&pod) && may_run(&workload) => {
                    self.start_pod(&pod, &workload)
                }
                // The garbage collector takes a single Pod's Workload with it.
                Some(workload) if !is_gated(&pod) && is_true(&workload, "Evicted") => {
                    self.cache.delete(&pod)
                }
                _ => {}
            }
        }
    }

    fn start_pod(&self, pod: &Value, workload: &Value) {
        let Some(added) = self.added_node_selector(workload) else { return };
        let mut patch = json!({
            "metadata": {"annotations": {WORKLOAD_ANNOTATION: name(workload)}},
            "spec": {"schedulingGates": null, "nodeSelector": added},
        });
        if group(pod).is_some() && owner(pod)["kind"] != "StatefulSet" {
            patch["metadata"]["finalizers"] = json!([MANAGED]);
        }
        self.cache.patch(pod, patch);
    }

    /// Whether a Pod that was let through the gate for this Workload has yet to be deleted.
    pub(super) fn has_started_pods(&self, workload: &Value) -> bool {
        let pods = self.cache.all("Pod");
        pods.iter().any(|pod| {
            is_started(pod) && was_started_by(pod, workload) && self.workload_of(pod).is_some()
        })
    }

    fn workload_of(&self, pod: &Value) -> Option<Arc<Value>> {
        self.stored(&self.wanted_workload(pod)?)
    }

    /// The Workload that a Pod belongs to, as it would be made now. None if Kueue ignores the Pod.
    fn wanted_workload(&self, pod: &Value) -> Option<Value> {
        let namespace = text(&pod["metadata"]["namespace"]);
        let mut workload = new_workload(pod, &pod["spec"], &json!(1));
        if owner(pod)["kind"] == "StatefulSet" {
            let set = self.cache.get("StatefulSet", namespace, text(&owner(pod)["name"]))?;
            workload = new_workload(&set, &pod["spec"], &set["spec"]["replicas"]);
            workload["metadata"]["annotations"] = json!({IS_GROUP: "true"});
            workload["metadata"]["ownerReferences"] = json!([plain_owner(&set)]);
        } else if let Some(name) = group(pod) {
            let mut members = self.cache.all("Pod");
            members.retain(|other| {
                other["metadata"]["namespace"] == namespace && group(other) == Some(name)
            });
            let metadata = &mut workload["metadata"];
            metadata["name"] = json!(name);
            metadata["annotations"] = json!({IS_GROUP: "true"});
            metadata["ownerReferences"] =
                members.iter().map(|member| plain_owner(member)).collect();
            workload["spec"]["podSets"][0]["count"] =
                json!(quantity(&pod["metadata"]["annotations"][GROUP_SIZE]));
        }
        workload["spec"]["queueName"].is_string().then_some(workload)
    }

    fn stored(&self, workload: &Value) -> Option<Arc<Value>> {
        let id = Id::of(workload);
        self.cache.get(&id.kind, &id.namespace, &id.name)
    }
}

/// An entry for `ownerReferences` that does not name the object as the controller.
fn plain_owner(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": metadata["name"], "uid": metadata["uid"]})
}

fn is_started(pod: &Value) -> bool {
    pod["metadata"]["annotations"][WORKLOAD_ANNOTATION].is_string()
        && !is_terminating(pod)
        && !has_ended(pod)
}

fn was_started_by(pod: &Value, workload: &Value) -> bool {
    pod["metadata"]["namespace"] == workload["metadata"]["namespace"]
        && pod["metadata"]["annotations"][WORKLOAD_ANNOTATION] == name(workload)
}

fn group(pod: &Value) -> Option<&str> {
    pod["metadata"]["labels"][GROUP_LABEL].as_str()
}

/// A group gets its Workload only once all of its Pods exist.
fn is_complete(workload: &Value) -> bool {
    owner(workload)["kind"] != "Pod"
        || items(&workload["metadata"]["ownerReferences"]).len() as u64 == pod_count(workload)
}
