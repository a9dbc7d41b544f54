//! A cluster of one real node, which lives as long as one test.

pub mod images;
mod kubelet;
mod runtime;
mod sandbox;

use std::sync::Once;

use crate::support::plane::pki::Authority;
use crate::support::plane::process::Scratch;
use crate::support::plane::tools::{cluster_tool, install};
use crate::support::plane::{Plane, PlaneOptions};
use crate::support::{Cluster, Id, Setup, items};

/// Where Pods expect the API server. It listens right there, so no kube-proxy is needed.
/// The address exists only inside the sandbox, and is the node's name too.
pub const ADDRESS: &str = "10.96.0.1";

/// Runs `test` against a new cluster. It must be the whole body of a `#[test]`.
pub fn on_a_node(test: impl FnOnce(&Cluster)) {
    if !sandbox::is_inside() {
        assert!(rustix::process::geteuid().is_root(), "a kubelet needs root");
        // The sandbox has no network, so all that may download comes first.
        static PREPARED: Once = Once::new();
        PREPARED.call_once(|| {
            ["cluster", "helm", "node"].into_iter().for_each(install);
            images::build_static_binary();
        });
        return sandbox::repeat_this_test_inside();
    }
    let keys = Scratch::new();
    let cluster = start_control_plane(&keys);
    let _on_failure = Diagnosis(cluster.plane());
    start_node(cluster.plane());
    test(&cluster);
}

fn start_control_plane(keys: &Scratch) -> Cluster {
    // With these the API server can fetch a Pod's log from the kubelet.
    let authority = Authority::new();
    let client = authority.client("kube-apiserver", "system:masters");
    let flag = |name, pem| format!("--kubelet-client-{name}={}", keys.write(name, pem).display());
    let api_server_flags = vec![flag("certificate", client.certificate), flag("key", client.key)];
    let listen = format!("{ADDRESS}:443").parse().unwrap();
    let plane = PlaneOptions { listen, api_server_flags, authority };
    // The garbage collector starts with all the other controllers.
    Cluster::dedicated_with(Setup { plane, garbage_collector: false, ..Setup::default() })
}

fn start_node(plane: &Plane) {
    runtime::start(plane);
    images::load_all();
    kubelet::start(plane);
    // On a busy machine the kubelet can miss its heartbeats, and its Pods would then be evicted.
    plane.start_controllers(
        "*",
        &["--node-monitor-grace-period=1h", "--node-startup-grace-period=1h"],
    );
    let mut scheduler = cluster_tool("kube-scheduler");
    scheduler.arg("--kubeconfig").arg(plane.admin_kubeconfig());
    scheduler.args(["--leader-elect=false", "--secure-port=0"]);
    plane.start_server("kube-scheduler", &mut scheduler);
    plane.wait_on_servers("the node takes Pods", || {
        let node = plane.api.find(&Id::new("Node", ADDRESS));
        // Only the control-plane taint is left once the node is ready.
        node.is_some_and(|node| items(&node["spec"]["taints"]).len() == 1)
            && plane.api.exists(&Id::namespaced("ServiceAccount", "default", "default"))
    });
}

/// Prints the events and the Pods if the test fails.
struct Diagnosis<'a>(&'a Plane);

impl Drop for Diagnosis<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for resource in ["events", "pods"] {
            let listed = self.0.try_kubectl(&["get", resource, "--all-namespaces"], "");
            println!("{}", String::from_utf8_lossy(&listed.stdout));
        }
    }
}
