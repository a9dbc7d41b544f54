//! For the result: whose work was evicted, waits or holds an orphan, and where it is now.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::{WorkReport, advice};
use crate::{
    config::{Busy, Forward},
    decide::Fate,
    engine::Ending,
    model::{Record, WorkEntry, WorkOwner, WorkResult, WorkState, kueue::KueueKind},
    pools::{Pool, Queues, successor},
    select::Decisions,
    select::Snapshot,
};

/// A Workload to report, as it was when the run came across it.
pub struct Finding {
    pub workload: Rc<Record>,
    pool: Rc<str>,
    pub result: WorkResult,
    is_kept: bool,
}

pub fn findings(report: WorkReport<'_>, decisions: &Decisions, ending: &Ending) -> Vec<Finding> {
    use WorkResult::*;
    let queues @ Queues { snapshot, settings, .. } = report.engine.queues();
    // A later finding about a Workload replaces an earlier one.
    let mut found = BTreeMap::new();
    let mut note = |workload: &Rc<Record>, pool: &Rc<str>, result, is_kept| {
        let finding = Finding { workload: workload.clone(), pool: pool.clone(), result, is_kept };
        found.insert(workload.uid.clone(), finding);
    };
    // Whether each orphan that stays, and each holder, is on the side of what is kept.
    let mut kept = HashMap::new();
    for (record, fate) in decisions.orphans() {
        if let Fate::Stay(stay) = fate {
            kept.extend([record, decisions.holder(stay).0].map(|object| (&object.uid, stay.kept)));
        }
    }
    let pools = queues.pools().with(decisions);
    for pool in pools.iter().filter(|_| !matches!(ending, Ending::NotUpgraded(_))) {
        let old = pool.parts().find(|part| part.is_orphan());
        let is_kept = |work: &Record| kept.get(&old.map_or(work, |old| old).uid) == Some(&true);
        let would_go = settings.dry_run && pool.removal.is_some();
        let running = if would_go && settings.busy.evicts() { WouldEvict } else { Holding };
        for workload in
            pool.running.iter().filter(|work| old.is_some() || kept.contains_key(&work.uid))
        {
            note(workload, &pool.name, running, is_kept(workload));
        }
        let holds = old.is_some() && matches!(settings.busy, Busy::Skip | Busy::Move);
        for workload in
            pool.waiting.iter().filter(|work| (would_go || holds) && !is_scale_up_in(pool, work))
        {
            note(
                workload,
                &pool.name,
                if would_go { WouldBePending } else { Holding },
                is_kept(workload),
            );
        }
    }
    for workload in queues.all(KueueKind::Workload) {
        lost_queue_of(report, workload).inspect(|pool| note(workload, pool, Pending, false));
    }
    let evicted = &report.drainer.evicted;
    let is_replaced = |old: &Record| {
        let others = evicted.values().filter(|(other, _)| other.key.namespace == old.key.namespace);
        old.workload().is_some_and(|facts| facts.is_elastic)
            && others
                .filter_map(|(other, _)| other.workload()?.replaces.as_ref())
                .any(|name| *name == old.key.name)
    };
    for (workload, pool) in evicted.values() {
        if !was_spared(snapshot, ending, workload) && !is_replaced(workload) {
            note(workload, pool, Evicted, false);
        }
    }
    found.into_values().collect()
}

/// The old pool of an unfinished Workload whose LocalQueue has been removed, by any run.
fn lost_queue_of(report: WorkReport<'_>, record: &Record) -> Option<Rc<str>> {
    let key =
        record.queue_key().filter(|_| record.workload().is_some_and(|facts| !facts.is_finished))?;
    let pool = report.forwarding.old_pool_of(&key)?.clone();
    let local_queue =
        report.engine.queues().local_queue(&key).filter(|queue| !queue.is_terminating);
    let is_still_there = local_queue.and_then(|queue| queue.pool()) == Some(&pool)
        || record.reserved_in() == Some(&pool);
    (!is_still_there).then_some(pool)
}

