//! Which pools go next. No wave is begun that there is no time to finish.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use super::{
    estimates::{Estimates, Load},
    pool::{Pool, Pools},
};

/// A wave of several pools evicts at most this many, which bounds what a slowdown can waste.
const MOST_EVICTIONS: usize = 20;

#[derive(Debug, Default)]
pub struct Wave {
    pub pools: Vec<Rc<str>>,
    pub load: Load,
}

impl Wave {
    pub fn all<'a>(&'a self, pools: &'a Pools) -> impl Iterator<Item = &'a Pool> {
        self.pools.iter().filter_map(|name| pools.get(name))
    }

    /// Those of its pools that are still to go.
    pub fn going<'a>(&'a self, pools: &'a Pools) -> impl Iterator<Item = &'a Pool> {
        self.all(pools).filter(|pool| pool.removal.is_some())
    }

    fn join(&mut self, other: Self) {
        self.pools.extend(other.pools);
        self.load = self.load + other.load;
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
    units(pools.iter()).iter().map(|unit| estimates.for_wave(unit.load)).sum()
}

/// Pools whose queues can borrow from each other are one unit, and must go in one wave.
fn units<'a>(pools: impl Iterator<Item = &'a Pool>) -> Vec<Wave> {
    let mut units = BTreeMap::<usize, Wave>::new();
    for (pool, removal) in pools.filter_map(|pool| Some((pool, pool.removal?))) {
        let load = Load { workloads: pool.running.len(), objects: pool.parts().count() };
        units.entry(removal.unit).or_default().join(Wave { pools: vec![pool.name.clone()], load });
    }
    units.into_values().collect()
}

fn choose(mut units: Vec<Wave>, estimates: &Estimates, left: Duration) -> Result<Wave, Wave> {
    units.sort_by(|a, b| (a.load.workloads, &a.pools).cmp(&(b.load.workloads, &b.pools)));
    let (mut wave, mut rest) = (Wave::default(), Wave::default());
    for unit in units {
        let joined = wave.load + unit.load;
        let may_join = match (wave.pools.is_empty(), unit.load.workloads, wave.load.workloads) {
            (true, _, _) | (false, 0, _) => true,
            // Idle pools do not wait for a busy one.
            (false, _, 0) => false,
            // Waiting can be undone, and takes no longer for many pools than for one.
            _ if !estimates.evicts => true,
            _ => estimates.drains.workloads > 0 && joined.workloads <= MOST_EVICTIONS,
        };
        if may_join && estimates.for_wave(joined) <= left { &mut wave } else { &mut rest }
            .join(unit);
    }
    if wave.pools.is_empty() { Err(rest) } else { Ok(wave) }
}

#[cfg(test)]
mod tests {
    use super::{super::estimates::DrainPace, *};
    use crate::pace::Pace;

    fn after(workloads: usize, seconds: u64) -> Estimates {
        let drains = DrainPace { workloads, took: Duration::from_secs(seconds) };
        Estimates { pace: Pace::new(Duration::ZERO), drains, evicts: true }
    }

    /// A pool's name is its index in `workloads`.
    #[rustfmt::skip]
    #[test]
    fn waves_are_chosen_by_size_and_by_the_pace_so_far() {
        let waiting = Estimates { evicts: false, ..after(0, 0) };
        for (case, workloads, estimates, seconds_left, expected) in [
            ("idle pools go first and together", &[3, 0, 1, 0][..], after(10, 1), 100, "13"),
            ("the first drain is the smallest pool alone", &[3, 1, 2], after(0, 0), 100, "1"),
            ("later waves stay small", &[9, 2, 9, 9], after(10, 1), 100, "102"),
            ("a large pool goes alone", &[50, 60], after(10, 1), 100, "0"),
            ("it fits at the assumed pace", &[30], after(0, 0), 23, "0"),
            ("it does not", &[30], after(0, 0), 21, "no time for 0"),
            ("it fits at a quick pace", &[30], after(30, 3), 6, "0"),
            ("none fits at a slow pace", &[30, 40], after(30, 60), 50, "no time for 01"),
            ("one quick eviction is no pace", &[100], after(1, 0), 30, "no time for 0"),
            ("waiting takes all busy pools, and always fits", &[300, 1], waiting, 2, "10"),
        ] {
            let unit = |(index, &workloads): (usize, &usize)| {
                Wave { pools: vec![index.to_string().into()], load: Load { workloads, objects: 10 } }
            };
            let units = workloads.iter().enumerate().map(unit).collect();
            let chosen = match choose(units, &estimates, Duration::from_secs(seconds_left)) {
                Ok(wave) => wave.pools.concat(),
                Err(rest) => format!("no time for {}", rest.pools.concat()),
            };
            assert_eq!(chosen, expected, "{case}");
        }
    }

    #[test]
    fn a_wave_that_only_just_fits_still_fits_after_its_stop() {
        let (estimates, load) = (after(30, 3), Load { workloads: 30, objects: 10 });
        let left_after_the_stop = estimates.for_wave(load) - Duration::from_millis(900);
        assert!(estimates.for_stopped_wave(load) < left_after_the_stop);
    }
}
