//! The rules on Kueue's objects: pools, shared quota, successors, obstacles and waves. No I/O.
//!
//! A pool is one ClusterQueue with its LocalQueues. A wave is the pools that are drained together.

mod graph;
mod loans;
mod obstacles;
mod placement;
mod pods;
mod pool;
mod successor;
#[cfg(test)]
mod successor_tests;
#[cfg(test)]
mod tests;
pub mod waves;
#[cfg(test)]
pub mod world;

use std::{collections::BTreeSet, rc::Rc};

pub use self::{
    graph::add_to_graph,
    loans::{NodeLabels, WantedLabel},
    obstacles::{Flavors, MoveCheck, namespace_selector},
    placement::{Placement, Placements, PodTies},
    pods::{Pod, Pods},
    pool::{OldWork, Pool, Pools},
    successor::{
        NoRoute, admitting, destination, gets_successor, knows_successors, needed_successor, route,
        successor,
    },
};
use super::{
    KueueState,
    objects::{Forwarded, KueueKind},
};
use crate::{
    cluster::Catalog,
    config::{Plan, Settings},
    decide::{RunState, Snapshot, View},
    model::{Key, Record},
};

/// Kueue's objects in a snapshot. There are none if the plan drains nothing.
#[derive(Clone, Copy)]
pub struct Queues<'a> {
    pub snapshot: &'a Snapshot,
    pub catalog: &'a Catalog,
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub state: &'a RunState,
    pub kueue: &'a KueueState,
}

impl<'a> Queues<'a> {
    pub fn of(
        View { settings, plan, catalog, snapshot, state }: View<'a>,
        kueue: &'a KueueState,
    ) -> Self {
        Self { snapshot, catalog, plan, settings, state, kueue }
    }

    pub fn all(self, kind: KueueKind) -> impl Iterator<Item = &'a Rc<Record>> {
        self.catalog.find_kueue(kind).into_iter().flat_map(move |id| self.snapshot.of_kind(id))
    }

    pub fn get(self, kind: KueueKind, key: &Key) -> Option<&'a Rc<Record>> {
        self.snapshot.get(self.catalog.find_kueue(kind)?, key)
    }

    /// For the kinds that are in no namespace.
    pub fn named(self, kind: KueueKind, name: &str) -> Option<&'a Rc<Record>> {
        self.get(kind, &Key::new(None, name))
    }

    /// A placeholder does not count, since it leads nowhere.
    pub fn local_queue(self, key: &Key) -> Option<&'a Rc<Record>> {
        self.get(KueueKind::LocalQueue, key).filter(|queue| queue.placeholder().is_none())
    }

    /// Whether this is a new copy of a LocalQueue that the pass has deleted. GPUStack's worker
    /// recreates LocalQueues until the ClusterQueue is Terminating, so the copies must not hold the
    /// queue.
    pub fn is_recreated(self, record: &Record) -> bool {
        let Some(own) = record.local_queue() else { return false };
        let deleted =
            self.kueue.cleared_local_queues.get(&record.key).filter(|old| old.uid != record.uid);
        deleted.and_then(|deleted| deleted.local_queue()).is_some_and(|deleted| {
            (&deleted.cluster_queue, &deleted.details) == (&own.cluster_queue, &own.details)
                && self.state.pass.cleared_pools.contains(&own.cluster_queue)
                && record.is_orphan()
                && record.reason.is_none()
        })
    }

    pub fn local_queue_of(self, workload: &Record) -> Option<&'a Rc<Record>> {
        self.local_queue(&workload.queue_key()?)
    }

    /// The Workloads that have not finished.
    pub fn work(self) -> impl Iterator<Item = &'a Rc<Record>> {
        let all = self.all(KueueKind::Workload);
        all.filter(|record| record.workload().is_some_and(|workload| !workload.is_finished))
    }

    pub fn flavors(self) -> Flavors {
        let facts = |record: &Rc<Record>| Some((record.key.name.clone(), record.flavor()?.clone()));
        self.all(KueueKind::Flavor).filter_map(facts).collect()
    }

    /// Set if the Workload's LocalQueue is a forwarder.
    pub fn forwarder_of(self, workload: &Record) -> Option<&'a Forwarded> {
        self.local_queue_of(workload)?.forwarded()
    }

    /// Whether this ClusterQueue is an orphan, or gone.
    pub fn is_old(self, queue: &str) -> bool {
        self.named(KueueKind::ClusterQueue, queue).is_none_or(|queue| queue.is_orphan())
    }

    /// The LocalQueues in the namespace of `neighbour` that point at `cluster_queue`.
    pub fn local_queues_on(
        self,
        cluster_queue: &'a str,
        neighbour: &Key,
    ) -> impl Iterator<Item = &'a Rc<Record>> + use<'a> {
        let kind = self.catalog.find_kueue(KueueKind::LocalQueue);
        let all = kind.map(|id| self.snapshot.in_namespace(id, &neighbour.namespace));
        all.into_iter().flatten().filter(move |queue| {
            !queue.is_terminating && queue.pool().is_some_and(|pool| **pool == *cluster_queue)
        })
    }

    /// The LocalQueues that a template or any Workload names, finished or not.
    pub fn named_by_work(self) -> BTreeSet<Key> {
        self.named_by(self.all(KueueKind::Workload))
    }

    /// The LocalQueues that a template or one of these Workloads names.
    pub fn named_by(self, workloads: impl Iterator<Item = &'a Rc<Record>>) -> BTreeSet<Key> {
        let keys = workloads.filter_map(|workload| workload.queue_key());
        keys.chain(self.kueue.templates.keys().cloned()).collect()
    }

    /// Whether it has a reservation in a queue that is no orphan.
    pub fn runs_in_live_queue(self, workload: &Record) -> bool {
        workload.reserved_in().is_some_and(|queue| !self.is_old(queue))
    }

    pub fn pools(self) -> Pools {
        Pools::of(self)
    }
}
