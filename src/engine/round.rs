//! One round of deletes: which units there is time to begin.

use std::{collections::HashSet, rc::Rc};

use tokio::time::Instant;

use super::Failed;
use crate::{
    cluster::{Budget, Pace},
    model::{Record, StayReason},
};

/// An object, with the number of its unit. The objects of a unit all stay, or are all removed.
pub type UnitMember = (usize, Rc<Record>);

pub struct Round<'a> {
    budget: &'a Budget,
    ends: Instant,
    last_delete: Instant,
    /// The pools that this round has begun. Each needs time for its remaining parts later.
    open_pools: usize,
    pub pace: Pace,
    pub begun_pools: HashSet<Rc<str>>,
    pub too_late: Failed,
}

impl<'a> Round<'a> {
    pub fn start(budget: &'a Budget, pace: Pace, begun_pools: HashSet<Rc<str>>) -> Self {
        let (last_delete, too_late) = (Instant::now(), Vec::new());
        let ends = last_delete + pace.longest_round();
        Self { budget, ends, last_delete, open_pools: 0, pace, begun_pools, too_late }
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.ends
    }

    /// A new unit is begun only if there is time for all of it. A partly removed unit always
    /// continues.
    pub fn admits(&mut self, unit: &[UnitMember]) -> bool {
        let first = &unit[0].1;
        let mut pools = unit.iter().filter_map(|(_, record)| record.pool());
        let is_begun = pools.any(|pool| self.begun_pools.contains(pool));
        let open_pools = self.open_pools + usize::from(first.pool().is_some());
        let needed = match open_pools {
            _ if is_begun => Default::default(),
            0 => self.pace.for_writes(unit.len()),
            _ => self.pace.for_removal(unit.len() + open_pools),
        };
        let fits = needed < self.budget.left();
        if fits {
            self.open_pools = open_pools;
        } else {
            self.too_late.push((first.clone(), StayReason::NoTime));
        }
        fits
    }

    pub fn note_deleted(&mut self, record: &Record) {
        self.pace.note_write(std::mem::replace(&mut self.last_delete, Instant::now()).elapsed());
        self.begun_pools.extend(record.pool().cloned());
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::decide::world::World;

    #[tokio::test(start_paused = true)]
    async fn a_unit_is_begun_only_if_the_rate_limit_leaves_time_for_all_of_it() {
        let mut world = World::with_plan("phases: [{resource: configmaps, match: ^old}]");
        let unit = vec![(0, world.put("ConfigMap", "old", serde_json::json!({}))); 20];
        let budget = Budget::start(Duration::from_secs(20));
        let mut round = Round::start(&budget, Pace::new(Duration::from_secs(1)), HashSet::new());

        assert!(round.admits(&unit[..17]) && !round.admits(&unit) && !round.is_over());
        tokio::time::advance(Duration::from_secs(10)).await;
        assert!(round.is_over() && round.too_late[0].1 == StayReason::NoTime);
    }
}
