//! What would keep evicted work from coming back in the successor of its queue.

use std::{collections::HashMap, rc::Rc};

use kube::core::{Selector, SelectorExt};

use super::{Pods, Pool, Queues, successor};
use crate::model::{
    Record, StayReason,
    kueue::{Labels, StopPolicy, Workload},
};

/// The labels of each namespace.
pub type Namespaces = HashMap<Rc<str>, Labels>;

/// All that is needed to tell whether work can move.
pub struct MoveCheck<'a> {
    pub queues: Queues<'a>,
    pub pods: &'a Pods,
    /// May be empty if no successor selects namespaces by their labels.
    pub namespaces: Namespaces,
}

impl MoveCheck<'_> {
    /// `None` if all of the pool's work can move.
    pub fn reason_to_stay(&self, pool: &Pool) -> Option<StayReason> {
        let successor = match successor(self.queues, &pool.name) {
            Ok(successor) => successor,
            Err(why) => return Some(StayReason::NoSuccessor(why.to_string().into())),
        };
        pool.work().find_map(|record| {
            let why = self.obstacle(record, successor)?;
            Some(StayReason::CannotMove(format!("Workload {} {why}", record.key).into()))
        })
    }

    fn obstacle(&self, record: &Record, successor: &Record) -> Option<String> {
        let (workload, no_labels) = (record.workload()?, Labels::new());
        let labels = record.key.namespace().and_then(|name| self.namespaces.get(name));
        let local_queue = self.queues.local_queue_of(record).and_then(|queue| queue.local_queue());
        let pods = if workload.reserved_in.is_some() { self.pods.of(record) } else { Vec::new() };
        if !pods.is_empty() && pods.iter().all(|pod| pod.is_leaving) {
            None
        } else if let Some(pod) = pods.iter().find(|pod| !pod.is_leaving && !pod.is_made_again()) {
            Some(format!(
                "runs Pod {}, which no ReplicaSet or StatefulSet would make again",
                pod.name
            ))
        } else if !namespace_selector(successor)
            .is_some_and(|selector| selector.matches(labels.unwrap_or(&no_labels)))
        {
            Some(format!("is in a namespace that {} does not admit", successor.key))
        } else if local_queue.is_some_and(|queue| queue.stop_policy != StopPolicy::None) {
            Some(format!("is on the stopped LocalQueue {}", workload.local_queue))
        } else if workload.replaces.is_some() {
            Some("is of an elastic Job that has scaled up, which Kueue cannot start in another queue".to_owned())
        } else {
            self.tie_to_the_old_version(workload)
        }
    }

    fn tie_to_the_old_version(&self, workload: &Workload) -> Option<String> {
        let plan = self.queues.plan;
        let mut keys = workload.pod_sets.iter().flat_map(|set| &set.required_node_labels);
        if let Some(key) =
            keys.find(|key| plan.stale_node_labels.iter().any(|stale| stale.pattern.is_match(key)))
        {
            return Some(format!("selects nodes by the stale label {key}"));
        }
        let patterns = || plan.drain_phases().flat_map(|phase| &phase.changed_resources);
        let mut resources = workload.pod_sets.iter().flat_map(|set| &set.requested);
        let changed = resources.find(|name| patterns().any(|pattern| pattern.is_match(name)))?;
        Some(format!("requests {changed}, whose meaning has changed"))
    }
}

/// `None` admits no namespace.
pub fn namespace_selector(queue: &Record) -> Option<Selector> {
    queue.cluster_queue()?.namespace_selector.clone()?.try_into().ok()
}
