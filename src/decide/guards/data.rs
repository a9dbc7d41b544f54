//! The guard `data`: an orphan stays if its delete would destroy what no backup can bring back.
//!
//! - A bound claim, a volume, a volume snapshot or its content is residue, unless its reclaim
//!   policy or `deletionPolicy` is seen to be `Retain`.
//! - An owner or a Namespace is residue if deleting it would delete a bound claim, whatever the
//!   policy. So is a Namespace with a snapshot. A Pod's ephemeral claim does not count.
//! - A CRD is kept while it has objects that are neither orphans nor owned by orphans. A CRD that
//!   serves no version is residue.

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
    /// A Terminating object has been deleted already, so holding it saves nothing.
    fn guards_data_of(&self, record: &Record) -> bool {
        !record.is_terminating && !self.allows(record, Allowance::Data)
    }

    /// Claims, snapshots, volumes and contents are deleted only if their data is seen to be
    /// retained.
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

    /// `cascade` is all that Kubernetes would delete with `orphan`.
    pub(in crate::decide) fn guard_data_in(
        &mut self,
        orphan: &'a Record,
        index: &Index<'a>,
        cascade: &[Item<'a>],
    ) {
        if !self.guards_data_of(orphan) {
            return;
        }
        if self.catalog.resource_of(orphan).name.is_crds() {
            self.guard_objects_of(orphan, index.objects_of(orphan));
        }
        if let Some(lost) =
            cascade.iter().find(|item| item.has_data() && item.is_live_and_unselected())
        {
            self.hold(orphan, StayReason::CascadesToData(lost.name(self.catalog).into()));
        }
    }

    /// A CRD is deleted only if its objects are deleted anyway: by a phase, or with their owners.
    fn guard_objects_of(&mut self, crd: &Record, objects: &[Item<'a>]) {
        let Self { snapshot, catalog, plan, state, .. } = *self;
        let cascades =
            |owner: &&Record| owner.phase.is_some_and(|phase| plan.phases[phase].cascades());
        let orphans = snapshot.records().map(|record| &**record).filter(cascades);
        let orphans: HashMap<_, _> = orphans.map(|orphan| (&orphan.uid, orphan)).collect();
        let was_deleted = |uid: &Uid| {
            let planned = state.deletes.planned.get(uid).filter(|_| !self.ids.contains_key(uid));
            planned.is_some_and(|owner| cascades(&&**owner))
        };
        let (mut staying, mut owners_to_go_first) = (Vec::new(), Vec::new());
        for object in objects.iter().filter(|object| object.is_live_and_unselected()) {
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
