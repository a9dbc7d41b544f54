//! The engine's extension for Kueue: a pool is stopped and drained before it is removed.
//!
//! A pool is one ClusterQueue with its LocalQueues. A wave is the pools that are drained together.

mod advice;
mod drain;
mod estimates;
mod evict;
mod facts;
mod forwarding;
mod graph;
mod parse;
mod patches;
mod pods;
mod pool_results;
mod pools;
mod removal;
mod resume;
mod stop;
#[cfg(test)]
mod tests;
mod waves;
mod words;
mod work;
#[cfg(test)]
mod world;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    rc::Rc,
    time::Duration,
};

use async_trait::async_trait;
use serde_json::Value;

use self::{estimates::DrainPace, forwarding::Forwarding, pools::Pools};
use crate::{
    config::{Busy, Plan, Settings},
    decide::Relation,
    engine::{Engine, Extension, Halt, RunResult},
    model::{Explanation, Facts, Key, KindId, Metadata, Record, Uid},
    select::{Decisions, GraphBuilder},
    store::Catalog,
};

pub struct Kueue<'a> {
    plan: &'a Plan,
    settings: &'a Settings,
    catalog: &'a Catalog,
    kinds: Kinds,

    progress: RefCell<Progress>,
    forwarding: RefCell<Forwarding>,
    pods: RefCell<pods::Pods>,
}

#[derive(Clone, Copy)]
struct Kinds {
    local_queues: KindId,
    cluster_queues: KindId,
    workloads: KindId,
    cohorts: Option<KindId>,
    flavors: Option<KindId>,
}

#[derive(Default)]
struct Progress {
    /// The pools that this pass has stopped and seen empty.
    cleared: HashSet<Rc<str>>,
    /// The LocalQueues of every pool that was cleared.
    local_queues: BTreeMap<Key, Rc<Record>>,
    /// Each Workload with its pool. It is noted beforehand, since an evicted Pod takes it along.
    evicted: BTreeMap<Uid, (Rc<Record>, Rc<str>)>,
    has_deactivated: bool,
    pace: DrainPace,
}

impl<'a> Kueue<'a> {
    /// `None` if the plan drains nothing, or the cluster has no Kueue.
    pub fn new(plan: &'a Plan, settings: &'a Settings, catalog: &'a Catalog) -> Option<Self> {
        let find = |plural| catalog.find(&plan.drain()?.resource(plural));
        let kinds = Kinds {
            local_queues: find("localqueues")?,
            cluster_queues: find("clusterqueues")?,
            workloads: find("workloads")?,
            cohorts: find("cohorts"),
            flavors: find("resourceflavors"),
        };
        let (progress, forwarding, pods) = Default::default();
        Some(Self { plan, settings, catalog, kinds, progress, forwarding, pods })
    }

    fn pools(&self, engine: &Engine<'_>, decisions: &Decisions) -> Pools {
        Pools::of(engine.last_seen(), self.kinds).with(decisions)
    }
}

#[async_trait(?Send)]
impl Extension for Kueue<'_> {
    fn inspect(
        &self,
        kind: KindId,
        metadata: &Metadata,
        json: &str,
        object: &mut Value,
    ) -> serde_json::Result<Option<Box<dyn Facts>>> {
        let Some(facts) = self.parse(kind, metadata, json)? else { return Ok(None) };
        facts.undo_own_stop(object);
        Ok(Some(Box::new(facts)))
    }

    fn add_to_graph(&self, graph: &mut GraphBuilder<'_>, in_pass: bool) {
        self.add_pools(graph, in_pass);
    }

    /// Workloads are the longest list by far. They have no way to hold a Cohort, and a new
    /// reservation on a flavor takes a queue that names the flavor, which holds it already.
    fn can_hold(&self, user: KindId, removed: KindId) -> bool {
        user != self.kinds.workloads
            || self.catalog.kinds[user].is_in_plan()
            || ![self.kinds.cohorts, self.kinds.flavors].contains(&Some(removed))
    }

    fn drained(&self, engine: &Engine<'_>, decisions: &Decisions) -> Vec<Rc<Record>> {
        let pools = self.pools(engine, decisions);
        let evicted =
            pools.going().flat_map(|pool| &pool.running).filter(|_| self.settings.busy.evicts());
        pools.going().flat_map(|pool| &pool.queue).chain(evicted).cloned().collect()
    }

    fn time_needed(&self, engine: &Engine<'_>, decisions: &Decisions) -> Duration {
        waves::time_needed(&self.pools(engine, decisions), &self.estimates(engine).cautious())
    }

    async fn start(&self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        self.start_forwarding(engine).await
    }

    async fn before_pass(&self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        self.progress.borrow_mut().cleared.clear();
        // A pool that was given up because of its work gets another chance once the work has left.
        let pools = Pools::of(engine.last_seen(), self.kinds);
        for part in pools.iter().filter(|pool| pool.is_empty()).flat_map(|pool| pool.parts().next())
        {
            engine.try_again(part, &[words::STILL_BUSY, words::STOP_UNCONFIRMED]);
        }
        if self.settings.busy == Busy::Move {
            self.hold_back_what_cannot_move(engine).await
        } else {
            Ok(false)
        }
    }

    async fn before_phase(&self, engine: &mut Engine<'_>, phase: usize) -> Result<(), Halt> {
        match self.pool_phases().filter(|phases| *phases.start() == phase) {
            Some(phases) => self.remove_pools(engine, phases).await,
            None => Ok(()),
        }
    }

    fn is_cleared(&self, pool: &str) -> bool {
        self.progress.borrow().cleared.contains(pool)
    }

    async fn finish(&self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        let forwarded = self.finish_forwarding(engine).await;
        self.read_pods_for_the_report(engine).await;
        if let Some(warning) = self.flavors_without_nodes(engine).await {
            engine.warn(warning);
        }
        forwarded
    }

    async fn shut_down(&self, engine: &mut Engine<'_>) -> Vec<String> {
        self.resume_everything(engine).await
    }

    fn explain(&self, holder: &Record, relation: Option<Relation>) -> Option<Explanation> {
        holder
            .reserved_in()
            .map(|queue| words::reservation(queue))
            .or((relation == Some(Relation::Lending)).then(words::borrows))
    }

    fn add_to_result(&self, engine: &Engine<'_>, decisions: &Decisions, result: &mut RunResult) {
        result.work = self.work(engine, decisions, &result.ending);
        self.add_pool_results(engine.last_seen(), result);
    }
}
