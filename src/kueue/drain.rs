//! Waits until no reservation is left in a wave's queues.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Kueue,
    evict::Eviction,
    pools::{Pool, Pools},
    waves::Wave,
    words,
};
use crate::{
    budget::Backoff,
    config::Busy,
    engine::{Context, Engine, Halt},
    model::{StayReason, Uid},
    store::Scope,
    terminal::Waiting,
    text,
};

/// Past this many, one list of all namespaces costs less than one list of each.
const MOST_NAMESPACES: usize = 8;

impl Kueue<'_> {
    /// Stops the wave's pools, and marks those that end up empty as cleared. If the wave turns out
    /// larger than planned, it returns before any eviction, so that the wave is planned again.
    pub(super) async fn clear(&self, engine: &mut Engine<'_>, wave: &Wave) -> Result<(), Halt> {
        let Context { settings, budget, catalog, .. } = engine.context();
        let pools = self.pools(engine, &engine.decisions());
        self.record_pools(engine, &Vec::from_iter(wave.going(&pools))).await;
        drop(pools);
        self.stop(engine, wave).await?;
        let everything = catalog.everything();
        let mut pools = self.refresh_stopped(engine, wave, &everything).await?;
        let (mut drain, mut eviction) = (Drain::start(), Eviction::new(wave.going(&pools)));
        let (mut backoff, mut waiting) = (Backoff::default(), Waiting::new());
        let (mut last_full_read, mut is_full_read) = (Instant::now(), true);
        let mut prepared = HashSet::new();
        loop {
            drain.note_progress(wave, &pools);
            let estimates = self.estimates(engine);
            // Stopping may have taken long, and admissions land late.
            let is_as_planned = drain.running.len() <= wave.load.workloads
                && (!estimates.evicts
                    || drain.running.is_empty()
                    || estimates.for_stopped_wave(wave.load) <= budget.left());
            if !eviction.has_begun && !is_as_planned {
                return Ok(());
            }
            if !self.prepare(engine, &mut prepared, wave.going(&pools).collect()).await? {
                pools = self.refresh_stopped(engine, wave, &everything).await?;
                continue;
            }
            let occupied: Vec<_> = wave.going(&pools).filter(|pool| !pool.is_empty()).collect();
            let time_to_drain = budget.left().saturating_sub(estimates.after_drain(wave.load));
            let until =
                (drain.last_progress + settings.drain_timeout).min(Instant::now() + time_to_drain);
            if !occupied.is_empty() && Instant::now() < until {
                if estimates.evicts {
                    self.spare_what_stays(engine, wave, &pools).await?;
                    eviction
                        .advance(self, engine, &occupied, drain.last_progress.elapsed())
                        .await?;
                }
                waiting.say(&drain.awaited(&occupied, estimates.evicts), until);
                engine.pause(&mut backoff, until).await;
                is_full_read = last_full_read.elapsed() > engine.pace().between_full_reads();
            } else if std::mem::replace(&mut is_full_read, true) {
                break;
            }
            let scopes =
                if is_full_read { everything.clone() } else { self.progress_scopes(&occupied) };
            pools = self.refresh_stopped(engine, wave, &scopes).await?;
            last_full_read = if is_full_read { Instant::now() } else { last_full_read };
        }
        if eviction.has_begun {
            self.spare_what_stays(engine, wave, &pools).await?;
        }
        self.record_pools(engine, &Vec::from_iter(wave.going(&pools))).await;
        self.settle(engine, &drain, wave.going(&pools), eviction.has_begun);
        self.reactivate(engine).await
    }

    /// Looks at each pool once it is stopped, and again if it turns out to hold more reservations:
    /// whether its work can move, and what must be recorded. Returns false if it gave up on one.
    async fn prepare(
        &self,
        engine: &mut Engine<'_>,
        prepared: &mut HashSet<Uid>,
        mut pools: Vec<&Pool>,
    ) -> Result<bool, Halt> {
        pools.retain(|pool| {
            let objects = pool.parts().take(1).chain(&pool.running);
            objects.filter(|one| prepared.insert(one.uid.clone())).count() > 0
        });
        if pools.is_empty() {
            return Ok(true);
        }
        let mut is_unchanged = true;
        if self.settings.busy == Busy::Move {
            is_unchanged = !self.give_up_on_unmovable(engine, &pools).await?;
        } else if self.settings.busy.evicts() {
            let running = pools.iter().flat_map(|pool| &pool.running);
            self.try_to_read_pods(engine.context(), running.collect()).await;
        }
        Ok(self.record_pools(engine, &pools).await && is_unchanged)
    }

    /// The reads that show a drain's progress: the queues, and the namespaces with awaited work.
    fn progress_scopes(&self, occupied: &[&Pool]) -> Vec<Scope> {
        let work = occupied.iter();
        let work = work
            .flat_map(|pool| if pool.running.is_empty() { &pool.waiting } else { &pool.running });
        let mut namespaces: BTreeSet<_> = work.map(|one| one.key.namespace.clone()).collect();
        if namespaces.len() > MOST_NAMESPACES {
            namespaces = [None].into();
        }
        let workloads =
            namespaces.into_iter().map(|namespace| Scope { kind: self.kinds.workloads, namespace });
        workloads.chain([Scope { kind: self.kinds.cluster_queues, namespace: None }]).collect()
    }

    /// Clears each pool that is empty, and gives up on the others.
    fn settle<'p>(
        &self,
        engine: &mut Engine<'_>,
        drain: &Drain,
        pools: impl Iterator<Item = &'p Pool>,
        has_evicted: bool,
    ) {
        let progress = &mut *self.progress.borrow_mut();
        // A drain that released nothing was stuck, which says nothing about the pace.
        if has_evicted && drain.released > 0 {
            progress.pace.workloads += drain.released;
            progress.pace.took += drain.last_progress - drain.started;
        }
        for pool in pools {
            if let Some(reason) =
                drain.reason_to_stay(pool, engine.context().settings.drain_timeout)
            {
                engine.give_up(pool.parts().next().map(|part| (part.clone(), reason)));
                continue;
            }
            progress.cleared.insert(pool.name.clone());
            let local_queues = pool.local_queues.iter().map(|one| (one.key.clone(), one.clone()));
            progress.local_queues.extend(local_queues);
        }
    }
}

