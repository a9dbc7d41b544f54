//! What a dry run can tell about the real one, beyond its decisions.

use std::{collections::BTreeSet, time::Duration};

use super::{Context, Engine, gate::GateStatus};
use crate::{backup, text};

/// A dry run does not wait at the gate, and waits only this long for the worker to be read.
const TIME_FOR_THE_GATE: Duration = Duration::from_secs(5);

impl Engine<'_> {
    pub(super) async fn warn_about_the_real_run(&mut self) {
        let Context { plan, budget, .. } = self.context;
        let decisions = self.decisions();
        if decisions.is_clean() {
            return;
        }
        match tokio::time::timeout(TIME_FOR_THE_GATE, self.gate_status()).await {
            Ok(Ok(GateStatus::Open)) => {}
            Ok(Ok(GateStatus::OldWorker(why))) => {
                self.warn(format!("a real run would remove nothing (not-upgraded): {why}"))
            }
            Ok(Ok(GateStatus::Shut(why))) => {
                self.warn(format!("a real run would wait at the gate: {why}"))
            }
            Ok(Err(halt)) => self.warn(format!("a real run would fail at the gate: {halt}")),
            Err(_) => self.warn("the worker could not be read in time".to_owned()),
        }
        if let Err(halt) = self.check_limit(&decisions) {
            self.warn(format!("a real run would be refused: {halt}"));
        }
        match self.check_backup_size(&self.to_back_up(&decisions)) {
            Ok(size) => self.journal.previewed_backup = size,
            Err(error) => {
                if let backup::Error::OverLimit { size, .. } = error {
                    self.journal.previewed_backup = size;
                }
                self.warn(format!("a real run would be refused, for its backup: {error}"));
            }
        }
        self.warn_of_guards_left_off(&decisions);
        let needed = self.extension.time_needed(self, &decisions);
        if needed > budget.left() {
            let enough = text::duration(budget.timeout_for(needed));
            self.warn(format!(
                "a real run may not have time for every pool; SWEEP_TIMEOUT={enough} would do"
            ));
        }
        let finalizers = decisions.to_remove().flat_map(|record| &record.finalizers);
        let foreign: BTreeSet<_> =
            finalizers.filter(|one| !plan.finalizers.contains(one)).collect();
        if !foreign.is_empty() {
            self.warn(format!(
                "objects with a finalizer that is not the plan's go only if its controller \
                 releases them: {}",
                text::some_of(foreign, 3)
            ));
        }
    }
}
