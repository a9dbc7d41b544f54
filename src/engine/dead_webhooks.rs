//! A webhook whose server is gone refuses every write that it covers. If the pass is to delete its
//! configuration anyway, that goes first, or the earlier phases could never finish.

use std::time::Duration;

use super::Engine;
use crate::{budget::RetryWindow, cluster::Error, model::Detail};

/// A webhook that is only restarting should still get its say.
const PATIENCE: Duration = Duration::from_secs(10);

impl Engine<'_> {
    /// Returns whether this failed write has moved a configuration ahead.
    pub(super) fn hasten_dead_webhook(&mut self, error: &Error, window: RetryWindow) -> bool {
        let Some(webhook) = error.failed_webhook() else { return false };
        let since = *self.attempts.webhooks.entry(webhook.to_owned()).or_insert(window.since);
        if since.elapsed() < PATIENCE && !window.is_over() {
            return false;
        }
        let mut has_hastened = false;
        for record in self.store.snapshot.records() {
            if let Some(Detail::Webhooks(names)) = record.detail.as_deref()
                && names.iter().any(|name| name == webhook)
                && self.pass.remaining.as_ref().is_some_and(|all| all.contains(&record.uid))
                && self.pass.dead_webhooks.insert(record.uid.clone())
            {
                let name = self.context.catalog.name_of(record);
                tracing::warn!("the webhook {webhook} does not answer, so {name} goes first");
                has_hastened = true;
            }
        }
        has_hastened
    }
}
