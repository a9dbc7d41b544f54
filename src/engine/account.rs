//! Works out the result of a run from its journal and its last read.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
    time::Duration,
};

use super::{Ending, Engine, Extension, Holder, ObjectFate, ObjectResult, RunResult};
use crate::{
    config::plan::Inventory,
    decide::{Fate, Relation, Stay},
    model::{ObjectName, Record, ResourceName, StayReason},
    select::{Decisions, PassState, PatchDecision},
    store::{Catalog, Entry},
};

impl Engine<'_> {
    pub(super) fn result(&self, ending: Ending) -> RunResult {
        let super::Context { settings, plan, budget, catalog, .. } = self.context;
        let (enough_time, decisions) = (self.enough_time(), self.next_decisions());
        let (mut objects, holders) = orphans(&decisions, catalog, self.extension, &ending);
        let gone =
            self.journal.planned.values().filter(|one| self.last_seen().latest(one).is_none());
        objects.extend(gone.map(|record| object(catalog, record, ObjectFate::Deleted)));
        let unsettled: HashSet<_> =
            decisions.patches.iter().map(|one| (&one.record.uid, one.phase)).collect();
        for (record, phases) in self.pass.patched.values() {
            let settled =
                phases.iter().filter(|&&phase| !unsettled.contains(&(&record.uid, phase)));
            let patched = |&phase| ObjectResult {
                phase: Some(phase),
                group: None,
                ..object(catalog, record, ObjectFate::Patched)
            };
            objects.extend(settled.map(patched));
        }
        objects.sort_by(|a, b| (a.phase, &a.name.key).cmp(&(b.phase, &b.name.key)));
        let resources = plan.phases.iter().map(|phase| phase.resource.to_string());
        let mut result = RunResult {
            exit_code: ending.exit_code(settings.fail_on_residue && !decisions.is_clean()),
            run: self.backup.run().to_owned(),
            elapsed: budget.elapsed(),
            phases: resources.zip(self.journal.phase_times.iter().copied()).collect(),
            warnings: self.warnings(&ending, &objects),
            backup: self.backup.location(),
            backup_bytes: self.backup.saved_bytes().max(self.journal.previewed_backup),
            enough_time,
            objects,
            holders,
            ..RunResult::unstarted(&plan.name, ending)
        };
        self.extension.add_to_result(self, &decisions, &mut result);
        result
    }

    fn enough_time(&self) -> Duration {
        let super::Context { settings, plan, budget, .. } = self.context;
        let decisions = self.decide(&PassState::default(), false);
        let ungrouped = decisions.to_remove().filter(|record| record.group().is_none()).count();
        let graces = settings.finalizer_grace * plan.phases.len().min(2) as u32;
        let groups = self.extension.time_needed(self, &decisions);
        budget.timeout_for(groups + self.pace.cautious().for_removal(ungrouped) + graces)
    }

    fn warnings(&self, ending: &Ending, objects: &[ObjectResult]) -> Vec<String> {
        let mut warnings = [&self.context.catalog.warnings[..], &self.journal.warnings].concat();
        if let Ending::NotUpgraded(why) = ending {
            warnings.insert(0, why.clone());
        }
        if let Some(Inventory { namespace, name, .. }) = &self.context.plan.inventory
            && self.last_seen().inventory.is_none()
            && matches!(ending, Ending::Verified { .. } | Ending::Previewed)
        {
            warnings.push(format!(
                "the inventory {namespace}/{name} does not exist, so the plan selects nothing"
            ));
        }
        for (index, phase) in self.context.plan.phases.iter().enumerate() {
            if let Some((_, contents)) = phase.wide_effect()
                && objects.iter().any(|object| object.phase == Some(index) && object.goes())
            {
                warnings.push(format!("{contents} goes with it, with no rule and no backup"));
            }
        }
        warnings.extend(self.context.catalog.absent_groups.iter().map(|group| {
            format!("the cluster does not serve the API group {group}, so it has no such objects")
        }));
        warnings.dedup();
        warnings
    }
}

impl ObjectResult {
    pub fn goes(&self) -> bool {
        matches!(self.fate, ObjectFate::Deleted | ObjectFate::WouldDelete)
    }
}

/// The orphans that are still there, and the few things that hold them.
fn orphans(
    decisions: &Decisions,
    catalog: &Catalog,
    extension: &dyn Extension,
    ending: &Ending,
) -> (Vec<ObjectResult>, Vec<Holder>) {
    let own_doing =
        |reason: StayReason| Holder { object: None, keeps: reason.is_on_purpose(), reason };
    let holder_of = |stay: Stay| {
        let (holder, reason) = decisions.holder(stay);
        let reason = match (reason, stay.relation) {
            (Some(reason @ (StayReason::NoTime | StayReason::NextPass)), _) => {
                return own_doing(reason.clone());
            }
            (reason, Some(Relation::Phase)) => {
                StayReason::UnfinishedPhase(reason.cloned().map(Rc::new))
            }
            (Some(reason), _) => reason.clone(),
            (None, Some(Relation::GuardedReference)) => StayReason::InUseByGuard,
            (None, Some(Relation::Owner)) => StayReason::OwnedByOrphan,
            (None, how) => extension.explain(holder, how).map_or(StayReason::InUse, Into::into),
        };
        Holder { object: Some(catalog.name_of(holder)), reason, keeps: stay.kept }
    };
    let (mut holders, mut by_name) = (Vec::<Holder>::new(), BTreeMap::<_, Vec<usize>>::new());
    let mut fate_of = |holder: Option<Holder>, otherwise: ObjectFate| {
        let holder = match (holder, ending.leftover()) {
            (_, Some(reason @ StayReason::WorkerIsOld)) | (None, Some(reason)) => own_doing(reason),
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
            ..own_doing(reason.clone())
        });
        let entry = object(catalog, record, fate_of(holder, ObjectFate::WouldPatch));
        objects.push(ObjectResult { phase: Some(*phase), group: None, ..entry });
    }
    (objects, holders)
}

fn object(catalog: &Catalog, record: &Record, fate: ObjectFate) -> ObjectResult {
    let (name, group) = (catalog.name_of(record), record.group().cloned());
    ObjectResult { name, phase: record.phase, group, fate }
}

/// Its plural is unknown, since its group was never discovered. kubectl takes `kind.group` too.
fn uncovered(entry: &Entry) -> ObjectResult {
    let resource = ResourceName::new(&entry.kind.to_lowercase(), &entry.group).to_string().into();
    let kind = if entry.kind.is_empty() { "malformed entry" } else { &entry.kind }.into();
    let name = ObjectName { resource, kind, key: entry.key.clone() };
    ObjectResult { name, phase: None, group: None, fate: ObjectFate::NotInPlan }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{engine::NoExtension, select::world::World};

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
        let (objects, holders) = orphans(&world.decisions(), &world.catalog, &NoExtension, &ending);

        assert!(objects.iter().map(|object| object.fate).eq([0, 1, 0].map(ObjectFate::Stays)));
        assert!(
            holders.iter().map(|one| &one.reason).eq(&[StayReason::InUse, StayReason::RunEnded])
        );
    }
}
