//! The guard `data`: an orphan stays if its delete would destroy what no backup can bring back.

use std::collections::{HashMap, HashSet};

use super::contents::{Index, Item, items};
use crate::{
    config::plan::Allowance,
    decide::{GraphBuilder, Relation},
    model::{Detail, Record, StayReason, Uid},
    output::text,
};

const MOST_NAMED: usize = 10;

impl<'a> GraphBuilder<'a> {
    /// What is Terminating has been deleted already, so nothing is saved by holding it.
    fn guards_data_of(&self, record: &Record) -> bool {
        !record.is_terminating && !self.allows(record, Allowance::Data)
    }

    /// Claims, snapshots, volumes and contents go only if their data is seen to be retained.
    pub(in crate::decide) fn guard_own_data(&mut self) {
        let Self { snapshot, catalog, .. } = *self;
        let is_retained =
            |item: &Item<'_>| item.detail() == Some(&Detail::Storage { is_retained: true });
        let retained = items(snapshot).filter(is_retained).map(|item| item.name(catalog));
        let retained: HashSet<_> = retained.map(|name| (name.kind, name.key.name)).collect();
        let lacks = |kind: &str, name| !retained.contains(&(kind.into(), Clone::clone(name)));
        for orphan in snapshot.records() {
            let is_at_risk = match orphan.detail.as_deref() {
                Some(Detail::BoundClaim(volume)) => lacks("PersistentVolume", volume),
                Some(Detail::BoundSnapshot(content)) => lacks("VolumeSnapshotContent", content),
                Some(Detail::Storage { is_retained }) => !is_retained,
                _ => false,
            };
            if is_at_risk && self.guards_data_of(orphan) {
                self.hold(orphan, StayReason::HasData);
            }
        }
    }

    /// `going` is all that would go along with `orphan`.
    pub(in crate::decide) fn guard_data_in(
        &mut self,
        orphan: &'a Record,
        index: &Index<'a>,
        going: &[Item<'a>],
    ) {
        if !self.guards_data_of(orphan) {
            return;
        }
        if self.catalog.resource_of(orphan).name.is_crds() {
            self.guard_objects_of(orphan, index.objects_of(orphan));
        }
        if let Some(lost) = going.iter().find(|item| item.has_data() && item.is_meant_to_stay()) {
            self.hold(orphan, StayReason::DataGoesAlong(lost.name(self.catalog).into()));
        }
    }

    /// A CRD goes only if its objects go anyway: by a phase, or along with their owners.
    fn guard_objects_of(&mut self, crd: &Record, objects: &[Item<'a>]) {
        let Self { snapshot, catalog, plan, state, .. } = *self;
        let takes_along =
            |owner: &&Record| owner.phase.is_some_and(|phase| plan.phases[phase].takes_along());
        let orphans = snapshot.records().map(|record| &**record).filter(takes_along);
        let orphans: HashMap<_, _> = orphans.map(|orphan| (&orphan.uid, orphan)).collect();
        let was_deleted = |uid: &Uid| {
            let planned = state.deletes.planned.get(uid).filter(|_| !self.ids.contains_key(uid));
            planned.is_some_and(|owner| takes_along(&&**owner))
        };
        let (mut staying, mut owners_to_go_first) = (Vec::new(), Vec::new());
        for object in objects.iter().filter(|object| object.is_meant_to_stay()) {
            let owners = object.owners();
            if !owners.is_empty()
                && owners.iter().all(|uid| orphans.contains_key(uid) || was_deleted(uid))
            {
                owners_to_go_first.extend(owners.iter().filter_map(|uid| orphans.get(uid)));
            } else {
                staying.push(object.name(catalog));
            }
        }
        for &owner in owners_to_go_first.into_iter().filter(|owner: &&&Record| owner.uid != crd.uid)
        {
            self.add_use(owner, crd, Relation::Reference);
        }
        if !staying.is_empty() {
            self.hold(crd, StayReason::HasObjects(text::some_of(staying, MOST_NAMED).into()));
        }
    }
}
