//! For the result: what can go wrong while old work runs beside the successor's.

use std::{collections::BTreeSet, rc::Rc};

use super::{Observer, WorkResult, findings::Finding};
use crate::{
    kueue::{objects::Workload, pools::successor},
    model::Record,
    output::text,
};

const SCHEDULER_PREEMPTS: &str = "the successor does not count the old work's quota, so the scheduler may preempt that work \
    for these Workloads, whose Pod priority is higher";
const SPLITS_GANGS: &str = "the successor has no topology, so it may admit these gangs onto GPUs that old work holds, \
    and only some of their Pods would start";
const CANNOT_PREEMPT: &str = "Kueue cannot preempt work in an old queue, so these Workloads may wait for it \
    although their priority is higher";
const DO_NOT_SCALE: &str = "do not scale up an elastic Job that runs in an old queue, since its new Pods could never start";

pub fn of_handover(report: Observer<'_>, findings: &[Finding]) -> Vec<String> {
    if !findings.iter().any(|finding| finding.is_finishing) {
        return Vec::new();
    }
    let (queues, flavors) = (report.engine.queues(), &report.handover.flavors);
    let (pools, mut applying) = (queues.pools(), BTreeSet::new());
    for pool in pools.iter().filter(|pool| pool.is_finishing) {
        let old = || pool.reservations().filter_map(|work| work.workload());
        let elastic =
            pool.reservations().filter(|work| work.workload().is_some_and(|own| own.is_elastic));
        applying.extend(elastic.map(|work| (DO_NOT_SCALE, &work.key)));

        let Ok(record) = successor(queues, &pool.name) else { continue };
        let Some(queue) = record.cluster_queue() else { continue };
        let lacks_topology =
            queue.flavors.iter().any(|name| flavors.get(name).is_some_and(|own| !own.has_topology));
        let forwarded = findings
            .iter()
            .filter(|finding| finding.pool == pool.name && finding.result != WorkResult::Holding);
        let waiting = pools.get(&record.key.name).into_iter().flat_map(|new| &new.waiting);
        let new_work: Vec<&Rc<Record>> =
            forwarded.map(|finding| &finding.workload).chain(waiting).collect();
        let (lowest, lowest_of_pods) =
            (old().map(|own| own.priority).min(), old().flat_map(pod_priorities).min());
        for (work, own) in new_work.into_iter().filter_map(|work| Some((work, work.workload()?))) {
            let outranks_pods =
                lowest_of_pods.is_some() && pod_priorities(own).max() > lowest_of_pods;
            let warnings = [
                (SCHEDULER_PREEMPTS, lacks_topology && outranks_pods),
                (SPLITS_GANGS, lacks_topology && own.pod_count() > 1),
                (CANNOT_PREEMPT, queue.preempts && Some(own.priority) > lowest),
            ];
            applying.extend(
                warnings
                    .into_iter()
                    .filter(|(_, applies)| *applies)
                    .map(|(warning, _)| (warning, &work.key)),
            );
        }
    }
    let applying = Vec::from_iter(applying);
    let with_names = |group: &[(&str, _)]| {
        format!("{}: {}", group[0].0, text::some_of(group.iter().map(|(_, key)| key), 3))
    };
    applying.chunk_by(|a, b| a.0 == b.0).map(with_names).collect()
}

fn pod_priorities(workload: &Workload) -> impl Iterator<Item = i64> {
    workload.pod_sets.iter().filter_map(|set| set.priority)
}
