//! Stops admission to a wave's queues, and notices when a stop has been lifted.

use crate::{
    cluster::Scope,
    engine::Halt,
    kueue::{
        Engine,
        objects::StopPolicy,
        patches,
        pools::{Pools, waves::Wave},
    },
    output::text,
};

/// A stop can be undone, so this needs no fresh read before it.
pub async fn stop(engine: &mut Engine<'_>, wave: &Wave) -> Result<(), Halt> {
    let busy = engine.context.settings.busy;
    loop {
        let pools = engine.pools();
        let queues = wave.to_remove(&pools).filter_map(|pool| pool.queue.clone());
        let queues: Vec<_> = queues.filter(|queue| patches::hold(queue, busy).is_some()).collect();
        if queues.is_empty() {
            return Ok(());
        }
        tracing::info!("stopping admission to {}", text::count(queues.len(), "ClusterQueue"));
        let failed = engine.write_each(queues, |queue| patches::hold(queue, busy)).await?;
        engine.give_up(failed);
    }
}

/// Reads `scopes`. A pool of the wave whose stop has been lifted is left to the next pass.
pub async fn refresh_stopped(
    engine: &mut Engine<'_>,
    wave: &Wave,
    scopes: &[Scope],
) -> Result<Pools, Halt> {
    loop {
        let decisions = engine.refresh(scopes).await?;
        let pools = engine.queues().pools().with(&decisions);
        let lifted = wave.to_remove(&pools).filter(|pool| !pool.is_stopped());
        let Some(queue) = lifted.filter_map(|pool| pool.queue.clone()).next() else {
            return Ok(pools);
        };
        tracing::warn!("the stop of {} was lifted; it waits for the next pass", queue.key);
        engine.leave_to_next_pass(&queue);
    }
}

/// A pool that turns out to stay during its drain is resumed at once, before Kueue evicts more.
pub async fn resume_pools_that_stay(
    engine: &mut Engine<'_>,
    wave: &Wave,
    pools: &Pools,
) -> Result<(), Halt> {
    let draining = wave.all(pools).filter(|pool| pool.policy() == StopPolicy::HoldAndDrain);
    let staying = draining.filter(|pool| pool.removal.is_none());
    let mut queues: Vec<_> = staying.filter_map(|pool| pool.queue.clone()).collect();
    if !queues.is_empty() {
        let next_pass = engine.next_decisions();
        queues.retain(|queue| next_pass.removal(queue).is_none());
        // What fails here is tried again during the shutdown.
        engine.write_each(queues, patches::resume).await?;
    }
    Ok(())
}
