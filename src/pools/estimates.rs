//! How long a wave will take, from how long drains have taken so far.

use std::{ops::Add, time::Duration};

use crate::pace::Pace;

/// What Kueue takes to evict a Job at its default request rate.
const ASSUMED_DRAIN: Duration = Duration::from_millis(700);
/// Kueue's first evictions use its request burst and look too quick. So the average is always
/// over at least this many, and each one that has not happened yet counts as [`ASSUMED_DRAIN`].
const LEAST_SAMPLES: usize = 10;
/// A drain that overruns has evicted work in vain, so measured times count a quarter more.
const DRAIN_MARGIN: f64 = 1.25;

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub workloads: usize,
    pub objects: usize,
}

#[derive(Clone, Copy, Default)]
pub struct DrainPace {
    pub workloads: usize,
    pub took: Duration,
}

pub struct Estimates {
    pub pace: Pace,
    pub drains: DrainPace,
    pub evicts: bool,
}

impl Estimates {
    /// No quicker than a new run will assume.
    pub fn cautious(self) -> Self {
        let is_slow = self.per_workload() > ASSUMED_DRAIN;
        let drains = if is_slow { self.drains } else { DrainPace::default() };
        Self { pace: self.pace.cautious(), drains, ..self }
    }

    /// Only evictions are estimated. A wait for work to finish is cut short instead.
    pub fn for_wave(&self, load: Load) -> Duration {
        if !self.evicts || load.workloads == 0 {
            return self.pace.for_removal(load.objects);
        }
        // Without time for the stop, a wave that only just fits would be stopped and then dropped.
        Duration::from_secs(1) + self.pace.read * 2 + self.for_stopped_wave(load)
    }

    /// The rest of a wave that evicts, once its queues are stopped.
    pub fn for_stopped_wave(&self, load: Load) -> Duration {
        let drain = self.per_workload().mul_f64(load.workloads as f64);
        drain + self.after_drain(load) + self.pace.release
    }

    /// With a margin, since a pool that has been drained must not stay for lack of a moment.
    pub fn after_drain(&self, load: Load) -> Duration {
        self.pace.for_removal(load.objects) + Duration::from_millis(500)
    }

    fn per_workload(&self) -> Duration {
        let DrainPace { workloads, took } = self.drains;
        let assumed = LEAST_SAMPLES.saturating_sub(workloads);
        (took.mul_f64(DRAIN_MARGIN) + ASSUMED_DRAIN * assumed as u32) / (workloads + assumed) as u32
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { workloads: self.workloads + other.workloads, objects: self.objects + other.objects }
    }
}
