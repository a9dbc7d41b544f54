//! How far the drain of one wave has come.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    kueue::{
        objects::Hold,
        pools::{Pool, Pools, waves::Wave},
    },
    model::{StayReason, Uid},
    output::text,
};

pub struct DrainProgress {
    pub started: Instant,
    pub last_progress: Instant,
    /// The Workloads with a reservation, and whether Kueue has marked each as evicted.
    pub running: HashMap<Uid, bool>,
    pub released: usize,
}

impl DrainProgress {
    pub fn start() -> Self {
        let started = Instant::now();
        Self { started, last_progress: started, running: HashMap::new(), released: 0 }
    }

    /// An eviction is progress too: in a large queue, Kueue evicts all before it releases any.
    pub fn note_progress(&mut self, wave: &Wave, pools: &Pools) {
        let anywhere = || wave.all(pools).flat_map(Pool::awaited);
        let still_there: HashSet<_> = anywhere().map(|workload| &workload.uid).collect();
        let released = self.running.keys().filter(|uid| !still_there.contains(uid)).count();
        let has_evicted = anywhere().any(|workload| {
            workload.is_evicted() && self.running.get(&workload.uid) == Some(&false)
        });
        if released > 0 || has_evicted {
            (self.released, self.last_progress) = (self.released + released, Instant::now());
        }
        let running = wave.to_remove(pools).flat_map(Pool::awaited);
        self.running =
            running.map(|workload| (workload.uid.clone(), workload.is_evicted())).collect();
    }

    /// Why the pool stays if the drain ends now. `None` if the pool is clear.
    pub fn reason_to_stay(&self, pool: &Pool, drain_timeout: Duration) -> Option<StayReason> {
        let was_moving = self.released > 0 && self.last_progress.elapsed() < drain_timeout;
        (!pool.is_clear()).then(|| match (pool.awaited().next().is_none(), was_moving) {
            (true, _) => Hold::StopUnconfirmed.into(),
            (false, false) => {
                Hold::StillBusy(text::some_of(pool.awaited().map(|workload| &workload.key), 2))
                    .into()
            }
            (false, true) => StayReason::NoTime,
        })
    }

    /// What the run is waiting for, in words.
    pub fn awaited(&self, occupied: &[&Pool], evicts: bool) -> String {
        let pools = text::some_of(occupied.iter().map(|pool| &pool.name), 2);
        let workloads = text::count(self.running.len(), "Workload");
        match (self.running.is_empty(), evicts) {
            (true, _) => format!("Kueue to confirm the stop of {pools}"),
            (false, true) => format!("{workloads} to leave {pools}"),
            (false, false) if occupied.iter().all(|pool| pool.is_handed_over) => {
                format!("{workloads} to be admitted in {pools}, or to give up its quota")
            }
            (false, false) => format!("{workloads} to finish in {pools}"),
        }
    }
}
