//! Which patches are still to be sent, and what blocks the others.

pub(super) mod dry_run;
pub(super) mod merge_patch;

use std::rc::Rc;

use super::{
    Fate, GraphBuilder, fates::NodeId, guards::unfinished_phase::Unfinished, state::PatchResults,
};
use crate::{
    config::plan::{Allowance, Propagation},
    model::{PendingPatch, Record, StayReason},
};

pub struct PatchDecision {
    pub record: Rc<Record>,
    pub phase: usize,
    /// The object that blocks the patch, possibly the patched object itself, and why.
    pub hold: Option<(Rc<Record>, StayReason)>,
}

impl PatchResults {
    /// Whether the object still needs the patch.
    pub fn lacks(&self, record: &Record, phase: usize) -> bool {
        let values = record.pending_patch(phase).and_then(|patch| patch.differing);
        values.is_some() && values.as_ref() != self.accepted.get(&(record.uid.clone(), phase))
    }

    /// Notes a patch that has taken effect. `now` is `None` if the object disappeared as a result.
    pub fn note_patch(&mut self, before: &Rc<Record>, now: Option<&Rc<Record>>, phase: usize) {
        let entry = self.patched.entry(before.uid.clone());
        let (_, sent) = entry.or_insert((before.clone(), Default::default()));
        sent.insert(phase);
        for pending in now.into_iter().flat_map(|now| &now.patches) {
            let key = (before.uid.clone(), pending.phase);
            // Where two phases set one field, the later phase wins.
            let is_overruled = (pending.phase < phase || !pending.is_selected)
                && (sent.contains(&pending.phase) || self.accepted.contains_key(&key));
            if let Some(values) =
                pending.differing.filter(|_| pending.phase == phase || is_overruled)
            {
                self.accepted.insert(key, values);
            }
        }
    }
}

impl GraphBuilder<'_> {
    pub(in crate::decide) fn decide_patches(
        &self,
        records: &[Rc<Record>],
        fates: &[Fate],
        unfinished: &Unfinished,
        unmet: Option<&(usize, StayReason)>,
    ) -> Vec<PatchDecision> {
        let hold = |id: NodeId, &PendingPatch { phase, is_selected, .. }: &PendingPatch| {
            let reason = self.state.setbacks.given_up.get(&records[id].uid);
            match reason {
                _ if records[id].is_protected => return Some((id, StayReason::Protected)),
                Some(own @ (StayReason::WriteFailed(..) | StayReason::KeepsChanging)) => {
                    return Some((id, own.clone()));
                }
                _ if !is_selected && self.state.patches.lacks(&records[id], phase) => {
                    return Some((id, StayReason::KeepsChanging));
                }
                _ => {}
            }
            if let Some((_, why)) = unmet.filter(|(unmet, _)| *unmet < phase) {
                return Some((id, why.clone()));
            }
            if self.plan.allows(&self.plan.phases[phase], Allowance::UnfinishedPhase) {
                return None;
            }
            let is_residue = |id: &NodeId| matches!(fates[*id], Fate::Stay(stay) if !stay.kept);
            let holder = unfinished.holders(id, phase).find(is_residue)?;
            let why = self.graph.nodes[holder].reason.clone().map(Rc::new);
            Some((holder, StayReason::UnfinishedPhase(why)))
        };
        let mut decisions = Vec::new();
        for (id, record) in records.iter().enumerate() {
            for patch in record.patches.iter().filter(|patch| self.is_open(record, patch)) {
                let phase = patch.phase;
                if !matches!(fates[id], Fate::Remove(removal) if removal.phase < phase) {
                    let hold = hold(id, patch).map(|(by, why)| (records[by].clone(), why));
                    decisions.push(PatchDecision { record: record.clone(), phase, hold });
                }
            }
        }
        decisions
    }

    fn is_open(&self, record: &Record, patch: &PendingPatch) -> bool {
        let sent = self.state.patches.patched.get(&record.uid);
        (patch.is_selected || sent.is_some_and(|(_, phases)| phases.contains(&patch.phase)))
            && (patch.blocks_apply || self.state.patches.lacks(record, patch.phase))
            && !self.is_being_collected(record)
    }

    /// The run has deleted its owners, so a patch would only race with the garbage collector.
    fn is_being_collected(&self, record: &Record) -> bool {
        let mut deletes = record.owners.iter().map(|owner| self.deleted_with(owner));
        !record.owners.is_empty()
            && record.finalizers.is_empty()
            && deletes.all(|propagation| propagation.is_some_and(|how| how != Propagation::Orphan))
    }
}
