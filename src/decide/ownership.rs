//! How owners and their children hold each other, and which objects Kubernetes is deleting already.

use std::collections::HashMap;

use super::{
    GraphBuilder, Relation, Role,
    fates::{NodeId, Use},
};
use crate::{
    config::plan::Propagation,
    model::{OwnerLink, Record, StayReason},
};

impl GraphBuilder<'_> {
    pub(super) fn is_known_gone(&self, child: &Record, owner: &OwnerLink) -> bool {
        let was_read = owner.kind.is_some_and(|id| {
            let kind = &self.catalog.kinds[id];
            let namespace = child.key.namespace.clone().filter(|_| kind.resource.namespaced);
            kind.is_listed_in(&namespace) && self.snapshot.has_read_in(id, namespace)
        });
        (was_read && !self.ids.contains_key(&owner.uid)) || self.deleted_with(owner).is_some()
    }

    /// How the run has deleted this owner, if it has and the owner is gone.
    pub(super) fn deleted_with(&self, owner: &OwnerLink) -> Option<Propagation> {
        let planned = self.state.deletes.planned.get(&owner.uid)?;
        (!self.ids.contains_key(&owner.uid)).then_some(self.plan.phases[planned.phase?].propagation)
    }

    /// Finds the live objects that are Terminating, or that the garbage collector will delete.
    pub(super) fn mark_departing(&mut self) {
        let records: Vec<_> = self.snapshot.records().collect();
        let (mut children, mut owners_left) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        let mut departing = Vec::new();
        for (id, record) in records.iter().enumerate() {
            let node = &self.graph.nodes[id];
            // A replica that was created during the pass is not part of the pass, and must not hold
            // its owner.
            let is_live = node.role == Role::Live || node.reason == Some(StayReason::NextPass);
            let may_be_deleted =
                node.reason.as_ref().is_none_or(|why| *why == StayReason::NextPass);
            let has_let_go = |owner| self.deleted_with(owner) == Some(Propagation::Orphan);
            if !is_live || (may_be_deleted && record.is_terminating && !record.is_orphan()) {
                departing.push((id, is_live));
            } else if may_be_deleted
                && record.is_deleted_with_owner
                && !record.owners.iter().all(has_let_go)
            {
                let owners =
                    record.owners.iter().filter(|owner| !self.is_known_gone(record, owner));
                let owners: Vec<_> = owners.map(|owner| &owner.uid).collect();
                owners.iter().for_each(|&uid| children.entry(uid).or_default().push(id));
                owners_left.insert(id, owners.len());
                departing.extend(owners.is_empty().then_some((id, true)));
            }
        }
        let mut cascade = Vec::new();
        while let Some((id, departs)) = departing.pop() {
            if departs {
                let node = &mut self.graph.nodes[id];
                (node.role, node.reason) = (Role::Departing, None);
            }
            let own = children.get(&records[id].uid).filter(|_| self.takes_children(records[id]));
            for &child in own.into_iter().flatten() {
                cascade.push(Use { user: id, used: child, relation: Relation::Controller });
                owners_left.entry(child).and_modify(|left| *left -= 1);
                departing.extend((owners_left[&child] == 0).then_some((child, true)));
            }
        }
        // If its owner stays after all, so does the child.
        self.graph.uses.extend(cascade.into_iter().filter(|edge| owners_left[&edge.used] == 0));
    }

    pub(super) fn add_owners_of(&mut self, user: NodeId, child: &Record, records: &[&Record]) {
        for &used in child.owners.iter().filter_map(|owner| self.ids.get(&owner.uid)) {
            // A kept child also keeps a live owner of a phase's kind, and so all that this owner
            // uses.
            let counts = self.graph.nodes[used].role != Role::Live
                || !self.catalog.kinds[records[used].kind].phases.is_empty();
            if counts && (child.is_orphan() || self.takes_children(records[used])) {
                self.graph.uses.push(Use { user, used, relation: Relation::Owner });
            }
        }
    }

    fn takes_children(&self, owner: &Record) -> bool {
        let propagation = owner.phase.map(|phase| self.plan.phases[phase].propagation);
        match owner.is_terminating {
            true => !owner.has_finalizer("orphan"),
            false => propagation != Some(Propagation::Orphan),
        }
    }
}
