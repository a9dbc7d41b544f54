//! One pass: check the limit and the permissions, save the backup, then remove phase by phase.

use std::{collections::HashSet, rc::Rc, time::Duration};

use super::{Context, Engine, Halt};
use crate::{cluster::Cause, model::Record, select::Decisions, text};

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
        self.check_permissions(&decisions).await?;
        self.pass.remaining = Some(decisions.to_remove().map(|one| one.uid.clone()).collect());
        self.attempts = Default::default();
        self.journal
            .planned
            .extend(decisions.to_remove().map(|one| (one.uid.clone(), one.clone())));
        // A Terminating orphan that stays will go by itself later, and a restore needs it too.
        let orphans = decisions.orphans().map(|(record, _)| record);
        self.back_up(orphans.filter(|one| one.is_terminating || decisions.removal(one).is_some()))
            .await?;
        drop(decisions);
        for phase in 0..self.context.plan.phases.len() {
            self.extension.before_phase(self, phase).await?;
            self.remove_phase(phase).await?;
        }
        Ok(())
    }

    pub(super) fn check_limit(&self, decisions: &Decisions) -> Result<(), Halt> {
        let (planned, limit) = (&self.journal.planned, self.context.settings.max_deletes);
        let new = decisions.to_remove().filter(|record| !planned.contains_key(&record.uid));
        match planned.len() + new.count() {
            total if total > limit => Err(Halt::TooMany { found: total.to_string(), limit }),
            _ => Ok(()),
        }
    }

    pub(super) fn needs_backup(&self, record: &Record) -> bool {
        let Context { settings, plan, .. } = self.context;
        record.phase.is_some_and(|phase| settings.backs_up(&plan.phases[phase]))
            && !self.backup.has(record.digest)
    }

    /// Saves those of `records` that this run has not yet saved as they are now.
    pub(super) async fn back_up(
        &mut self,
        records: impl Iterator<Item = &Rc<Record>>,
    ) -> Result<(), Halt> {
        let Context { settings, budget, .. } = self.context;
        let unsaved = records.filter(|record| self.needs_backup(record));
        let digests: HashSet<_> = unsaved.map(|record| record.digest).collect();
        if !digests.is_empty() {
            let window = || budget.retry_window(settings.drain_timeout);
            self.backup.save(self.store.archive(), digests, window).await?;
        }
        Ok(())
    }
}
