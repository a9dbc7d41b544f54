//! What pools, reservations and borrowing add to the graph.
//!
//! A Workload with a reservation uses its queue and flavors. A queue uses the queues and Cohorts
//! that it can borrow from. A queue that is held holds its whole pool, its Cohort and its flavors.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{Pool, Queues};
use crate::{
    config::Busy,
    decide::{GraphBuilder, Relation, Role},
    kueue::objects::{Hold, IN_USE_FINALIZER, KueueKind},
    model::{Record, StayReason},
};

pub fn add_to_graph(graph: &mut GraphBuilder<'_>, queues: Queues<'_>, in_pass: bool) {
    let pools = queues.pools();
    let is_finishing = |record: &Record| {
        record.cluster_queue().is_some()
            && pools.get(&record.key.name).is_some_and(|pool| pool.is_finishing)
    };
    if pools.iter().any(|pool| pool.is_finishing) {
        // Such a queue admits nothing any more, so it needs no Cohort and lends to nobody.
        graph.drop_uses(|user, used| is_finishing(user) && used.cohort().is_some());
    }
    let recreated: BTreeSet<_> = queues
        .all(KueueKind::LocalQueue)
        .filter(|own| queues.is_recreated(own))
        .map(|own| &own.uid)
        .collect();
    if !recreated.is_empty() {
        graph.drop_uses(|user, _| recreated.contains(&user.uid));
    }
    for pool in pools.iter() {
        let is_cleared = in_pass && queues.state.pass.cleared_pools.contains(&pool.name);
        add_members(graph, queues, pool, is_cleared);
        add_reason(graph, queues, pool, is_cleared);
    }
    add_borrowing(graph, queues, is_finishing);
}

fn add_members(graph: &mut GraphBuilder<'_>, queues: Queues<'_>, pool: &Pool, is_cleared: bool) {
    // Work that is handed over does not hold its queue, unless the plan selects it or it has a
    // marker.
    let holding = pool.running.iter();
    let holding =
        holding.filter(|work| !pool.is_handed_over || work.is_orphan() || work.reason.is_some());
    if !pool.is_finishing {
        graph.add_group(pool.parts().chain(holding.clone()).map(Rc::as_ref), Relation::Member);
    }
    let flavors_of = |work: &Record| {
        let names = work.workload().into_iter().flat_map(|workload| &workload.flavors);
        Vec::from_iter(names.filter_map(|name| queues.named(KueueKind::Flavor, name)))
    };
    if let Some(queue) = &pool.queue {
        let unlinked = pool.local_queues.iter().filter(|local| !local.refers_to(queue));
        unlinked.for_each(|local| graph.add_use(local, queue, Relation::Reference));
        let in_use =
            pool.reservations().filter(|_| pool.is_handed_over).flat_map(|work| flavors_of(work));
        in_use.for_each(|flavor| graph.add_use(queue, flavor, Relation::Reference));
    }
    let will_drain = !is_cleared && pool.queue.as_ref().is_some_and(|queue| queue.is_orphan());
    for record in holding {
        if will_drain && !pool.is_handed_over && !record.is_orphan() {
            graph.node(record).role = Role::ToBeDrained;
        }
        for used in flavors_of(record).into_iter().chain(&pool.queue) {
            graph.add_use(record, used, Relation::Reference);
        }
    }
}

/// The reason for which the pool as a whole stays, if it has one.
fn add_reason(graph: &mut GraphBuilder<'_>, queues: Queues<'_>, pool: &Pool, is_cleared: bool) {
    let Some(part) = pool.parts().find(|part| part.is_orphan()) else { return };
    // A live part that is Terminating may never disappear, and then the drain would have been
    // wasted.
    for live in pool.parts().filter(|part| !part.is_orphan()) {
        graph.node(live).role = Role::Live;
    }
    let reason = &mut graph.node(part).reason;
    if reason.as_ref().is_some_and(StayReason::is_on_purpose) {
        return;
    }
    let is_busy_handover = pool.is_handed_over && pool.reservations().next().is_some();
    if pool.is_finishing {
        *reason = Some(Hold::Finishing.into());
    } else if is_busy_handover && !part.has_finalizer(IN_USE_FINALIZER) {
        *reason = Some(Hold::NoFinalizer.into());
    } else if queues.settings.busy == Busy::Skip && pool.work().next().is_some() {
        *reason = Some(Hold::Skipped.into());
    } else if is_cleared && !(pool.is_stopped() && pool.is_clear()) {
        reason.get_or_insert(StayReason::NextPass);
    }
}

/// Queues in one Cohort tree that name the same flavor can each borrow the other's quota.
fn add_borrowing(
    graph: &mut GraphBuilder<'_>,
    queues: Queues<'_>,
    is_finishing: impl Fn(&Record) -> bool,
) {
    let mut sharers = BTreeMap::<_, Vec<_>>::new();
    for record in queues.all(KueueKind::ClusterQueue).filter(|queue| !is_finishing(queue)) {
        if let Some(queue) = record.cluster_queue()
            && let Some(cohort) = &queue.cohort
        {
            let tree = root_of(queues, cohort);
            for flavor in &queue.flavors {
                sharers.entry((tree.clone(), flavor)).or_default().push(&**record);
            }
        }
    }
    // A Cohort lends its own quota too, but borrows nothing, so it holds no queue in return.
    for record in queues.all(KueueKind::Cohort) {
        for flavor in record.cohort().into_iter().flat_map(|cohort| &cohort.lent_flavors) {
            let borrowers = sharers.get(&(root_of(queues, &record.key.name), flavor));
            borrowers
                .into_iter()
                .flatten()
                .for_each(|queue| graph.add_use(queue, record, Relation::Sharing));
        }
    }
    sharers.into_values().for_each(|all| graph.add_group(all.into_iter(), Relation::Sharing));
}

/// The root of a Cohort's tree. A Cohort need not exist to be named, and parents may form a loop.
fn root_of(queues: Queues<'_>, cohort: &Rc<str>) -> Rc<str> {
    let parent_of = |name: &str| queues.named(KueueKind::Cohort, name)?.cohort()?.parent.clone();
    let mut path = vec![cohort.clone()];
    while let Some(parent) = parent_of(&path[path.len() - 1]) {
        if let Some(start) = path.iter().position(|name| *name == parent) {
            return BTreeSet::from_iter(path.drain(start..)).pop_first().unwrap_or(parent);
        }
        path.push(parent);
    }
    path.pop().unwrap_or_else(|| cohort.clone())
}
