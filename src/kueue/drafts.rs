//! What a draft must know to remove Kueue's objects.

use super::objects::GROUP;
use crate::model::ResourceName;

/// Work is removed before its queues, and a queue before what it names.
pub const ORDER: &[&str] = &[
    "workloads.kueue.x-k8s.io",
    "localqueues.kueue.x-k8s.io",
    "clusterqueues.kueue.x-k8s.io",
    "cohorts.kueue.x-k8s.io",
    "resourceflavors.kueue.x-k8s.io",
];

/// The key that a phase of this resource must have, if any.
pub fn key_for(resource: &ResourceName) -> Option<&'static str> {
    resource.is("clusterqueues", GROUP).then_some("drain: kueue")
}

/// Whether Kueue makes objects of this resource for their owners, and would make them again.
pub fn is_made_for_owners(resource: &ResourceName) -> bool {
    resource.is("workloads", GROUP)
}
