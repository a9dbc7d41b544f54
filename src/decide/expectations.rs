//! `expect: none`: while such a phase selects an object, it holds all later phases.

use std::rc::Rc;

use super::{GraphBuilder, Snapshot};
use crate::model::{Record, StayReason};

impl Snapshot {
    /// The first phase that expects none and selects something, and one such object.
    pub fn unmet_expectation(&self) -> Option<(usize, &Rc<Record>)> {
        let all = self.records().filter_map(|record| Some((record.unexpected_in?, record)));
        all.min_by_key(|&(phase, _)| phase)
    }
}

impl GraphBuilder<'_> {
    /// Returns the unmet phase, and the reason to give for the later phases' objects.
    pub(super) fn hold_after_unmet_expectation(&mut self) -> Option<(usize, StayReason)> {
        let (unmet, culprit) = self.snapshot.unmet_expectation()?;
        let reason = StayReason::AwaitsNone(self.catalog.name_of(culprit).into());
        for (record, node) in self.snapshot.records().zip(&mut self.graph.nodes) {
            if record.phase.is_some_and(|phase| phase > unmet) {
                node.reason.get_or_insert_with(|| reason.clone());
            }
        }
        Some((unmet, reason))
    }
}
