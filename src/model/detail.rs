//! What the guards need to know of a few of Kubernetes' own kinds.

use std::rc::Rc;

use serde_json::Value;

use super::{Metadata, ResourceName};

const SNAPSHOT_GROUP: &str = "snapshot.storage.k8s.io";

/// Each is `key=value`.
pub type LabelPairs = Box<[Rc<str>]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    /// A claim that has a volume, with that volume's name.
    BoundClaim(Rc<str>),
    /// A volume snapshot that has been taken, with the name of its content.
    BoundSnapshot(Rc<str>),
    /// A volume or a snapshot's content, and whether its data outlives it and its claim or snapshot.
    Storage { is_retained: bool },
    /// The labels by which a Service picks Pods.
    Selector(LabelPairs),
    /// A Service that picks no Pods.
    NoSelector,
    /// The labels of a Pod, or of those that a workload makes.
    PodLabels(LabelPairs),
    /// The names of the webhooks in a configuration.
    Webhooks(Box<[String]>),
}

impl Detail {
    /// For a kind that stands for data: the field that says whether the data is retained.
    pub fn path_of_data(resource: &ResourceName) -> Option<&'static [&'static str]> {
        match (&*resource.plural, &*resource.group) {
            ("persistentvolumeclaims", "") => Some(&["spec", "volumeName"]),
            ("persistentvolumes", "") => Some(&["spec", "persistentVolumeReclaimPolicy"]),
            ("volumesnapshots", SNAPSHOT_GROUP) => {
                Some(&["status", "boundVolumeSnapshotContentName"])
            }
            ("volumesnapshotcontents", SNAPSHOT_GROUP) => Some(&["spec", "deletionPolicy"]),
            _ => None,
        }
    }

    pub fn of_data(resource: &ResourceName, own: &Metadata, object: &Value) -> Option<Self> {
        let field = Self::path_of_data(resource)?.iter().fold(object, |value, key| &value[key]);
        let text = field.as_str().unwrap_or_default();
        match &*resource.plural {
            "persistentvolumeclaims" => {
                let is_bound = !text.is_empty() || object["status"]["phase"] == "Bound";
                (is_bound && !is_ephemeral(own)).then(|| Self::BoundClaim(text.into()))
            }
            "volumesnapshots" => (!text.is_empty()).then(|| Self::BoundSnapshot(text.into())),
            _ => Some(Self::Storage { is_retained: text == "Retain" }),
        }
    }
}

/// Kubernetes names an ephemeral claim after its Pod, and deletes it with that Pod.
fn is_ephemeral(claim: &Metadata) -> bool {
    claim.controller().is_some_and(|owner| {
        (owner.group(), &*owner.kind) == ("", "Pod")
            && claim.name.starts_with(&format!("{}-", owner.name))
    })
}
