//! For the result: where each Workload is now, and what that means for its owner.

use std::{collections::BTreeMap, rc::Rc};

use super::{Concern, Observer, WorkEntry, WorkResult, WorkState, advice, findings::Finding};
use crate::{
    kueue::{
        objects::WorkOwner,
        pools::{Queues, admitting, destination, gets_successor, successor},
    },
    model::Record,
};

pub fn entries(report: Observer<'_>, findings: &[Finding]) -> Vec<WorkEntry> {
    let mut entries: Vec<_> = findings.iter().map(|finding| entry(report, finding)).collect();
    match_replacements(&mut entries);
    entries.sort_by(|a, b| (a.result, &a.key).cmp(&(b.result, &b.key)));
    entries
}

fn entry(report: Observer<'_>, finding: &Finding) -> WorkEntry {
    let (Finding { workload, pool, result, .. }, queues) = (finding, report.engine.queues());
    let latest = report.engine.store.last_seen().latest(workload);
    let record = latest.unwrap_or(workload);
    let facts = record.workload().expect("every Workload has its facts");
    let pods = report.pods.of(workload);
    let is_holding = *result == WorkResult::Holding;
    let is_evicted = matches!(result, WorkResult::Evicted | WorkResult::WouldEvict)
        || (!is_holding && (facts.is_evicted || report.handover.sent.contains_key(&record.uid)));
    // Kueue evicts Pods by deleting them. The Workload of a Pod group outlives its Pods.
    let has_lost_its_pods =
        is_evicted && facts.owner.as_ref().is_some_and(|owner| &*owner.kind == "Pod");
    let is_lost = has_lost_its_pods && !pods.iter().any(|pod| pod.is_made_again());
    let (queue, has_queue) = queue_afterwards(queues, finding);
    let stall = report.handover.stalled.get(&record.uid).filter(|_| !result.is_predicted());
    let state = match latest {
        _ if is_lost || (has_lost_its_pods && !facts.is_pod_group()) => WorkState::Deleted,
        None => WorkState::Deleted,
        _ if stall.is_some() => WorkState::Stalled,
        // Kueue admits it in the new queue, and then fails to start it.
        _ if facts.replaces.is_some() && !is_holding && queue.as_ref() != Some(pool) => {
            WorkState::Stranded
        }
        _ if facts.is_admitted && !result.is_predicted() => WorkState::Admitted,
        _ if has_queue || (facts.reserved_in.is_some() && !result.is_predicted()) => {
            WorkState::Queued
        }
        _ => WorkState::Stranded,
    };
    let reason = match state {
        WorkState::Stalled => stall.cloned(),
        WorkState::Queued if !facts.is_active => Some("it is deactivated".into()),
        WorkState::Queued if !result.is_predicted() => kueues_reason(queues, record),
        WorkState::Queued | WorkState::Deleted if result.is_predicted() && !is_lost => {
            why_it_would_wait(report, finding).map(Rc::from)
        }
        _ => None,
    };
    let is_reserved = !result.is_predicted() && state != WorkState::Deleted;
    let destination = facts.reserved_in.clone().filter(|_| is_reserved).or(queue);
    let leaves = has_queue && destination.as_ref() != Some(pool);
    let mut entry = WorkEntry {
        key: workload.key.clone(),
        owner: facts
            .owner
            .as_ref()
            .map(|owner| WorkOwner { kind: owner.kind.clone(), name: owner.name.clone() }),
        cluster_queue: pool.clone(),
        result: *result,
        state,
        reason,
        moved_to: destination
            .filter(|queue| queue != pool && !is_lost && state != WorkState::Stranded),
        controller: pods.into_iter().find_map(|pod| pod.controller.clone()),
        remedy: None,
        command: None,
        concern: Concern::Deleted,
    };
    if !is_lost {
        entry.concern =
            concern(finding, &entry, leaves || entry.moved_to.is_some(), has_lost_its_pods);
    }
    advice::add(report, record, &mut entry);
    entry
}

