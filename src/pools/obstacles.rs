//! What would keep evicted work from coming back in the successor of its queue.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use kube::core::{Selector, SelectorExt};

use super::{Pods, Pool, Queues, successor};
use crate::model::{
    Record, StayReason,
    kueue::{ClusterQueue, Labels, StopPolicy, Workload},
};

/// A successor can be set to ignore these, which nearly every Pod asks for.
const IGNORABLE: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pods"];

pub type LabelsByName = HashMap<Rc<str>, Labels>;

/// All that is needed to tell whether work can move.
pub struct MoveCheck<'a> {
    pub queues: Queues<'a>,
    pub pods: &'a Pods,
    /// May be empty if no successor selects namespaces by their labels.
    pub namespaces: LabelsByName,
    /// The node labels of each flavor.
    pub flavors: LabelsByName,
}

impl MoveCheck<'_> {
    /// `None` if all of the pool's work can move.
    pub fn reason_to_stay(&self, pool: &Pool) -> Option<StayReason> {
        let sentences = pool.work().flat_map(|record| {
            let obstacles = self.obstacles(record, &pool.name).into_iter();
            obstacles.map(|obstacle| format!("Workload {} {obstacle}", record.key))
        });
        let sentences = Vec::from_iter(sentences).join("; ");
        (!sentences.is_empty()).then(|| StayReason::CannotMove(sentences.into()))
    }

    /// Each follows the Workload's name in a sentence. With no successor, only those that need none.
    pub fn obstacles(&self, record: &Record, pool: &str) -> Vec<String> {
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
        if let Ok(successor) = successor(self.queues, pool) {
            found.extend(self.misfits(record, workload, successor));
        }
        found
    }

    fn ties_to_the_old_version(&self, workload: &Workload) -> BTreeSet<String> {
        let plan = self.queues.plan;
        let keys = workload.pod_sets.iter().flat_map(|set| &set.required_node_labels);
        let stale = keys.filter(|key| plan.is_stale_node_label(key));
        let patterns = || plan.drain_phases().flat_map(|phase| &phase.changed_resources);
        let resources = workload.pod_sets.iter().flat_map(|set| &set.requested);
        let changed = resources.filter(|name| patterns().any(|pattern| pattern.is_match(name)));
        stale
            .map(|key| format!("selects nodes by the stale label {key}"))
            .chain(changed.map(|name| format!("requests {name}, whose meaning has changed")))
            .collect()
    }

    fn misfits(&self, record: &Record, workload: &Workload, successor: &Record) -> Vec<String> {
        let (name, no_labels) = (&successor.key.name, Labels::new());
        let Some(queue) = successor.cluster_queue() else { return Vec::new() };
        let mut found = lacking_quota(workload, queue, name);
        let labels = record.key.namespace().and_then(|name| self.namespaces.get(name));
        if !namespace_selector(successor)
            .is_some_and(|own| own.matches(labels.unwrap_or(&no_labels)))
        {
            found.push(format!("is in a namespace that {name} does not admit"));
        }
        let flavors = queue.flavors.iter().map(|flavor| self.flavors.get(flavor));
        if workload.pod_sets.iter().any(|set| {
            flavors.clone().all(|labels| labels.is_some_and(|labels| set.contradicts(labels)))
        }) {
            found.push(format!("has a node selector that each flavor of {name} contradicts"));
        }
        found
    }
}

/// Goes by the reservation, since Kueue may count other resources than the Pods ask for.
fn lacking_quota(workload: &Workload, queue: &ClusterQueue, name: &str) -> Vec<String> {
    let (mut found, mut amounts) = (Vec::new(), BTreeMap::<_, Vec<f64>>::new());
    for set in &workload.pod_sets {
        let Some(usage) = &set.usage else { continue };
        if !usage.keys().any(|resource| queue.limits.contains_key(&**resource)) {
            found.push(format!("has the pod set {}, of which {name} covers no resource", set.name));
        }
        usage
            .iter()
            .for_each(|(resource, &amount)| amounts.entry(&**resource).or_default().push(amount));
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
                    "uses {total} of {resource}, and no flavor of {name} has more than {most}"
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
