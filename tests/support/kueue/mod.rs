//! Kueue's controller: the stand-in, or the real manager if `KUEUE_BIN` names one.

mod objects;
mod real;
mod stand_in;

use serde_json::{Value, json};

pub use self::objects::*;
pub use self::real::real_manager;
pub use self::stand_in::StandIn;
use super::api::{Id, items, text};
use super::cluster::{Cluster, Crds};
use super::wait::wait_until;

/// Stops when it is dropped.
pub enum Controller {
    StandIn(stand_in::Running),
    Real(Box<real::Manager>),
}

impl Cluster {
    /// Starts Kueue, and waits until it has seen what is there. It runs until the test ends.
    /// With other CRDs than the default ones, it is always the stand-in.
    pub fn start_kueue(&self) {
        match real_manager().filter(|_| self.crds() == Crds::Default) {
            Some(binary) => {
                self.start_controller(|| Controller::Real(real::start(self, &binary).into()))
            }
            None => self.start_stand_in(StandIn::default()),
        }
    }

    /// Starts the stand-in, whatever `KUEUE_BIN` says, in place of any Kueue that runs.
    pub fn start_stand_in(&self, options: StandIn) {
        self.start_controller(|| Controller::StandIn(options.start(self, false)));
    }

    fn start_controller(&self, start: impl FnOnce() -> Controller) {
        self.stop_kueue();
        let controller = start();
        *self.controller().lock().unwrap() = Some(controller);
        self.wait_for_kueue();
    }

    /// Stops Kueue and removes its webhooks. For a Kueue that is down, see `break_admission`.
    pub fn stop_kueue(&self) {
        let controller = self.controller().lock().unwrap().take();
        if let Some(Controller::Real(_)) = &controller {
            real::remove_webhooks(self);
        }
    }

    pub fn restart_kueue(&self) {
        self.while_kueue_is_down(|| {});
    }

    /// A starting Kueue releases a Terminating flavor that work still uses, if it reads the flavor
    /// before the queue. The stand-in always does, and the real one mostly.
    pub fn restart_kueue_until_it_releases(&self, flavor: &Id) {
        self.restart_kueue();
        wait_until("a restart releases the flavor", || {
            if real_manager().is_some() && self.exists(flavor) {
                self.restart_kueue();
            }
            !self.exists(flavor)
        });
    }

    /// Kills Kueue, calls `meanwhile`, and starts Kueue again.
    pub fn while_kueue_is_down(&self, meanwhile: impl FnOnce()) {
        let controller = self.controller().lock().unwrap().take();
        let restarted = match controller.expect("call start_kueue() first") {
            Controller::StandIn(running) => {
                let options = running.options;
                drop(running);
                meanwhile();
                Controller::StandIn(options.start(self, true))
            }
            Controller::Real(mut manager) => {
                manager.kill();
                meanwhile();
                manager.run(self);
                Controller::Real(manager)
            }
        };
        *self.controller().lock().unwrap() = Some(restarted);
        // Every status is still up to date, so only a new object shows that Kueue works again.
        let canary = self.local_queue("kube-system", "canary", "missing");
        self.wait_for_kueue();
        self.delete(&canary);
    }

    /// Returns once Kueue has acted on each earlier change to a ClusterQueue, also one that shows
    /// in no status. One watch brings those in order, and a round can begin before they arrive.
    pub fn wait_for_kueue_to_act(&self) {
        for name in ["canary-1", "canary-2"] {
            let canary = self
                .create(json!({"kind": "ClusterQueue", "metadata": {"name": name}, "spec": {}}));
            self.wait_for_kueue();
            self.delete(&canary);
            wait_until("the canary is gone", || !self.exists(&canary));
        }
    }

    pub fn kueue_runs(&self) -> bool {
        self.controller().lock().unwrap().is_some()
    }

    pub(super) fn kueue_has_webhooks(&self) -> bool {
        matches!(*self.controller().lock().unwrap(), Some(Controller::Real(_)))
    }

    /// If Kueue runs, waits until finalizers and the status of each queue are up to date.
    pub fn wait_for_kueue(&self) {
        let frozen = match &*self.controller().lock().unwrap() {
            None => return,
            Some(Controller::StandIn(running)) => running.options.frozen_counters,
            Some(Controller::Real(_)) => false,
        };
        let live = |kind| self.list(kind).into_iter().filter(|object| !is_terminating(object));
        wait_until("Kueue has seen every queue and flavor", || {
            let workloads = self.list("Workload");
            let is_current = |queue: &Value| {
                let held =
                    workloads.iter().filter(|w| reserved_queue(w) == Some(name(queue))).count();
                condition(queue, "Active")["observedGeneration"] == queue["metadata"]["generation"]
                    && queue["status"]["reservingWorkloads"].as_u64().unwrap_or(0) == held as u64
            };
            live("ResourceFlavor").all(|flavor| has_finalizer(&flavor))
                && live("ClusterQueue")
                    .all(|queue| has_finalizer(&queue) && (frozen || is_current(&queue)))
                && live("LocalQueue").all(|queue| !condition(&queue, "Active").is_null())
        });
    }
}
