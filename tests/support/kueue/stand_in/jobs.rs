//! Jobs: each labelled one gets a Workload, and runs only while that is admitted.
//!
//! An elastic Job that grows gets a second Workload, which Kueue calls a slice. Unlike other Jobs,
//! it is suspended only when its last unfinished Workload is evicted. Once it has grown, it keeps
//! the name of its ClusterQueue in its Pod template, and fails to start in any other.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Reconciler;
use super::workloads::{may_run, new_workload, owner};
use crate::support::api::text;
use crate::support::kueue::objects::*;

/// On a started Job's Pod template: the keys that were added to its node selector. Kueue has no need
/// for it, since a finalizer lets it read the original selector even from a deleted Workload.
const ADDED_KEYS: &str = "stand-in.test/added-node-selector";

impl Reconciler {
    pub(super) fn make_job_workloads(&self) {
        let by_job = self.workloads_by_owner();
        for job in self.cache.all("Job") {
            if job["metadata"]["labels"][QUEUE_LABEL].is_null()
                || is_terminating(&job)
                || end_of(&job).is_some()
            {
                continue;
            }
            let (spec, owned) = (&job["spec"], by_job.get(text(&job["metadata"]["uid"])));
            if owned.is_none() && was_started(&job) {
                self.stop(job);
                continue;
            }
            let count = [&spec["parallelism"], &spec["completions"]]
                .into_iter()
                .filter_map(Value::as_u64)
                .min();
            let mut new = new_workload(&job, &spec["template"]["spec"], &json!(count));
            if is_elastic(&job) {
                new["metadata"]["annotations"] = json!({ELASTIC: "true"});
            }
            if let Some(owned) = owned {
                match &unfinished(owned)[..] {
                    _ if !is_elastic(&job) => continue,
                    [] if admitted_by(&job).is_null() => {}
                    [old] if may_run(old) && pod_count(old) < pod_count(&new) => {
                        let key = format!("{}/{}", text(&old["metadata"]["namespace"]), name(old));
                        new["metadata"]["annotations"][REPLACEMENT_FOR] = json!(key);
                    }
                    _ => continue,
                }
                new["metadata"]["name"] = json!(format!("{}{}", name(&new), owned.len()));
            }
            self.cache.create(new);
        }
    }

    /// Of two slices, one is finished if it is evicted, or if a larger one has been admitted.
    pub(super) fn finish_replaced_slices(&self) {
        for owned in self.workloads_by_owner().values() {
            let mut slices = unfinished(owned);
            slices.sort_by_key(|slice| pod_count(slice));
            let [old, new] = &slices[..] else { continue };
            let (slice, reason) = match [old, new].into_iter().find(|s| is_true(s, "Evicted")) {
                _ if !is_elastic(new) => continue,
                Some(evicted) => (evicted, "OutOfSync"),
                None if may_run(new) => (old, "WorkloadSliceReplaced"),
                None => continue,
            };
            self.finish(slice, reason);
        }
    }

    pub(super) fn finish_job_workloads(&self) {
        for workload in unfinished(&self.cache.all("Workload")) {
            if let Some(reason) = self.job(&workload).and_then(|job| end_of(&job)) {
                self.finish(&workload, reason);
            }
        }
    }

    pub(super) fn start_and_suspend_jobs(&self) {
        for workload in unfinished(&self.cache.all("Workload")) {
            if may_run(&workload) && is_elastic(&workload) {
                self.start_elastic_job(&workload);
            } else if may_run(&workload) {
                self.start_job(&workload);
            } else if !is_elastic(&workload) || is_true(&workload, "Evicted") {
                self.stop_job(&workload);
            }
        }
    }

    fn start_elastic_job(&self, slice: &Value) {
        let Some(job) = self.job(slice).filter(|job| job["spec"]["suspend"] == true) else {
            return;
        };
        let queue = &slice["status"]["admission"]["clusterQueue"];
        let has_grown = slice["metadata"]["annotations"][REPLACEMENT_FOR].is_string();
        if has_grown && admitted_by(&job).is_string() && admitted_by(&job) != queue {
            self.finish(slice, "FailedToStart");
        } else {
            let template = json!({"metadata": {"labels": {ADMITTED_BY: queue}}});
            self.cache.patch(&job, json!({"spec": {"suspend": false, "template": template}}));
        }
    }

