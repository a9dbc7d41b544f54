//! For the result: what can go wrong while old work runs beside the successor's.

use std::collections::BTreeSet;

use super::findings::Finding;
use crate::{
    model::{Record, WorkResult},
    pools::{Queues, successor},
    text,
};

pub fn of_handover(queues: Queues<'_>, findings: &[Finding]) -> Vec<String> {
    let old = || findings.iter().filter(|finding| finding.is_finishing);
    if old().next().is_none() {
        return Vec::new();
    }
    let (pools, mut urgent) = (queues.pools(), BTreeSet::new());
    for pool in pools.iter().filter(|pool| pool.is_finishing) {
        let lowest = pool.reservations().flat_map(|work| priorities(work)).min();
        let forwarded = findings
            .iter()
            .filter(|finding| finding.pool == pool.name && finding.result != WorkResult::Holding);
        let successor =
            successor(queues, &pool.name).ok().and_then(|queue| pools.get(&queue.key.name));
        let pending = forwarded
            .map(|finding| &finding.workload)
            .chain(successor.into_iter().flat_map(|new| &new.waiting));
        let is_higher = |work: &Record| lowest.is_some() && priorities(work).max() > lowest;
        urgent.extend(pending.filter(|work| is_higher(work)).map(|work| &work.key));
    }
    let elastic = old()
        .map(|finding| &finding.workload)
        .filter(|work| work.workload().is_some_and(|facts| facts.is_elastic));
    let warnings = [
        (PREEMPTS, text::some_of(urgent, 3)),
        (DO_NOT_SCALE, text::some_of(elastic.map(|work| &work.key), 3)),
    ];
    let warnings = warnings.into_iter().filter(|(_, names)| !names.is_empty());
    warnings.map(|(warning, names)| format!("{warning}: {names}")).collect()
}

const PREEMPTS: &str = "the successor does not count the old work's quota, so the scheduler may preempt that work \
    for these Workloads, whose Pod priority is higher";
const DO_NOT_SCALE: &str = "do not scale up an elastic Job that runs in an old queue, since its new Pods could never start";

fn priorities(work: &Record) -> impl Iterator<Item = i64> {
    work.workload().into_iter().flat_map(|facts| &facts.pod_sets).filter_map(|set| set.priority)
}
