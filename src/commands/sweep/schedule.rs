//! How phases and passes follow each other. The run and its forecast both go by this.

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
    /// Removes what this phase selects, and what had to wait for that.
    Remove(usize),
    Patch(usize),
    Expect(usize),
}

pub struct Schedule {
    steps: Vec<Step>,
    next: usize,
    passes: usize,
    /// The phases that have cut a pass short. Each may do so once, and gets one more pass for it.
    have_cut: HashSet<usize>,
    /// The pass has ended at a patch or a wait. The next one goes on from what has been read.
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
        Self { steps, next: 0, passes: 0, have_cut: HashSet::new(), is_cut_short: false }
    }

    pub fn has_a_pass_left(&self) -> bool {
        self.passes < MOST_PASSES + self.have_cut.len()
    }

    /// Returns whether the pass before was cut short. An extra pass does not count.
    pub fn begin_pass(&mut self, is_extra: bool) -> bool {
        (self.next, self.passes) = (0, self.passes + usize::from(!is_extra));
        std::mem::take(&mut self.is_cut_short)
    }

    pub fn next_step(&mut self) -> Option<Step> {
        self.next += 1;
        self.steps.get(self.next - 1).filter(|_| !self.is_cut_short).cloned()
    }

    /// Cuts the pass short if the phase's patches or its wait have made a write due that the pass would miss.
    /// `now` are the decisions with which a new pass would begin.
    pub fn note_changes(&mut self, phase: usize, state: &RunState, now: &Decisions) {
        let is_in_pass = |uid| state.pass.remaining.as_ref().is_some_and(|all| all.contains(uid));
        let would_miss = now.to_remove().any(|orphan| !is_in_pass(&orphan.uid))
            || now.to_patch().any(|patch| patch.phase < phase);
        self.is_cut_short = would_miss && self.have_cut.insert(phase);
    }
}
