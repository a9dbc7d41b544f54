//! Which patches are still to be sent, and what stops each of the others.

use std::rc::Rc;

use super::{GraphBuilder, guards::Unfinished};
use crate::{
    config::plan::Allowance,
    decide::{Fate, NodeId},
    model::{DuePatch, Record, StayReason},
};

pub struct PatchDecision {
    pub record: Rc<Record>,
    pub phase: usize,
    /// The object that stops the patch, which may be the same one, and why.
    pub hold: Option<(Rc<Record>, StayReason)>,
}

impl GraphBuilder<'_> {
    pub(super) fn decide_patches(
        &self,
        records: &[Rc<Record>],
        fates: &[Fate],
        unfinished: &Unfinished,
    ) -> Vec<PatchDecision> {
        let hold = |id: NodeId, phase: usize| {
            let reason = self.pass.given_up.get(&records[id].uid);
            match reason {
                _ if records[id].is_protected => return Some((id, StayReason::Protected)),
                Some(own @ (StayReason::WriteFailed(_) | StayReason::KeepsChanging)) => {
                    return Some((id, own.clone()));
                }
                _ if self.plan.allows(&self.plan.phases[phase], Allowance::UnfinishedPhase) => {
                    return None;
                }
                _ => {}
            }
            let is_residue = |id: &NodeId| matches!(fates[*id], Fate::Stay(stay) if !stay.kept);
            let holder = unfinished.holders(id, phase).find(is_residue)?;
            let why = self.graph.nodes[holder].reason.clone().map(Rc::new);
            Some((holder, StayReason::UnfinishedPhase(why)))
        };
        let mut decisions = Vec::new();
        for (id, record) in records.iter().enumerate() {
            for patch in record.patches.iter().filter(|patch| !self.is_settled(record, patch)) {
                let phase = patch.phase;
                if !matches!(fates[id], Fate::Remove(removal) if removal.phase < phase) {
                    let hold = hold(id, phase).map(|(by, why)| (records[by].clone(), why));
                    decisions.push(PatchDecision { record: record.clone(), phase, hold });
                }
            }
        }
        decisions
    }

    /// Whether this run has sent the patch, and only the server or a later phase has changed that.
    fn is_settled(&self, record: &Record, patch: &DuePatch) -> bool {
        self.pass.patched.get(&record.uid).is_some_and(|(_, sent)| {
            sent.contains(&patch.phase)
                && (patch.differs_only_by_defaults || sent.last() > Some(&patch.phase))
        })
    }
}
