//! The order of a draft's phases.

use crate::{kueue, model::ResourceName};

const ALL_OTHERS: &str = "*";
const EARLY: &[&str] = &[
    // First, because they refuse other deletes once their server is gone.
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingadmissionpolicybindings.admissionregistration.k8s.io",
    "mutatingadmissionpolicybindings.admissionregistration.k8s.io",
    "apiservices.apiregistration.k8s.io",
    "cronjobs.batch",
    "jobs.batch",
];
const LATE: &[&str] = &[
    // Custom resources are deleted while their operator can still release its finalizers.
    ALL_OTHERS,
    "deployments.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "replicasets.apps",
    "replicationcontrollers",
    "pods",
    // What a running workload needs, or would make again.
    "services",
    "networkpolicies.networking.k8s.io",
    "leases.coordination.k8s.io",
    "configmaps",
    "secrets",
    "rolebindings.rbac.authorization.k8s.io",
    "clusterrolebindings.rbac.authorization.k8s.io",
    "roles.rbac.authorization.k8s.io",
    "clusterroles.rbac.authorization.k8s.io",
    "serviceaccounts",
    "nodes",
    "customresourcedefinitions.apiextensions.k8s.io",
];
/// Deleting these can destroy data. They come last.
const HOLD_DATA: &[&str] = &[
    "volumesnapshots.snapshot.storage.k8s.io",
    "volumesnapshotcontents.snapshot.storage.k8s.io",
    "persistentvolumeclaims",
    "persistentvolumes",
    "namespaces",
];

pub fn rank(resource: &ResourceName) -> impl Ord + use<> {
    let order = [EARLY, kueue::drafts::ORDER, LATE, HOLD_DATA].concat();
    let position = |name: &str| order.iter().position(|listed| *listed == name);
    let name = resource.to_string();
    (position(&name).or(position(ALL_OTHERS)), name)
}

pub fn holds_data(resource: &ResourceName) -> bool {
    HOLD_DATA.contains(&resource.to_string().as_str())
}