pub struct Drain {
    started: Instant,
    last_progress: Instant,
    /// The Workloads with a reservation, and whether Kueue has marked each as evicted.
    running: HashMap<Uid, bool>,
    released: usize,
}

impl Drain {
    pub fn start() -> Self {
        let started = Instant::now();
        Self { started, last_progress: started, running: HashMap::new(), released: 0 }
    }

    /// An eviction is progress too: in a large queue, Kueue evicts all before it releases any.
    pub fn note_progress(&mut self, wave: &Wave, pools: &Pools) {
        let anywhere = || wave.all(pools).flat_map(|pool| &pool.running);
        let still_there: HashSet<_> = anywhere().map(|workload| &workload.uid).collect();
        let released = self.running.keys().filter(|uid| !still_there.contains(uid)).count();
        let has_evicted =
            anywhere().any(|one| one.is_evicted() && self.running.get(&one.uid) == Some(&false));
        if released > 0 || has_evicted {
            (self.released, self.last_progress) = (self.released + released, Instant::now());
        }
        let running = wave.going(pools).flat_map(|pool| &pool.running);
        self.running = running.map(|one| (one.uid.clone(), one.is_evicted())).collect();
    }

    /// For the end of the drain. `None` if the pool is empty.
    pub fn reason_to_stay(&self, pool: &Pool, drain_timeout: Duration) -> Option<StayReason> {
        let was_moving = self.released > 0 && self.last_progress.elapsed() < drain_timeout;
        (!pool.is_empty()).then(|| match (pool.running.is_empty(), was_moving) {
            (true, _) => words::stop_unconfirmed().into(),
            (false, false) => words::still_busy(pool).into(),
            (false, true) => StayReason::NoTime,
        })
    }

    fn awaited(&self, occupied: &[&Pool], evicts: bool) -> String {
        let pools = text::some_of(occupied.iter().map(|pool| &pool.name), 2);
        let workloads = text::count(self.running.len(), "Workload");
        match (self.running.is_empty(), evicts) {
            (true, _) => format!("Kueue to confirm the stop of {pools}"),
            (false, true) => format!("{workloads} to leave {pools}"),
            (false, false) => format!("{workloads} to finish in {pools}"),
        }
    }
}
