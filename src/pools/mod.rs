//! Pure: the rules on Kueue's objects. Pools, lending, successors, obstacles and waves.
//!
//! A pool is one ClusterQueue with its LocalQueues. A wave is the pools that are drained together.

mod estimates;
mod graph;
mod obstacles;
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
    estimates::{DrainPace, Estimates},
    graph::add_to_graph,
    obstacles::{MoveCheck, Namespaces, namespace_selector},
    pods::{Pod, Pods},
    pool::{Pool, Pools},
    successor::{knows_successors, successor},
};
use crate::{
    catalog::Catalog,
    config::{Plan, Settings},
    model::{Key, Record, kueue::KueueKind},
    select::Snapshot,
};

/// Kueue's objects in a snapshot. There are none if the plan drains nothing.
#[derive(Clone, Copy)]
pub struct Queues<'a> {
    pub snapshot: &'a Snapshot,
    pub catalog: &'a Catalog,
    pub plan: &'a Plan,
    pub settings: &'a Settings,
}

impl<'a> Queues<'a> {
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

    pub fn local_queue(self, key: &Key) -> Option<&'a Rc<Record>> {
        self.get(KueueKind::LocalQueue, key)
    }

    pub fn local_queue_of(self, workload: &Record) -> Option<&'a Rc<Record>> {
        self.local_queue(&workload.queue_key()?)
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

    /// The LocalQueues that any Workload names, finished or not.
    pub fn named_by_work(self) -> BTreeSet<Key> {
        self.all(KueueKind::Workload).filter_map(|workload| workload.queue_key()).collect()
    }

    pub fn pools(self) -> Pools {
        Pools::of(self)
    }
}
