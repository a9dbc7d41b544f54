//! For the result of a run: what became of each pool, and of people's work.

mod advice;
mod entries;
mod findings;
mod headlines;
mod pools;
mod summary;
mod warnings;
mod work;

use std::rc::Rc;

use serde::Serialize;

use self::findings::findings;
pub use self::{advice::move_command, entries::*};
use super::{Drainer, Engine, Forwarding, Handover, objects::KueueKind, pools::Pods};
use crate::{
    decide::Decisions,
    engine::Ending,
    model::{Key, Record},
    report::Report,
};

/// Kueue's fields of the JSON report.
#[derive(Default, Serialize)]
pub struct WorkReport {
    pub pools: Vec<PoolEntry>,
    pub workloads: Vec<WorkEntry>,
    pub forwarders: Vec<Key>,
    /// A follow-up has something to do that no entry shows, such as a lent label to remove.
    #[serde(skip)]
    pub is_left_to_follow: bool,
}

/// A read-only view of what the steps of a run know about work.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub engine: &'a Engine<'a>,
    pub drainer: &'a Drainer,
    pub forwarding: &'a Forwarding,
    pub handover: &'a Handover,
    pub pods: &'a Pods,
}

impl Observer<'_> {
    pub fn add_to(self, result: &mut Report<WorkReport>, decisions: &Decisions, ending: &Ending) {
        let findings = findings(self, decisions, ending);
        result.work.workloads = work::entries(self, &findings);
        result.warnings.extend(warnings::of_handover(self, &findings));
        pools::add_to(result, self, decisions);
    }

    /// The stalled and the stranded work.
    pub fn stuck_work(self, ending: &Ending) -> Vec<WorkEntry> {
        let mut entries =
            work::entries(self, &findings(self, &self.engine.next_decisions(), ending));
        entries.retain(WorkEntry::is_stuck);
        entries
    }

    /// Whether Kueue has yet to answer for some work that has just been sent to a new queue.
    pub fn awaits_kueue(self) -> bool {
        let findings = findings(self, &self.engine.decisions(), &Ending::Previewed);
        let entries = work::entries(self, &findings);
        entries.iter().any(|entry| entry.concern == Concern::Waiting && entry.reason.is_none())
    }

    /// The Workloads whose entries depend on whether their Pods have a controller.
    pub fn affected_by_pod_deletion(self) -> Vec<Rc<Record>> {
        let workloads = self.engine.queues().all(KueueKind::Workload);
        if workloads.filter_map(|record| record.workload()).all(|facts| facts.pods.is_empty()) {
            return Vec::new();
        }
        let findings = findings(self, &self.engine.decisions(), &Ending::Previewed);
        let affected = findings.into_iter().filter(|finding| finding.result != WorkResult::Holding);
        affected.map(|finding| finding.workload).collect()
    }
}
