//! An API server that is starting denies what it should allow, leaves groups out of discovery, and
//! answers 404 for the paths of CRDs. So such an answer counts only if the server was ready both
//! before and after it gave it.

use std::{cell::Cell, time::Duration};

use tokio::time::Instant;

use super::{Backoff, Cause, Cluster, Error, send::Request};

/// A starting server denies `/readyz` too. If that lasts longer than this, the denial is real.
const DENIED_WHILE_STARTING: Duration = Duration::from_secs(3);
const DENIED_AFTER_AN_OUTAGE: Duration = Duration::from_secs(20);
/// Two denials that are further apart may come from two starts of the server.
const LONGEST_GAP_IN_DENIALS: Duration = Duration::from_secs(5);
const LONGEST_PROBE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Readiness {
    /// The first and the last denial of `/readyz` in the present series.
    denials: Cell<Option<(Instant, Instant)>>,
    /// A request has found the server down or failing.
    pub has_had_outage: Cell<bool>,
}

impl Cluster {
    /// Whether the answer just given can be believed. If not, pause and ask again.
    pub(super) async fn is_still_ready(&self, was_ready: &mut bool) -> bool {
        std::mem::replace(was_ready, self.is_ready().await) && *was_ready
    }

    /// Repeats `ask` while its answer is doubtful and the server may still be starting.
    pub(super) async fn settled<T>(
        &self,
        what: &str,
        ask: impl AsyncFn() -> Result<T, Error>,
        is_doubtful: impl Fn(&T) -> bool,
    ) -> Result<T, Error> {
        let (mut was_ready, mut backoff) = (false, Backoff::default());
        loop {
            let answer = ask().await?;
            if !is_doubtful(&answer) || self.is_still_ready(&mut was_ready).await {
                return Ok(answer);
            }
            let error = Error::new(what, Cause::Transient, "the API server is not ready");
            if !was_ready {
                self.note_retry(&error, self.budget.deadline());
            }
            backoff.pause(Duration::ZERO, self.budget.deadline()).await;
            if self.budget.left().is_zero() {
                return Err(error);
            }
        }
    }

    async fn is_ready(&self) -> bool {
        let Readiness { denials, has_had_outage } = &self.readiness;
        let request = Request::get("read /readyz".to_owned(), "/readyz").expect("a valid request");
        let reply =
            self.attempt(&request, LONGEST_PROBE.min(self.budget.left()), &mut |_| true).await;
        match reply.map_err(|(error, _)| error) {
            Err(error) if error.cause == Cause::Denied => {
                let is_restart = has_had_outage.get();
                let limit = if is_restart { DENIED_AFTER_AN_OUTAGE } else { DENIED_WHILE_STARTING };
                let series = denials.get().filter(|&(first, last)| {
                    last - first > limit || last.elapsed() < LONGEST_GAP_IN_DENIALS
                });
                let now = Instant::now();
                let first = series.map_or(now, |(first, _)| first);
                denials.set(Some((first, now)));
                now - first > limit
            }
            // A proxy in front of the server may not serve the path. The server may still be ready.
            reply => {
                denials.set(None);
                !reply.is_err_and(|error| error.is_transient())
            }
        }
    }
}
