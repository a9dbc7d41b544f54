//! Where a Workload's Pods are: on a node, or waiting for one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    config::Plan,
    kueue::objects::{POD_GROUP_KEY, Workload, required_node_labels, selected_node_labels},
    model::{Key, Metadata, Record, Uid},
};

const WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/workload";
/// A younger Pod may only be waiting for Kueue or the scheduler to look at it.
const SECONDS_TO_BE_SCHEDULED: i64 = 60;

/// The Pods that were found for one Workload. If none was found, some may still be running.
#[derive(Clone, Default)]
pub struct Placement {
    pub has_running_pod: bool,
    /// How many wait for a node, or behind a gate.
    pub waiting: usize,
    /// The scheduler has found no node for a waiting Pod, or the Pod has waited for a long time.
    pub has_unschedulable_pod: bool,
    pub has_gated_pod: bool,
    /// A stale node label that a waiting Pod needs.
    pub stale_label: Option<String>,
    /// The node of each Pod, finished ones too, with the key and value of each stale label that it selects.
    pub stale_labels_by_node: BTreeSet<(String, String, String)>,
}

impl Placement {
    /// Whether the Pods show that nothing of this Workload runs.
    pub fn shows_idle(&self, workload: &Workload) -> bool {
        // Other kinds can have Pods that cannot be traced to their Workload, such as an MPIJob's
        // launcher.
        let owns_its_pods = workload.owner.as_ref().is_some_and(|owner| {
            matches!(
                (owner.group(), &*owner.kind),
                ("batch", "Job") | ("apps", "StatefulSet") | ("", "Pod")
            )
        });
        let are_all_seen = owns_its_pods || self.waiting >= workload.pod_count();
        are_all_seen && !workload.is_remote && !self.has_running_pod
    }
}

/// By the UID of the Workload.
pub type Placements = HashMap<Uid, Placement>;

/// Finds the Workloads of a Pod. No single method works for every kind of work, or for gated Pods.
#[derive(Default)]
pub struct PodTies {
    /// By the UID of each of their owners, which may be the Pod or its controller.
    by_owner: HashMap<Uid, Vec<Uid>>,
    by_name: BTreeMap<Key, Uid>,
}

#[derive(Deserialize)]
struct PodObject {
    metadata: Value,
    spec: Value,
    #[serde(default)]
    status: Value,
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
        let metadata = Metadata::of(json)?;
        let workloads = self.workloads_of(&metadata);
        if !workloads.is_empty() {
            let pod: PodObject = serde_json::from_str(json)?;
            for workload in workloads {
                pod.add_to(placements.entry(workload.clone()).or_default(), plan);
            }
        }
        Ok(())
    }

    fn workloads_of(&self, pod: &Metadata) -> BTreeSet<&Uid> {
        let Metadata { labels, annotations, namespace, .. } = pod;
        let owners = pod.owner_references.iter().map(|owner| &owner.uid).chain([&pod.uid]);
        let names = [
            annotations.get(WORKLOAD_ANNOTATION),
            labels.get(POD_GROUP_KEY),
            annotations.get(POD_GROUP_KEY),
        ];
        let keys = names.into_iter().flatten().map(|name| Key::new(namespace.as_deref(), name));
        let named = keys.filter_map(|key| self.by_name.get(&key));
        owners.filter_map(|uid| self.by_owner.get(uid)).flatten().chain(named).collect()
    }
}

impl PodObject {
    fn add_to(&self, placement: &mut Placement, plan: &Plan) {
        let Self { metadata, spec, status } = self;
        let node = spec["nodeName"].as_str();
        if let Some(node) = node {
            let stale = selected_node_labels(spec).filter(|(key, _)| plan.is_stale_node_label(key));
            let on_node = stale.map(|(key, value)| (node.into(), key.into(), value.into()));
            placement.stale_labels_by_node.extend(on_node);
        }
        match status["phase"].as_str() {
            Some("Succeeded" | "Failed") => {}
            // The local copy of a Pod that MultiKueue runs elsewhere is Running on no node.
            phase if node.is_some() || phase == Some("Running") => placement.has_running_pod = true,
            _ if metadata["deletionTimestamp"].is_string() => {}
            _ => {
                placement.waiting += 1;
                placement.has_unschedulable_pod |= self.is_unschedulable();
                placement.has_gated_pod |= spec["schedulingGates"][0].is_object();
                let stale = required_node_labels(spec).find(|key| plan.is_stale_node_label(key));
                placement.stale_label = stale.map(str::to_owned).or(placement.stale_label.take());
            }
        }
    }

    fn is_unschedulable(&self) -> bool {
        let mut conditions = self.status["conditions"].as_array().into_iter().flatten();
        let age = |Time(made)| Timestamp::now().as_second() - made.as_second();
        conditions.any(|condition| condition["reason"] == "Unschedulable")
            || Time::deserialize(&self.metadata["creationTimestamp"])
                .is_ok_and(|made| age(made) > SECONDS_TO_BE_SCHEDULED)
    }
}
