//! Has Kueue evict a wave's Workloads: through their queue where it can, else one by one.

use std::{collections::HashSet, rc::Rc, time::Duration};

use crate::{
    config::{Busy, Settings},
    engine::Halt,
    kueue::{Engine, objects::StopPolicy, patches, pools::Pool},
    model::Record,
};

/// How long a drain from before this wave gets to show that it still works.
const WAIT_FOR_EARLIER_DRAIN: Duration = Duration::from_secs(5);

pub struct Eviction {
    pub has_begun: bool,
    /// Pools whose drain was already on. Kueue may never evict their Workloads.
    drained_before: HashSet<Rc<str>>,
    /// Terminating queues that refuse the patch. Their Workloads are evicted one by one.
    unstoppable: HashSet<Rc<str>>,
}

/// The writes that an eviction still needs.
#[derive(Default)]
pub struct PendingEvictions<'p> {
    /// Every pool that is losing its work, including pools that need no more writes.
    pub pools: Vec<&'p Pool>,
    queues_to_drain: Vec<Rc<Record>>,
    /// The Workloads that their queue's drain does not reach.
    pub out_of_reach: Vec<Rc<Record>>,
}

impl Eviction {
    pub fn new<'a>(pools: impl Iterator<Item = &'a Pool>) -> Self {
        let draining = pools.filter(|pool| pool.policy() == StopPolicy::HoldAndDrain);
        let drained_before = draining.map(|pool| pool.name.clone()).collect();
        Self { has_begun: false, drained_before, unstoppable: HashSet::new() }
    }

    /// Call it after each read.
    pub fn pending<'p>(
        &self,
        pools: &[&'p Pool],
        settings: &Settings,
        without_progress: Duration,
    ) -> PendingEvictions<'p> {
        let mut pending = PendingEvictions::default();
        let chance = WAIT_FOR_EARLIER_DRAIN.min(settings.drain_timeout / 2);
        for pool in pools.iter().filter(|pool| !pool.running.is_empty()) {
            // A reservation that has not been read yet could be of work that cannot move.
            let is_draining = pool.policy() == StopPolicy::HoldAndDrain;
            if settings.busy == Busy::Move && !is_draining && !pool.are_all_reservations_known() {
                continue;
            }
            pending.pools.push(pool);
            let is_unstoppable = self.unstoppable.contains(&pool.name);
            if !is_draining && !is_unstoppable {
                pending.queues_to_drain.extend(pool.queue.clone());
                continue;
            }
            let misses_all = is_unstoppable
                || (without_progress > chance && self.drained_before.contains(&pool.name));
            let is_missed = |record: &&Rc<Record>| {
                !record.is_evicted() && (misses_all || !pool.drain_reaches(record))
            };
            pending.out_of_reach.extend(pool.running.iter().filter(is_missed).cloned());
        }
        pending
    }

    pub async fn send(
        &mut self,
        engine: &mut Engine<'_>,
        pending: PendingEvictions<'_>,
    ) -> Result<(), Halt> {
        self.has_begun |= !pending.pools.is_empty();
        let failed = engine.write_each(pending.queues_to_drain, patches::drain).await?;
        let (terminating, failed): (Vec<_>, Vec<_>) =
            failed.into_iter().partition(|(queue, _)| queue.is_terminating);
        self.unstoppable.extend(terminating.into_iter().map(|(queue, _)| queue.key.name.clone()));
        engine.give_up(failed);
        let failed = engine.write_each(pending.out_of_reach, patches::deactivate).await?;
        engine.give_up(failed);
        Ok(())
    }
}
