//! The handle that a test holds: one control plane, for this test alone while it runs.

mod crds;
mod kubelet;
mod lease;
mod reset;
mod state;
mod users;

use std::ops::Deref;
use std::process::Output;
use std::sync::{Arc, Mutex, Once};

use serde_json::{Value, json};

pub use self::crds::{Crds, real_crds};
pub use self::kubelet::pod_status;
use self::lease::Lease;
pub use self::state::State;
pub use self::users::{User, rule};
use super::api::{Api, Id};
use super::controller::ControlLoop;
use super::kueue::Controller;
use super::plane::accounts::PRIVILEGED;
use super::plane::{Plane, PlaneOptions};
use super::wait::wait_until;

/// By their short names, which old versions of Kubernetes know too.
const APP_CONTROLLERS: [&str; 5] =
    ["deployment", "replicaset", "statefulset", "namespace", "serviceaccount"];

/// What a control plane is started with.
pub struct Setup {
    pub crds: Crds,
    pub garbage_collector: bool,
    /// Runs [`APP_CONTROLLERS`] beside the garbage collector.
    pub app_controllers: bool,
    /// Runs the Job controller, kube-scheduler and a stand-in for the kubelet.
    pub scheduler: bool,
    pub plane: PlaneOptions,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            crds: Crds::Default,
            garbage_collector: true,
            app_controllers: false,
            scheduler: false,
            plane: PlaneOptions::default(),
        }
    }
}

/// Dereferences to [`Api`]. The plane is given up when the last clone is dropped.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    // Declared before `lease`, so that they stop before another test gets the plane.
    controller: Mutex<Option<Controller>>,
    worker_loop: Mutex<Option<ControlLoop>>,
    kubelet: Option<ControlLoop>,
    lease: Lease,
    crds: Crds,
    app_controllers: bool,
    dumped: Once,
}

impl Cluster {
    /// An empty cluster from the shared pool, with Kueue's and KAI's CRDs and the garbage
    /// collector.
    pub fn lease() -> Self {
        let cluster =
            Self::on(Lease::pooled(|| start(Setup::default())), Crds::Default, false, None);
        cluster.reset();
        cluster
    }

    /// A control plane of its own, for a test that needs other CRDs or wrecks the server.
    pub fn dedicated(crds: Crds) -> Self {
        Self::dedicated_with(Setup { crds, ..Setup::default() })
    }

    /// A control plane of its own, on which Deployments and StatefulSets make Pods and a deleted
    /// namespace goes. There is no node: Pods stay Pending, and a deleted one goes at once.
    pub fn with_controllers() -> Self {
        Self::dedicated_with(Setup { app_controllers: true, ..Setup::default() })
    }

    /// Like [`Cluster::with_controllers`], but Jobs make Pods too, and the real scheduler binds Pods
    /// to the nodes that the test makes. A bound Pod is Running until the test ends it.
    pub fn with_scheduler() -> Self {
        Self::dedicated_with(Setup { app_controllers: true, scheduler: true, ..Setup::default() })
    }

    pub fn dedicated_with(setup: Setup) -> Self {
        let Setup { crds, app_controllers, scheduler, .. } = setup;
        let plane = start(setup);
        let kubelet = scheduler.then(|| kubelet::start(&plane.api));
        Self::on(Lease::private(plane), crds, app_controllers, kubelet)
    }

    fn on(lease: Lease, crds: Crds, app_controllers: bool, kubelet: Option<ControlLoop>) -> Self {
        let (controller, worker_loop, dumped) = (Mutex::default(), Mutex::default(), Once::new());
        Self(Arc::new(Shared {
            controller,
            worker_loop,
            kubelet,
            lease,
            crds,
            app_controllers,
            dumped,
        }))
    }

    pub(super) fn has_scheduler(&self) -> bool {
        self.0.kubelet.is_some()
    }

    pub(super) fn worker_loop(&self) -> &Mutex<Option<ControlLoop>> {
        &self.0.worker_loop
    }

    pub(super) fn has_app_controllers(&self) -> bool {
        self.0.app_controllers
    }

    pub fn plane(&self) -> &Plane {
        self.0.lease.plane()
    }

    pub(super) fn crds(&self) -> Crds {
        self.0.crds
    }

    pub(super) fn controller(&self) -> &Mutex<Option<Controller>> {
        &self.0.controller
    }

    /// Runs kubectl as the admin, and returns what it printed. Panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> String {
        self.plane().kubectl(args, stdin)
    }

    /// Sends SIGKILL to the API server. A leased plane then does not go back to the pool.
    pub fn kill_api_server(&self) {
        self.plane().kill_api_server();
    }

    /// Starts a killed API server again, and returns at once.
    pub fn start_api_server(&self) {
        self.plane().start_api_server();
    }

    pub fn wait_for_api_server(&self) {
        self.plane().wait_for_api_server();
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        wait_until(what, || holds(self));
    }

    /// Returns once the garbage collector has worked through what was deleted before this call.
    /// Use it before asserting that a cascade did not happen.
    pub fn wait_for_garbage_collector(&self) {
        collect_a_canary(self);
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.plane().api
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.dumped.call_once(|| eprintln!("{}", self.dump()));
        }
    }
}

fn start(setup: Setup) -> Plane {
    let plane = Plane::start(setup.plane);
    plane.api.create(json!({
        "kind": "ClusterRoleBinding",
        "metadata": {"name": format!("system:{PRIVILEGED}")},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": PRIVILEGED}],
    }));
    setup.crds.install(&plane);
    if setup.garbage_collector {
        // At the default of 20 requests a second, one test's leftovers would delay the next.
        let rate = ["--kube-api-qps=500", "--kube-api-burst=500"];
        let mut controllers = vec!["garbagecollector"];
        if setup.app_controllers {
            controllers.extend(APP_CONTROLLERS);
        }
        if setup.scheduler {
            controllers.push("job");
            plane.start_scheduler();
        }
        plane.start_controllers(&controllers.join(","), &rate);
        collect_a_canary(&plane.api);
    }
    plane
}

fn collect_a_canary(api: &Api) {
    let missing = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "missing", "uid": "0"});
    let metadata = json!({"namespace": "kube-system", "generateName": "canary-", "ownerReferences": [missing]});
    let canary = api.create(json!({"kind": "ConfigMap", "metadata": metadata}));
    wait_until("the garbage collector works", || !api.exists(&canary));
}
