//! A small Kueue. It sleeps until a watch reports a change, then reconciles everything.
//!
//! It knows whole amounts of each resource, flat Cohorts, AdmissionChecks, batch Jobs and Pods.
//! It has no webhooks, so it refuses no change, and Pods must come with their gate.

mod admission;
mod checks;
mod flavors;
mod jobs;
mod pods;
mod queues;
mod workloads;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::support::api::{Api, Id};
use crate::support::controller::{Cache, ControlLoop};

/// How the stand-in is configured, and the ways in which it can misbehave. By default it is prompt and correct.
#[derive(Clone, Copy, Default)]
pub struct StandIn {
    /// Evicted Workloads give up their reservations one after another, each after this long.
    pub time_per_release: Duration,
    pub never_release_finalizers: bool,
    /// Evicted Workloads keep their reservations.
    pub never_finish_evictions: bool,
    /// The counters of a ClusterQueue keep the values that they have. Its condition moves on.
    pub frozen_counters: bool,
    /// GPUStack's `quotaCheckStrategy`: a resource that a queue does not cover needs no quota.
    pub ignore_undeclared: bool,
    /// A StatefulSet's Pods have their group's name in a label, as in Kueue 0.17, not an annotation.
    pub group_name_in_label: bool,
}

pub struct Running {
    pub options: StandIn,
    _control_loop: ControlLoop,
}

struct Reconciler {
    options: StandIn,
    cache: Arc<Cache>,
    /// When the next evicted Workload lets go.
    next_release: Option<Instant>,
    /// Workloads that a drain could not reach, with what must change for it to try again.
    missed: HashMap<Id, String>,
}

impl StandIn {
    pub(super) fn start(self, api: &Api, is_restart: bool) -> Running {
        let kueues = ["ResourceFlavor", "ClusterQueue", "LocalQueue", "Workload"];
        let built_in = ["Namespace", "Job", "Pod", "Deployment", "StatefulSet"];
        let cache = Cache::watch(api, &[&kueues[..], &built_in].concat());
        let mut reconciler = Reconciler {
            options: self,
            cache: cache.clone(),
            next_release: None,
            missed: HashMap::new(),
        };
        if is_restart {
            reconciler.release_terminating_flavors();
        }
        let _control_loop = ControlLoop::start(cache, move |_| {
            reconciler.make_job_workloads();
            reconciler.label_deployment_templates();
            reconciler.delete_pods_without_workload();
            reconciler.make_pod_workloads();
            reconciler.tie_stateful_set_pods();
            reconciler.finish_job_workloads();
            reconciler.finish_pod_workloads();
            reconciler.evict();
            reconciler.finish_replaced_slices();
            reconciler.release();
            reconciler.settle_unadmitted_reservations();
            reconciler.admit();
            reconciler.start_and_suspend_jobs();
            reconciler.start_and_delete_pods();
            reconciler.write_queue_status();
            reconciler.write_local_queue_status();
            reconciler.manage_finalizers();
            reconciler.next_release
        });
        Running { options: self, _control_loop }
    }
}
