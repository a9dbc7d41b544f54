//! What pools, reservations and borrowing add to the graph.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    Kueue,
    pools::{Pool, Pools},
    words,
};
use crate::{
    config::Busy,
    decide::{Relation, Role},
    engine::Extension,
    model::{Key, StayReason},
    select::GraphBuilder,
    store::Snapshot,
};

impl Kueue<'_> {
    pub(super) fn add_pools(&self, graph: &mut GraphBuilder<'_>, in_pass: bool) {
        let pools = Pools::of(graph.snapshot, self.kinds);
        for pool in pools.iter() {
            self.add_pool(graph, pool, in_pass && self.is_cleared(&pool.name));
        }
        self.add_borrowing(graph);
    }

    fn add_pool(&self, graph: &mut GraphBuilder<'_>, pool: &Pool, is_cleared: bool) {
        graph.add_group(pool.parts().chain(&pool.running).map(Rc::as_ref), Relation::Member);
        if let Some(queue) = &pool.queue {
            let unlinked = pool.local_queues.iter().filter(|one| !one.refers_to(queue));
            unlinked.for_each(|one| graph.add_use(one, queue, Relation::Reference));
        }
        let will_drain = !is_cleared && pool.queue.as_ref().is_some_and(|queue| queue.is_orphan());
        for record in &pool.running {
            if will_drain && !record.is_orphan() {
                graph.node(record).role = Role::Leaving;
            }
            let snapshot = graph.snapshot;
            let flavors = record.workload().into_iter().flat_map(|workload| &workload.flavors);
            let flavors =
                flavors.filter_map(|name| snapshot.get(self.kinds.flavors?, &Key::new(None, name)));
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
        if self.settings.busy == Busy::Skip
            && has_work
            && !reason.as_ref().is_some_and(StayReason::is_on_purpose)
        {
            *reason = Some(words::skipped().into());
        } else if is_cleared && !(pool.is_stopped() && pool.is_empty()) {
            reason.get_or_insert(StayReason::NextPass);
        }
    }

    /// Queues in one Cohort tree that name the same flavor can each live on the other's quota.
    fn add_borrowing(&self, graph: &mut GraphBuilder<'_>) {
        let mut sharers = BTreeMap::<_, Vec<_>>::new();
        for record in graph.snapshot.of_kind(self.kinds.cluster_queues) {
            if let Some(queue) = record.cluster_queue()
                && let Some(cohort) = &queue.cohort
            {
                let tree = self.root_of(graph.snapshot, cohort);
                for flavor in &queue.flavors {
                    sharers.entry((tree.clone(), flavor)).or_default().push(&**record);
                }
            }
        }
        // A Cohort lends its own quota too, but borrows nothing, so it holds no queue in return.
        let snapshot = graph.snapshot;
        for record in self.kinds.cohorts.into_iter().flat_map(|kind| snapshot.of_kind(kind)) {
            for flavor in record.cohort().into_iter().flat_map(|cohort| &cohort.lent_flavors) {
                let borrowers = sharers.get(&(self.root_of(snapshot, &record.key.name), flavor));
                borrowers
                    .into_iter()
                    .flatten()
                    .for_each(|queue| graph.add_use(queue, record, Relation::Lending));
            }
        }
        sharers.into_values().for_each(|all| graph.add_group(all.into_iter(), Relation::Lending));
    }

    /// The root of a Cohort's tree. A Cohort need not exist to be named, and parents may form a loop.
    fn root_of(&self, snapshot: &Snapshot, cohort: &Rc<str>) -> Rc<str> {
        let parent_of = |name: &str| {
            snapshot.get(self.kinds.cohorts?, &Key::new(None, name))?.cohort()?.parent.clone()
        };
        let mut path = vec![cohort.clone()];
        while let Some(parent) = parent_of(&path[path.len() - 1]) {
            if let Some(start) = path.iter().position(|name| *name == parent) {
                return BTreeSet::from_iter(path.drain(start..)).pop_first().unwrap_or(parent);
            }
            path.push(parent);
        }
        path.pop().unwrap_or_else(|| cohort.clone())
    }
}
