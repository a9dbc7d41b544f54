//! For the result: what became of each pool, and what the admin should know about pools.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{Kueue, facts::Labels, pools::Pool};
use crate::{
    config::Forward,
    engine::{Engine, ObjectFate, ObjectResult, RunResult},
    model::{Key, Metadata, PoolEntry, PoolResult},
    store::Snapshot,
    text,
};

const PARTLY_REMOVED: &str = "partly removed, so some LocalQueues are missing";
const NO_DEFAULT: &str =
    "without their `default` LocalQueue, unlabelled Jobs run outside any quota in";
const UPDATE_THE_SOURCE: &str = "forwarders take the place of hand-made LocalQueues, so set the new clusterQueue in \
    their source too, such as a chart or Git";
const NO_NODE: &str =
    "these pools stay, but their flavors match no node, so they admit work that can never start";

impl Kueue<'_> {
    pub(super) fn add_pool_results(&self, snapshot: &Snapshot, result: &mut RunResult) {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for object in &result.objects {
            object.group.as_ref().inspect(|&pool| parts.entry(pool).or_default().push(object));
        }
        let entry = |(name, parts): (&Rc<str>, Vec<&ObjectResult>)| {
            let successor = self.successor(snapshot, name);
            PoolEntry {
                name: name.clone(),
                result: pool_result(result, &parts),
                local_queues: parts.iter().filter(|part| is_local_queue(part)).count(),
                workloads: result.work.iter().filter(|work| work.cluster_queue == *name).count(),
                successor: successor.as_ref().ok().map(|queue| queue.key.name.clone()),
                no_successor: successor
                    .err()
                    .filter(|_| self.knows_successors())
                    .map(|why| why.to_string()),
            }
        };
        result.pools = parts.into_iter().map(entry).collect();
        result.pools.sort_by_key(|pool| pool.result);

        let forwarders = if self.settings.dry_run {
            self.foretold_forwarders(snapshot, result)
        } else {
            self.made_forwarders()
        };
        let halted = result.pools.iter().filter(|pool| pool.result == PoolResult::PartlyRemoved);
        let gone = result.objects.iter().filter(|part| is_local_queue(part) && part.goes());
        let is_back = |key: &Key| {
            forwarders.iter().any(|(forwarder, _)| forwarder == key)
                || snapshot.get(self.kinds.local_queues, key).is_some_and(|one| !one.is_orphan())
        };
        let defaults =
            gone.map(|part| &part.name.key).filter(|key| &*key.name == "default" && !is_back(key));
        let hand_made = forwarders.iter().filter(|(_, is_hand_made)| *is_hand_made);
        for (warning, names) in [
            (PARTLY_REMOVED, text::some_of(halted.map(|pool| &pool.name), 3)),
            (NO_DEFAULT, text::some_of(defaults.filter_map(|key| key.namespace()), 10)),
            (UPDATE_THE_SOURCE, text::some_of(hand_made.map(|(key, _)| key), 10)),
        ] {
            result.warnings.extend((!names.is_empty()).then(|| format!("{warning}: {names}")));
        }
        result.forwarders = forwarders.into_iter().map(|(key, _)| key).collect();
    }

    /// The forwarders that a real run would make, and whether each replaces a hand-made LocalQueue.
    fn foretold_forwarders(&self, snapshot: &Snapshot, result: &RunResult) -> Vec<(Key, bool)> {
        if self.settings.forward() == Forward::None {
            return Vec::new();
        }
        let (pools, named) = (super::Pools::of(snapshot, self.kinds), self.named_queues(snapshot));
        let going = result
            .pools
            .iter()
            .filter(|pool| pool.result == PoolResult::WouldDelete && pool.successor.is_some());
        let entries = going
            .filter_map(|pool| pools.get(&pool.name))
            .flat_map(|pool| self.entries_of(snapshot, pool, &named));
        let recorded = self.due_forwarders(snapshot).into_iter().map(|due| (due.key, due.entry));
        entries.chain(recorded).map(|(key, entry)| (key, entry.is_hand_made())).collect()
    }

    /// A warning. The new worker removes the node labels that old flavors select.
    pub(super) async fn flavors_without_nodes(&self, engine: &Engine<'_>) -> Option<String> {
        let snapshot = engine.last_seen();
        let mut queues = snapshot.of_kind(self.kinds.cluster_queues);
        if !queues.any(|queue| queue.is_orphan()) {
            return None;
        }
        let pools = self.pools(engine, &engine.decisions());
        let staying = pools.iter().filter(|pool| pool.removal.is_none());
        let selectors: Vec<_> = staying
            .filter_map(|pool| Some((&pool.name, self.node_selectors(snapshot, pool)?)))
            .collect();
        if selectors.is_empty() {
            return None;
        }
        let fitting = |node: Metadata| {
            let fits = |wanted: &&Labels| {
                wanted.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            };
            let pools = selectors.iter().filter(|(_, flavors)| flavors.iter().any(fits));
            Some(pools.map(|(name, _)| *name).collect::<Vec<_>>()).filter(|pools| !pools.is_empty())
        };
        // If nodes cannot be read, the check of stale node labels says so.
        let placed = engine.context().search_nodes(fitting).await.ok()?;
        let placed: BTreeSet<_> = placed.into_iter().flatten().collect();
        let names = text::some_of(
            selectors.iter().map(|(name, _)| name).filter(|name| !placed.contains(*name)),
            3,
        );
        (!names.is_empty()).then(|| format!("{NO_NODE}: {names}"))
    }

    /// The node labels of each flavor of an old queue. `None` if any node would do.
    fn node_selectors<'s>(&self, snapshot: &'s Snapshot, pool: &Pool) -> Option<Vec<&'s Labels>> {
        let queue =
            pool.queue.as_ref().filter(|queue| queue.is_orphan() && !queue.is_terminating)?;
        let flavors = queue.cluster_queue()?.flavors.iter();
        let flavors = flavors.filter_map(|name| {
            snapshot.get(self.kinds.flavors?, &Key::new(None, name))?.node_labels()
        });
        Some(flavors.collect::<Vec<_>>())
            .filter(|all| !all.is_empty() && all.iter().all(|one| !one.is_empty()))
    }
}

fn is_local_queue(part: &ObjectResult) -> bool {
    part.group.is_some() && part.name.key.namespace.is_some()
}

fn pool_result(result: &RunResult, parts: &[&ObjectResult]) -> PoolResult {
    let results = parts.iter().map(|part| match part.fate {
        ObjectFate::Deleted => PoolResult::Deleted,
        ObjectFate::WouldDelete => PoolResult::WouldDelete,
        ObjectFate::Stays(holder) if result.holders[holder].keeps => PoolResult::Kept,
        _ => PoolResult::Residue,
    });
    match (results.clone().min(), results.max()) {
        (Some(PoolResult::Residue | PoolResult::Kept), Some(PoolResult::Deleted)) => {
            PoolResult::PartlyRemoved
        }
        (worst, _) => worst.unwrap_or(PoolResult::Deleted),
    }
}
