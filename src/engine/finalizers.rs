//! Waits for Terminating objects to disappear, and strips the plan's finalizers from those that
//! stay.

use std::rc::Rc;

use serde_json::json;
use tokio::time::Instant;

use super::{Context, Engine, Halt, Saver, Store, holders::scopes_of, waits::end_of_drain_wait};
use crate::{
    cluster::{Change, Waiting},
    decide::{DrainRules, Removal},
    model::{Finalizers, Record, StayReason},
};

/// Waits for those of `objects` that are Terminating and unused. Gives up on those that stay.
pub async fn await_unused(
    engine: &mut Engine<'_, impl DrainRules>,
    objects: Vec<Rc<Record>>,
) -> Result<(), Halt> {
    let mut release = Release { engine, held: objects };
    if !release.held.is_empty() {
        release.retain_unused().await?;
    }
    release.run().await
}

/// Strips the plan's finalizers from the orphans that are Terminating and stay unused for the grace.
pub async fn strip_stuck_finalizers(
    engine: &mut Engine<'_, impl DrainRules>,
    saver: &mut Saver<'_>,
) -> Result<(), Halt> {
    // Once a queue is gone, its flavors are unused in turn.
    loop {
        let decisions = engine.decisions();
        let stuck = decisions.removals().filter(|(orphan, removal)| {
            orphan.is_terminating
                && removal.is_ready()
                && engine.context.finalizer_patch(orphan).is_some()
        });
        let stuck: Vec<_> = stuck.map(|(orphan, _)| orphan.clone()).collect();
        if stuck.is_empty() {
            return Ok(());
        }
        engine
            .state
            .deletes
            .planned
            .extend(stuck.iter().map(|orphan| (orphan.uid.clone(), orphan.clone())));
        engine.save_changed(saver, stuck.iter()).await?;
        await_unused(engine, stuck).await?;
    }
}

/// The wait for the finalizers of some unused objects.
pub(super) struct Release<'e, 'a, R> {
    pub engine: &'e mut Engine<'a, R>,
    /// The objects that are still awaited.
    pub held: Vec<Rc<Record>>,
}

impl<R: DrainRules> Release<'_, '_, R> {
    /// The objects must have been seen unused just now. Gives up on those that stay.
    pub async fn run(mut self) -> Result<(), Halt> {
        self.retain_terminating();
        if self.held.iter().any(|record| record.heads_a_pool()) {
            // A finishing object stays for as long as its work runs.
            let decisions = self.engine.decisions();
            self.held.retain(|record| {
                !decisions.own_reason(record).is_some_and(StayReason::is_on_purpose)
            });
        }

        let Some(first) = self.held.first() else { return Ok(()) };
        let context @ Context { settings, plan, budget, .. } = self.engine.context;
        let (started, grace) = (Instant::now(), settings.finalizer_grace);
        let are_of_pools = first.pool().is_some();
        // A finalizer is stripped only after the whole grace. With less time, the run only waits.
        let grace_fits = grace + self.engine.pace().for_removal(self.held.len()) < budget.left();
        let until = if grace_fits { started + grace } else { budget.end_of_wait(grace) };
        // A drained pool has no work left, so a longer wait would not help.
        let is_grace_enough = context.catalog.kinds[first.kind].drained.is_some();
        if is_grace_enough || self.may_strip_any() {
            self.wait_until_gone(until).await?;
            if grace_fits {
                self.strip().await?;
            }
        }
        let mut limit = if grace_fits { "SWEEP_FINALIZER_GRACE" } else { "SWEEP_TIMEOUT" };
        // Only their controller can release the remaining objects, which may take a whole drain.
        if !is_grace_enough && !self.may_strip_any() {
            let until;
            (until, limit) = end_of_drain_wait(context);
            self.wait_until_gone(until).await?;
        }
        // An object that is stuck forever says nothing about how long the next one will take.
        if are_of_pools && self.held.is_empty() {
            self.engine.pace.release = started.elapsed();
        }
        for record in self.held {
            let are_in_plan = record.finalizers.iter().all(|name| plan.finalizers.contains(name));
            let finalizers =
                Rc::new(Finalizers { names: record.finalizers.to_vec(), are_in_plan, limit });
            let reason = match context.finalizer_patch(&record) {
                Some(_) if !grace_fits => StayReason::NoTimeForGrace(finalizers),
                _ => held_object(&mut self.engine.store, &record, limit)
                    .await
                    .unwrap_or(StayReason::Terminating(finalizers)),
            };
            self.engine.give_up([(record, reason)]);
        }
        Ok(())
    }

