//! Sends one request, and sends it again while its fault is transient.

use std::time::Duration;

use http::{HeaderValue, header};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Backoff, Cause, Cluster, Error, RetryWindow, Stage};
use crate::output::text;

const USER_AGENT: &str = concat!("upgrade-sweep/", env!("CARGO_PKG_VERSION"));
const WARN_EVERY: Duration = Duration::from_secs(5);
/// A failing write returns to its caller after this long, so that the caller reads the object
/// again before the next attempt.
const DECIDE_AGAIN_AFTER: Duration = Duration::from_secs(3);

pub struct Request {
    /// Such as "list nodes".
    pub what: String,
    pub http: http::Request<Vec<u8>>,
    /// Set for a write. Other requests are retried until the stage of the run ends.
    pub window: Option<RetryWindow>,
}

impl Request {
    pub fn new(
        what: String,
        built: Result<http::Request<Vec<u8>>, impl std::fmt::Display>,
    ) -> Result<Self, Error> {
        let mut http = built.map_err(|why| Error::new(&what, Cause::Refused, why.to_string()))?;
        http.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        Ok(Self { what, http, window: None })
    }

    pub fn get(what: String, path: &str) -> Result<Self, Error> {
        Self::new(what, http::Request::get(path).body(Vec::new()))
    }

    pub fn accepting(mut self, media_types: &'static str) -> Self {
        self.http.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(media_types));
        self
    }
}

/// Gets `None` before each successful reply, since one that broke off is requested again, and then
/// the body piece by piece. Returns whether the rest is wanted.
pub type Sink<'a> = &'a mut dyn FnMut(Option<&[u8]>) -> bool;

/// The error, and the server's `Retry-After` if it sent one.
type FailedAttempt = (Error, Option<Duration>);

impl Cluster {
    pub(super) async fn fetch<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Error> {
        serde_json::from_slice(&self.send(request).await?)
            .map_err(|error| Error::malformed(&request.what, error))
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        let mut collect = |piece: Option<&[u8]>| {
            match piece {
                Some(bytes) => body.extend_from_slice(bytes),
                None => body.clear(),
            }
            true
        };
        self.send_to(request, &mut collect).await.map(|()| body)
    }

    pub(super) async fn send_to(&self, request: &Request, sink: Sink<'_>) -> Result<(), Error> {
        let (started, deadline) = (Instant::now(), self.budget.deadline());
        let window = request.window.unwrap_or(RetryWindow { since: started, until: deadline });
        let until = window.until.min(deadline);
        let (mut backoff, mut last, mut was_ready) = (Backoff::default(), None, false);
        loop {
            let attempt = self.attempt(request, self.budget.for_attempt(window), sink);
            let (error, retry_after) = match timeout_at(self.budget.deadline(), attempt).await {
                Ok(Ok(())) => return Ok(()),
                Ok(Err((error, _))) if matches!(error.cause, Cause::Denied | Cause::NotServed) => {
                    if self.is_still_ready(&mut was_ready).await {
                        return Err(error);
                    }
                    if was_ready {
                        backoff.pause(Duration::ZERO, until).await;
                        continue;
                    }
                    (error.while_not_ready(), None)
                }
                Ok(Err((error, _))) if !error.is_transient() => return Err(error),
                Ok(Err(mut failed)) => {
                    if self.gives_up_on_webhook(request, &mut failed.0) {
                        return Err(failed.0);
                    }
                    self.readiness.has_had_outage.set(true);
                    failed
                }
                Err(_) => break,
            };
            self.note_retry(&error, until);
            last = Some(error);
            backoff.pause(retry_after.unwrap_or_default(), until).await;
            // A server that asks for a pause is overloaded, and new reads would only add to that.
            let needs_new_read = request.window.is_some()
                && retry_after.is_none()
                && started.elapsed() > DECIDE_AGAIN_AFTER;
            if Instant::now() >= until || needs_new_read {
                break;
            }
        }
        Err(last.unwrap_or_else(|| Error::new(&request.what, Cause::OutOfTime, "the time ran out")))
    }

    pub(super) async fn attempt(
        &self,
        request: &Request,
        limit: Duration,
        sink: Sink<'_>,
    ) -> Result<(), FailedAttempt> {
        // Resuming the stopped queues matters more than the rate limit.
        if let Some(rate) = self.rate.as_ref().filter(|_| self.budget.stage() != Stage::Shutdown) {
            rate.until_ready().await;
        }
        let _turn = self.in_flight.acquire().await.expect("the semaphore is never closed");
        timeout(limit, self.exchange(request, sink)).await.unwrap_or_else(|_| {
            let message = format!("no reply within {}", text::duration(limit));
            Err((Error::new(&request.what, Cause::Transient, message), None))
        })
    }

    async fn exchange(&self, request: &Request, sink: Sink<'_>) -> Result<(), FailedAttempt> {
        let Request { what, http, .. } = request;
        let broken = |error| (Error::from_transport(what, &error), None);
        let reply = self.client.send(http.clone().map(Into::into)).await.map_err(broken)?;
        let (head, mut body) = reply.into_parts();
        tracing::trace!("{} {}: {}", http.method(), http.uri(), head.status);
        if head.status.is_success() {
            sink(None);
            while let Some(frame) = body.frame().await {
                if frame.map_err(broken)?.data_ref().is_some_and(|bytes| !sink(Some(bytes))) {
                    break;
                }
            }
            return Ok(());
        }
        let body = body.collect_bytes().await.map_err(broken)?;
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        let seconds = seconds.and_then(|seconds| seconds.parse::<u32>().ok());
        let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let mut error = Error::from_reply(request, head.status, &body);
        // A create has no precondition. Its conflict comes from a ResourceQuota under contention.
        if error.cause == Cause::Conflict && http.method() == http::Method::POST {
            error.cause = Cause::Transient;
        }
        Err((error, retry_after))
    }

    pub(super) fn note_retry(&self, error: &Error, until: Instant) {
        self.retries.update(|count| count + 1);
        if self.last_warning.get().is_none_or(|last| last.elapsed() > WARN_EVERY) {
            self.last_warning.set(Some(Instant::now()));
            let left = text::duration(until - Instant::now());
            tracing::warn!("{error}; trying again, {left} left");
        }
    }
}
