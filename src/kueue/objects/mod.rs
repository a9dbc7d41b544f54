//! What a record keeps of a Kueue object.

mod holds;
mod kinds;
mod owner;
mod parse;
mod pod_sets;

use std::{any::Any, collections::BTreeMap, rc::Rc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::{
    holds::{FINISHING, Hold},
    kinds::KINDS,
    owner::WorkOwner,
    pod_sets::{PodSet, required_node_labels, selected_node_labels},
};
use crate::model::{DrainFacts, Key, Owner, Record, StayReason, Uid};

pub const GROUP: &str = "kueue.x-k8s.io";

/// On a queue that a run has stopped. Its value is a [`StopNote`].
pub const STOP_ANNOTATION: &str = "upgrade-sweep/stop-policy";
/// On a Workload that a run has deactivated.
pub const DEACTIVATED_LABEL: &str = "upgrade-sweep/deactivated";
/// On a forwarder, which also has the label `FORWARDED_LABEL`. Its value is the name of the old ClusterQueue.
pub const FORWARDED_FROM_ANNOTATION: &str = "upgrade-sweep/forwarded-from";

/// On a placeholder: a LocalQueue that holds the name of a removed one, and leads to no queue.
/// Its value is `hand-made` or `generated`, as the removed one was. It has a forwarder's marks too.
pub const PLACEHOLDER_LABEL: &str = "upgrade-sweep/placeholder";
/// The label through which a Job or a Pod chooses its LocalQueue.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// With this finalizer, Kueue keeps a deleted ClusterQueue until its last reservation has ended.
pub const IN_USE_FINALIZER: &str = "kueue.x-k8s.io/resource-in-use";
/// On the Pods of a group, as a label or an annotation. Its value is the name of their Workload.
pub const POD_GROUP_KEY: &str = "kueue.x-k8s.io/pod-group-name";

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KueueKind {
    ClusterQueue,
    LocalQueue,
    Cohort,
    Flavor,
    Workload,
}

#[derive(Clone, Debug)]
pub enum Facts {
    ClusterQueue(Box<ClusterQueue>),
    LocalQueue(LocalQueue),
    Cohort(Box<Cohort>),
    Flavor(Box<Flavor>),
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

#[derive(Clone, Debug)]
pub struct ClusterQueue {
    pub name: Rc<str>,
    pub labels: Labels,
    pub cohort: Option<Rc<str>>,
    pub flavors: Vec<Rc<str>>,
    pub has_quota: bool,
    /// The queue evicts work of a lower priority to admit urgent work.
    pub preempts: bool,
    /// For each covered resource, the most that each of its flavors can give, with borrowing.
    pub limits: BTreeMap<String, Vec<f64>>,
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

#[derive(Clone, Debug)]
pub struct LocalQueue {
    pub cluster_queue: Rc<str>,
    pub stop_policy: StopPolicy,
    /// `None` if its ClusterQueue owns it and its spec has only `clusterQueue`, as with most.
    pub details: Option<Box<Details>>,
    pub forwarded: Option<Box<Forwarded>>,
    pub placeholder: Option<Box<Placeholder>>,
}

#[derive(Clone, Debug)]
pub struct Placeholder {
    /// The old ClusterQueue.
    pub from: Rc<str>,
    pub is_for_hand_made: bool,
}

/// What is known of a forwarder.
#[derive(Clone, Debug)]
pub struct Forwarded {
    /// The old ClusterQueue.
    pub from: Rc<str>,
    pub at: Timestamp,
}

/// As the API writes it, in whole seconds and UTC, so that the order of the text is that of time.
pub type Timestamp = Box<str>;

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

#[derive(Clone, Debug)]
pub struct Flavor {
    pub node_labels: Labels,
    /// Kueue then counts every Pod on its nodes, whichever queue has admitted it.
    pub has_topology: bool,
}

#[derive(Clone, Debug)]
pub struct Cohort {
    pub parent: Option<Rc<str>>,
    /// The flavors in which it has quota of its own.
    pub lent_flavors: Vec<Rc<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub local_queue: Rc<str>,
    /// The queue in which it holds a reservation.
    pub reserved_in: Option<Rc<str>>,
    pub flavors: Box<[Rc<str>]>,
    /// It has a reservation, and every AdmissionCheck has passed.
    pub is_admitted: bool,
    pub is_finished: bool,
    pub has_failed_to_start: bool,
    pub is_evicted: bool,
    pub is_active: bool,
    /// It has the [`DEACTIVATED_LABEL`].
    pub is_deactivated_by_a_run: bool,
    pub is_elastic: bool,
    /// MultiKueue has sent it to another cluster, whose Pods this run cannot see.
    pub is_remote: bool,
    /// Its priority in Kueue, which need not be that of its Pods.
    pub priority: i32,
    /// For an elastic Job that has scaled up, or wants to: the Workload from before the scale-up.
    pub replaces: Option<Rc<str>>,
    pub owner: Option<Owner>,
    /// The Pods that own it: one, or those of a Pod group.
    pub pods: Box<[Uid]>,
    /// Why it is not admitted, and when Kueue last wrote its status.
    pub why_pending: Option<(Rc<str>, Timestamp)>,
    /// Read only if it is unfinished, and the run may move it to another queue.
    pub pod_sets: Rc<[PodSet]>,
}

impl Workload {
    /// Several Pods that are admitted together, and none of which is the Workload's controller.
    pub fn is_pod_group(&self) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|owner| &*owner.kind == "Pod" && owner.controller != Some(true))
    }

    /// The Workload stands for one Pod, and ends with it. A Deployment's next Pod has a new
    /// Workload.
    pub fn is_single_pod(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| &*owner.kind == "Pod") && !self.is_pod_group()
    }

    pub fn pod_count(&self) -> usize {
        self.pod_sets.iter().map(|set| set.count).sum()
    }
}

