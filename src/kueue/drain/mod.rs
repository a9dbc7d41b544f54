//! Stops a wave's queues, and waits until all work has left that must leave before they are
//! deleted.

mod evict;
mod progress;
mod stop;

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;

pub use self::progress::DrainProgress;
use self::{
    evict::Eviction,
    stop::{refresh_stopped, resume_pools_that_stay, stop},
};
use super::{
    Engine, Forwarding, hold_back,
    objects::KueueKind,
    pods::namespaces_to_list,
    pools::{
        OldWork, Pods, Pool, waves,
        waves::{EVICTION_TIME, Estimates, Wave},
    },
    resume::reactivate,
    try_to_read_pods,
};
use crate::{
    cluster::{Catalog, Scope, Waiting},
    decide::Decisions,
    engine::{Context, Halt},
    model::{StayReason, Uid},
};

#[derive(Default)]
pub struct Drainer {
    /// The most that one eviction has taken, on average over a wave.
    slowest_eviction: Duration,
    /// Each Workload is noted before its eviction, since evicting a Pod deletes its Workload.
    pub evicted: OldWork,
    pub has_deactivated: bool,
}

impl Drainer {
    pub fn has_evicted(&self) -> bool {
        !self.evicted.is_empty()
    }

    /// How long a new run would take to remove the pools that these decisions remove.
    pub fn time_needed(&self, engine: &Engine<'_>, decisions: &Decisions) -> Duration {
        let pools = engine.queues().pools().with(decisions);
        waves::time_needed(
            &pools,
            &Estimates { pace: engine.pace().cautious(), ..self.estimates(engine) },
        )
    }

    /// The pools to drain next. If no wave fits the time, it gives up on all that are left.
    pub fn next_wave(&self, engine: &mut Engine<'_>) -> Option<Wave> {
        let pools = engine.pools();
        let uncleared =
            pools.iter().filter(|pool| !engine.state().pass.cleared_pools.contains(&pool.name));
        match waves::next(uncleared, &self.estimates(engine), engine.context.budget.left()) {
            Ok(wave) => Some(wave),
            Err(rest) => {
                let parts = rest.to_remove(&pools).filter_map(Pool::first_part);
                engine.give_up(parts.map(|part| (part.clone(), StayReason::NoTime)));
                None
            }
        }
    }

    /// Stops the wave's pools, and marks those that no work keeps as cleared. If the wave turns out
    /// larger than planned, it returns before any eviction, so that the wave is planned again.
    pub async fn clear(
        &mut self,
        engine: &mut Engine<'_>,
        wave: &Wave,
        forwarding: &mut Forwarding,
        pods: &mut Pods,
    ) -> Result<(), Halt> {
        let Context { settings, budget, catalog, .. } = engine.context;
        let pools = engine.pools();
        forwarding.record_pools(engine, &Vec::from_iter(wave.to_remove(&pools))).await;
        drop(pools);
        stop(engine, wave).await?;
        let everything = catalog.everything();
        let mut pools = refresh_stopped(engine, wave, &everything).await?;
        let (mut drain, mut eviction) =
            (DrainProgress::start(), Eviction::new(wave.to_remove(&pools)));
        let mut waiting = Waiting::default();
        let (mut last_full_read, mut is_full_read) = (Instant::now(), true);
        let mut checked = HashSet::new();
        loop {
            drain.note_progress(wave, &pools);
            let estimates = self.estimates(engine);
            // Stopping may have taken long, and admissions land late.
            let is_as_planned = drain.running.len() <= wave.workloads
                && (!settings.busy.evicts()
                    || drain.running.is_empty()
                    || estimates.once_stopped(wave.workloads, wave.objects) <= budget.left());
            if !eviction.has_begun && !is_as_planned {
                return Ok(());
            }
            let unchecked =
                wave.to_remove(&pools).filter(|pool| has_unchecked_work(pool, &mut checked));
            if !check_and_record(engine, forwarding, pods, unchecked.collect()).await? {
                pools = refresh_stopped(engine, wave, &everything).await?;
                continue;
            }
            let occupied: Vec<_> = wave.to_remove(&pools).filter(|pool| !pool.is_clear()).collect();
            let time_to_drain = budget.left().saturating_sub(estimates.after_drain(wave.objects));
            let until =
                (drain.last_progress + settings.drain_timeout).min(Instant::now() + time_to_drain);
            if !occupied.is_empty() && Instant::now() < until {
                if settings.busy.evicts() {
                    resume_pools_that_stay(engine, wave, &pools).await?;
                    let pending =
                        eviction.pending(&occupied, settings, drain.last_progress.elapsed());
                    for pool in &pending.pools {
                        engine.begin_pool(&pool.name);
                        self.note_evictions(pool);
                    }
                    self.has_deactivated |= !pending.out_of_reach.is_empty();
                    eviction.send(engine, pending).await?;
                }
                engine
                    .store
                    .pause(&mut waiting, &drain.awaited(&occupied, settings.busy.evicts()), until)
                    .await;
                is_full_read = last_full_read.elapsed() > engine.pace().between_full_reads();
            } else if std::mem::replace(&mut is_full_read, true) {
                break;
            }
            let scopes =
                if is_full_read { everything.clone() } else { progress_scopes(catalog, &occupied) };
            pools = refresh_stopped(engine, wave, &scopes).await?;
            last_full_read = if is_full_read { Instant::now() } else { last_full_read };
        }
        if eviction.has_begun {
            resume_pools_that_stay(engine, wave, &pools).await?;
            self.note_pace(&drain);
        }
        forwarding.record_pools(engine, &Vec::from_iter(wave.to_remove(&pools))).await;
        for pool in wave.to_remove(&pools) {
            if let Some(reason) = drain.reason_to_stay(pool, settings.drain_timeout) {
                engine.give_up(pool.first_part().map(|part| (part.clone(), reason)));
            } else {
                engine.clear_pool(&pool.name);
                let local_queues =
                    pool.local_queues.iter().map(|queue| (queue.key.clone(), queue.clone()));
                engine.rules.cleared_local_queues.extend(local_queues);
            }
        }
        reactivate(engine).await
    }

