//! Decides which pools must stay out of a pass, because their work has no queue to continue in.

use std::rc::Rc;

use tokio::time::Instant;

use super::{
    Engine,
    forwarding::entries_of,
    move_check,
    objects::{Hold, KueueKind},
    pools::{Pods, Pool, Queues, gets_successor, needed_successor},
};
use crate::{
    cluster::{Cluster, Waiting},
    config::Busy,
    engine::{Context, Failed, Halt},
    output::text,
};

#[derive(Default)]
pub struct HoldBack {
    /// When the wait for successors ends.
    wait_ends: Option<Instant>,
    /// How many pools waited for a successor before the last pass.
    awaited: usize,
}

impl HoldBack {
    /// Gives up on the pools whose work cannot move. When nothing else is left to remove, it waits
    /// for missing successors. Returns whether a pool that waited for a successor can be removed
    /// now.
    pub async fn before_pass(
        &mut self,
        engine: &mut Engine<'_>,
        pods: &mut Pods,
    ) -> Result<bool, Halt> {
        let Context { settings, budget, catalog, .. } = engine.context;
        retry_emptied_pools(engine);
        if !settings.busy.needs_successors() || !catalog.has_kueue() {
            return Ok(false);
        }
        let until =
            *self.wait_ends.get_or_insert_with(|| budget.end_of_wait(settings.drain_timeout));
        let mut has_waited = false;
        loop {
            let awaited = review(engine, pods, !settings.dry_run && Instant::now() < until).await?;
            if awaited.is_empty() || engine.decisions().to_remove().next().is_some() {
                let had_awaited = std::mem::replace(&mut self.awaited, awaited.len());
                return Ok(has_waited || awaited.len() < had_awaited);
            }
            wait_for_a_successor(engine, &awaited, until).await?;
            engine.store.survey().await?;
            has_waited = true;
        }
    }
}

/// A pool that was given up because of its work gets another chance once the work has left.
fn retry_emptied_pools(engine: &mut Engine<'_>) {
    let pools = engine.queues().pools();
    for part in pools.iter().filter(|pool| pool.is_clear()).flat_map(Pool::first_part) {
        engine.try_again(part, Hold::ends_with_the_work);
    }
}

/// Decides again which pools cannot move. Returns the pools whose successor is worth waiting for.
async fn review(
    engine: &mut Engine<'_>,
    pods: &mut Pods,
    may_wait: bool,
) -> Result<Vec<Rc<str>>, Halt> {
    for part in engine.queues().pools().iter().flat_map(Pool::parts) {
        engine.try_again(part, Hold::depends_on_the_successor);
    }
    let pools = engine.pools();
    let removed: Vec<_> = pools.to_remove().collect();
    let unmovable = unmovable(engine.context.cluster, engine.queues(), pods, &removed).await?;
    engine.give_up(unmovable);
    let queues = engine.queues();
    // An idle pool waits too if work will come to it, as from a CronJob. Finished work does not
    // count.
    let named = queues.named_by(queues.work());
    let awaited = removed.iter().filter(|_| may_wait).filter_map(|pool| {
        let why = needed_successor(queues, &pool.name).err().filter(|why| why.may_appear())?;
        let stay = (pool.first_part()?.clone(), Hold::NoSuccessor(why.to_string()).into());
        (!entries_of(queues, pool, &named).is_empty()).then(|| (pool.name.clone(), stay))
    });
    let (names, reasons): (Vec<_>, Vec<_>) = awaited.unzip();
    engine.give_up(reasons);
    Ok(names)
}

async fn wait_for_a_successor(
    engine: &mut Engine<'_>,
    pools: &[Rc<str>],
    until: Instant,
) -> Result<(), Halt> {
    let mut waiting = Waiting::default();
    let cluster_queues = engine.context.catalog.kueue_scopes(&[KueueKind::ClusterQueue]);
    while Instant::now() < until
        && pools.iter().all(|old| needed_successor(engine.queues(), old).is_err())
    {
        engine
            .store
            .pause(&mut waiting, &format!("a successor of {}", text::some_of(pools, 2)), until)
            .await;
        engine.store.read(&cluster_queues).await?;
    }
    Ok(())
}

/// The `pools` with work that could not continue. Each is given by one of its parts.
pub async fn unmovable(
    cluster: &Cluster,
    queues: Queues<'_>,
    pods: &mut Pods,
    pools: &[&Pool],
) -> Result<Failed, Halt> {
    let may_stay =
        |pool: &&Pool| queues.settings.busy == Busy::Move || !gets_successor(queues, &pool.name);
    let work: Vec<_> =
        pools.iter().copied().filter(may_stay).flat_map(Pool::work_with_name).collect();
    if work.is_empty() {
        return Ok(Vec::new());
    }
    Ok(move_check(cluster, queues, pods, &work).await?.pools_that_stay(pools))
}
