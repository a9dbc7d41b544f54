//! A webhook whose server is gone refuses every write that it covers. If the pass will delete its
//! configuration anyway, that is deleted first. Otherwise the earlier phases could never finish.

use super::Engine;
use crate::{
    cluster::{Cause, Error, RetryWindow},
    decide::DrainRules,
    model::{Detail, Record},
};

impl<R: DrainRules> Engine<'_, R> {
    /// The configurations that the pass has yet to delete or move ahead, with their webhooks.
    fn leftover_webhooks(&self) -> impl Iterator<Item = (&Record, &String)> {
        let is_left = |record: &&Record| {
            self.state.pass.remaining.as_ref().is_some_and(|all| all.contains(&record.uid))
                && !self.state.setbacks.dead_webhooks.contains(&record.uid)
        };
        self.store.last_seen().records().map(|record| &**record).filter(is_left).flat_map(
            |record| {
                let names = match record.detail.as_deref() {
                    Some(Detail::Webhooks(names)) => &names[..],
                    _ => &[],
                };
                names.iter().map(move |name| (record, name))
            },
        )
    }

    pub(super) fn note_leftover_webhooks(&self) {
        let names = self.leftover_webhooks().map(|(_, name)| name.clone());
        self.context.cluster.set_leftover_webhooks(names);
    }

    /// Returns whether this failed write has moved a configuration ahead.
    pub(super) fn move_dead_webhook_ahead(&mut self, error: &Error, window: RetryWindow) -> bool {
        let is_dead = error.cause == Cause::DeadWebhook || window.is_over();
        let Some(webhook) = error.failed_webhook().filter(|_| is_dead) else { return false };
        let mut dead = Vec::new();
        for (record, _) in self.leftover_webhooks().filter(|(_, name)| *name == webhook) {
            let name = self.context.catalog.name_of(record);
            tracing::warn!("the webhook {webhook} does not answer, so {name} is deleted first");
            dead.push(record.uid.clone());
        }
        if dead.is_empty() {
            return false;
        }
        self.state.setbacks.dead_webhooks.extend(dead);
        self.note_leftover_webhooks();
        true
    }
}
