//! What a user has submitted, such as a Job or a Deployment.

use std::{fmt, rc::Rc};

use serde::Serialize;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WorkOwner {
    pub kind: Box<str>,
    pub name: Rc<str>,
}

impl WorkOwner {
    /// Whether work of this kind runs until someone stops it.
    pub fn is_service_kind(kind: &str) -> bool {
        matches!(
            kind,
            "Deployment"
                | "ReplicaSet"
                | "StatefulSet"
                | "LeaderWorkerSet"
                | "RayCluster"
                | "RayService"
        )
    }
}

impl fmt::Display for WorkOwner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.name)
    }
}
