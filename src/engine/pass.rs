//! One pass: check the limit and the permissions, save the backup, then remove phase by phase.

use std::time::Duration;

use super::{Engine, Halt};
use crate::{cluster::Cause, select::Decisions, text};

/// How often the worker is checked for a rollback, besides before each round of writes.
const WATCH_EVERY: Duration = Duration::from_millis(250);

impl Engine<'_> {
    /// Returns false if the time ran out. The final read should still be tried then.
    pub(super) async fn run_pass(&mut self, decisions: Decisions) -> Result<bool, Halt> {
        let interval = WATCH_EVERY.max(self.context.settings.request_interval * 10);
        let result = match self.gate {
            Some(gate) => tokio::select! {
                result = self.prepare_and_remove(decisions) => result,
                halt = gate.watch(interval) => Err(halt),
            },
            None => self.prepare_and_remove(decisions).await,
        };
        self.pass.remaining = None;
        match result {
            Err(Halt::Request(error)) if error.is_transient() => {
                if error.cause != Cause::OutOfTime {
                    self.warn(error.to_string());
                }
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }

    async fn prepare_and_remove(&mut self, decisions: Decisions) -> Result<(), Halt> {
        self.check_limit(&decisions)?;
        tracing::info!("{} to remove", text::count(decisions.to_remove().count(), "orphan"));
        self.warn_of_guards_left_off(&decisions);
        self.check_permissions(&decisions).await?;
        self.pass.remaining = Some(decisions.to_remove().map(|one| one.uid.clone()).collect());
        self.attempts = Default::default();
        self.journal
            .planned
            .extend(decisions.to_remove().map(|one| (one.uid.clone(), one.clone())));
        // A controller that was made between two lists would look gone, so all is read once more.
        let owners = || decisions.to_remove().flat_map(|record| &record.owners);
        if owners().any(|owner| owner.controller.is_some()) {
            self.store.forget();
        }
        let unsaved = self.to_back_up(&decisions);
        drop(decisions);
        self.back_up(&unsaved).await?;
        drop(unsaved);
        for (index, phase) in self.context.plan.phases.iter().enumerate() {
            self.extension.before_phase(self, index).await?;
            self.remove_phase(index).await?;
            // A patch can change what the later phases select, so the first one ends the pass.
            if phase.patch.is_some()
                && self.patch_phase(index).await?
                && self.journal.patched_phases.insert(index)
            {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn warn_of_guards_left_off(&mut self, decisions: &Decisions) {
        for word in ["controlled", "helm-managed"] {
            let unguarded = decisions.unguarded.iter().filter(|(guard, _)| *guard == word);
            let names =
                text::some_of(unguarded.map(|(_, one)| self.context.catalog.name_of(one)), 3);
            if !names.is_empty() {
                self.warn(format!(
                    "the `{word}` guard of version 2 would keep {names}; if they should go, add `allow: [{word}]`"
                ));
            }
        }
    }

    pub(super) fn check_limit(&self, decisions: &Decisions) -> Result<(), Halt> {
        let (planned, limit) = (&self.journal.planned, self.context.settings.max_deletes);
        let new = decisions.to_remove().filter(|record| !planned.contains_key(&record.uid));
        match planned.len() + new.count() {
            total if total > limit => Err(Halt::TooMany { found: total.to_string(), limit }),
            _ => Ok(()),
        }
    }
}
