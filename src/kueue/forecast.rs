//! What becomes of pools and of their work in a simulated run.

use std::rc::Rc;

use super::{
    Engine, KueueState, Steps, move_check,
    pools::{MoveCheck, Pool, Queues},
};
use crate::{
    decide::{Decisions, View},
    engine::Halt,
    model::{Record, StayReason},
};

pub struct PoolForecast<'e> {
    /// `None` if all work counts as able to move.
    check: Option<MoveCheck<'e>>,
    pub rules: KueueState,
}

impl<'e> PoolForecast<'e> {
    pub fn new(engine: &Engine<'_>) -> Self {
        Self { check: None, rules: engine.rules.clone() }
    }

    /// Also reads what tells whether each pool's work can move.
    pub async fn with_work(engine: &'e Engine<'_>, steps: &'e mut Steps) -> Result<Self, Halt> {
        let pools = engine.queues().pools();
        let work: Vec<_> = pools.iter().flat_map(Pool::work_with_name).collect();
        let check = match engine.context.settings.busy.needs_successors() && !work.is_empty() {
            true => Some(
                move_check(engine.context.cluster, engine.queues(), &mut steps.pods, &work).await?,
            ),
            false => None,
        };
        Ok(Self { check, ..Self::new(engine) })
    }

    /// The pools that must stay because their work cannot move. Each is given by one of its parts.
    pub fn held_back(
        &self,
        view: View<'_>,
        decisions: &Decisions,
    ) -> Vec<(Rc<Record>, StayReason)> {
        let Some(check) = self.check.clone() else { return Vec::new() };
        let queues = Queues::of(view, &self.rules);
        let pools = queues.pools().with(decisions);
        MoveCheck { queues, ..check }.pools_that_stay(&Vec::from_iter(pools.to_remove()))
    }

    /// Notes the handovers. Returns the Workloads that the drain would remove.
    pub fn drain(&mut self, view: View<'_>, decisions: &Decisions) -> Vec<Rc<Record>> {
        let pools = Queues::of(view, &self.rules).pools().with(decisions);
        self.rules.assumed.handovers.extend(pools.handovers());
        decisions.leaving().filter(|record| record.workload().is_some()).cloned().collect()
    }

    /// Whether Kueue keeps the object for work that runs on, even once its owner is deleted.
    pub fn keeps(&self, record: &Record) -> bool {
        record.pool().is_some_and(|pool| self.rules.assumed.handovers.contains(pool))
    }
}
