//! The pools of a snapshot, with their work.

use std::{collections::BTreeMap, rc::Rc};

use super::Queues;
use crate::{
    config::Busy,
    decide::{Decisions, Removal},
    kueue::objects::{IN_USE_FINALIZER, KueueKind, StopPolicy},
    model::{Key, Record, Uid},
};

/// By UID, Workloads with the names of their old pools.
pub type OldWork = BTreeMap<Uid, (Rc<Record>, Rc<str>)>;

#[derive(Default)]
pub struct Pool {
    /// The name of its ClusterQueue.
    pub name: Rc<str>,
    /// `None` if it is gone already.
    pub queue: Option<Rc<Record>>,
    /// In the order of their keys.
    pub local_queues: Vec<Rc<Record>>,
    /// Unfinished Workloads with a reservation here, and those that run on without one. For an old
    /// pool, also those admitted elsewhere that are on its LocalQueues, since its drain evicts them.
    pub running: Vec<Rc<Record>>,
    /// Unfinished Workloads with no reservation, on a LocalQueue of the pool.
    pub waiting: Vec<Rc<Record>>,
    /// The queue is an orphan that is deleted without waiting for its admitted work.
    pub is_handed_over: bool,
    /// The queue has been handed over, or would be in this dry run, and its work is still running.
    pub is_finishing: bool,
    /// `None` if the pool stays.
    pub removal: Option<Removal>,
}

#[derive(Default)]
pub struct Pools(BTreeMap<Rc<str>, Pool>);

impl Pool {
    pub fn parts(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.queue.iter().chain(&self.local_queues)
    }

    /// The part that carries the reason when the whole pool stays.
    pub fn first_part(&self) -> Option<&Rc<Record>> {
        self.parts().next()
    }

    pub fn work(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.running.iter().chain(&self.waiting)
    }

    /// Each Workload, with the pool's name.
    pub fn work_with_name(&self) -> impl Iterator<Item = (&Rc<Record>, &Rc<str>)> {
        self.work().map(|workload| (workload, &self.name))
    }

    /// The Workloads that hold this queue's quota.
    pub fn reservations(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.running.iter().filter(|workload| workload.reserved_in() == Some(&self.name))
    }

    /// The running work that must leave before the pool can be removed.
    ///
    /// In a deleted queue, a reservation that waits for an AdmissionCheck would skip the check.
    pub fn awaited(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.running.iter().filter(|workload| {
            !self.is_handed_over
                || (workload.reserved_in() == Some(&self.name) && !workload.is_admitted())
        })
    }

    /// Whether every reservation has been read, and none is about to appear.
    ///
    /// Kueue writes admissions late, so if work waits, the queue's status must confirm the stop.
    /// A Terminating queue is exempt, because its status is no longer updated.
    pub fn are_all_reservations_known(&self) -> bool {
        let queue = self.queue.as_ref().filter(|queue| !queue.is_terminating);
        let queue =
            queue.and_then(|queue| queue.cluster_queue()).filter(|_| !self.waiting.is_empty());
        queue.is_none_or(|queue| {
            !queue.is_status_behind && queue.reservations <= self.reservations().count()
        })
    }

    /// Whether the queue will admit nothing, once Kueue has seen its state.
    pub fn is_stopped(&self) -> bool {
        self.queue.as_ref().is_none_or(|queue| queue.is_terminating)
            || self.policy() != StopPolicy::None
    }

    pub fn policy(&self) -> StopPolicy {
        let queue = self.queue.as_ref().and_then(|queue| queue.cluster_queue());
        queue.map(|queue| queue.policy()).unwrap_or_default()
    }

    pub fn is_clear(&self) -> bool {
        self.awaited().next().is_none() && self.are_all_reservations_known()
    }

    pub fn local_queue(&self, key: &Key) -> Option<&Rc<Record>> {
        let index = self.local_queues.binary_search_by(|local_queue| local_queue.key.cmp(key));
        self.local_queues.get(index.ok()?)
    }

