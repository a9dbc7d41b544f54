//! Watches the work that still runs in a deleted queue, and moves stalled work to the successor.
//!
//! Work is stalled if one of its Pods cannot start, and its flavor is gone or matches nodes only by
//! lent labels. That happens on a cordoned Node, and to a StatefulSet once a restart of Kueue has
//! released its flavor.
//!
//! It is moved only if the run sees that none of it runs. For kinds other than a Job, a StatefulSet
//! or Pods, every Pod must be waiting. A Job keeps its finished indexes. MultiKueue's remote work
//! is never moved.

use std::{collections::HashMap, rc::Rc};

use tokio::time::Instant;

use super::{
    Engine,
    loans::Loans,
    move_check,
    nodes::{flavors_with_nodes, read_flavors},
    objects::{Hold, KueueKind},
    patches,
    pods::read_placements,
    pools::{Flavors, OldWork, Placement, Placements, Pods, Pool, Pools, Queues, route},
    resume::reactivate,
};
use crate::{
    cluster::Waiting,
    config::Busy,
    decide::Fate,
    engine::{Context, Failed, Halt},
    model::{Record, StayReason, Uid},
    output::text,
};

/// A write can meet a change, and another run can activate a Workload too early.
const MOST_ROUNDS: usize = 3;

#[derive(Default)]
pub struct Handover {
    /// Each stalled Workload, with the reason.
    pub stalled: HashMap<Uid, Rc<str>>,
    /// What would keep old or pending work from running in its new queue.
    pub obstacles: HashMap<Uid, Vec<String>>,
    /// The flavors that were read to find the obstacles.
    pub flavors: Rc<Flavors>,
    pub loans: Loans,
    /// The stalled work that can be moved without interrupting a Pod.
    pub stalled_to_move: OldWork,
    pub sent: OldWork,
    /// The orphans that were seen to stay only for running work.
    finishing: Vec<Rc<Record>>,
    /// The cluster's count of writes at the last review.
    reviewed_after: Option<u64>,
}

impl Handover {
    /// Call it after the read that verifies the removal.
    pub fn note_finishing(&mut self, engine: &Engine<'_>) {
        if engine.context.settings.busy == Busy::Handover {
            let decisions = engine.decisions();
            let is_finishing = |fate| matches!(fate, Fate::Stay(stay) if decisions.holder(stay).1.is_some_and(StayReason::is_finishing));
            let held = decisions.orphans().filter(|&(_, fate)| is_finishing(fate));
            self.finishing = held.map(|(orphan, _)| orphan.clone()).collect();
        }
    }

    /// The queues and flavors whose work has ended since then. They stay `finishing`, and do not
    /// turn into residue.
    pub fn just_finished(&self, engine: &Engine<'_>) -> Failed {
        if self.finishing.is_empty() {
            return Vec::new();
        }
        let decisions = engine.decisions();
        let freed = self.finishing.iter().filter(|orphan| decisions.removal(orphan).is_some());
        freed.map(|orphan| (orphan.clone(), Hold::Finishing.into())).collect()
    }

    /// Finds the stalled work and the obstacles, unless nothing has been written since the last time.
    pub async fn review(
        &mut self,
        context: Context<'_>,
        queues: Queues<'_>,
        pods: &mut Pods,
    ) -> Result<(), Halt> {
        let Context { settings, cluster, .. } = context;
        let writes = Some(cluster.writes());
        if !settings.redirects_work()
            || std::mem::replace(&mut self.reviewed_after, writes) == writes
        {
            return Ok(());
        }
        let pools = queues.pools();
        self.find_obstacles(context, queues, pods, &pools).await?;
        self.stalled_to_move.clear();
        if settings.busy != Busy::Handover {
            return Ok(());
        }
        let placements = self.find_stalled(context, queues, &pools).await?;
        for pool in pools.iter().filter(|pool| pool.is_finishing) {
            for work in pool.reservations() {
                let is_idle = placements
                    .get(&work.uid)
                    .zip(work.workload())
                    .is_some_and(|(pods, own)| pods.shows_idle(own));
                if is_idle
                    && self.stalled.contains_key(&work.uid)
                    && !self.obstacles.contains_key(&work.uid)
                    && route(queues, work, &pool.name).is_ok()
                {
                    self.stalled_to_move
                        .insert(work.uid.clone(), (work.clone(), pool.name.clone()));
                }
            }
        }
        Ok(())
    }

    async fn find_obstacles(
        &mut self,
        context: Context<'_>,
        queues: Queues<'_>,
        pods: &mut Pods,
        pools: &Pools,
    ) -> Result<(), Halt> {
        let is_leaving = |pool: &&Pool| {
            pool.is_finishing
                || (queues.settings.dry_run && pool.parts().any(|part| part.is_orphan()))
        };
        let pending = queues.work().filter(|work| work.reserved_in().is_none());
        let forwarded = pending.filter_map(|work| Some((work, &queues.forwarder_of(work)?.from)));
        let work: Vec<_> = pools
            .iter()
            .filter(is_leaving)
            .flat_map(Pool::work_with_name)
            .chain(forwarded)
            .collect();
        self.obstacles.clear();
        if !work.is_empty() {
            let check = move_check(context.cluster, queues, pods, &work).await?;
            let found =
                work.iter().map(|(work, pool)| (work.uid.clone(), check.forecast(work, pool)));
            self.obstacles.extend(found.filter(|(_, obstacles)| !obstacles.is_empty()));
            self.flavors = check.flavors;
        }
        Ok(())
    }

