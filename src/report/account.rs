//! Works out what became of each object, from what the run has done and its last read.

use std::{collections::HashSet, rc::Rc};

use super::{ObjectEntry, ObjectStatus, holds::Holds, remedies};
use crate::{
    cluster::Catalog,
    decide::{Decisions, Fate, ListedObject, PatchDecision, Relation, RunState, Snapshot, Stay},
    model::{ObjectName, Record, ResourceName, StayReason},
};

/// The object to blame, if any; whether it keeps the orphan on purpose; and the reason.
type Holder<'a> = (Option<&'a Rc<Record>>, bool, StayReason);

pub struct Account<'a> {
    pub catalog: &'a Catalog,
    pub snapshot: &'a Snapshot,
    pub state: &'a RunState,
    pub decisions: &'a Decisions,
    /// The reason for the removable orphans that are left. `None` if a real run would remove them.
    pub leftover: Option<StayReason>,
}

impl Account<'_> {
    /// Every selected object, by phase and then by name. Adds to `holds` whatever makes an object
    /// stay.
    pub fn objects(&self, holds: &mut Holds) -> Vec<ObjectEntry> {
        let Self { catalog, snapshot, state, decisions, .. } = *self;
        let unused: Rc<str> = "an orphan that nothing uses".into();
        let differs: Rc<str> = "it differed from its phase's patch".into();
        let orphan = |record: &Record, result| {
            let entry = ObjectEntry::new(catalog.name_of(record), result, unused.clone());
            ObjectEntry {
                phase: record.phase,
                pool: record.pool().cloned(),
                also_removes: state.deletes.also_removes.get(&record.uid).cloned(),
                is_bound_claim: record.is_bound_claim(),
                ..entry
            }
        };
        let patch = |record: &Record, phase, result| ObjectEntry {
            phase: Some(phase),
            ..ObjectEntry::new(catalog.name_of(record), result, differs.clone())
        };
        let mut objects: Vec<_> = decisions.uncovered.iter().map(uncovered).collect();
        let mut add_unless_held = |mut entry, holder: Option<Holder<'_>>| {
            match (holder, self.leftover.clone()) {
                (_, Some(reason @ StayReason::WorkerIsOld)) | (None, Some(reason)) => {
                    holds.add(&mut entry, None, reason.is_on_purpose(), reason);
                }
                (Some((holder, keeps, reason)), _) => {
                    let holder = reason.culprit().cloned().or(holder.map(|by| catalog.name_of(by)));
                    holds.add(&mut entry, holder, keeps, reason);
                }
                (None, None) => {}
            }
            objects.push(entry);
        };
        for (record, fate) in decisions.orphans() {
            let holder = if let Fate::Stay(stay) = fate { Some(self.holder(stay)) } else { None };
            add_unless_held(orphan(record, ObjectStatus::WouldDelete), holder);
        }
        for PatchDecision { record, phase, hold } in &decisions.patches {
            let holder =
                hold.as_ref().map(|(by, why)| (Some(by), why.is_on_purpose(), why.clone()));
            add_unless_held(patch(record, *phase, ObjectStatus::WouldPatch), holder);
        }
        for (record, phase) in decisions.unexpected() {
            let limit = state.setbacks.timed_out.get(&phase).unwrap_or(&"SWEEP_DRAIN_TIMEOUT");
            let holder = (Some(record), false, StayReason::StillExists(limit));
            add_unless_held(patch(record, phase, ObjectStatus::Residue), Some(holder));
        }
        let (deleted, patched) = match self.leftover {
            None => (ObjectStatus::WouldDelete, ObjectStatus::WouldPatch),
            Some(_) => (ObjectStatus::Deleted, ObjectStatus::Patched),
        };
        let gone =
            state.deletes.planned.values().filter(|orphan| snapshot.latest(orphan).is_none());
        objects.extend(gone.map(|record| orphan(record, deleted)));
        let unsettled: HashSet<_> =
            decisions.patches.iter().map(|patch| (&patch.record.uid, patch.phase)).collect();
        for (uid, (record, phases)) in &state.patches.patched {
            let settled = phases.iter().filter(|&&phase| !unsettled.contains(&(uid, phase)));
            objects.extend(settled.map(|&phase| patch(record, phase, patched)));
        }
        objects.sort_by(|a, b| (a.phase, &a.object.key).cmp(&(b.phase, &b.object.key)));
        objects
    }

    fn holder(&self, stay: Stay) -> Holder<'_> {
        let (holder, reason) = self.decisions.holder(stay);
        let reason = match (reason, stay.relation) {
            (Some(reason @ (StayReason::NoTime | StayReason::NextPass)), _) => {
                return (None, false, reason.clone());
            }
            (_, Some(Relation::Phase)) => StayReason::UnfinishedPhase(reason.cloned().map(Rc::new)),
            (Some(reason), _) => reason.clone(),
            (None, Some(Relation::GuardedReference)) => StayReason::InUseByGuard,
            (None, Some(Relation::Owner)) => StayReason::OwnedByOrphan,
            (None, relation) => {
                let shares = relation == Some(Relation::Sharing);
                holder
                    .facts
                    .as_ref()
                    .and_then(|facts| facts.reason_to_hold(shares))
                    .unwrap_or(StayReason::InUse)
            }
        };
        (Some(holder), stay.kept, reason)
    }
}

/// Its plural is unknown, since its group was never discovered. kubectl takes `kind.group` too.
fn uncovered(entry: &ListedObject) -> ObjectEntry {
    let resource = ResourceName::new(&entry.kind.to_lowercase(), &entry.group).to_string().into();
    let kind = if entry.kind.is_empty() { "malformed entry" } else { &entry.kind }.into();
    let name = ObjectName { resource, kind, key: entry.key.clone() };
    let reason = "the inventory lists it, but no phase of the plan covers it";
    let entry = ObjectEntry::new(name, ObjectStatus::Residue, reason.into());
    ObjectEntry { cause: Some(remedies::NOT_IN_PLAN), ..entry }
}