impl ClusterQueue {
    pub fn may_still_admit(&self) -> bool {
        self.is_status_behind || self.reservations > 0
    }

    pub fn policy(&self) -> StopPolicy {
        self.stop_policy.unwrap_or_default()
    }

    /// The policy from before a run's stop, or the present policy if someone has changed it since.
    pub fn admins_policy(&self) -> Option<StopPolicy> {
        match self.note {
            Some(note) if note.set == self.policy() => note.before,
            _ => self.stop_policy,
        }
    }

    /// Takes a run's stop out of this queue's JSON, so that its backup has the queue as it was.
    pub fn undo_own_stop(&self, object: &mut Value) {
        if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
            annotations.remove(STOP_ANNOTATION);
        }
        if let Some(Value::Object(spec)) = object.get_mut("spec") {
            spec.remove("stopPolicy");
            spec.extend(
                self.admins_policy().map(|policy| ("stopPolicy".to_owned(), json!(policy))),
            );
        }
    }
}

impl DrainFacts for Facts {
    fn pool(&self) -> Option<&Rc<str>> {
        match self {
            Self::ClusterQueue(queue) => Some(&queue.name),
            Self::LocalQueue(queue) => Some(&queue.cluster_queue),
            _ => None,
        }
    }

    fn is_same_for_deciding(&self, newer: &dyn DrainFacts) -> bool {
        match (self, (newer as &dyn Any).downcast_ref()) {
            (Self::ClusterQueue(old), Some(Self::ClusterQueue(new))) => {
                (old.stop_policy, old.note, old.may_still_admit())
                    == (new.stop_policy, new.note, new.may_still_admit())
            }
            (Self::Workload(old), Some(Self::Workload(new))) => old == new,
            _ => true,
        }
    }

    fn revert_own_changes(&self, object: &mut Value) {
        if let Self::ClusterQueue(queue) = self {
            queue.undo_own_stop(object);
        }
    }

    fn reason_to_hold(&self, shares_with_it: bool) -> Option<StayReason> {
        let hold = match self {
            Self::Workload(workload) => Hold::Reservation(workload.reserved_in.clone()?),
            _ if shares_with_it => Hold::Borrows,
            _ => return None,
        };
        Some(hold.into())
    }
}

impl Record {
    pub(in crate::kueue) fn kueue_facts(&self) -> Option<&Facts> {
        (self.facts.as_deref()? as &dyn Any).downcast_ref()
    }

    pub(in crate::kueue) fn cluster_queue(&self) -> Option<&ClusterQueue> {
        if let Some(Facts::ClusterQueue(queue)) = self.kueue_facts() { Some(queue) } else { None }
    }

    pub(in crate::kueue) fn local_queue(&self) -> Option<&LocalQueue> {
        if let Some(Facts::LocalQueue(queue)) = self.kueue_facts() { Some(queue) } else { None }
    }

    pub(in crate::kueue) fn forwarded(&self) -> Option<&Forwarded> {
        self.local_queue()?.forwarded.as_deref()
    }

    pub(in crate::kueue) fn placeholder(&self) -> Option<&Placeholder> {
        self.local_queue()?.placeholder.as_deref()
    }

    pub(in crate::kueue) fn cohort(&self) -> Option<&Cohort> {
        if let Some(Facts::Cohort(cohort)) = self.kueue_facts() { Some(cohort) } else { None }
    }

    pub(in crate::kueue) fn flavor(&self) -> Option<&Flavor> {
        if let Some(Facts::Flavor(flavor)) = self.kueue_facts() { Some(flavor) } else { None }
    }

    pub(in crate::kueue) fn workload(&self) -> Option<&Workload> {
        if let Some(Facts::Workload(workload)) = self.kueue_facts() { Some(workload) } else { None }
    }

    /// For a Workload, the key of its LocalQueue.
    pub(in crate::kueue) fn queue_key(&self) -> Option<Key> {
        Some(self.key.sibling(&self.workload()?.local_queue))
    }

    pub(in crate::kueue) fn reserved_in(&self) -> Option<&Rc<str>> {
        self.workload()?.reserved_in.as_ref()
    }

    pub(in crate::kueue) fn is_admitted(&self) -> bool {
        self.workload().is_some_and(|workload| workload.is_admitted)
    }

    pub(in crate::kueue) fn is_evicted(&self) -> bool {
        self.workload().is_some_and(|workload| workload.is_evicted)
    }
}
