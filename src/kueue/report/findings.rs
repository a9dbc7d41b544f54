//! For the result: whose work was evicted, waits, runs on or holds an orphan.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::{Observer, WorkResult};
use crate::{
    config::Busy,
    decide::{Decisions, Fate, Snapshot},
    engine::Ending,
    kueue::pools::{Pool, Queues},
    model::Record,
};

/// A Workload to report, as it was when the run came across it.
pub struct Finding {
    pub workload: Rc<Record>,
    pub pool: Rc<str>,
    pub result: WorkResult,
    /// Its pool is kept on purpose.
    pub is_kept: bool,
    /// It runs on in a queue that has been deleted.
    pub is_finishing: bool,
}

pub fn findings(report: Observer<'_>, decisions: &Decisions, ending: &Ending) -> Vec<Finding> {
    use WorkResult::*;
    let queues @ Queues { snapshot, settings, .. } = report.engine.queues();
    let pools = queues.pools().with(decisions);
    // A later finding about a Workload replaces an earlier one.
    let mut found = BTreeMap::new();
    let mut note = |workload: &Rc<Record>, pool: &Rc<str>, result, is_kept| {
        let is_finishing = result == Holding
            && workload.reserved_in() == Some(pool)
            && pools.get(pool).is_some_and(|pool| pool.is_finishing);
        let finding = Finding {
            workload: workload.clone(),
            pool: pool.clone(),
            result,
            is_kept,
            is_finishing,
        };
        found.insert(workload.uid.clone(), finding);
    };
    // For each orphan that stays and each holder: whether it counts as kept on purpose.
    let mut kept = HashMap::new();
    for (record, fate) in decisions.orphans() {
        if let Fate::Stay(stay) = fate {
            kept.extend([record, decisions.holder(stay).0].map(|object| (&object.uid, stay.kept)));
        }
    }
    for pool in pools.iter().filter(|_| !matches!(ending, Ending::NotUpgraded(_))) {
        let old = pool.parts().find(|part| part.is_orphan());
        let is_kept = |work: &Record| kept.get(&old.map_or(work, |old| old).uid) == Some(&true);
        let would_go = settings.previews_removal() && pool.removal.is_some();
        for work in pool.running.iter().filter(|work| old.is_some() || kept.contains_key(&work.uid))
        {
            let result = if would_go && settings.busy.evicts() { WouldEvict } else { Holding };
            // A handover does not wait for work that another queue has admitted.
            note(work, &pool.name, result, is_kept(work) || (would_go && pool.is_handed_over));
        }
        let holds =
            old.is_some() && (settings.busy == Busy::Skip || settings.busy.needs_successors());
        for work in
            pool.waiting.iter().filter(|work| (would_go || holds) && !is_scale_up_in(pool, work))
        {
            note(work, &pool.name, if would_go { WouldBePending } else { Holding }, is_kept(work));
        }
    }
    for work in queues.work() {
        former_pool(report, work).inspect(|pool| note(work, pool, Pending, false));
    }
    for (work, pool) in report.handover.stalled_to_move.values().filter(|_| settings.dry_run) {
        note(work, pool, WouldBePending, false);
    }
    for (work, pool) in report.handover.sent.values() {
        if snapshot.latest(work).is_none_or(|now| now.reserved_in() != Some(pool)) {
            note(work, pool, Pending, false);
        }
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

/// The old pool of a Workload whose LocalQueue a run has removed. If an earlier run made the
/// forwarder, only waiting work is reported, even after that forwarder has been deleted.
fn former_pool(report: Observer<'_>, work: &Record) -> Option<Rc<str>> {
    let (queues, key) = (report.engine.queues(), work.queue_key()?);
    let is_waiting = !work.is_admitted() || report.handover.stalled.contains_key(&work.uid);
    let forwarded = || Some(&queues.forwarder_of(work).filter(|_| is_waiting)?.from);
    let is_news = is_waiting || !report.forwarding.moved_earlier.contains(&work.uid);
    let pool =
        report.forwarding.old_pool_of(queues, &key).filter(|_| is_news).or_else(forwarded)?.clone();
    let local_queue = queues.local_queue(&key).filter(|queue| !queue.is_terminating);
    let is_still_there = local_queue.and_then(|queue| queue.pool()) == Some(&pool)
        || work.reserved_in() == Some(&pool);
    (!is_still_there).then_some(pool)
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
