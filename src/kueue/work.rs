//! For the result: what became of each pool, and whose work was evicted, waits or holds an orphan.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use super::Kueue;
use crate::{
    config::Busy,
    decide::Fate,
    engine::{Ending, Engine, ObjectFate, ObjectResult, RunResult},
    model::{ObjectName, PoolEntry, PoolResult, Record, WorkEntry, WorkOwner, WorkResult},
    select::Decisions,
    store::Snapshot,
    text,
};

/// The label through which a Job or a Pod chooses its LocalQueue.
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

impl Kueue<'_> {
    pub(super) fn work(
        &self,
        engine: &Engine<'_>,
        decisions: &Decisions,
        ending: &Ending,
    ) -> Vec<WorkEntry> {
        use WorkResult::*;
        let (snapshot, progress) = (engine.last_seen(), self.progress.borrow());
        let stays = decisions
            .orphans()
            .filter_map(|(_, fate)| if let Fate::Stay(stay) = fate { Some(stay) } else { None });
        let holders: HashSet<_> = stays.map(|stay| &decisions.holder(stay).0.uid).collect();
        // A later finding about a Workload replaces an earlier one.
        let mut found = BTreeMap::new();
        let mut note = |workload: &Record, pool: &Rc<str>, result| {
            found.insert(workload.uid.clone(), self.entry(workload, pool, result));
        };
        let pools = self.pools(engine, decisions);
        for pool in pools.iter().filter(|_| !matches!(ending, Ending::NotUpgraded(_))) {
            let is_old = pool.parts().any(|part| part.is_orphan());
            let would_go = matches!(ending, Ending::Previewed) && pool.removal.is_some();
            for workload in pool.running.iter().filter(|one| is_old || holders.contains(&one.uid)) {
                note(
                    workload,
                    &pool.name,
                    if would_go && self.busy.evicts() { WouldEvict } else { Holding },
                );
            }
            for workload in
                pool.waiting.iter().filter(|_| would_go || (is_old && self.busy == Busy::Skip))
            {
                note(workload, &pool.name, if would_go { WouldBePending } else { Holding });
            }
        }
        for workload in
            snapshot.of_kind(self.kinds.workloads).filter(|one| self.is_stranded(snapshot, one))
        {
            let pool = workload.queue_key().and_then(|key| progress.local_queues.get(&key));
            pool.inspect(|pool| note(workload, pool, Pending));
        }
        for (workload, pool) in
            progress.evicted.values().filter(|(one, _)| !was_spared(snapshot, ending, one))
        {
            note(workload, pool, Evicted);
        }
        let mut entries: Vec<_> = found.into_values().collect();
        entries.sort_by(|a, b| (a.result, &a.key).cmp(&(b.result, &b.key)));
        entries
    }

    /// Whether it waits on a LocalQueue that is gone.
    fn is_stranded(&self, snapshot: &Snapshot, record: &Record) -> bool {
        let local_queue =
            record.queue_key().and_then(|key| snapshot.get(self.kinds.local_queues, &key));
        record.workload().is_some_and(|one| !one.is_finished && one.reserved_in.is_none())
            && local_queue.is_none_or(|queue| queue.is_terminating)
    }

    fn entry(&self, record: &Record, pool: &Rc<str>, result: WorkResult) -> WorkEntry {
        let owner = record.workload().and_then(|workload| workload.owner.as_ref());
        let workload = self.catalog.name_of(record);
        let is_evicted = matches!(result, WorkResult::Evicted | WorkResult::WouldEvict);
        let (remedy, command) = match owner {
            _ if result == WorkResult::Holding => (None, None),
            Some(owner) if &*owner.kind == "Pod" && is_evicted => (Some(RESTART_POD), None),
            Some(owner) if &*owner.kind == "Pod" => (Some(REMAKE_POD), None),
            Some(owner) => {
                let group =
                    owner.api_version.rsplit_once('/').map(|(group, _)| format!(".{group}"));
                let resource =
                    format!("{}{}", owner.kind.to_lowercase(), group.unwrap_or_default());
                // An owner's kind is free text, and must not be able to pass for a flag.
                let resource = resource.trim_start_matches('-').into();
                let owner = ObjectName {
                    resource,
                    key: record.key.sibling(&owner.name),
                    ..workload.clone()
                };
                let (relabel, delete) =
                    (owner.kubectl("label --overwrite"), workload.kubectl("delete"));
                (
                    Some(RELABEL),
                    Some(format!("{relabel} {QUEUE_LABEL}=\"${{QUEUE:?}}\" && {delete}")),
                )
            }
            None => (
                Some("Set its spec.queueName to a current LocalQueue."),
                Some(workload.kubectl("edit")),
            ),
        };
        let owner =
            owner.map(|owner| WorkOwner { kind: owner.kind.clone(), name: owner.name.clone() });
        WorkEntry { key: workload.key, owner, cluster_queue: pool.clone(), result, remedy, command }
    }

    pub(super) fn add_pool_results(&self, result: &mut RunResult) {
        let local_queues = &self.catalog.kinds[self.kinds.local_queues].resource.kind;
        let is_local_queue =
            |part: &&ObjectResult| part.group.is_some() && *part.name.kind == **local_queues;
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for object in &result.objects {
            object.group.as_ref().inspect(|&pool| parts.entry(pool).or_default().push(object));
        }
        let entry = |(name, parts): (&Rc<str>, Vec<&ObjectResult>)| {
            let results = parts.iter().map(|part| match part.fate {
                ObjectFate::Deleted => PoolResult::Deleted,
                ObjectFate::WouldDelete => PoolResult::WouldDelete,
                ObjectFate::Stays(holder) if result.holders[holder].keeps => PoolResult::Kept,
                _ => PoolResult::Residue,
            });
            PoolEntry {
                name: name.clone(),
                result: match (results.clone().min(), results.max()) {
                    (Some(PoolResult::Residue | PoolResult::Kept), Some(PoolResult::Deleted)) => {
                        PoolResult::PartlyRemoved
                    }
                    (worst, _) => worst.unwrap_or(PoolResult::Deleted),
                },
                local_queues: parts.into_iter().filter(is_local_queue).count(),
                workloads: result.work.iter().filter(|work| work.cluster_queue == *name).count(),
            }
        };
        result.pools = parts.into_iter().map(entry).collect();
        result.pools.sort_by_key(|pool| pool.result);

        let halted = result.pools.iter().filter(|pool| pool.result == PoolResult::PartlyRemoved);
        let gone = result.objects.iter().filter(is_local_queue).filter(|part| part.goes());
        let defaults = gone.filter(|part| &*part.name.key.name == "default");
        for (warning, names) in [
            (
                "partly removed, so some LocalQueues are missing",
                text::some_of(halted.map(|pool| &pool.name), 3),
            ),
            (NO_DEFAULT, text::some_of(defaults.filter_map(|part| part.name.key.namespace()), 10)),
        ] {
            result.warnings.extend((!names.is_empty()).then(|| format!("{warning}: {names}")));
        }
    }
}

const NO_DEFAULT: &str =
    "without their `default` LocalQueue, unlabelled Jobs run outside any quota in";
const RESTART_POD: &str = "An evicted Pod is deleted. Start it again on a new queue, or change its Deployment's template.";
const REMAKE_POD: &str = "Make the Pod again on a new queue, or change its Deployment's template.";
const RELABEL: &str = "To move one, set QUEUE to a LocalQueue of its namespace, then relabel its owner and delete its Workload.";

/// Whether it finished by itself, or the final read shows that the drain never touched it.
fn was_spared(snapshot: &Snapshot, ending: &Ending, record: &Record) -> bool {
    let now = snapshot.latest(record).and_then(|latest| latest.workload());
    record.workload().zip(now).is_some_and(|(before, now)| {
        let runs_on =
            matches!(ending, Ending::Verified { .. }) && now.reserved_in == before.reserved_in;
        !now.is_evicted && (now.is_finished || runs_on)
    })
}
