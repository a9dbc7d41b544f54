//! Removes the pools, wave by wave.

use std::ops::RangeInclusive;

use tokio::time::Instant;

use super::{
    Kueue,
    waves::{self, Next},
};
use crate::{
    engine::{Engine, Extension, Halt},
    model::StayReason,
};

impl Kueue<'_> {
    /// From the first to the last phase that removes a part of a pool.
    pub(super) fn pool_phases(&self) -> Option<RangeInclusive<usize>> {
        let kinds = [self.kinds.local_queues, self.kinds.cluster_queues];
        let phases = kinds.into_iter().flat_map(|kind| &self.catalog.kinds[kind].phases);
        Some(*phases.clone().min()?..=*phases.max()?)
    }

    pub(super) async fn remove_pools(
        &self,
        engine: &mut Engine<'_>,
        phases: RangeInclusive<usize>,
    ) -> Result<(), Halt> {
        self.await_stuck_local_queues(engine).await?;
        loop {
            let pools = self.pools(engine, &engine.decisions());
            let uncleared = pools.iter().filter(|pool| !self.is_cleared(&pool.name));
            match waves::next(uncleared, &self.estimates(engine), engine.context().budget.left()) {
                Next::Wave(wave) => {
                    drop(pools);
                    let started = Instant::now();
                    let cleared = self.clear(engine, &wave).await;
                    engine.note_time(*phases.end(), started.elapsed());
                    cleared?;
                    for phase in phases.clone() {
                        engine.remove_phase(phase).await?;
                        self.make_forwarders(engine).await?;
                    }
                }
                Next::NoTimeFor(rest) => {
                    let parts = rest.going(&pools).filter_map(|pool| pool.parts().next());
                    engine.give_up(parts.map(|part| (part.clone(), StayReason::NoTime)));
                    return Ok(());
                }
            }
        }
    }

    /// A LocalQueue that someone else's finalizer holds may never go, and then its pool stays.
    /// That is settled before the pool is stopped or loses any work.
    async fn await_stuck_local_queues(&self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        let is_foreign = |finalizer| !engine.context().plan.finalizers.contains(finalizer);
        let local_queues = engine.last_seen().of_kind(self.kinds.local_queues);
        let stuck =
            local_queues.filter(|one| one.is_terminating && one.finalizers.iter().any(is_foreign));
        engine.await_unused(stuck.cloned().collect()).await
    }
}
