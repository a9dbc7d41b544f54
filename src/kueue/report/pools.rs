//! For the result: what became of each pool, and what the admin should know about pools.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{Observer, PoolEntry, PoolResult, WorkReport};
use crate::{
    decide::Decisions,
    kueue::{
        forwarding::{Forwarding, entries_of},
        objects::FINISHING,
        pools::{Queues, gets_successor, knows_successors, successor},
    },
    model::Key,
    output::text,
    report::{ObjectEntry, ObjectStatus, Report},
};

const PARTLY_REMOVED: &str = "partly removed, so some LocalQueues are missing";
const NO_DEFAULT: &str =
    "without their `default` LocalQueue, unlabelled Jobs run outside any quota in";
const WOULD_BE_STRANDED: &str = "these name a LocalQueue that is gone and has no forwarder, so their next Job or Pod \
    will be stranded; change their queue-name label, or name a successor in SWEEP_SUCCESSORS";
pub fn add_to(result: &mut Report<WorkReport>, report: Observer<'_>, decisions: &Decisions) {
    let (queues, forwarding) = (report.engine.queues(), report.forwarding);
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for object in &result.objects {
        object.pool.as_ref().inspect(|&pool| parts.entry(pool).or_default().push(object));
    }
    let entry = |(name, parts): (&Rc<str>, Vec<&ObjectEntry>)| {
        let successor = successor(queues, name);
        PoolEntry {
            name: name.clone(),
            result: pool_result(&parts),
            local_queues: parts.iter().filter(|part| is_local_queue(part)).count(),
            workloads: result
                .work
                .workloads
                .iter()
                .filter(|work| work.cluster_queue == *name)
                .count(),
            successor: successor.as_ref().ok().map(|queue| queue.key.name.clone()),
            no_successor: successor
                .err()
                .filter(|_| knows_successors(queues))
                .map(|why| why.to_string()),
        }
    };
    result.work.pools = parts.into_iter().map(entry).collect();
    result.work.pools.sort_by_key(|pool| pool.result);

    let forwarders = if queues.settings.dry_run {
        predicted_forwarders(queues, decisions, forwarding)
    } else {
        forwarding.made.clone().into_iter().collect()
    };
    let halted = result.work.pools.iter().filter(|pool| pool.result == PoolResult::PartlyRemoved);
    let gone = result.objects.iter().filter(|part| is_local_queue(part) && part.is_removed());
    let is_back = |key: &Key| {
        forwarders.iter().any(|(forwarder, _)| forwarder == key)
            || queues.local_queue(key).is_some_and(|queue| !queue.is_orphan())
    };
    let gone: BTreeSet<_> = gone.map(|part| &part.object.key).collect();
    let defaults = gone.iter().filter(|key| &*key.name == "default" && !is_back(key));
    let is_removed = |key: &Key| {
        gone.contains(key)
            || (queues.local_queue(key).is_none() && forwarding.old_pool_of(queues, key).is_some())
    };
    let templates =
        queues.kueue.templates.iter().filter(|(key, _)| is_removed(key) && !is_back(key));
    let templates = templates.flat_map(|(key, owners)| {
        owners.iter().map(|owner| format!("{} {}", owner.kind, key.sibling(&owner.name)))
    });
    let templates = text::some_of(templates, 10);
    result.work.is_left_to_follow = !templates.is_empty()
        || report.handover.loans.are_open
        || forwarding.awaits_a_successor(queues);

    for (warning, names) in [
        (PARTLY_REMOVED, text::some_of(halted.map(|pool| &pool.name), 3)),
        (NO_DEFAULT, text::some_of(defaults.filter_map(|key| key.namespace()), 10)),
        (WOULD_BE_STRANDED, templates),
    ] {
        result.warnings.extend((!names.is_empty()).then(|| format!("{warning}: {names}")));
    }
    result.warnings.extend(lines_to_change(queues, &forwarders));
    result.work.forwarders = forwarders.into_iter().map(|(key, _)| key).collect();
}

/// A hand-made LocalQueue has a source, which would point it back at its old queue.
fn lines_to_change(queues: Queues<'_>, forwarders: &[(Key, Option<Rc<str>>)]) -> Vec<String> {
    let mut by_successor = BTreeMap::<_, Vec<_>>::new();
    for (key, old) in forwarders.iter().filter_map(|(key, old)| Some((key, old.as_ref()?))) {
        let made =
            queues.local_queue(key).filter(|own| !own.is_orphan()).and_then(|own| own.pool());
        let new = made.or_else(|| Some(&successor(queues, old).ok()?.key.name));
        by_successor.entry(new.map_or("SUCCESSOR", |name| name)).or_default().push(key);
    }
    let warning = |(new, keys): (&str, Vec<&Key>)| {
        format!(
            "set `clusterQueue: {new}` in the source, such as a chart or Git, of the hand-made \
             LocalQueues that forwarders replace: {}",
            text::some_of(keys, 10)
        )
    };
    by_successor.into_iter().map(warning).collect()
}

/// The forwarders that a real run would make, as [`Forwarding::made`] has them.
fn predicted_forwarders(
    queues: Queues<'_>,
    decisions: &Decisions,
    forwarding: &Forwarding,
) -> Vec<(Key, Option<Rc<str>>)> {
    if !queues.settings.forwards() {
        return Vec::new();
    }
    let (pools, named) = (queues.pools().with(decisions), queues.named_by_work());
    let removed = pools
        .to_remove()
        .filter(|pool| queues.settings.previews_removal() && gets_successor(queues, &pool.name));
    let entries = removed.flat_map(|pool| entries_of(queues, pool, &named));
    let recorded = forwarding
        .missing_forwarders(queues)
        .into_iter()
        .map(|missing| (missing.key, missing.entry));
    entries.chain(recorded).map(|(key, entry)| (key, entry.pool_if_hand_made())).collect()
}

fn is_local_queue(part: &ObjectEntry) -> bool {
    part.pool.is_some() && part.object.key.namespace.is_some()
}

fn pool_result(parts: &[&ObjectEntry]) -> PoolResult {
    let results = parts.iter().map(|part| match part.result {
        ObjectStatus::Deleted => PoolResult::Deleted,
        ObjectStatus::WouldDelete => PoolResult::WouldDelete,
        ObjectStatus::Kept => PoolResult::Kept,
        _ => PoolResult::Residue,
    });
    match (results.clone().min(), results.max()) {
        (Some(PoolResult::Kept), _) if parts.iter().any(|part| part.cause == Some(FINISHING)) => {
            PoolResult::Kept
        }
        (Some(PoolResult::Residue | PoolResult::Kept), Some(PoolResult::Deleted)) => {
            PoolResult::PartlyRemoved
        }
        (worst, _) => worst.unwrap_or(PoolResult::Deleted),
    }
}
