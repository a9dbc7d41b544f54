//! Looks after the work that runs on in a deleted queue, and sends what has stalled to the successor.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use tokio::time::Instant;

use super::{
    drain::reactivate,
    hold_back::move_check,
    nodes::{flavors_with_nodes, read_flavors},
    patches,
    pods::read_placements,
};
use crate::{
    config::Busy,
    decide::Fate,
    engine::{Context, Engine, Halt},
    model::{Record, StayReason, Uid, kueue::KueueKind},
    pools::{Placements, Pods, Pool, Queues, successor},
    terminal::Waiting,
    text,
};

/// A write can meet a change, and another run can activate a Workload too early.
const MOST_ROUNDS: usize = 3;

/// A Workload, with the name of its old pool.
pub type OldWork = BTreeMap<Uid, (Rc<Record>, Rc<str>)>;

#[derive(Default)]
pub struct Handover {
    /// Each stalled Workload, with the reason.
    pub stalled: HashMap<Uid, Rc<str>>,
    /// What would keep old work from running in the successor.
    pub obstacles: HashMap<Uid, Vec<String>>,
    /// The stalled work that can be sent on without interrupting a Pod.
    pub due: OldWork,
    pub sent: OldWork,
    /// The orphans that were seen to stay only for running work.
    finishing: Vec<Rc<Record>>,
    /// How many writes the run had begun at the last review.
    reviewed_after: Option<u64>,
}

impl Handover {
    /// Call it after the read that verifies the removal.
    pub fn note_finishing(&mut self, engine: &Engine<'_>) {
        if engine.context.settings.busy == Busy::Handover {
            let decisions = engine.decisions();
            let is_finishing = |fate| matches!(fate, Fate::Stay(stay) if decisions.holder(stay).1 == Some(&StayReason::Finishing));
            let held = decisions.orphans().filter(|&(_, fate)| is_finishing(fate));
            self.finishing = held.map(|(orphan, _)| orphan.clone()).collect();
        }
    }

    /// Work that has ended since then does not turn its queue and flavors into residue.
    pub fn keep_finishing(&self, engine: &mut Engine<'_>) {
        if !self.finishing.is_empty() {
            let decisions = engine.decisions();
            let freed = self.finishing.iter().filter(|orphan| decisions.removal(orphan).is_some());
            engine.give_up(freed.map(|orphan| (orphan.clone(), StayReason::Finishing)));
        }
    }

    /// Finds the stalled work, unless nothing has been written since the last time.
    pub async fn review(&mut self, engine: &mut Engine<'_>, pods: &mut Pods) -> Result<(), Halt> {
        let Context { settings, cluster, .. } = engine.context;
        let writes = Some(cluster.writes());
        if settings.busy != Busy::Handover
            || std::mem::replace(&mut self.reviewed_after, writes) == writes
        {
            return Ok(());
        }
        let pools = engine.queues().pools();
        let is_busy = |pool: &&Pool| pool.is_handed_over && pool.reservations().next().is_some();
        let old: Vec<_> = pools.iter().filter(is_busy).collect();
        let without_flavor = without_flavor(engine, &old).await?;
        let placements = self.find_stalled(engine, &without_flavor).await?;

        (self.obstacles, self.due) = Default::default();
        let finishing: Vec<_> = old.into_iter().filter(|pool| pool.is_finishing).collect();
        if finishing.is_empty() {
            return Ok(());
        }
        let check = move_check(engine, pods, &finishing).await?;
        for (pool, work) in
            finishing.iter().flat_map(|pool| pool.reservations().map(move |work| (pool, work)))
        {
            let mut obstacles = check.obstacles(work, &pool.name);
            if !leads_to_successor(check.queues, work, pool) {
                obstacles.push("is on a LocalQueue that does not point at a successor".to_owned());
            }
            let is_idle = placements
                .get(&work.uid)
                .is_some_and(|pods| pods.has_waiting_pod && !pods.has_pod_on_a_node);
            if !obstacles.is_empty() {
                self.obstacles.insert(work.uid.clone(), obstacles);
            } else if is_idle && without_flavor.contains_key(&work.uid) {
                self.due.insert(work.uid.clone(), (work.clone(), pool.name.clone()));
            }
        }
        Ok(())
    }

