//! The guard `unfinished-phase`: an object that is Terminating, or refused its write, holds the later phases.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use crate::{
    config::plan::Allowance,
    decide::{
        GraphBuilder, Relation,
        fates::{NodeId, Use, reachable},
    },
    model::StayReason,
};

impl GraphBuilder<'_> {
    pub(in crate::decide) fn guard_unfinished_phases(&mut self) -> Unfinished {
        let guarded = |phase| !self.plan.allows(phase, Allowance::UnfinishedPhase);
        let unfinished =
            self.snapshot.records().zip(0..).filter_map(|(record, id): (_, NodeId)| {
                let reason = self.state.setbacks.given_up.get(&record.uid);
                let phase = match reason {
                    Some(StayReason::WriteFailed(..)) => record.phases().min(),
                    _ if self.graph.nodes[id]
                        .reason
                        .as_ref()
                        .is_some_and(StayReason::is_finishing) =>
                    {
                        None
                    }
                    _ => record.phase.filter(|_| record.is_terminating),
                };
                Some((reason.is_none(), phase?, id))
            });
        let mut objects: Vec<_> = unfinished.collect();
        if objects.is_empty() || !self.plan.phases.iter().any(guarded) {
            return Unfinished::default();
        }
        // Each later object gets one holder. Objects that the run has given up on come first, since
        // they will not disappear.
        objects.sort_unstable();
        let mut unfinished = Unfinished::default();
        unfinished
            .objects
            .extend(objects.into_iter().map(|(_, phase, id)| (phase, id, OnceCell::new())));
        for edge in self.graph.uses.iter().filter(|edge| edge.relation != Relation::Support) {
            unfinished.users.entry(edge.used).or_default().push(edge.user);
        }
        for (record, used) in self.snapshot.records().zip(0..) {
            if let Some(phase) = record.phase.filter(|&phase| guarded(&self.plan.phases[phase]))
                && !self.state.setbacks.dead_webhooks.contains(&record.uid)
                && let Some(user) = unfinished.holders(used, phase).next()
            {
                self.graph.uses.push(Use { user, used, relation: Relation::Phase });
            }
        }
        unfinished
    }
}

#[derive(Default)]
pub struct Unfinished {
    /// Each unfinished object with its phase and, computed lazily, all that it may be waiting for.
    objects: Vec<(usize, NodeId, OnceCell<HashSet<NodeId>>)>,
    users: HashMap<NodeId, Vec<NodeId>>,
}

impl Unfinished {
    /// The unfinished objects of a phase before `phase` that are not waiting for `node`.
    pub fn holders(&self, node: NodeId, phase: usize) -> impl Iterator<Item = NodeId> {
        let earlier = self.objects.iter().filter(move |(own, ..)| *own < phase);
        earlier.filter_map(move |(_, id, awaited)| {
            (!awaited.get_or_init(|| reachable(*id, &self.users)).contains(&node)).then_some(*id)
        })
    }
}