pub fn entry(
    report: WorkReport<'_>,
    Finding { workload, pool, result, is_kept }: &Finding,
) -> WorkEntry {
    let latest = report.engine.last_seen().latest(workload);
    let facts = latest.unwrap_or(workload).workload().expect("every Workload has its facts");
    let pods = report.pods.of(workload);
    let is_evicted = matches!(result, WorkResult::Evicted | WorkResult::WouldEvict);
    let is_made_again = pods.iter().any(|pod| pod.is_made_again());
    // Kueue evicts Pods by deleting them. The Workload of a Pod group outlives its Pods.
    let is_pod = facts.owner.as_ref().is_some_and(|owner| &*owner.kind == "Pod");
    let has_lost_its_pods =
        is_pod && (is_evicted || (facts.is_evicted && *result != WorkResult::Holding));
    let is_lost = has_lost_its_pods && !is_made_again;
    let queue = queue_afterwards(report.engine.queues(), workload, pool, *result);
    let reserved_in = facts.reserved_in.as_ref().filter(|_| *result != WorkResult::WouldEvict);
    let state = match (latest, reserved_in, &queue) {
        _ if is_lost || (has_lost_its_pods && !facts.is_pod_group()) => WorkState::Deleted,
        (None, ..) => WorkState::Deleted,
        // Kueue admits it in the new queue, and then fails to start it.
        _ if facts.replaces.is_some()
            && *result != WorkResult::Holding
            && queue.as_ref() != Some(pool) =>
        {
            WorkState::Stranded
        }
        (_, Some(_), _) => WorkState::Admitted,
        (_, None, Some(_)) => WorkState::Queued,
        (_, None, None) => WorkState::Stranded,
    };
    let reason =
        if facts.is_active { facts.why_pending.clone() } else { Some("it is deactivated".into()) };
    let is_foretold = matches!(result, WorkResult::WouldEvict | WorkResult::WouldBePending);
    let destination = if state == WorkState::Admitted { reserved_in.cloned() } else { queue };
    let mut entry = WorkEntry {
        key: workload.key.clone(),
        owner: facts
            .owner
            .as_ref()
            .map(|owner| WorkOwner { kind: owner.kind.clone(), name: owner.name.clone() }),
        cluster_queue: pool.clone(),
        result: *result,
        state,
        reason: reason.filter(|_| state == WorkState::Queued && !(is_foretold && facts.is_active)),
        moved_to: destination
            .filter(|queue| queue != pool && !is_lost && state != WorkState::Stranded),
        controller: pods.into_iter().find_map(|pod| pod.controller.clone()),
        remedy: None,
        command: None,
        is_kept: *is_kept,
        is_lost,
    };
    advice::add(report, latest.unwrap_or(workload), &mut entry);
    entry
}

/// The ClusterQueue that its LocalQueue points at. In a dry run, the one that it would point at.
fn queue_afterwards(
    queues: Queues<'_>,
    workload: &Record,
    pool: &str,
    result: WorkResult,
) -> Option<Rc<str>> {
    let (settings, local_queue) = (queues.settings, queues.local_queue_of(workload));
    let would_go =
        |queue: &Record| settings.dry_run && result != WorkResult::Holding && queue.is_orphan();
    match local_queue.filter(|queue| !queue.is_terminating && !would_go(queue)) {
        Some(local_queue) => local_queue.pool().cloned(),
        None if settings.dry_run && settings.forward() != Forward::None => {
            successor(queues, pool).ok().map(|successor| successor.key.name.clone())
        }
        None => None,
    }
}

/// A scale-up is reported with the Workload that it is to replace, since they are one Job.
fn is_scale_up_in(pool: &Pool, record: &Record) -> bool {
    let replaced = record.workload().and_then(|facts| facts.replaces.as_ref());
    replaced.is_some_and(|name| {
        pool.running.iter().any(|running| running.key == record.key.sibling(name))
    })
}

/// Whether it finished by itself, or the final read shows that the drain never stopped it.
fn was_spared(snapshot: &Snapshot, ending: &Ending, record: &Record) -> bool {
    let now = snapshot.latest(record).and_then(|latest| latest.workload());
    record.workload().zip(now).is_some_and(|(before, now)| {
        let runs_on =
            matches!(ending, Ending::Verified { .. }) && now.reserved_in == before.reserved_in;
        !now.is_evicted && !now.has_failed_to_start && (now.is_finished || runs_on)
    })
}
