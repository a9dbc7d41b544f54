//! What a record keeps of a Kueue object.

use std::{any::Any, collections::BTreeMap, rc::Rc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::{self, Key, Owner, Record, Uid};

pub type Labels = BTreeMap<String, String>;

#[derive(Debug)]
pub enum Facts {
    ClusterQueue(Box<ClusterQueue>),
    LocalQueue(LocalQueue),
    Cohort(Box<Cohort>),
    /// With its node labels.
    Flavor(Labels),
    Workload(Box<Workload>),
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum StopPolicy {
    #[default]
    None,
    Hold,
    HoldAndDrain,
}

/// The value of the stop annotation. Later releases must be able to read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct StopNote {
    pub before: Option<StopPolicy>,
    pub set: StopPolicy,
}

#[derive(Debug)]
pub struct ClusterQueue {
    pub name: Rc<str>,
    pub labels: Labels,
    pub cohort: Option<Rc<str>>,
    pub flavors: Vec<Rc<str>>,
    pub has_quota: bool,
    /// `None` admits no namespace.
    pub namespace_selector: Option<LabelSelector>,
    pub stop_policy: Option<StopPolicy>,
    pub note: Option<StopNote>,
    pub is_active: bool,
    /// Its status describes an earlier spec.
    pub is_status_behind: bool,
    /// How many reservations its status counts.
    pub reservations: usize,
}

#[derive(Debug)]
pub struct LocalQueue {
    pub cluster_queue: Rc<str>,
    pub stop_policy: StopPolicy,
    /// `None` for the many that an operator made, and that say nothing but their ClusterQueue.
    pub details: Option<Box<Details>>,
}

/// What a forwarder takes over from a LocalQueue. It is stored in the cluster in this form.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    /// Its ClusterQueue does not own it.
    pub hand_made: bool,
    /// Without `clusterQueue`.
    pub spec: Map<String, Value>,
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Debug)]
pub struct Cohort {
    pub parent: Option<Rc<str>>,
    /// The flavors in which it has quota of its own.
    pub lent_flavors: Vec<Rc<str>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Workload {
    pub local_queue: Rc<str>,
    /// The queue in which it holds a reservation.
    pub reserved_in: Option<Rc<str>>,
    pub flavors: Box<[Rc<str>]>,
    pub is_finished: bool,
    pub has_failed_to_start: bool,
    pub is_evicted: bool,
    pub is_active: bool,
    /// It has the label with which a run marks what it has deactivated.
    pub is_labelled: bool,
    pub is_elastic: bool,
    /// For an elastic Job that has scaled up, or wants to: the Workload from before that.
    pub replaces: Option<Rc<str>>,
    pub owner: Option<Owner>,
    /// The Pods that own it: one, or those of a Pod group.
    pub pods: Box<[Uid]>,
    /// Kueue's message about why it is not admitted.
    pub why_pending: Option<Rc<str>>,
    /// Under `move`: what in its own spec would keep it from running in a new queue.
    pub obstacle: Option<Rc<str>>,
}

impl Workload {
    /// Several Pods that are admitted together, and none of which is the Workload's controller.
    pub fn is_pod_group(&self) -> bool {
        self.owner.as_ref().is_some_and(|one| &*one.kind == "Pod" && one.controller != Some(true))
    }
}

impl ClusterQueue {
    pub fn may_still_admit(&self) -> bool {
        self.is_status_behind || self.reservations > 0
    }
}

impl model::Facts for Facts {
    /// Compares only what the manifest does not show.
    fn is_judged_like(&self, newer: &dyn model::Facts) -> bool {
        match (self, (newer as &dyn Any).downcast_ref()) {
            (Self::ClusterQueue(old), Some(Self::ClusterQueue(new))) => {
                (old.stop_policy, old.note, old.may_still_admit())
                    == (new.stop_policy, new.note, new.may_still_admit())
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

    pub(super) fn node_labels(&self) -> Option<&Labels> {
        if let Facts::Flavor(labels) = self.kueue()? { Some(labels) } else { None }
    }

    pub(super) fn workload(&self) -> Option<&Workload> {
        if let Facts::Workload(workload) = self.kueue()? { Some(workload) } else { None }
    }

    /// For a Workload, the key of its LocalQueue.
    pub(super) fn queue_key(&self) -> Option<Key> {
        Some(self.key.sibling(&self.workload()?.local_queue))
    }

    pub(super) fn reserved_in(&self) -> Option<&Rc<str>> {
        self.workload()?.reserved_in.as_ref()
    }

    pub(super) fn is_evicted(&self) -> bool {
        self.workload().is_some_and(|workload| workload.is_evicted)
    }
}
