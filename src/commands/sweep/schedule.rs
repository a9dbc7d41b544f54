//! The order of phases and passes. The run and its forecast both follow it.

use std::{collections::HashSet, ops::RangeInclusive};

use crate::{
    decide::{Decisions, RunState},
    engine::Context,
    kueue,
};

const MOST_PASSES: usize = 3;

#[derive(Clone)]
pub enum Step {
    /// Removes what these phases select, pool by pool.
    RemovePools(RangeInclusive<usize>),
    /// Removes what this phase selects, and earlier orphans that had to wait for it.
    Remove(usize),
    Patch(usize),
    Expect(usize),
}

pub struct Schedule {
    steps: Vec<Step>,
    next: usize,
    passes: usize,
    /// The phases that have ended a pass early. Each may do so once, which adds one pass.
    ended_a_pass: HashSet<usize>,
    /// The pass has ended early, at a patch or a wait. The next pass resumes from the last read.
    pub is_cut_short: bool,
}

impl Schedule {
    pub fn new(Context { plan, catalog, .. }: Context<'_>) -> Self {
        let (pool_phases, mut steps) = (kueue::pool_phases(catalog), Vec::new());
        for (index, phase) in plan.phases.iter().enumerate() {
            let pools = pool_phases.clone().filter(|phases| *phases.start() == index);
            steps.extend(pools.map(Step::RemovePools));
            steps.push(Step::Remove(index));
            steps.extend(phase.patches().then_some(Step::Patch(index)));
            steps.extend(phase.expect.map(|_| Step::Expect(index)));
        }
        Self { steps, next: 0, passes: 0, ended_a_pass: HashSet::new(), is_cut_short: false }
    }

    pub fn has_a_pass_left(&self) -> bool {
        self.passes < MOST_PASSES + self.ended_a_pass.len()
    }

    /// Returns whether the previous pass ended early. Such a pass does not count toward the limit.
    pub fn begin_pass(&mut self, is_extra: bool) -> bool {
        (self.next, self.passes) = (0, self.passes + usize::from(!is_extra));
        std::mem::take(&mut self.is_cut_short)
    }

    pub fn next_step(&mut self) -> Option<Step> {
        self.next += 1;
        self.steps.get(self.next - 1).filter(|_| !self.is_cut_short).cloned()
    }

    /// Ends the pass early if the phase's patches or its wait call for a write that this pass would
    /// miss. `now` are the decisions with which a new pass would begin.
    pub fn note_changes(&mut self, phase: usize, state: &RunState, now: &Decisions) {
        let is_in_pass = |uid| state.pass.remaining.as_ref().is_some_and(|all| all.contains(uid));
        let would_miss = now.to_remove().any(|orphan| !is_in_pass(&orphan.uid))
            || now.to_patch().any(|patch| patch.phase < phase);
        self.is_cut_short = would_miss && self.ended_a_pass.insert(phase);
    }
}
