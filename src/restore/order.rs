//! The order in which kinds are restored.

/// What others need comes first. So do Pods and ReplicaSets, which their controllers then adopt
/// instead of making more. Workloads come before the rest, since they may serve its webhooks.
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
    "ResourceFlavor",
    "Cohort",
    "ClusterQueue",
    "LocalQueue",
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
    let place = FIRST.iter().position(|&first| first == kind);
    place.unwrap_or(FIRST.len() + usize::from(LAST.contains(&kind)))
}