    fn estimates(&self, engine: &Engine<'_>) -> Estimates {
        let evicts = engine.context.settings.busy.evicts();
        Estimates {
            pace: engine.pace(),
            eviction: evicts.then(|| self.slowest_eviction.max(EVICTION_TIME)),
        }
    }

    fn note_pace(&mut self, drain: &DrainProgress) {
        // A few evictions take about as long as ten, since most of the time is the wait for the
        // first.
        let each = (drain.last_progress - drain.started) / drain.released.max(10) as u32;
        self.slowest_eviction = self.slowest_eviction.max(each.mul_f64(1.25));
    }

    fn note_evictions(&mut self, pool: &Pool) {
        for workload in &pool.running {
            let noted = (workload.clone(), pool.name.clone());
            if self.evicted.insert(workload.uid.clone(), noted).is_none() {
                let owner = workload.workload().and_then(|workload| workload.owner.as_ref());
                let owner = owner.map(|owner| format!(" of {} {}", owner.kind, owner.name));
                let (key, owner) = (&workload.key, owner.unwrap_or_default());
                tracing::warn!("evicting Workload {key}{owner} from {}", pool.name);
            }
        }
    }
}

/// True once after the pool's stop, and again whenever it turns out to hold another reservation.
fn has_unchecked_work(pool: &Pool, checked: &mut HashSet<Uid>) -> bool {
    let objects = pool.first_part().into_iter().chain(&pool.running);
    objects.filter(|object| checked.insert(object.uid.clone())).count() > 0
}

/// Checks that these pools' work can move, and records their LocalQueues. Returns false if it
/// gave up on a pool.
async fn check_and_record(
    engine: &mut Engine<'_>,
    forwarding: &mut Forwarding,
    pods: &mut Pods,
    pools: Vec<&Pool>,
) -> Result<bool, Halt> {
    if pools.is_empty() {
        return Ok(true);
    }
    let (busy, mut can_all_move) = (engine.context.settings.busy, true);
    if busy.needs_successors() {
        let unmovable =
            hold_back::unmovable(engine.context.cluster, engine.queues(), pods, &pools).await?;
        can_all_move = unmovable.is_empty();
        engine.give_up(unmovable);
    } else if busy.evicts() {
        let running = pools.iter().flat_map(|pool| &pool.running);
        try_to_read_pods(engine.context, pods, running.collect()).await;
    }
    Ok(forwarding.record_pools(engine, &pools).await && can_all_move)
}

/// The reads that show a drain's progress: the queues, and the namespaces with awaited work.
fn progress_scopes(catalog: &Catalog, occupied: &[&Pool]) -> Vec<Scope> {
    let work = occupied.iter();
    let work =
        work.flat_map(|pool| if pool.running.is_empty() { &pool.waiting } else { &pool.running });
    let namespaces = namespaces_to_list(work);
    let kind = catalog.find_kueue(KueueKind::Workload);
    let workloads =
        namespaces.into_iter().filter_map(|namespace| Some(Scope { kind: kind?, namespace }));
    workloads.chain(catalog.kueue_scopes(&[KueueKind::ClusterQueue])).collect()
}