/// `leaves` is whether the work continues in a queue other than its old queue.
fn concern(finding: &Finding, entry: &WorkEntry, leaves: bool, has_lost_its_pods: bool) -> Concern {
    let is_holding = entry.result == WorkResult::Holding;
    let mut owners = entry.owner.iter().chain(&entry.controller);
    let never_ends = owners.any(|owner| WorkOwner::is_service_kind(&owner.kind));
    match entry.state {
        WorkState::Stalled => Concern::Stalled,
        _ if finding.is_finishing && never_ends => Concern::NeverEnds,
        _ if finding.is_finishing => Concern::Finishing,
        _ if is_holding && finding.is_kept => Concern::Undisturbed,
        _ if is_holding => Concern::Holding,
        WorkState::Stranded => Concern::Stranded,
        _ if entry.result.is_predicted() && !leaves => Concern::Stranded,
        _ if entry.result.is_predicted() && entry.reason.is_some() => Concern::Waiting,
        _ if entry.result.is_predicted() => Concern::Moved,
        WorkState::Deleted if leaves && has_lost_its_pods => Concern::Waiting,
        WorkState::Deleted => Concern::Replaced,
        _ if !leaves => Concern::Restarted,
        WorkState::Admitted => Concern::Moved,
        WorkState::Queued => Concern::Waiting,
    }
}

/// In a dry run: what would keep its new queue from admitting it.
fn why_it_would_wait(
    report: Observer<'_>,
    Finding { workload, pool, .. }: &Finding,
) -> Option<String> {
    let obstacles = report.handover.obstacles.get(&workload.uid);
    obstacles.map(|all| format!("it {}", all.join(", and "))).or_else(|| {
        let queue = destination(report.engine.queues(), workload, pool).ok()?;
        admitting(queue).err().map(|why| why.to_string())
    })
}

/// An evicted Pod counts as moved only if its controller's new Pod has been seen with a Workload.
fn match_replacements(entries: &mut [WorkEntry]) {
    let family = |entry: &WorkEntry| (entry.key.namespace.clone(), entry.controller.clone());
    let mut new_pods = BTreeMap::<_, usize>::new();
    for entry in entries.iter().filter(|entry| entry.state != WorkState::Deleted) {
        *new_pods.entry(family(entry)).or_default() +=
            usize::from(entry.result == WorkResult::Pending);
    }
    let deleted = entries.iter_mut().filter(|entry| entry.state == WorkState::Deleted);
    for entry in
        deleted.filter(|entry| entry.concern == Concern::Waiting && !entry.result.is_predicted())
    {
        match new_pods.get_mut(&family(entry)) {
            Some(left @ 1..) => (*left, entry.concern) = (*left - 1, Concern::Replaced),
            _ => entry.moved_to = None,
        }
    }
}

/// Leaves out a message from before the forwarder, which is about the LocalQueue that was removed.
fn kueues_reason(queues: Queues<'_>, record: &Record) -> Option<Rc<str>> {
    let workload = record.workload()?;
    let (message, written) = workload.why_pending.as_ref()?;
    let Some(forwarder) = queues.forwarder_of(record) else { return Some(message.clone()) };
    // Timestamps are in whole seconds. Within the same second, only the message shows which came
    // first.
    let is_about_the_old =
        [&forwarder.from, &workload.local_queue].iter().any(|name| message.contains(&***name))
            || workload.is_evicted;
    (*written > forwarder.at || (*written == forwarder.at && !is_about_the_old))
        .then(|| message.clone())
}

/// The ClusterQueue that the Workload's LocalQueue points at, or would after a real run, and
/// whether there is such a queue. A dry run before the upgrade may expect a queue that has no name
/// yet.
fn queue_afterwards(queues: Queues<'_>, finding: &Finding) -> (Option<Rc<str>>, bool) {
    let Finding { workload, pool, result, .. } = finding;
    let would_go = |queue: &Record| result.is_predicted() && queue.is_orphan();
    match queues.local_queue_of(workload).filter(|queue| !queue.is_terminating && !would_go(queue))
    {
        Some(local_queue) => (local_queue.pool().cloned(), true),
        None if queues.settings.dry_run && queues.settings.forwards() => {
            let known = successor(queues, pool).ok().map(|successor| successor.key.name.clone());
            (known, gets_successor(queues, pool))
        }
        None => (None, false),
    }
}
