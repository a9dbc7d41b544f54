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

impl Reconciler {
    pub(super) fn make_job_workloads(&self) {
        let by_job = self.workloads_by_owner();
        for job in self.cache.all("Job") {
            if job["metadata"]["labels"][QUEUE_LABEL].is_null() || is_terminating(&job) {
                continue;
            }
            let (spec, owned) = (&job["spec"], by_job.get(text(&job["metadata"]["uid"])));
            let mut new = new_workload(&job, &spec["template"]["spec"], &spec["parallelism"]);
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
            let conditions = conditions_with(slice, &[("Finished", true, reason)]);
            self.cache.patch_status(slice, json!({"conditions": conditions}));
        }
    }

    pub(super) fn start_and_suspend_jobs(&self) {
        for workload in unfinished(&self.cache.all("Workload")) {
            if may_run(&workload) && is_elastic(&workload) {
                self.start_elastic_job(&workload);
            } else if may_run(&workload) {
                self.set_suspended(&workload, false);
            } else if !is_elastic(&workload) || is_true(&workload, "Evicted") {
                self.set_suspended(&workload, true);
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
            let conditions = conditions_with(slice, &[("Finished", true, "FailedToStart")]);
            self.cache.patch_status(slice, json!({"conditions": conditions}));
        } else {
            let template = json!({"metadata": {"labels": {ADMITTED_BY: queue}}});
            self.cache.patch(&job, json!({"spec": {"suspend": false, "template": template}}));
        }
    }

    pub(super) fn set_suspended(&self, workload: &Value, suspend: bool) {
        if let Some(job) = self.job(workload).filter(|job| job["spec"]["suspend"] != suspend) {
            self.cache.patch(&job, json!({"spec": {"suspend": suspend}}));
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

fn is_elastic(job_or_workload: &Value) -> bool {
    job_or_workload["metadata"]["annotations"][ELASTIC] == "true"
}

fn admitted_by(job: &Value) -> &Value {
    &job["spec"]["template"]["metadata"]["labels"][ADMITTED_BY]
}

fn unfinished(workloads: &[Arc<Value>]) -> Vec<Arc<Value>> {
    workloads.iter().filter(|workload| !is_true(workload, "Finished")).cloned().collect()
}
