//! What the guards need to know of a few of Kubernetes' own kinds.

use std::rc::Rc;

/// Each is `key=value`.
pub type LabelPairs = Box<[Rc<str>]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    /// A claim that has a volume.
    BoundClaim,
    /// The labels by which a Service picks Pods.
    Selector(LabelPairs),
    /// The labels of a Pod, or of those that a workload makes.
    PodLabels(LabelPairs),
    /// The names of the webhooks in a configuration.
    Webhooks(Box<[String]>),
}

impl Detail {
    pub fn of_claim(claim: &serde_json::Value) -> Option<Self> {
        let has_volume = claim["spec"]["volumeName"].as_str().is_some_and(|name| !name.is_empty());
        (has_volume || claim["status"]["phase"] == "Bound").then_some(Self::BoundClaim)
    }
}
