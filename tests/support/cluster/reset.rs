//! Emptying a cluster between tests.

use http::Method;
use serde_json::{Value, json};

use super::Cluster;
use super::state::CONTENT;
use crate::support::api::{Id, items, text};
use crate::support::wait::wait_until;

/// These come first, because they can refuse the removal of the rest.
const HOOKS: [&str; 3] =
    ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService"];
/// These are not part of a test's state, but would hold, refuse or collide with the next test's objects.
const BYSTANDERS: [&str; 8] = [
    "Ingress",
    "DaemonSet",
    "PodDisruptionBudget",
    "ResourceQuota",
    "Endpoints",
    "EndpointSlice",
    "Lease",
    "PersistentVolume",
];
const ACCESS: [&str; 7] = [
    "ClusterRoleBinding",
    "ClusterRole",
    "RoleBinding",
    "Role",
    "ServiceAccount",
    "FlowSchema",
    "PriorityLevelConfiguration",
];

impl Cluster {
    /// Stops Kueue and the worker, and removes all that a test has made, except namespaces and CRDs.
    pub fn reset(&self) {
        self.stop_kueue();
        self.worker_loop().lock().unwrap().take();
        if self.remove_all(&HOOKS) > 0 {
            self.wait_for_open_admission();
        }
        self.remove_all(&["Event"]);
        let rest = [&CONTENT[..], &BYSTANDERS[..], &ACCESS[..]].concat();
        wait_until("the cluster is empty", || self.remove_all(&rest) == 0);
        // A test may have deleted one.
        self.namespaces.lock().unwrap().clear();
    }

    /// Returns how many there were. A refusal is left for the caller's next round to notice.
    fn remove_all(&self, kinds: &[&str]) -> usize {
        let objects = self.made_by_tests(kinds).expect("the cluster can be listed");
        let path = |object| self.path(&Id::of(object));
        let held =
            objects.iter().filter(|object| !items(&object["metadata"]["finalizers"]).is_empty());
        let release = json!({"metadata": {"finalizers": null}});
        self.request_all(
            held.map(|object| (Method::PATCH, path(object), Some(release.clone())))
                .collect::<Vec<_>>(),
        );
        let at_once = json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0});
        self.request_all(
            objects
                .iter()
                .map(|object| (Method::DELETE, path(object), Some(at_once.clone())))
                .collect::<Vec<_>>(),
        );
        objects.len()
    }

    /// The objects of these kinds, less those that the control plane comes with.
    pub(super) fn made_by_tests(&self, kinds: &[&str]) -> Result<Vec<Value>, String> {
        let kinds: Vec<_> =
            kinds.iter().filter_map(|&kind| Some((kind, self.known(kind)?))).collect();
        let lists = kinds.iter().map(|(_, served)| (Method::GET, served.collection_path(""), None));
        let mut objects = Vec::new();
        for ((kind, _), list) in kinds.iter().zip(self.request_all(lists)) {
            let mut list = list.map_err(|refusal| format!("{kind}: {}", refusal.message))?;
            for object in list["items"].as_array_mut().into_iter().flatten() {
                object["kind"] = json!(kind);
                let comes_back = self.has_app_controllers()
                    && *kind == "ServiceAccount"
                    && object["metadata"]["name"] == "default";
                if !is_built_in(object) && !comes_back {
                    objects.push(object.take());
                }
            }
        }
        Ok(objects)
    }
}

fn is_built_in(object: &Value) -> bool {
    let Id { kind, namespace, name } = Id::of(object);
    let metadata = &object["metadata"];
    namespace.starts_with("kube-")
        || name.starts_with("system:")
        || (namespace == "default" && name == "kubernetes")
        || (kind == "APIService" && object["spec"]["service"].is_null())
        || metadata["labels"]["kubernetes.io/bootstrapping"].is_string()
        || metadata["annotations"]["apf.kubernetes.io/autoupdate-spec"].is_string()
}
