//! The guard `controlled`: an orphan is deleted only if its controller is too, or is known to be gone.

use crate::{
    config::plan::Allowance,
    decide::{
        GraphBuilder, Relation, Role,
        fates::{NodeId, Use},
    },
    model::{Record, StayReason},
};

impl GraphBuilder<'_> {
    pub(in crate::decide) fn guard_controlled(&mut self, id: NodeId, record: &Record) {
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
                _ => self.hold(record, StayReason::Controlled(name.clone())),
            }
        }
    }
}
