//! A small Kueue. It sleeps until a watch reports a change, then reconciles everything.
//!
//! It counts one resource (CPU), and knows one flavor for each queue, flat Cohorts, batch Jobs
//! and Pods. It has no webhooks, so it refuses no change, and Pods must come with their gate.

mod admission;
mod cache;
mod jobs;
mod pods;
mod queues;
mod workloads;

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use self::cache::Cache;
use crate::support::api::{Api, Id};

/// The ways in which the stand-in can misbehave. By default it is prompt and correct.
#[derive(Clone, Copy, Default)]
pub struct StandIn {
    /// Evicted Workloads give up their reservations one after another, each after this long.
    pub time_per_release: Duration,
    pub never_release_finalizers: bool,
    /// Evicted Workloads keep their reservations.
    pub never_finish_evictions: bool,
    /// The counters of a ClusterQueue keep the values that they have. Its condition moves on.
    pub frozen_counters: bool,
}

pub struct Running {
    pub options: StandIn,
    cache: Arc<Cache>,
    thread: Option<JoinHandle<()>>,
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
    pub(super) fn start(self, api: &Api) -> Running {
        let kueues = ["ResourceFlavor", "ClusterQueue", "LocalQueue", "Workload"];
        let built_in = ["Namespace", "Job", "Pod", "Deployment", "StatefulSet"];
        let cache = Cache::watch(api, &[&kueues[..], &built_in].concat());
        let mut reconciler = Reconciler {
            options: self,
            cache: cache.clone(),
            next_release: None,
            missed: HashMap::new(),
        };
        let thread = std::thread::spawn(move || {
            while reconciler.cache.wait_for_change(reconciler.next_release) {
                reconciler.make_job_workloads();
                reconciler.label_deployment_templates();
                reconciler.make_pod_workloads();
                reconciler.evict();
                reconciler.finish_replaced_slices();
                reconciler.release();
                reconciler.admit();
                reconciler.start_and_suspend_jobs();
                reconciler.start_and_delete_pods();
                reconciler.write_queue_status();
                reconciler.write_local_queue_status();
                reconciler.manage_finalizers();
            }
        });
        Running { options: self, cache, thread: Some(thread) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.cache.stop();
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking(), "the Kueue stand-in panicked");
    }
}
