//! How long a request waits for an admission webhook that does not answer.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use tokio::time::Instant;

use super::{Cause, Cluster, Error, send::Request};

/// Long enough for a webhook that is only restarting.
const PATIENCE: Duration = Duration::from_secs(10);

/// The webhooks that the run is about to delete, each with when it first failed to answer.
pub(super) type Leftovers = RefCell<HashMap<String, Option<Instant>>>;

impl Cluster {
    /// Requests wait only briefly for these webhooks. They wait as long as they can for all others.
    pub fn set_leftover_webhooks(&self, names: impl Iterator<Item = String>) {
        self.leftover_webhooks.replace(names.map(|name| (name, None)).collect());
    }

    /// Whether to stop sending a request that has failed with this error.
    pub(super) fn gives_up_on_webhook(&self, request: &Request, error: &mut Error) -> bool {
        let Some(webhook) = error.failed_webhook() else { return false };
        let mut leftovers = self.leftover_webhooks.borrow_mut();
        let since = leftovers.get_mut(webhook).map(|since| *since.get_or_insert_with(Instant::now));
        if since.is_some_and(|since| since.elapsed() >= PATIENCE) {
            error.cause = Cause::DeadWebhook;
        }
        // The only read that passes through webhooks is a permission check.
        error.cause == Cause::DeadWebhook || request.window.is_none()
    }
}
