//! Waits for Terminating objects to go, and strips the plan's finalizers from those that do not.

use std::rc::Rc;

use serde_json::json;
use tokio::time::Instant;

use super::{Context, Engine, Halt};
use crate::{
    budget::Backoff,
    cluster::Change,
    config::plan::Version,
    decide::Removal,
    model::{Finalizers, Record, StayReason},
    terminal::Waiting,
    text,
};

impl Engine<'_> {
    /// Waits for those of `objects` that are Terminating and unused. Gives up on those that stay.
    pub async fn await_unused(&mut self, mut objects: Vec<Rc<Record>>) -> Result<(), Halt> {
        if !objects.is_empty() {
            self.retain_unused(&mut objects).await?;
        }
        self.await_release(objects).await
    }

    /// As [`Self::await_unused`], for objects that were seen unused just now.
    pub(super) async fn await_release(&mut self, mut held: Vec<Rc<Record>>) -> Result<(), Halt> {
        self.retain_terminating(&mut held);
        let Some(first) = held.first() else { return Ok(()) };
        let Context { settings, plan, budget, .. } = self.context;
        let (started, grace) = (Instant::now(), settings.finalizer_grace);
        let are_grouped = first.group().is_some();
        // A finalizer is stripped only after the whole grace. With less time, the run only waits.
        let grace_fits = grace + self.pace.for_removal(held.len()) < budget.left();
        let until = if grace_fits { started + grace } else { budget.end_of_wait(grace) };
        if plan.version == Version::V1
            || held.iter().any(|one| self.context.stripping(one).is_some())
        {
            self.wait_until_gone(&mut held, until).await?;
            if grace_fits {
                self.strip(&mut held).await?;
            }
        }
        let mut limit = if grace_fits { "SWEEP_FINALIZER_GRACE" } else { "SWEEP_TIMEOUT" };
        // Only its controller can release what is left, and that may be a whole drain.
        if plan.version == Version::V2
            && held.iter().all(|one| self.context.stripping(one).is_none())
        {
            let until;
            (until, limit) = self.end_of_drain_wait();
            self.wait_until_gone(&mut held, until).await?;
        }
        // An object that is stuck for good says nothing about how long the next one will take.
        if are_grouped && held.is_empty() {
            self.pace.note_release(started.elapsed());
        }
        for record in held {
            let are_in_plan = record.finalizers.iter().all(|one| plan.finalizers.contains(one));
            let finalizers =
                Rc::new(Finalizers { names: record.finalizers.to_vec(), are_in_plan, limit });
            let reason = match self.context.stripping(&record) {
                Some(_) if !grace_fits => StayReason::NoTimeForGrace(finalizers),
                _ => StayReason::Terminating(finalizers),
            };
            self.give_up([(record, reason)]);
        }
        Ok(())
    }

    async fn wait_until_gone(
        &mut self,
        held: &mut Vec<Rc<Record>>,
        until: Instant,
    ) -> Result<(), Halt> {
        let catalog = self.context.catalog;
        let (mut backoff, mut waiting) = (Backoff::default(), Waiting::new());
        let mut last_full_read = Instant::now();
        while let Some(first) = held.first()
            && Instant::now() < until
        {
            let objects = text::count(held.len(), &catalog.resource_of(first).kind);
            let finalizers = first.finalizers.join(", ");
            waiting.say(&format!("{objects} to finish terminating ({finalizers})"), until);
            self.pause(&mut backoff, until).await;
            self.read(&self.scopes_of(held)).await?;
            self.retain_terminating(held);
            if !held.is_empty() && last_full_read.elapsed() > self.pace.between_full_reads() {
                self.retain_unused(held).await?;
                last_full_read = Instant::now();
            }
        }
        Ok(())
    }

    async fn strip(&mut self, held: &mut Vec<Rc<Record>>) -> Result<(), Halt> {
        let context = self.context;
        while !held.is_empty() {
            self.retain_unused(held).await?;
            let due = held.iter().filter(|record| context.stripping(record).is_some());
            let due: Vec<_> = due.cloned().collect();
            let Some(first) = due.first() else { break };
            let objects = text::count(due.len(), &context.catalog.resource_of(first).kind);
            let finalizers = context.plan.finalizers.join(", ");
            tracing::warn!("stripping {finalizers} from {objects}, unused for the whole grace");
            let failed = self.write_each(due, |record| context.stripping(record)).await?;
            self.give_up(failed);
        }
        Ok(())
    }

    fn retain_terminating(&self, held: &mut Vec<Rc<Record>>) {
        let latest = held.iter().filter_map(|record| self.last_seen().latest(record));
        *held = latest.filter(|record| record.is_terminating).cloned().collect();
    }

    async fn retain_unused(&mut self, held: &mut Vec<Rc<Record>>) -> Result<(), Halt> {
        let decisions = self.refresh_holders_of(held.iter()).await?;
        self.retain_terminating(held);
        held.retain(|record| decisions.removal(record).is_some_and(Removal::is_ready));
        Ok(())
    }
}

impl Context<'_> {
    /// The patch that takes the plan's finalizers off this object, if the run may send one.
    pub(super) fn stripping(self, record: &Record) -> Option<Change> {
        let others = record.finalizers.iter().filter(|one| !self.plan.finalizers.contains(one));
        let others: Vec<_> = others.collect();
        (self.settings.strip_finalizers && others.len() < record.finalizers.len())
            .then(|| Change::Patch(json!({"metadata": {"finalizers": others}})))
    }
}