    /// `without_flavor` is the old work that cannot start another Pod, each with the reason.
    async fn find_stalled(
        &mut self,
        engine: &Engine<'_>,
        without_flavor: &HashMap<Uid, Rc<str>>,
    ) -> Result<Placements, Halt> {
        let queues = engine.queues();
        let may_stall = |work: &&Rc<Record>| {
            without_flavor.contains_key(&work.uid) || queues.forwarder_of(work).is_some()
        };
        let placements =
            read_placements(engine.context, &Vec::from_iter(queues.work().filter(may_stall)))
                .await?;
        let waiting = placements.iter().filter(|(_, pods)| pods.has_waiting_pod);
        let stalled = waiting.filter_map(|(uid, pods)| {
            let stale = pods
                .stale_label
                .as_ref()
                .map(|key| format!("its Pod selects the stale node label {key}").into());
            Some((uid.clone(), without_flavor.get(uid).cloned().or(stale)?))
        });
        self.stalled = stalled.collect();
        Ok(placements)
    }

    /// Deactivates what is due until its quota is released. Kueue then queues it in the successor.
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
        let until = budget.end_of_wait(settings.drain_timeout);
        for _ in 0..MOST_ROUNDS {
            // What counts is that no Pod is on a node right now.
            self.reviewed_after = None;
            engine.read(&catalog.everything()).await?;
            self.review(engine, pods).await?;
            if self.due.is_empty() || Instant::now() >= until {
                break;
            }
            let due: Vec<_> = self.due.values().map(|(work, _)| work.clone()).collect();
            due.iter()
                .for_each(|work| tracing::info!("sending the stalled Workload {} on", work.key));
            self.sent.append(&mut self.due);
            for (work, _) in engine.write_each(due, patches::deactivate).await? {
                engine.warn(format!("the stalled Workload {} could not be deactivated", work.key));
            }
            await_release(engine, until).await?;
        }
        Ok(())
    }
}

/// The old work that has a flavor which is gone or matches no node, each with that in words.
async fn without_flavor(
    engine: &mut Engine<'_>,
    pools: &[&Pool],
) -> Result<HashMap<Uid, Rc<str>>, Halt> {
    if pools.is_empty() {
        return Ok(HashMap::new());
    }
    let flavors = read_flavors(engine).await?;
    let with_nodes = flavors_with_nodes(engine.context, &flavors).await;
    let with_nodes =
        with_nodes.map_err(|why| engine.warn(format!("stalled work may have been missed: {why}")));
    let loss = |name: &Rc<str>| match flavors.contains_key(name) {
        false => Some(format!("its flavor {name} is gone")),
        true if with_nodes.as_ref().is_ok_and(|names| !names.contains(name)) => {
            Some(format!("its flavor {name} matches no node"))
        }
        true => None,
    };
    let work = pools.iter().flat_map(|pool| pool.reservations());
    Ok(work
        .filter_map(|work| {
            Some((work.uid.clone(), work.workload()?.flavors.iter().find_map(loss)?.into()))
        })
        .collect())
}

/// In a dry run, a LocalQueue that is still to be forwarded counts too.
fn leads_to_successor(queues: Queues<'_>, work: &Record, pool: &Pool) -> bool {
    let target = queues
        .local_queue_of(work)
        .filter(|queue| !queue.is_terminating)
        .and_then(|queue| queue.pool());
    queues.pass.previewed_handovers.contains(&pool.name)
        || successor(queues, &pool.name).is_ok_and(|successor| target == Some(&successor.key.name))
}

/// Activating a Workload before its quota is released would change nothing.
async fn await_release(engine: &mut Engine<'_>, until: Instant) -> Result<(), Halt> {
    let (workloads, mut waiting) =
        (engine.context.catalog.kueue_scopes(&[KueueKind::Workload]), Waiting::new());
    loop {
        reactivate(engine).await?;
        let work = engine.queues().work().filter_map(|record| record.workload());
        let count =
            work.filter(|work| work.is_deactivated_by_a_run && work.reserved_in.is_some()).count();
        if count == 0 || Instant::now() >= until {
            return Ok(());
        }
        let awaited = format!("{} to release the old quota", text::count(count, "Workload"));
        engine.pause(&mut waiting, &awaited, until).await;
        engine.read(&workloads).await?;
    }
}
