//! What would keep evicted work from coming back in the successor of its queue.
//!
//! A Workload cannot move if it:
//!
//! - runs a Pod that no ReplicaSet or StatefulSet would recreate;
//! - is in a namespace that the successor excludes, or on a stopped LocalQueue;
//! - selects one of the plan's `staleNodeLabels`, or nodes that each new flavor rules out;
//! - requests one of the plan's `changedResources`;
//! - has reserved more than the successor's quota, counted in the plan's `quotaUnits`;
//! - has reserved a resource that the successor does not cover (other than CPU, memory and
//!   ephemeral storage), or a pod set with no covered resource;
//! - belongs to an elastic Job that has scaled up.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use kube::core::{Selector, SelectorExt};

use super::{Pods, Pool, Queues, destination, gets_successor, needed_successor};
use crate::{
    config::{Busy, Plan},
    kueue::objects::{ClusterQueue, Flavor, Hold, Labels, PodSet, StopPolicy, Workload},
    model::{Record, StayReason},
    output::text,
};

/// A successor can be set to ignore these, which nearly every Pod asks for.
const IGNORABLE: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pods"];

pub type Flavors = HashMap<Rc<str>, Flavor>;

/// All that is needed to tell whether work can move.
#[derive(Clone)]
pub struct MoveCheck<'a> {
    pub queues: Queues<'a>,
    pub pods: &'a Pods,
    /// The labels of each Namespace. May be empty if no live queue selects namespaces by label.
    pub namespaces: Rc<HashMap<Rc<str>, Labels>>,
    pub flavors: Rc<Flavors>,
}

impl MoveCheck<'_> {
    /// The `pools` that must stay because of their work. Each is given by one of its parts.
    pub fn pools_that_stay(&self, pools: &[&Pool]) -> Vec<(Rc<Record>, StayReason)> {
        let stay = |pool: &&Pool| Some((pool.first_part()?.clone(), self.reason_to_stay(pool)?));
        pools.iter().filter_map(stay).collect()
    }

    /// `None` if the pool's work does not block its removal.
    pub fn reason_to_stay(&self, pool: &Pool) -> Option<StayReason> {
        let busy = self.queues.settings.busy;
        pool.work().next().filter(|_| busy.needs_successors())?;
        if gets_successor(self.queues, &pool.name) {
            return self.unmovable_work(pool).filter(|_| busy == Busy::Move);
        }
        let why = needed_successor(self.queues, &pool.name).err()?;
        if busy == Busy::Move || why.needs_a_choice() {
            return Some(Hold::NoSuccessor(why.to_string()).into());
        }
        let services = pool.reservations().filter_map(|work| {
            Some(format!("{} in {}", self.pods.service_of(work)?, work.key.namespace()?))
        });
        let services = text::some_of(BTreeSet::from_iter(services), 3);
        (!services.is_empty())
            .then(|| Hold::NoSuccessorForServices(services, why.to_string()).into())
    }

    fn unmovable_work(&self, pool: &Pool) -> Option<StayReason> {
        let sentences = pool.work().flat_map(|record| {
            let obstacles = self.obstacles(record, &pool.name).into_iter();
            obstacles.map(|obstacle| format!("Workload {} {obstacle}", record.key))
        });
        let sentences = Vec::from_iter(sentences).join("; ");
        (!sentences.is_empty()).then(|| Hold::CannotMove(sentences).into())
    }

    /// What would keep the work from running in its new queue, each worded to follow the Workload's
    /// name. With no new queue, only the obstacles that apply to any queue are returned.
    pub fn forecast(&self, record: &Record, pool: &str) -> Vec<String> {
        let mut found = self.obstacles(record, pool);
        if let Some(pending) = record.workload().filter(|own| own.reserved_in.is_none())
            && let Ok(queue) = destination(self.queues, record, pool)
        {
            found.extend(lacking_quota(self.queues.plan, pending, queue));
        }
        found
    }

    /// As [`Self::forecast`], but ignores the quota of pending work, which loses nothing by a move.
    fn obstacles(&self, record: &Record, pool: &str) -> Vec<String> {
        let Some(workload) = record.workload() else { return Vec::new() };
        let pods = if workload.reserved_in.is_some() { self.pods.of(record) } else { Vec::new() };
        if !pods.is_empty() && pods.iter().all(|pod| pod.is_leaving) {
            return Vec::new();
        }
        let lost = pods.iter().find(|pod| !pod.is_leaving && !pod.is_made_again());
        let mut found = Vec::from_iter(lost.map(|pod| {
            format!("runs Pod {}, which no ReplicaSet or StatefulSet would make again", pod.name)
        }));
        let local_queue = self.queues.local_queue_of(record).and_then(|queue| queue.local_queue());
        if local_queue.is_some_and(|queue| queue.stop_policy != StopPolicy::None) {
            found.push(format!("is on the stopped LocalQueue {}", workload.local_queue));
        }
        if workload.replaces.is_some() {
            found.push("is of an elastic Job that has scaled up, which Kueue cannot start in another queue".to_owned());
        }
        found.extend(self.ties_to_the_old_version(workload));
        if let Ok(queue) = destination(self.queues, record, pool) {
            if workload.reserved_in.is_some() {
                found.extend(lacking_quota(self.queues.plan, workload, queue));
            }
            found.extend(self.misfits(record, workload, queue));
        }
        found
    }

    fn ties_to_the_old_version(&self, workload: &Workload) -> BTreeSet<String> {
        let plan = self.queues.plan;
        let keys = workload.pod_sets.iter().flat_map(|set| &set.required_node_labels);
        let stale = keys.filter(|key| plan.is_stale_node_label(key));
        let patterns = || plan.drain_phases().flat_map(|phase| &phase.changed_resources);
        let resources =
            workload.pod_sets.iter().flat_map(|set| &set.requests).map(|(name, _)| name);
        let changed = resources.filter(|name| patterns().any(|pattern| pattern.is_match(name)));
        stale
            .map(|key| format!("selects nodes by the stale label {key}"))
            .chain(changed.map(|name| format!("requests {name}, whose meaning has changed")))
            .collect()
    }

    fn misfits(&self, record: &Record, workload: &Workload, successor: &Record) -> Vec<String> {
        let (name, no_labels) = (&successor.key.name, Labels::new());
        let Some(queue) = successor.cluster_queue() else { return Vec::new() };
        let mut found = Vec::new();
        let labels = record.key.namespace().and_then(|name| self.namespaces.get(name));
        if !namespace_selector(successor)
            .is_some_and(|own| own.matches(labels.unwrap_or(&no_labels)))
        {
            found.push(format!("is in a namespace that {name} does not admit"));
        }
        let flavors = queue.flavors.iter().map(|flavor| self.flavors.get(flavor));
        if !queue.flavors.is_empty()
            && workload.pod_sets.iter().any(|set| {
                flavors
                    .clone()
                    .all(|flavor| flavor.is_some_and(|own| set.contradicts(&own.node_labels)))
            })
        {
            found.push(format!("has a node selector that each flavor of {name} contradicts"));
        }
        found
    }
}

