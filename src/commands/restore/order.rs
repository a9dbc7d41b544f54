//! The order in which kinds are restored.

use crate::kueue;

/// What other objects need.
const FIRST: &[&str] = &[
    "Namespace",
    "CustomResourceDefinition",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ServiceAccount",
    "ConfigMap",
    "ClusterRole",
    "Role",
    "ClusterRoleBinding",
    "RoleBinding",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Service",
];
/// Pods and ReplicaSets come before their controllers, which then adopt them instead of making more.
/// All of these come before the other kinds, since they may serve their webhooks.
const WORKLOADS: &[&str] = &[
    "Pod",
    "ControllerRevision",
    "ReplicaSet",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "APIService",
];

/// These can refuse or change the others.
const LAST: &[&str] = &[
    "LimitRange",
    "ResourceQuota",
    "MutatingAdmissionPolicyBinding",
    "ValidatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// Kinds of one rank keep the backup's order, which is the reverse of the plan's.
pub fn rank(kind: &str) -> usize {
    let early = [FIRST, kueue::restore::ORDER, WORKLOADS].concat();
    let place = early.iter().position(|&known| known == kind);
    place.unwrap_or(early.len() + usize::from(LAST.contains(&kind)))
}
