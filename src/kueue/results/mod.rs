//! For the result of a run: what became of each pool, and of people's work.

mod advice;
mod pools;
mod work;

use std::rc::Rc;

use super::{Drainer, Forwarding};
use crate::{
    engine::{Ending, Engine},
    model::{Record, WorkResult, kueue::KueueKind},
    pools::Pods,
    report::Report,
    select::Decisions,
};

/// What the steps of a run know about work. It only reads them.
#[derive(Clone, Copy)]
pub struct WorkReport<'a> {
    pub engine: &'a Engine<'a>,
    pub drainer: &'a Drainer,
    pub forwarding: &'a Forwarding,
    pub pods: &'a Pods,
}

impl WorkReport<'_> {
    pub fn add_to(self, result: &mut Report, decisions: &Decisions, ending: &Ending) {
        let findings = work::findings(self, decisions, ending);
        result.workloads = findings.iter().map(|finding| work::entry(self, finding)).collect();
        result.workloads.sort_by(|a, b| (a.result, &a.key).cmp(&(b.result, &b.key)));
        pools::add_to(result, self.engine.queues(), self.forwarding);
    }

    /// The Workloads whose entries depend on whether their Pods have a controller.
    pub fn affected_by_pod_deletion(self) -> Vec<Rc<Record>> {
        let workloads = self.engine.queues().all(KueueKind::Workload);
        if workloads.filter_map(|record| record.workload()).all(|facts| facts.pods.is_empty()) {
            return Vec::new();
        }
        let findings = work::findings(self, &self.engine.decisions(), &Ending::Previewed);
        let affected = findings.into_iter().filter(|finding| finding.result != WorkResult::Holding);
        affected.map(|finding| finding.workload).collect()
    }
}