    async fn find_stalled(
        &mut self,
        context: Context<'_>,
        queues: Queues<'_>,
        pools: &Pools,
    ) -> Result<Placements, Halt> {
        let handed_over = pools.iter().filter(|pool| pool.is_handed_over);
        let lost =
            lost_flavors(context, queues, handed_over.flat_map(Pool::reservations).collect())
                .await?;
        let may_stall = |work: &&Rc<Record>| {
            work.workload().is_some_and(|own| own.is_admitted && !own.is_remote)
                && (lost.contains_key(&work.uid) || queues.forwarder_of(work).is_some())
        };
        let work: Vec<_> = queues.work().filter(may_stall).collect();
        let placements = read_placements(context, &work).await?;
        let stalled = work.into_iter().filter_map(|work| {
            let would_get_label = queues.settings.dry_run
                && work.reserved_in().is_some_and(|pool| self.loans.lent_to.contains(pool));
            let why =
                why_stalled(placements.get(&work.uid)?, lost.get(&work.uid), would_get_label)?;
            Some((work.uid.clone(), why.into()))
        });
        self.stalled = stalled.collect();
        Ok(placements)
    }

    /// Deactivates the stalled work that can move, until its quota is released. Kueue then queues it in the successor.
    pub async fn send_stalled(
        &mut self,
        engine: &mut Engine<'_>,
        pods: &mut Pods,
    ) -> Result<(), Halt> {
        let Context { settings, budget, catalog, .. } = engine.context;
        let is_old_work = |work: &Rc<Record>| {
            work.reserved_in().is_some_and(|queue| engine.queues().is_old(queue))
        };
        if settings.busy != Busy::Handover || !engine.queues().work().any(is_old_work) {
            return Ok(());
        }
        self.loans.await_scheduler(&engine.queues().pools(), &mut engine.store).await?;
        let until = budget.end_of_wait(settings.drain_timeout);
        for _ in 0..MOST_ROUNDS {
            // What counts is that no Pod is on a node right now.
            self.reviewed_after = None;
            engine.store.read(&catalog.everything()).await?;
            self.review(engine.context, engine.queues(), pods).await?;
            if self.stalled_to_move.is_empty() || Instant::now() >= until {
                break;
            }
            let stalled: Vec<_> =
                self.stalled_to_move.values().map(|(work, _)| work.clone()).collect();
            stalled
                .iter()
                .for_each(|work| tracing::info!("sending the stalled Workload {} on", work.key));
            self.sent.append(&mut self.stalled_to_move);
            for (work, _) in engine.write_each(stalled, patches::deactivate).await? {
                engine
                    .context
                    .warn(format!("the stalled Workload {} could not be deactivated", work.key));
            }
            await_release(engine, until).await?;
        }
        Ok(())
    }
}

enum LostFlavor {
    Gone(Rc<str>),
    /// A lent label does not count as a match.
    WithoutNode(Rc<str>),
}

/// For each of these Workloads, a flavor in which it may be unable to start more Pods, if it has
/// one.
async fn lost_flavors(
    context: Context<'_>,
    queues: Queues<'_>,
    work: Vec<&Rc<Record>>,
) -> Result<HashMap<Uid, LostFlavor>, Halt> {
    if work.is_empty() {
        return Ok(HashMap::new());
    }
    let flavors = read_flavors(context.cluster, queues).await?;
    let with_nodes = flavors_with_nodes(context, &flavors).await;
    let with_nodes =
        with_nodes.map_err(|why| context.warn(format!("stalled work may have been missed: {why}")));
    let loss = |name: &Rc<str>| match flavors.contains_key(name) {
        false => Some(LostFlavor::Gone(name.clone())),
        true if with_nodes.as_ref().is_ok_and(|names| !names.contains(name)) => {
            Some(LostFlavor::WithoutNode(name.clone()))
        }
        true => None,
    };
    let lost = work.into_iter().filter_map(|work| {
        Some((work.uid.clone(), work.workload()?.flavors.iter().find_map(loss)?))
    });
    Ok(lost.collect())
}

fn why_stalled(
    pods: &Placement,
    lost: Option<&LostFlavor>,
    would_get_label: bool,
) -> Option<String> {
    let finds_no_node = pods.has_unschedulable_pod && !would_get_label;
    match lost {
        // Without the flavor, Kueue never lifts a Pod's gate.
        Some(LostFlavor::Gone(name)) if finds_no_node || pods.has_gated_pod => {
            Some(format!("its flavor {name} is gone"))
        }
        _ if !finds_no_node => None,
        Some(LostFlavor::WithoutNode(name)) => Some(format!("its flavor {name} matches no node")),
        _ => pods
            .stale_label
            .as_ref()
            .map(|key| format!("its Pod selects the stale node label {key}")),
    }
}

/// Activating a Workload before its quota is released would change nothing.
async fn await_release(engine: &mut Engine<'_>, until: Instant) -> Result<(), Halt> {
    let (workloads, mut waiting) =
        (engine.context.catalog.kueue_scopes(&[KueueKind::Workload]), Waiting::default());
    loop {
        reactivate(engine).await?;
        let work = engine.queues().work().filter_map(|record| record.workload());
        let count =
            work.filter(|work| work.is_deactivated_by_a_run && work.reserved_in.is_some()).count();
        if count == 0 || Instant::now() >= until {
            return Ok(());
        }
        let awaited = format!("{} to release the old quota", text::count(count, "Workload"));
        engine.store.pause(&mut waiting, &awaited, until).await;
        engine.store.read(&workloads).await?;
    }
}
