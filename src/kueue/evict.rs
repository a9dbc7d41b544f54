//! Has Kueue evict a wave's Workloads: through their queue where it can, else one by one.

use std::{collections::HashSet, rc::Rc, time::Duration};

use super::{Kueue, facts::StopPolicy, patches, pools::Pool};
use crate::{
    config::Busy,
    engine::{Engine, Halt},
    model::Record,
};

/// How long a drain that was on before this wave gets to show that it still works.
const OLD_DRAIN_CHANCE: Duration = Duration::from_secs(5);

pub struct Eviction {
    pub has_begun: bool,
    /// Pools whose drain was already on. Kueue may have missed their Workloads for good.
    drained_before: HashSet<Rc<str>>,
    /// Terminating queues that refuse the patch. Their Workloads are evicted one by one.
    unstoppable: HashSet<Rc<str>>,
}

impl Eviction {
    pub fn new<'a>(pools: impl Iterator<Item = &'a Pool>) -> Self {
        let draining = pools.filter(|pool| pool.policy() == StopPolicy::HoldAndDrain);
        let drained_before = draining.map(|pool| pool.name.clone()).collect();
        Self { has_begun: false, drained_before, unstoppable: HashSet::new() }
    }

    /// Writes whatever these pools still need. It is called after each read.
    pub async fn advance(
        &mut self,
        kueue: &Kueue<'_>,
        engine: &mut Engine<'_>,
        pools: &[&Pool],
        without_progress: Duration,
    ) -> Result<(), Halt> {
        let (mut queues, mut out_of_reach) = (Vec::new(), Vec::new());
        let chance = OLD_DRAIN_CHANCE.min(engine.context().settings.drain_timeout / 2);
        for pool in pools.iter().filter(|pool| !pool.running.is_empty()) {
            // A reservation that has not been read yet could be of work that cannot move.
            let is_draining = pool.policy() == StopPolicy::HoldAndDrain;
            if kueue.settings.busy == Busy::Move
                && !is_draining
                && !pool.are_all_reservations_known()
            {
                continue;
            }
            self.has_begun = true;
            engine.note_begun(&pool.name);
            kueue.note_evictions(pool);
            let is_unstoppable = self.unstoppable.contains(&pool.name);
            if !is_draining && !is_unstoppable {
                queues.extend(pool.queue.clone());
                continue;
            }
            let misses_all = is_unstoppable
                || (without_progress > chance && self.drained_before.contains(&pool.name));
            let is_missed = |record: &&Rc<Record>| {
                !record.is_evicted() && (misses_all || !pool.drain_reaches(record))
            };
            out_of_reach.extend(pool.running.iter().filter(is_missed).cloned());
        }
        let failed = engine.write_each(queues, patches::drain).await?;
        let (terminating, failed): (Vec<_>, Vec<_>) =
            failed.into_iter().partition(|(queue, _)| queue.is_terminating);
        self.unstoppable.extend(terminating.into_iter().map(|(queue, _)| queue.key.name.clone()));
        engine.give_up(failed);
        kueue.progress.borrow_mut().has_deactivated |= !out_of_reach.is_empty();
        let failed = engine.write_each(out_of_reach, patches::deactivate).await?;
        engine.give_up(failed);
        Ok(())
    }
}

impl Kueue<'_> {
    fn note_evictions(&self, pool: &Pool) {
        let evicted = &mut self.progress.borrow_mut().evicted;
        for workload in &pool.running {
            if evicted.insert(workload.uid.clone(), (workload.clone(), pool.name.clone())).is_none()
            {
                let owner = workload.workload().and_then(|workload| workload.owner.as_ref());
                let owner = owner.map(|owner| format!(" of {} {}", owner.kind, owner.name));
                let (key, owner) = (&workload.key, owner.unwrap_or_default());
                tracing::warn!("evicting Workload {key}{owner} from {}", pool.name);
            }
        }
    }

    /// Reactivates the Workloads that have given up their reservation.
    pub(super) async fn reactivate(&self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        let workloads = engine.last_seen().of_kind(self.kinds.workloads);
        let released =
            workloads.filter(|one| one.workload().is_some_and(|one| one.reserved_in.is_none()));
        // What fails here is tried again during the shutdown.
        engine.write_each(released.cloned().collect(), patches::resume).await.map(drop)
    }
}
