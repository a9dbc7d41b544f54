//! Which pools are drained next. Idle pools come first, and together. Where work is evicted, the
//! busy pools follow one at a time, the smallest first, and only if there is time to finish them.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use super::pool::{Pool, Pools};
use crate::cluster::Pace;

/// What Kueue takes to evict a Job at its default request rate, with a margin.
pub const EVICTION_TIME: Duration = Duration::from_millis(700);

#[derive(Debug, Default)]
pub struct Wave {
    pub pools: Vec<Rc<str>>,
    pub workloads: usize,
    pub objects: usize,
}

pub struct Estimates {
    pub pace: Pace,
    /// For one Workload. `None` if work is only waited for, and that wait can be cut short.
    pub eviction: Option<Duration>,
}

impl Wave {
    pub fn all<'a>(&'a self, pools: &'a Pools) -> impl Iterator<Item = &'a Pool> {
        self.pools.iter().filter_map(|name| pools.get(name))
    }

    /// The wave's pools that are still to be removed.
    pub fn to_remove<'a>(&'a self, pools: &'a Pools) -> impl Iterator<Item = &'a Pool> {
        self.all(pools).filter(|pool| pool.removal.is_some())
    }

    fn join(&mut self, other: Self) {
        self.pools.extend(other.pools);
        self.workloads += other.workloads;
        self.objects += other.objects;
    }
}

impl Estimates {
    fn for_wave(&self, workloads: usize, objects: usize) -> Duration {
        match self.eviction.filter(|_| workloads > 0) {
            // Without time for the stop, a wave that only just fits would be stopped and then dropped.
            Some(_) => {
                Duration::from_secs(1) + self.pace.read * 2 + self.once_stopped(workloads, objects)
            }
            None => self.pace.for_removal(objects),
        }
    }

    /// The time that a wave with evictions still needs once its queues are stopped.
    pub fn once_stopped(&self, workloads: usize, objects: usize) -> Duration {
        self.eviction.unwrap_or_default() * workloads as u32
            + self.after_drain(objects)
            + self.pace.release
    }

    /// Includes a margin, so that a drained pool does not stay because a moment is missing.
    pub fn after_drain(&self, objects: usize) -> Duration {
        self.pace.for_removal(objects) + Duration::from_millis(500)
    }
}

/// If no wave fits, the error has the pools that are left, if any.
pub fn next<'a>(
    pools: impl Iterator<Item = &'a Pool>,
    estimates: &Estimates,
    left: Duration,
) -> Result<Wave, Wave> {
    choose(units(pools), estimates, left)
}

pub fn time_needed(pools: &Pools, estimates: &Estimates) -> Duration {
    units(pools.iter()).iter().map(|unit| estimates.for_wave(unit.workloads, unit.objects)).sum()
}

/// Pools whose queues can borrow from each other are one unit, and must be in one wave.
fn units<'a>(pools: impl Iterator<Item = &'a Pool>) -> Vec<Wave> {
    let mut units = BTreeMap::<usize, Wave>::new();
    for (pool, removal) in pools.filter_map(|pool| Some((pool, pool.removal?))) {
        let own = Wave {
            pools: vec![pool.name.clone()],
            workloads: pool.running.len(),
            objects: pool.parts().count(),
        };
        units.entry(removal.unit).or_default().join(own);
    }
    units.into_values().collect()
}

fn choose(mut units: Vec<Wave>, estimates: &Estimates, left: Duration) -> Result<Wave, Wave> {
    units.sort_by(|a, b| (a.workloads, &a.pools).cmp(&(b.workloads, &b.pools)));
    let (mut wave, mut rest) = (Wave::default(), Wave::default());
    for unit in units {
        // A wait takes no longer for many pools than for one, but idle pools do not join it.
        let waits_too = estimates.eviction.is_none() && wave.workloads > 0;
        let may_join = wave.pools.is_empty() || unit.workloads == 0 || waits_too;
        let time = estimates.for_wave(wave.workloads + unit.workloads, wave.objects + unit.objects);
        if may_join && time <= left { &mut wave } else { &mut rest }.join(unit);
    }
    if wave.pools.is_empty() { Err(rest) } else { Ok(wave) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimates(eviction: Option<Duration>) -> Estimates {
        Estimates { pace: Pace::new(Duration::ZERO), eviction }
    }

    /// A pool's name is its index in `workloads`.
    #[rustfmt::skip]
    #[test]
    fn waves_are_chosen_by_size_and_by_the_time_left() {
        let (usual, slow) = (Some(EVICTION_TIME), Some(Duration::from_secs(2)));
        for (case, workloads, eviction, seconds_left, expected) in [
            ("idle pools come first and together", &[3, 0, 1, 0][..], usual, 100, "13"),
            ("then the smallest pool alone", &[3, 1, 2], usual, 100, "1"),
            ("it fits", &[30], usual, 23, "0"),
            ("it does not", &[30], usual, 21, "no time for 0"),
            ("none fits at a slow pace", &[30, 40], slow, 50, "no time for 01"),
            ("waiting takes all busy pools, and always fits", &[300, 1], None, 2, "10"),
        ] {
            let unit = |(index, &workloads): (usize, &usize)| {
                Wave { pools: vec![index.to_string().into()], workloads, objects: 10 }
            };
            let units = workloads.iter().enumerate().map(unit).collect();
            let chosen = match choose(units, &estimates(eviction), Duration::from_secs(seconds_left)) {
                Ok(wave) => wave.pools.concat(),
                Err(rest) => format!("no time for {}", rest.pools.concat()),
            };
            assert_eq!(chosen, expected, "{case}");
        }
    }

    #[test]
    fn a_wave_that_only_just_fits_still_fits_after_its_stop() {
        let estimates = estimates(Some(EVICTION_TIME));
        let left_after_the_stop = estimates.for_wave(30, 10) - Duration::from_millis(900);
        assert!(estimates.once_stopped(30, 10) < left_after_the_stop);
    }
}
