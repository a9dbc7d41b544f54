//! What a record keeps of a Kueue object, in any of its API versions.

use std::{any::Any, collections::BTreeMap, rc::Rc};

use serde::{Deserialize, Serialize};

use super::{
    Kinds,
    patches::{DEACTIVATED_LABEL, STOP_ANNOTATION},
};
use crate::model::{self, Key, KindId, Metadata, Owner, Record};

#[derive(Debug)]
pub enum Facts {
    ClusterQueue(Box<ClusterQueue>),
    LocalQueue(LocalQueue),
    Cohort(Box<Cohort>),
    Workload(Box<Workload>),
}

#[derive(Debug)]
pub struct Cohort {
    pub parent: Option<Rc<str>>,
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum StopPolicy {
    #[default]
    None,
    Hold,
    HoldAndDrain,
}

/// The value of [`STOP_ANNOTATION`]. Later releases must be able to read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct StopNote {
    pub before: Option<StopPolicy>,
    pub set: StopPolicy,
}

#[derive(Debug, Default)]
pub struct ClusterQueue {
    pub name: Rc<str>,
    pub cohort: Option<Rc<str>>,
    pub flavors: Vec<Rc<str>>,
    pub stop_policy: Option<StopPolicy>,
    pub note: Option<StopNote>,
    /// Its status describes an earlier spec, or counts a reservation.
    pub may_still_admit: bool,
}

#[derive(Debug)]
pub struct LocalQueue {
    pub cluster_queue: Rc<str>,
    pub stop_policy: StopPolicy,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Workload {
    pub local_queue: Rc<str>,
    /// The queue in which it holds a reservation.
    pub reserved_in: Option<Rc<str>>,
    pub flavors: Vec<Rc<str>>,
    pub is_finished: bool,
    pub is_evicted: bool,
    pub is_active: bool,
    /// It has [`DEACTIVATED_LABEL`].
    pub is_labelled: bool,
    pub owner: Option<Owner>,
}

/// The fields of all four kinds: none of their names clash.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "cohort", alias = "parentName", alias = "parent")]
    cohort_name: Option<Rc<str>>,
    resource_groups: Vec<ResourceGroup>,
    stop_policy: Option<StopPolicy>,
    cluster_queue: Rc<str>,
    queue_name: Rc<str>,
    active: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceGroup {
    flavors: Vec<Flavor>,
}

#[derive(Deserialize)]
struct Flavor {
    name: Rc<str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    reserving_workloads: i64,
    admission: Option<Admission>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    observed_generation: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Admission {
    cluster_queue: Rc<str>,
    pod_set_assignments: Vec<Assignment>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Assignment {
    flavors: BTreeMap<String, Rc<str>>,
}

impl Facts {
    pub fn read(
        kinds: Kinds,
        kind: KindId,
        metadata: &Metadata,
        json: &str,
    ) -> serde_json::Result<Self> {
        let Object { spec, status } = serde_json::from_str(json)?;
        let cohort = spec.cohort_name.filter(|name| !name.is_empty());
        let condition = |name| status.conditions.iter().find(|condition| condition.r#type == name);
        let is_true = |name| condition(name).is_some_and(|condition| condition.status == "True");
        Ok(match kind {
            _ if Some(kind) == kinds.cohorts => Self::Cohort(Box::new(Cohort { parent: cohort })),
            _ if kind == kinds.local_queues => Self::LocalQueue(LocalQueue {
                cluster_queue: spec.cluster_queue,
                stop_policy: spec.stop_policy.unwrap_or_default(),
            }),
            _ if kind == kinds.cluster_queues => {
                let seen = condition("Active").and_then(|active| active.observed_generation);
                let flavors = spec.resource_groups.into_iter().flat_map(|group| group.flavors);
                Self::ClusterQueue(Box::new(ClusterQueue {
                    name: metadata.name.clone(),
                    cohort,
                    flavors: flavors.map(|flavor| flavor.name).collect(),
                    stop_policy: spec.stop_policy,
                    note: metadata
                        .annotations
                        .get(STOP_ANNOTATION)
                        .and_then(|note| serde_json::from_str(note).ok()),
                    may_still_admit: seen.is_some_and(|seen| seen < metadata.generation)
                        || status.reserving_workloads > 0,
                }))
            }
            _ => {
                let admission = status.admission.as_ref().filter(|_| !is_true("Finished"));
                let assignments =
                    admission.iter().flat_map(|admission| &admission.pod_set_assignments);
                Self::Workload(Box::new(Workload {
                    local_queue: spec.queue_name,
                    reserved_in: admission.map(|admission| admission.cluster_queue.clone()),
                    flavors: assignments
                        .flat_map(|assignment| assignment.flavors.values().cloned())
                        .collect(),
                    is_finished: is_true("Finished"),
                    is_evicted: is_true("Evicted"),
                    is_active: spec.active != Some(false),
                    is_labelled: metadata.labels.contains_key(DEACTIVATED_LABEL),
                    owner: metadata.controller().or(metadata.owner_references.first()).cloned(),
                }))
            }
        })
    }
}

impl model::Facts for Facts {
    /// Compares only what the manifest does not show.
    fn is_judged_like(&self, newer: &dyn model::Facts) -> bool {
        match (self, (newer as &dyn Any).downcast_ref()) {
            (Self::ClusterQueue(old), Some(Self::ClusterQueue(new))) => {
                (old.stop_policy, old.note, old.may_still_admit)
                    == (new.stop_policy, new.note, new.may_still_admit)
            }
            (Self::Workload(old), Some(Self::Workload(new))) => old == new,
            _ => true,
        }
    }

    fn group(&self) -> Option<&Rc<str>> {
        match self {
            Self::ClusterQueue(queue) => Some(&queue.name),
            Self::LocalQueue(queue) => Some(&queue.cluster_queue),
            _ => None,
        }
    }
}

impl Record {
    pub(super) fn kueue(&self) -> Option<&Facts> {
        (self.facts.as_deref()? as &dyn Any).downcast_ref()
    }

    pub(super) fn cluster_queue(&self) -> Option<&ClusterQueue> {
        if let Facts::ClusterQueue(queue) = self.kueue()? { Some(queue) } else { None }
    }

    pub(super) fn local_queue(&self) -> Option<&LocalQueue> {
        if let Facts::LocalQueue(queue) = self.kueue()? { Some(queue) } else { None }
    }

    pub(super) fn cohort(&self) -> Option<&Cohort> {
        if let Facts::Cohort(cohort) = self.kueue()? { Some(cohort) } else { None }
    }

    pub(super) fn workload(&self) -> Option<&Workload> {
        if let Facts::Workload(workload) = self.kueue()? { Some(workload) } else { None }
    }

    /// For a Workload, the key of its LocalQueue.
    pub(super) fn queue_key(&self) -> Option<Key> {
        Some(self.key.sibling(&self.workload()?.local_queue))
    }

    pub(super) fn is_evicted(&self) -> bool {
        self.workload().is_some_and(|workload| workload.is_evicted)
    }
}
