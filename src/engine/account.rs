//! Works out what became of each object, from what the run has done and its last read.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use super::{Ending, Engine, Holder, ObjectFate, ObjectResult};
use crate::{
    decide::{Fate, Relation, Stay},
    model::{ObjectName, Record, ResourceName, StayReason},
    select::{Decisions, PatchDecision},
    store::{Catalog, ListedObject},
};

/// Every selected object, by phase and then by name, and the things that hold those that stay.
/// Of the `planned` deletes, those whose object is gone count as done.
pub fn account<'r>(
    engine: &Engine<'_>,
    decisions: &Decisions,
    planned: impl Iterator<Item = &'r Rc<Record>>,
    ending: &Ending,
) -> (Vec<ObjectResult>, Vec<Holder>) {
    let catalog = engine.context.catalog;
    let (mut objects, holders) = orphans(decisions, catalog, ending);
    let gone = planned.filter(|orphan| engine.last_seen().latest(orphan).is_none());
    objects.extend(gone.map(|record| object(catalog, record, ObjectFate::Deleted)));
    let unsettled: HashSet<_> =
        decisions.patches.iter().map(|patch| (&patch.record.uid, patch.phase)).collect();
    for (record, phases) in engine.pass.patched.values() {
        let settled = phases.iter().filter(|&&phase| !unsettled.contains(&(&record.uid, phase)));
        let patched = |&phase| ObjectResult {
            phase: Some(phase),
            pool: None,
            ..object(catalog, record, ObjectFate::Patched)
        };
        objects.extend(settled.map(patched));
    }
    objects.sort_by(|a, b| (a.phase, &a.name.key).cmp(&(b.phase, &b.name.key)));
    (objects, holders)
}

/// The orphans that are still there, and the few things that hold them.
fn orphans(
    decisions: &Decisions,
    catalog: &Catalog,
    ending: &Ending,
) -> (Vec<ObjectResult>, Vec<Holder>) {
    let without_object =
        |reason: StayReason| Holder { object: None, keeps: reason.is_on_purpose(), reason };
    let holder_of = |stay: Stay| {
        let (holder, reason) = decisions.holder(stay);
        let reason = match (reason, stay.relation) {
            (Some(reason @ (StayReason::NoTime | StayReason::NextPass)), _) => {
                return without_object(reason.clone());
            }
            (reason, Some(Relation::Phase)) => {
                StayReason::UnfinishedPhase(reason.cloned().map(Rc::new))
            }
            (Some(reason), _) => reason.clone(),
            (None, Some(Relation::GuardedReference)) => StayReason::InUseByGuard,
            (None, Some(Relation::Owner)) => StayReason::OwnedByOrphan,
            (None, _) if let Some(queue) = holder.reserved_in() => {
                StayReason::Reservation(queue.clone())
            }
            (None, Some(Relation::Lending)) => StayReason::Borrows,
            (None, _) => StayReason::InUse,
        };
        Holder { object: Some(catalog.name_of(holder)), reason, keeps: stay.kept }
    };
    let (mut holders, mut by_name) = (Vec::<Holder>::new(), BTreeMap::<_, Vec<usize>>::new());
    let mut fate_of = |holder: Option<Holder>, otherwise: ObjectFate| {
        let holder = match (holder, ending.leftover()) {
            (_, Some(reason @ StayReason::WorkerIsOld)) | (None, Some(reason)) => {
                without_object(reason)
            }
            (Some(holder), _) => holder,
            (None, None) => return otherwise,
        };
        let alike = by_name.entry(holder.object.clone()).or_default();
        let known = alike.iter().copied().find(|&index| holders[index].reason == holder.reason);
        ObjectFate::Stays(known.unwrap_or_else(|| {
            alike.push(holders.len());
            holders.push(holder);
            holders.len() - 1
        }))
    };
    let mut objects: Vec<_> = decisions.uncovered.iter().map(uncovered).collect();
    for (record, fate) in decisions.orphans() {
        let holder = if let Fate::Stay(stay) = fate { Some(holder_of(stay)) } else { None };
        objects.push(object(catalog, record, fate_of(holder, ObjectFate::WouldDelete)));
    }
    for PatchDecision { record, phase, hold } in &decisions.patches {
        let holder = hold.as_ref().map(|(holder, reason)| Holder {
            object: Some(catalog.name_of(holder)),
            ..without_object(reason.clone())
        });
        let entry = object(catalog, record, fate_of(holder, ObjectFate::WouldPatch));
        objects.push(ObjectResult { phase: Some(*phase), pool: None, ..entry });
    }
    (objects, holders)
}

fn object(catalog: &Catalog, record: &Record, fate: ObjectFate) -> ObjectResult {
    let (name, pool) = (catalog.name_of(record), record.pool().cloned());
    ObjectResult { name, phase: record.phase, pool, fate }
}

/// Its plural is unknown, since its group was never discovered. kubectl takes `kind.group` too.
fn uncovered(entry: &ListedObject) -> ObjectResult {
    let resource = ResourceName::new(&entry.kind.to_lowercase(), &entry.group).to_string().into();
    let kind = if entry.kind.is_empty() { "malformed entry" } else { &entry.kind }.into();
    let name = ObjectName { resource, kind, key: entry.key.clone() };
    ObjectResult { name, phase: None, pool: None, fate: ObjectFate::NotInPlan }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::select::world::World;

    #[test]
    fn orphans_share_their_holder_and_what_could_have_gone_blames_the_run() {
        let plan = "phases: [{resource: configmaps, match: ^old}]\n\
            references: [{from: nodes, to: configmaps, paths: [uses]}]";
        let mut world = World::with_plan(plan);
        for name in ["old-1", "old-2", "old-3"] {
            world.put("ConfigMap", name, json!({}));
        }
        world.put("Node", "node", json!({"uses": ["old-1", "old-3"]}));

        let ending = Ending::Interrupted(15);
        let (objects, holders) = orphans(&world.decisions(), &world.catalog, &ending);

        assert!(objects.iter().map(|object| object.fate).eq([0, 1, 0].map(ObjectFate::Stays)));
        assert!(
            holders
                .iter()
                .map(|holder| &holder.reason)
                .eq(&[StayReason::InUse, StayReason::RunEnded])
        );
    }
}