    fn start_job(&self, workload: &Value) {
        let job = self.job(workload).filter(|job| job["spec"]["suspend"] == true);
        let Some((job, added)) = job.zip(self.added_node_selector(workload)) else { return };
        let mut template =
            json!({"metadata": {"annotations": {WORKLOAD_ANNOTATION: name(workload)}}});
        if !added.is_empty() {
            template["metadata"]["annotations"][ADDED_KEYS] =
                json!(Vec::from_iter(added.keys().cloned()).join(","));
            template["spec"] = json!({"nodeSelector": added});
        }
        self.cache.patch(&job, json!({"spec": {"suspend": false, "template": template}}));
    }

    /// Stops the Workload's Job, if it has one. True once that is done and it has no active Pod.
    pub(super) fn stop_job(&self, workload: &Value) -> bool {
        self.job(workload).is_none_or(|job| self.stop(job))
    }

    /// Suspends the Job, and takes back what its start added to the Pod template.
    fn stop(&self, mut job: Arc<Value>) -> bool {
        loop {
            let is_written = if job["spec"]["suspend"] != true {
                self.cache.patch(&job, json!({"spec": {"suspend": true}}))
            } else if job["status"]["startTime"].is_string() {
                // The template of a Job with a start time is immutable.
                self.cache.patch_status(&job, json!({"startTime": null}))
            } else if was_started(&job) {
                let added = text(&job["spec"]["template"]["metadata"]["annotations"][ADDED_KEYS]);
                let selector: Value =
                    added.split_terminator(',').map(|key| (key, Value::Null)).collect();
                let annotations = json!({WORKLOAD_ANNOTATION: null, ADDED_KEYS: null});
                let template = json!({"metadata": {"annotations": annotations}, "spec": {"nodeSelector": selector}});
                self.cache.patch(&job, json!({"spec": {"template": template}}))
            } else {
                return job["status"]["active"].as_u64().unwrap_or(0) == 0;
            };
            match self.cache.get("Job", text(&job["metadata"]["namespace"]), name(&job)) {
                Some(newer) if is_written => job = newer,
                _ => return false,
            }
        }
    }

    fn job(&self, workload: &Value) -> Option<Arc<Value>> {
        let (namespace, owner) = (text(&workload["metadata"]["namespace"]), owner(workload));
        self.cache.get("Job", namespace, text(&owner["name"])).filter(|_| owner["kind"] == "Job")
    }

    /// By the owner's uid.
    fn workloads_by_owner(&self) -> HashMap<String, Vec<Arc<Value>>> {
        let mut by_owner = HashMap::<_, Vec<_>>::new();
        for workload in self.cache.all("Workload") {
            by_owner.entry(text(&owner(&workload)["uid"]).to_owned()).or_default().push(workload);
        }
        by_owner
    }
}

fn was_started(job: &Value) -> bool {
    job["spec"]["template"]["metadata"]["annotations"][WORKLOAD_ANNOTATION].is_string()
}

/// The reason of its Workload's `Finished` condition, once the Job has ended.
fn end_of(job: &Value) -> Option<&'static str> {
    is_true(job, "Complete").then_some("Succeeded").or(is_true(job, "Failed").then_some("Failed"))
}

fn is_elastic(job_or_workload: &Value) -> bool {
    job_or_workload["metadata"]["annotations"][ELASTIC] == "true"
}

fn admitted_by(job: &Value) -> &Value {
    &job["spec"]["template"]["metadata"]["labels"][ADMITTED_BY]
}

fn unfinished(workloads: &[Arc<Value>]) -> Vec<Arc<Value>> {
    workloads.iter().filter(|workload| !is_true(workload, "Finished")).cloned().collect()
}
