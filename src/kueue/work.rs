//! For the result: whose work was evicted, waits or holds an orphan, and where it is now.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::{Kueue, pools::Pool};
use crate::{
    config::{Busy, Forward},
    decide::Fate,
    engine::{Ending, Engine},
    model::{Record, WorkEntry, WorkOwner, WorkResult, WorkState},
    select::Decisions,
    store::Snapshot,
};

/// A Workload to report, as it was when the run came across it.
struct Finding {
    workload: Rc<Record>,
    pool: Rc<str>,
    result: WorkResult,
    is_kept: bool,
}

impl Kueue<'_> {
    pub(super) fn work(
        &self,
        engine: &Engine<'_>,
        decisions: &Decisions,
        ending: &Ending,
    ) -> Vec<WorkEntry> {
        let findings = self.findings(engine, decisions, ending);
        let mut entries: Vec<_> =
            findings.iter().map(|one| self.entry(engine.last_seen(), one)).collect();
        entries.sort_by(|a, b| (a.result, &a.key).cmp(&(b.result, &b.key)));
        entries
    }

    pub(super) async fn read_pods_for_the_report(&self, engine: &Engine<'_>) {
        let mut workloads = engine.last_seen().of_kind(self.kinds.workloads);
        if !workloads.any(|one| one.workload().is_some_and(|one| !one.pods.is_empty())) {
            return;
        }
        let findings = self.findings(engine, &engine.decisions(), &Ending::Previewed);
        let affected = findings.iter().filter(|one| one.result != WorkResult::Holding);
        self.try_to_read_pods(engine.context(), affected.map(|one| &one.workload).collect()).await;
    }

    fn findings(
        &self,
        engine: &Engine<'_>,
        decisions: &Decisions,
        ending: &Ending,
    ) -> Vec<Finding> {
        use WorkResult::*;
        let snapshot = engine.last_seen();
        // A later finding about a Workload replaces an earlier one.
        let mut found = BTreeMap::new();
        let mut note = |workload: &Rc<Record>, pool: &Rc<str>, result, is_kept| {
            let finding =
                Finding { workload: workload.clone(), pool: pool.clone(), result, is_kept };
            found.insert(workload.uid.clone(), finding);
        };
        // Whether each orphan that stays, and each holder, is on the side of what is kept.
        let mut kept = HashMap::new();
        for (record, fate) in decisions.orphans() {
            if let Fate::Stay(stay) = fate {
                kept.extend([record, decisions.holder(stay).0].map(|one| (&one.uid, stay.kept)));
            }
        }
        let pools = self.pools(engine, decisions);
        for pool in pools.iter().filter(|_| !matches!(ending, Ending::NotUpgraded(_))) {
            let old = pool.parts().find(|part| part.is_orphan());
            let is_kept = |one: &Record| kept.get(&old.map_or(one, |old| old).uid) == Some(&true);
            let would_go = self.settings.dry_run && pool.removal.is_some();
            let running =
                if would_go && self.settings.busy.evicts() { WouldEvict } else { Holding };
            for workload in
                pool.running.iter().filter(|one| old.is_some() || kept.contains_key(&one.uid))
            {
                note(workload, &pool.name, running, is_kept(workload));
            }
            let holds = old.is_some() && matches!(self.settings.busy, Busy::Skip | Busy::Move);
            for workload in
                pool.waiting.iter().filter(|one| (would_go || holds) && !is_scale_up_in(pool, one))
            {
                note(
                    workload,
                    &pool.name,
                    if would_go { WouldBePending } else { Holding },
                    is_kept(workload),
                );
            }
        }
        for workload in snapshot.of_kind(self.kinds.workloads) {
            self.lost_queue_of(snapshot, workload)
                .inspect(|pool| note(workload, pool, Pending, false));
        }
        let evicted = &self.progress.borrow().evicted;
        let is_replaced = |old: &Record| {
            let others = evicted.values().filter(|(one, _)| one.key.namespace == old.key.namespace);
            old.workload().is_some_and(|one| one.is_elastic)
                && others
                    .filter_map(|(one, _)| one.workload()?.replaces.as_ref())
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
    fn lost_queue_of(&self, snapshot: &Snapshot, record: &Record) -> Option<Rc<str>> {
        let key =
            record.queue_key().filter(|_| record.workload().is_some_and(|one| !one.is_finished))?;
        let pool = self.old_pool_of(&key)?;
        let local_queue =
            snapshot.get(self.kinds.local_queues, &key).filter(|one| !one.is_terminating);
        let is_still_there = local_queue.and_then(|one| one.group()) == Some(&pool)
            || record.reserved_in() == Some(&pool);
        (!is_still_there).then_some(pool)
    }

    fn entry(
        &self,
        snapshot: &Snapshot,
        Finding { workload, pool, result, is_kept }: &Finding,
    ) -> WorkEntry {
        let latest = snapshot.latest(workload);
        let facts = latest.unwrap_or(workload).workload().expect("every Workload has its facts");
        let pods = self.pods_of(workload);
        let is_evicted = matches!(result, WorkResult::Evicted | WorkResult::WouldEvict);
        let is_made_again = pods.iter().any(|pod| pod.is_made_again());
        // Kueue evicts Pods by deleting them. The Workload of a Pod group outlives its Pods.
        let is_pod = facts.owner.as_ref().is_some_and(|owner| &*owner.kind == "Pod");
        let has_lost_its_pods =
            is_pod && (is_evicted || (facts.is_evicted && *result != WorkResult::Holding));
        let is_lost = has_lost_its_pods && !is_made_again;
        let queue = self.queue_afterwards(snapshot, workload, pool, *result);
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
        let reason = if facts.is_active {
            facts.why_pending.clone()
        } else {
            Some("it is deactivated".into())
        };
        let is_foretold = matches!(result, WorkResult::WouldEvict | WorkResult::WouldBePending);
        let destination = if state == WorkState::Admitted { reserved_in.cloned() } else { queue };
        let mut entry = WorkEntry {
            key: workload.key.clone(),
            owner: facts
                .owner
                .as_ref()
                .map(|one| WorkOwner { kind: one.kind.clone(), name: one.name.clone() }),
            cluster_queue: pool.clone(),
            result: *result,
            state,
            reason: reason
                .filter(|_| state == WorkState::Queued && !(is_foretold && facts.is_active)),
            moved_to: destination
                .filter(|queue| queue != pool && !is_lost && state != WorkState::Stranded),
            controller: pods.into_iter().find_map(|pod| pod.controller),
            remedy: None,
            command: None,
            is_kept: *is_kept,
            is_lost,
        };
        self.advise(snapshot, latest.unwrap_or(workload), &mut entry);
        entry
    }

    /// The ClusterQueue that its LocalQueue points at. In a dry run, the one that it would point at.
    fn queue_afterwards(
        &self,
        snapshot: &Snapshot,
        workload: &Record,
        pool: &str,
        result: WorkResult,
    ) -> Option<Rc<str>> {
        let local_queue = snapshot.get(self.kinds.local_queues, &workload.queue_key()?);
        let would_go = |one: &Record| {
            self.settings.dry_run && result != WorkResult::Holding && one.is_orphan()
        };
        match local_queue.filter(|one| !one.is_terminating && !would_go(one)) {
            Some(local_queue) => local_queue.group().cloned(),
            None if self.settings.dry_run && self.settings.forward() != Forward::None => {
                self.successor(snapshot, pool).ok().map(|successor| successor.key.name.clone())
            }
            None => None,
        }
    }
}

/// A scale-up is reported with the Workload that it is to replace, since they are one Job.
fn is_scale_up_in(pool: &Pool, record: &Record) -> bool {
    let replaced = record.workload().and_then(|one| one.replaces.as_ref());
    replaced.is_some_and(|name| pool.running.iter().any(|one| one.key == record.key.sibling(name)))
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
