//! The guards `helm-managed`, `controlled` and `unfinished-phase`.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use super::{GraphBuilder, keep_markers::HELM_RELEASE};
use crate::{
    config::{
        Plan,
        plan::{Allowance, Phase},
    },
    decide::{Fate, NodeId, Relation, Role, Use, reachable},
    model::{Metadata, Record, StayReason},
};

const RELEASE_RECORD: &str = "sh.helm.release.v1.";

/// Helm has applied it, or it is Helm's record of a release and the phase does not ask for those.
pub fn is_helm_managed(plan: &Plan, phase: &Phase, metadata: &Metadata) -> bool {
    let is_record = metadata.name.starts_with(RELEASE_RECORD)
        && metadata.labels.get("owner").is_some_and(|owner| owner == "helm");
    let is_asked_for = || {
        let selectors = plan.selectors(phase);
        let (name, mut labels) = (metadata.name.replacen("helm", "x", 1), metadata.labels.clone());
        labels.remove("owner");
        // It would not be selected but for what marks it as Helm's.
        phase.own_names().is_some()
            || selectors
                .pattern
                .is_some_and(|own| phase.name_from.is_none() && !own.is_match(&name))
            || selectors.labels.is_some_and(|selector| !selector.matches(&labels))
    };
    metadata.annotations.contains_key(HELM_RELEASE) || (is_record && !is_asked_for())
}

pub fn helm_managed(plan: &Plan, phase: &Phase, metadata: &Metadata) -> Option<StayReason> {
    (is_helm_managed(plan, phase, metadata) && !plan.allows(phase, Allowance::HelmManaged))
        .then_some(StayReason::HelmManaged)
}

impl GraphBuilder<'_> {
    /// `controlled`: an orphan goes only if its controller goes too, or is known to be gone.
    pub(super) fn guard_controlled(&mut self, id: NodeId, record: &Record) {
        if self.allows(record, Allowance::Controlled) {
            return;
        }
        for owner in &record.owners {
            let Some(name) = &owner.controller else { continue };
            match self.ids.get(&owner.uid) {
                Some(&user) if self.graph.nodes[user].role != Role::Live => {
                    self.graph.uses.push(Use { user, used: id, relation: Relation::Controller });
                }
                None if self.is_known_gone(record, owner) => {}
                _ => {
                    let reason = &mut self.graph.nodes[id].reason;
                    if !reason.as_ref().is_some_and(StayReason::is_on_purpose) {
                        *reason = Some(StayReason::Controlled(name.clone()));
                    }
                }
            }
        }
    }

    /// `unfinished-phase`: what is Terminating or refused its write holds the later phases.
    pub(super) fn guard_unfinished_phases(&mut self) -> Unfinished {
        let guarded = |phase| !self.plan.allows(phase, Allowance::UnfinishedPhase);
        let unfinished =
            self.snapshot.records().zip(0..).filter_map(|(record, id): (_, NodeId)| {
                let reason = self.pass.given_up.get(&record.uid);
                let phase = match reason {
                    Some(StayReason::WriteFailed(_)) => record.phases().min(),
                    _ if self.graph.nodes[id].reason == Some(StayReason::Finishing) => None,
                    _ => record.phase.filter(|_| record.is_terminating),
                };
                Some((reason.is_none(), phase?, id))
            });
        let mut objects: Vec<_> = unfinished.collect();
        if objects.is_empty() || !self.plan.phases.iter().any(guarded) {
            return Unfinished::default();
        }
        // Each later object gets one holder. Those that the run has given up on come first, since
        // they hold for good.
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
                && !self.pass.dead_webhooks.contains(&record.uid)
                && let Some(user) = unfinished.holders(used, phase).next()
            {
                self.graph.uses.push(Use { user, used, relation: Relation::Phase });
            }
        }
        unfinished
    }

    /// The guard of version 2 that would keep this orphan, which a version 1 plan deletes.
    pub(super) fn guard_left_off(&self, record: &Record, fates: &[Fate]) -> Option<&'static str> {
        let phase = &self.plan.phases[record.phase?];
        let mut controllers = record.owners.iter().filter(|owner| owner.controller.is_some());
        let is_controlled = controllers.any(|owner| match self.ids.get(&owner.uid) {
            Some(&id) => matches!(fates[id], Fate::Stay(_)),
            None => !self.is_known_gone(record, owner),
        });
        let is_helms =
            record.is_helm_managed && !self.plan.says_allow(phase, Allowance::HelmManaged);
        is_helms.then_some("helm-managed").or(is_controlled.then_some("controlled"))
    }
}

#[derive(Default)]
pub struct Unfinished {
    /// Each with its phase and, once that is needed, all that it may be waiting for.
    objects: Vec<(usize, NodeId, OnceCell<HashSet<NodeId>>)>,
    users: HashMap<NodeId, Vec<NodeId>>,
}

impl Unfinished {
    /// Those of a phase before `phase` that are not waiting for `node`.
    pub fn holders(&self, node: NodeId, phase: usize) -> impl Iterator<Item = NodeId> {
        let earlier = self.objects.iter().filter(move |(own, ..)| *own < phase);
        earlier.filter_map(move |(_, id, awaited)| {
            (!awaited.get_or_init(|| reachable(*id, &self.users)).contains(&node)).then_some(*id)
        })
    }
}