    fn may_strip_any(&self) -> bool {
        self.held.iter().any(|record| self.engine.context.finalizer_patch(record).is_some())
    }

    async fn wait_until_gone(&mut self, until: Instant) -> Result<(), Halt> {
        let catalog = self.engine.context.catalog;
        let mut waiting = Waiting::default();
        let mut last_full_read = Instant::now();
        while let Some(first) = self.held.first()
            && Instant::now() < until
        {
            let objects = catalog.count(&self.held);
            let finalizers = first.finalizers.join(", ");
            self.engine
                .store
                .pause(
                    &mut waiting,
                    &format!("{objects} to finish terminating ({finalizers})"),
                    until,
                )
                .await;
            self.engine.store.read(&scopes_of(catalog, &self.held)).await?;
            self.retain_terminating();
            let is_full_read_due =
                last_full_read.elapsed() > self.engine.pace().between_full_reads();
            if !self.held.is_empty() && is_full_read_due {
                self.retain_unused().await?;
                last_full_read = Instant::now();
            }
        }
        Ok(())
    }

    async fn strip(&mut self) -> Result<(), Halt> {
        let context = self.engine.context;
        while !self.held.is_empty() {
            self.retain_unused().await?;
            let to_strip =
                self.held.iter().filter(|record| context.finalizer_patch(record).is_some());
            let to_strip: Vec<_> = to_strip.cloned().collect();
            if to_strip.is_empty() {
                break;
            }
            let objects = context.catalog.count(&to_strip);
            let finalizers = context.plan.finalizers.join(", ");
            tracing::warn!("stripping {finalizers} from {objects}, unused for the whole grace");
            let dead_webhooks = self.engine.state.setbacks.dead_webhooks.len();
            let failed =
                self.engine.write_each(to_strip, |record| context.finalizer_patch(record)).await?;
            self.engine.give_up(failed);
            // The phase returns to these objects once it has removed the webhook.
            if self.engine.state.setbacks.dead_webhooks.len() > dead_webhooks {
                self.held.clear();
            }
        }
        Ok(())
    }

    fn retain_terminating(&mut self) {
        let latest =
            self.held.iter().filter_map(|record| self.engine.store.last_seen().latest(record));
        self.held = latest.filter(|record| record.is_terminating).cloned().collect();
    }

    async fn retain_unused(&mut self) -> Result<(), Halt> {
        let decisions = self.engine.refresh_holders_of(self.held.iter()).await?;
        self.retain_terminating();
        self.held.retain(|record| decisions.removal(record).is_some_and(Removal::is_ready));
        Ok(())
    }
}

/// A CRD's own finalizer only waits for the CRD's objects, so the remedy names one of them.
async fn held_object(
    store: &mut Store<'_>,
    crd: &Record,
    limit: &'static str,
) -> Option<StayReason> {
    if !store.context.catalog.resource_of(crd).name.is_crds() {
        return None;
    }
    let (object, names) = store.context.budget.optional(store.held_object_of(crd)).await??;
    let finalizers = Finalizers { names, are_in_plan: false, limit };
    Some(StayReason::AwaitsObject(object.into(), finalizers.into()))
}

impl Context<'_> {
    /// The patch that takes the plan's finalizers off this object, if the run may send one.
    pub fn finalizer_patch(self, record: &Record) -> Option<Change> {
        let others = record.finalizers.iter().filter(|name| !self.plan.finalizers.contains(name));
        let others: Vec<_> = others.collect();
        (self.settings.strip_finalizers && others.len() < record.finalizers.len())
            .then(|| Change::Patch(json!({"metadata": {"finalizers": others}})))
    }
}