    /// Kueue finds the Workloads to drain through their LocalQueue, and skips one that is on Hold.
    pub fn drain_reaches(&self, workload: &Record) -> bool {
        let local_queue =
            workload.queue_key().and_then(|key| self.local_queue(&key)?.local_queue());
        workload.reserved_in().is_some()
            && local_queue.is_some_and(|local_queue| local_queue.stop_policy != StopPolicy::Hold)
    }
}

impl Pools {
    pub(super) fn of(queues: Queues<'_>) -> Self {
        let mut pools = Self::default();
        for queue in queues.all(KueueKind::ClusterQueue) {
            pools.entry(&queue.key.name).queue = Some(queue.clone());
        }
        let local_queues = queues.all(KueueKind::LocalQueue);
        for record in
            local_queues.filter(|own| own.placeholder().is_none() && !queues.is_recreated(own))
        {
            record.pool().inspect(|name| pools.entry(name).local_queues.push(record.clone()));
        }

        for record in queues.work() {
            let Some(workload) = record.workload() else { continue };
            let queued_in = queues.local_queue_of(record).and_then(|queue| queue.pool());
            if let Some(name) = &workload.reserved_in {
                let host = queued_in.filter(|&host| host != name && pools.has_orphan_queue(host));
                for pool in
                    host.into_iter().chain((host.is_none() || queues.is_old(name)).then_some(name))
                {
                    pools.entry(pool).running.push(record.clone());
                }
            } else if let Some(name) = queued_in {
                // A drain finishes an elastic Job's Workload if a scale-up is pending, but leaves
                // the Job running. It stops only when the scale-up is evicted too.
                let runs_on = workload.replaces.as_ref().is_some_and(|replaced| {
                    let replaced = queues.get(KueueKind::Workload, &record.key.sibling(replaced));
                    !workload.is_evicted
                        && replaced.is_none_or(|earlier| earlier.reserved_in().is_none())
                });
                let pool = pools.entry(name);
                if runs_on { &mut pool.running } else { &mut pool.waiting }.push(record.clone());
            }
        }
        for pool in pools.0.values_mut().filter(|_| queues.settings.busy == Busy::Handover) {
            let Some(queue) = pool.queue.as_ref().filter(|queue| queue.is_orphan()) else {
                continue;
            };
            let is_deleted = (queue.is_terminating && pool.local_queues.is_empty())
                || queues.kueue.assumed.handovers.contains(&pool.name);
            let is_kept_by_kueue =
                queue.has_finalizer(IN_USE_FINALIZER) && pool.reservations().next().is_some();
            (pool.is_handed_over, pool.is_finishing) = (true, is_deleted && is_kept_by_kueue);
        }
        pools
    }

    fn has_orphan_queue(&self, name: &str) -> bool {
        self.get(name).and_then(|pool| pool.queue.as_ref()).is_some_and(|queue| queue.is_orphan())
    }

    pub fn with(mut self, decisions: &Decisions) -> Self {
        for pool in self.0.values_mut() {
            let removal = pool.parts().find_map(|part| decisions.removal(part));
            pool.removal = removal;
        }
        self
    }

    fn entry(&mut self, name: &Rc<str>) -> &mut Pool {
        self.0.entry(name.clone()).or_insert_with(|| Pool { name: name.clone(), ..Pool::default() })
    }

    pub fn get(&self, name: &str) -> Option<&Pool> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pool> {
        self.0.values()
    }

    /// The names of the pools that would be deleted with work still running in them.
    pub fn handovers(&self) -> impl Iterator<Item = Rc<str>> {
        self.to_remove().filter(|pool| pool.is_handed_over).map(|pool| pool.name.clone())
    }

    pub fn to_remove(&self) -> impl Iterator<Item = &Pool> {
        self.iter().filter(|pool| pool.removal.is_some())
    }
}
