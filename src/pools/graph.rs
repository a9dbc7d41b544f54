//! What pools, reservations and borrowing add to the graph.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{Pool, Queues};
use crate::{
    config::Busy,
    decide::{Relation, Role},
    model::{StayReason, kueue::KueueKind},
    select::GraphBuilder,
};

pub fn add_to_graph(graph: &mut GraphBuilder<'_>, queues: Queues<'_>, in_pass: bool) {
    for pool in queues.pools().iter() {
        add_pool(graph, queues, pool, in_pass && graph.pass.cleared_pools.contains(&pool.name));
    }
    add_borrowing(graph, queues);
}

fn add_pool(graph: &mut GraphBuilder<'_>, queues: Queues<'_>, pool: &Pool, is_cleared: bool) {
    graph.add_group(pool.parts().chain(&pool.running).map(Rc::as_ref), Relation::Member);
    if let Some(queue) = &pool.queue {
        let unlinked = pool.local_queues.iter().filter(|local| !local.refers_to(queue));
        unlinked.for_each(|local| graph.add_use(local, queue, Relation::Reference));
    }
    let will_drain = !is_cleared && pool.queue.as_ref().is_some_and(|queue| queue.is_orphan());
    for record in &pool.running {
        if will_drain && !record.is_orphan() {
            graph.node(record).role = Role::ToBeDrained;
        }
        let flavors = record.workload().into_iter().flat_map(|workload| &workload.flavors);
        let flavors = flavors.filter_map(|name| queues.named(KueueKind::Flavor, name));
        flavors
            .chain(&pool.queue)
            .for_each(|used| graph.add_use(record, used, Relation::Reference));
    }
    let Some(part) = pool.parts().find(|part| part.is_orphan()) else { return };
    // A live part that is Terminating may never go, and then the drain would have been in vain.
    for live in pool.parts().filter(|part| !part.is_orphan()) {
        graph.node(live).role = Role::Live;
    }
    let has_work = pool.work().next().is_some();
    let reason = &mut graph.node(part).reason;
    if queues.settings.busy == Busy::Skip
        && has_work
        && !reason.as_ref().is_some_and(StayReason::is_on_purpose)
    {
        *reason = Some(StayReason::Skipped);
    } else if is_cleared && !(pool.is_stopped() && pool.is_empty()) {
        reason.get_or_insert(StayReason::NextPass);
    }
}

/// Queues in one Cohort tree that name the same flavor can each live on the other's quota.
fn add_borrowing(graph: &mut GraphBuilder<'_>, queues: Queues<'_>) {
    let mut sharers = BTreeMap::<_, Vec<_>>::new();
    for record in queues.all(KueueKind::ClusterQueue) {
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
                .for_each(|queue| graph.add_use(queue, record, Relation::Lending));
        }
    }
    sharers.into_values().for_each(|all| graph.add_group(all.into_iter(), Relation::Lending));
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
