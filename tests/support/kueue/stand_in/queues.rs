//! Queues and flavors: their status and their finalizer.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Reconciler;
use crate::support::api::{items, text};
use crate::support::kueue::objects::*;

impl Reconciler {
    /// The reason of the queue's `Active` condition. Only a "Ready" queue admits.
    pub(super) fn queue_state(&self, queue: &Value) -> &'static str {
        if is_terminating(queue) {
            "Terminating"
        } else if stop_policy(queue) != "None" {
            "Stopped"
        } else if flavors(queue)
            .any(|flavor| self.cache.get("ResourceFlavor", "", flavor).is_none())
        {
            "FlavorNotFound"
        } else {
            "Ready"
        }
    }

    pub(super) fn write_queue_status(&self) {
        // As in Kueue 0.18.2, the status of a Terminating queue stands still.
        for queue in self.cache.all("ClusterQueue").iter().filter(|queue| !is_terminating(queue)) {
            let (state, active) = (self.queue_state(queue), condition(queue, "Active"));
            let counted = queue["status"]["reservingWorkloads"].as_u64();
            let reserving = match counted {
                Some(counted) if self.options.frozen_counters => counted,
                _ => self.reservations(queue).len() as u64,
            };
            let mut reservations = self.reservations(queue);
            reservations.retain(|workload| !is_true(workload, "Admitted"));
            let unadmitted = reservations.len() as u64;
            let is_current = counted == Some(reserving)
                && queue["status"]["admittedWorkloads"] == reserving.saturating_sub(unadmitted)
                && active["reason"] == state
                && active["observedGeneration"] == queue["metadata"]["generation"];
            if !is_current {
                let conditions = [new_condition(queue, "Active", state == "Ready", state)];
                let status = json!({"reservingWorkloads": reserving, "admittedWorkloads": reserving.saturating_sub(unadmitted), "conditions": conditions});
                self.cache.patch_status(queue, status);
            }
        }
    }

    pub(super) fn write_local_queue_status(&self) {
        for local in self.cache.all("LocalQueue") {
            let state = match self.cluster_queue(&local) {
                _ if stop_policy(&local) != "None" => "Stopped",
                None => "ClusterQueueDoesNotExist",
                Some(queue) if is_true(&queue, "Active") => "Ready",
                Some(_) => "ClusterQueueIsInactive",
            };
            if condition(&local, "Active")["reason"] != state {
                let conditions = [new_condition(&local, "Active", state == "Ready", state)];
                self.cache.patch_status(&local, json!({"conditions": conditions}));
            }
        }
    }

    pub(super) fn manage_finalizers(&self) {
        let queues = self.cache.all("ClusterQueue");
        for queue in &queues {
            self.manage_finalizer(queue, || !self.reservations(queue).is_empty());
        }
        for flavor in self.cache.all("ResourceFlavor") {
            self.manage_finalizer(&flavor, || {
                queues.iter().flat_map(|q| flavors(q)).any(|used| used == name(&flavor))
            });
        }
    }

    /// A Kueue that starts looks at the flavors before it knows which queues use them.
    pub(super) fn release_terminating_flavors(&self) {
        for flavor in
            self.cache.all("ResourceFlavor").iter().filter(|flavor| is_terminating(flavor))
        {
            self.manage_finalizer(flavor, || false);
        }
    }

    fn manage_finalizer(&self, object: &Value, is_in_use: impl Fn() -> bool) {
        let mut finalizers = items(&object["metadata"]["finalizers"]).to_vec();
        match (is_terminating(object), has_finalizer(object)) {
            (false, false) => finalizers.push(json!(IN_USE)),
            (true, true) if !self.options.never_release_finalizers && !is_in_use() => {
                finalizers.retain(|finalizer| finalizer != IN_USE);
            }
            _ => return,
        }
        self.cache.patch(object, json!({"metadata": {"finalizers": finalizers}}));
    }

    pub(super) fn cluster_queue(&self, local_queue: &Value) -> Option<Arc<Value>> {
        self.cache.get("ClusterQueue", "", text(&local_queue["spec"]["clusterQueue"]))
    }
}

pub fn cohort(queue: &Value) -> Option<&str> {
    queue["spec"]["cohortName"].as_str().or(queue["spec"]["cohort"].as_str())
}

fn flavors(queue: &Value) -> impl Iterator<Item = &str> {
    let groups = items(&queue["spec"]["resourceGroups"]).iter();
    groups.flat_map(|group| items(&group["flavors"])).map(|flavor| text(&flavor["name"]))
}