/// What a pod set would take from the queue, in the queue's own units.
fn demand<'a>(plan: &'a Plan, set: &'a PodSet, queue: &ClusterQueue) -> BTreeMap<&'a str, f64> {
    let requests = set.requests.iter().map(|(name, each)| (&**name, each * set.count as f64));
    // Kueue may count other resources than the Pods ask for, so a reservation tells more.
    let mut demand: BTreeMap<_, _> = match &set.usage {
        Some(usage) => usage.iter().map(|(name, amount)| (&**name, *amount)).collect(),
        None => requests.clone().collect(),
    };
    for (name, amount) in requests {
        if let Some(unit) = plan.quota_unit(name).filter(|_| !queue.limits.contains_key(name)) {
            // An old reservation counts in the old units, so the converted request replaces it.
            demand.remove(name);
            demand.insert(&unit.resource, amount * unit.each.get() as f64);
        }
    }
    demand
}

fn lacking_quota(plan: &Plan, workload: &Workload, record: &Record) -> Vec<String> {
    // A new queue is on Hold until it has been given its quota.
    let Some(queue) = record.cluster_queue().filter(|queue| queue.has_quota) else {
        return Vec::new();
    };
    let (name, mut found, mut amounts) =
        (&record.key.name, Vec::new(), BTreeMap::<_, Vec<f64>>::new());
    let units = || plan.drain_phases().flat_map(|phase| phase.quota_units.values());
    for set in workload.pod_sets.iter().filter(|set| set.count > 0) {
        let mut demand = demand(plan, set, queue);
        // Without a reservation, nothing shows whether Kueue transforms or ignores a request.
        let is_known = |resource: &str| {
            set.usage.is_some()
                || queue.limits.contains_key(resource)
                || IGNORABLE.contains(&resource)
                || units().any(|unit| unit.resource == resource)
        };
        if demand.keys().all(|resource| is_known(resource) && !queue.limits.contains_key(*resource))
        {
            found.push(format!("has the pod set {}, of which {name} covers no resource", set.name));
        }
        demand.retain(|resource, _| is_known(resource));
        demand
            .into_iter()
            .for_each(|(resource, amount)| amounts.entry(resource).or_default().push(amount));
    }

    let largest = |all: &[f64]| all.iter().copied().fold(0.0, f64::max);
    for (resource, amounts) in amounts {
        let total: f64 = amounts.iter().sum();
        match queue.limits.get(resource) {
            None if IGNORABLE.contains(&resource) => {}
            None => found.push(format!("uses {resource}, which {name} does not cover")),
            // A pod set takes a resource from one flavor.
            Some(limits) if largest(&amounts) > largest(limits) || total > limits.iter().sum() => {
                let most = largest(limits);
                found.push(format!(
                    "needs {total} of {resource}, and no flavor of {name} has more than {most}"
                ));
            }
            Some(_) => {}
        }
    }
    found
}

/// `None` admits no namespace.
pub fn namespace_selector(queue: &Record) -> Option<Selector> {
    queue.cluster_queue()?.namespace_selector.clone()?.try_into().ok()
}
