//! What must be read again before an object is deleted.

use std::{
    collections::{BTreeSet, HashSet},
    rc::Rc,
};

use super::{Context, store::FEW_NAMESPACES};
use crate::{
    cluster::{Catalog, Scope},
    model::{KindId, Record},
};

/// Secrets that are read by name take a request each.
const FEW_NAMES: usize = 8;

#[derive(Default)]
pub struct Reads {
    /// The reads that must be fresh.
    pub near: Vec<Scope>,
    /// Reads that may be as old as one round: other namespaces, which matter only for `depends-on`,
    /// and Secrets that are read by name.
    pub far: Vec<Scope>,
}

pub fn reads_before_deleting<'r>(
    context: Context<'_>,
    held: impl Iterator<Item = &'r Rc<Record>>,
) -> Reads {
    let Context { catalog, plan, .. } = context;
    let held: HashSet<_> = held.map(|orphan| (orphan.kind, orphan.key.namespace.clone())).collect();
    let (kinds, namespaces): (BTreeSet<_>, BTreeSet<_>) = held.into_iter().unzip();
    let is_held_from_anywhere = namespaces.contains(&None) || plan.inventory.is_some();
    let Reads { mut near, mut far } = Reads::default();
    for scope in catalog.scopes(|user| kinds.iter().any(|&kind| can_hold(catalog, user, kind))) {
        if catalog.kinds[scope.kind].lists(&scope.namespace).len() > FEW_NAMES {
            far.push(scope);
        } else if is_held_from_anywhere || reaches_across_namespaces(context, scope.kind) {
            near.push(scope);
        } else if scope.namespace.is_some() {
            if namespaces.contains(&scope.namespace) { &mut near } else { &mut far }.push(scope);
        } else if namespaces.len() > FEW_NAMESPACES {
            near.push(scope);
        } else {
            near.extend(namespaces.iter().cloned().map(|namespace| Scope { namespace, ..scope }));
            let has_orphans = !catalog.kinds[scope.kind].phases.is_empty();
            far.extend(has_orphans.then_some(scope));
        }
    }
    Reads { near, far }
}

/// The reads that show whether these objects are still there.
pub fn scopes_of(catalog: &Catalog, records: &[Rc<Record>]) -> Vec<Scope> {
    let scope =
        |record: &Rc<Record>| Scope { kind: record.kind, namespace: record.key.namespace.clone() };
    let own: HashSet<_> = records.iter().map(scope).collect();
    match own.len() > FEW_NAMESPACES {
        true => catalog.scopes(|kind| own.iter().any(|scope| scope.kind == kind)),
        false => own.into_iter().collect(),
    }
}

/// Work is by far the longest list, so it is read only for a kind that work can hold.
fn can_hold(catalog: &Catalog, user: KindId, removed: KindId) -> bool {
    let (user, removed) = (&catalog.kinds[user], &catalog.kinds[removed]);
    !user.is_work()
        || user.is_in_plan()
        || removed.drained.is_none_or(|kind| kind.can_be_held_by_work)
}

fn reaches_across_namespaces(Context { catalog, plan, .. }: Context<'_>, user: KindId) -> bool {
    let kind = &catalog.kinds[user];
    let mut references =
        kind.references.iter().filter(|(_, to)| catalog.kinds[*to].resource.namespaced);
    !kind.resource.namespaced
        || kind.drained.is_some()
        || references.any(|&(index, _)| !plan.references[index].same_namespace)
}
