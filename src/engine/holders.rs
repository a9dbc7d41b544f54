//! What must be read again before an object is deleted.

use std::{
    collections::{BTreeSet, HashSet},
    rc::Rc,
};

use super::{Context, Engine, Halt};
use crate::{model::Record, select::Decisions, store::Scope};

/// Past this many namespaces, one list of the whole cluster is cheaper than one of each.
const FEW_NAMESPACES: usize = 4;

impl Engine<'_> {
    /// Decides on a new read of everything that could hold these objects.
    pub(super) async fn refresh_holders_of(
        &mut self,
        held: impl Iterator<Item = &Rc<Record>>,
    ) -> Result<Decisions, Halt> {
        let Context { catalog, settings, plan, .. } = self.context;
        let held: HashSet<_> = held.map(|one| (one.kind, one.key.namespace.clone())).collect();
        let (kinds, namespaces): (BTreeSet<_>, BTreeSet<_>) = held.into_iter().unzip();
        let can_hold = |user| kinds.iter().any(|&kind| self.extension.can_hold(user, kind));
        let is_held_from_anywhere = namespaces.contains(&None) || plan.inventory.is_some();
        let (mut near, mut far) = (Vec::new(), Vec::new());
        for scope in catalog.scopes(can_hold) {
            if is_held_from_anywhere || self.reaches_across_namespaces(&scope) {
                near.push(scope);
            } else if scope.namespace.is_some() {
                if namespaces.contains(&scope.namespace) { &mut near } else { &mut far }
                    .push(scope);
            } else if namespaces.len() > FEW_NAMESPACES {
                near.push(scope);
            } else {
                near.extend(namespaces.iter().map(|one| Scope { namespace: one.clone(), ..scope }));
                let has_orphans = !catalog.kinds[scope.kind].phases.is_empty();
                far.extend(has_orphans.then_some(scope));
            }
        }
        // Other namespaces matter only for `depends-on`, so their read may be as old as a round.
        let read = self.store.read_if_older(&far, self.pace.longest_round()).await;
        read.map_err(|error| Halt::from_read(error, settings))?;
        self.refresh(&near).await
    }

    /// The reads that show whether these objects are still there.
    pub(super) fn scopes_of(&self, records: &[Rc<Record>]) -> Vec<Scope> {
        let scope =
            |one: &Rc<Record>| Scope { kind: one.kind, namespace: one.key.namespace.clone() };
        let own: HashSet<_> = records.iter().map(scope).collect();
        match own.len() > FEW_NAMESPACES {
            true => self.context.catalog.scopes(|kind| own.iter().any(|one| one.kind == kind)),
            false => own.into_iter().collect(),
        }
    }

    fn reaches_across_namespaces(&self, scope: &Scope) -> bool {
        let Context { catalog, plan, .. } = self.context;
        let kind = &catalog.kinds[scope.kind];
        let mut references =
            kind.references.iter().filter(|(_, to)| catalog.kinds[*to].resource.namespaced);
        !kind.resource.namespaced
            || kind.is_for_drain
            || references.any(|&(index, _)| !plan.references[index].same_namespace)
    }
}
