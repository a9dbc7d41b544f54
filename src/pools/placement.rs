//! Where a Workload's Pods are: on a node, or waiting for one.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    config::Plan,
    model::{
        Key, Metadata, Record, Uid,
        kueue::{POD_GROUP_KEY, required_node_labels},
    },
};

const WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/workload";

/// The unfinished Pods that were found for one Workload. Finding none does not show that none runs.
#[derive(Clone, Default)]
pub struct Placement {
    pub has_pod_on_a_node: bool,
    /// One waits for a node, or behind a gate.
    pub has_waiting_pod: bool,
    /// A stale node label that such a Pod selects.
    pub stale_label: Option<String>,
}

/// By the UID of the Workload.
pub type Placements = HashMap<Uid, Placement>;

/// Finds the Workloads of a Pod. No one way works for every kind of work, or for gated Pods.
#[derive(Default)]
pub struct PodTies {
    /// By the UID of each of their owners, which may be the Pod or its controller.
    by_owner: HashMap<Uid, Vec<Uid>>,
    by_name: BTreeMap<Key, Uid>,
}

#[derive(Deserialize)]
struct PodObject {
    metadata: Metadata,
    spec: Value,
    #[serde(default)]
    status: PodPhase,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodPhase {
    phase: String,
}

impl PodTies {
    pub fn add(&mut self, record: &Record) {
        let Some(workload) = record.workload() else { return };
        for owner in workload.pods.iter().chain(workload.owner.iter().map(|owner| &owner.uid)) {
            self.by_owner.entry(owner.clone()).or_default().push(record.uid.clone());
        }
        self.by_name.insert(record.key.clone(), record.uid.clone());
    }

    /// Adds the Pod with this JSON to the placement of each Workload that it is tied to.
    pub fn place(
        &self,
        json: &str,
        plan: &Plan,
        placements: &mut Placements,
    ) -> serde_json::Result<()> {
        let PodObject { metadata, spec, status } = serde_json::from_str(json)?;
        if matches!(&*status.phase, "Succeeded" | "Failed") {
            return Ok(());
        }
        let owners =
            metadata.owner_references.iter().map(|owner| &owner.uid).chain([&metadata.uid]);
        let Metadata { labels, annotations, .. } = &metadata;
        let names = [
            annotations.get(WORKLOAD_ANNOTATION),
            labels.get(POD_GROUP_KEY),
            annotations.get(POD_GROUP_KEY),
        ];
        let named = names
            .into_iter()
            .flatten()
            .filter_map(|name| self.by_name.get(&Key::new(metadata.namespace.as_deref(), name)));
        for workload in owners.filter_map(|uid| self.by_owner.get(uid)).flatten().chain(named) {
            let placement = placements.entry(workload.clone()).or_default();
            if spec["nodeName"].is_string() {
                placement.has_pod_on_a_node = true;
            } else if metadata.deletion_timestamp.is_none() {
                placement.has_waiting_pod = true;
                let stale = required_node_labels(&spec).find(|key| plan.is_stale_node_label(key));
                placement.stale_label = stale.map(str::to_owned).or(placement.stale_label.take());
            }
        }
        Ok(())
    }
}
