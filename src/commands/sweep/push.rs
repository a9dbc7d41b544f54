//! Pushes a run's figures to a Prometheus Pushgateway, since a hook is gone before any scrape.
//!
//! A push replaces its group, and takes two seconds at most. If the plan cannot be loaded, the
//! group's `plan` is empty, and that group stays until someone deletes it.
//!
//! A URL with no scheme means `http://`. `https://` trusts the public CAs and the system's;
//! `SSL_CERT_FILE` replaces the system's. No proxy is used. A `user:password@` is sent as basic
//! authentication.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Request, header};
use http_body_util::{BodyExt, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, sleep_until};
use tower::BoxError;

use super::Report;
use crate::{cluster::Budget, config::Settings, output::text};

const LONGEST: Duration = Duration::from_secs(2);
/// How soon a push notices that a signal has brought the end of the run forward.
const RECHECK: Duration = Duration::from_millis(50);
/// A longer answer is some proxy's error page, and is left out of the warning.
const MOST_ANSWER_BYTES: usize = 1000;

#[derive(Debug, thiserror::Error)]
#[error("the metrics were not pushed to {url}: {why}")]
pub struct NotPushed {
    url: String,
    why: String,
}

/// The group in a Pushgateway that a run's metrics replace.
pub struct Metrics<'a> {
    gateway_url: &'a str,
    group_url: String,
    login: Option<&'a HeaderValue>,
}

impl<'a> Metrics<'a> {
    /// `None` if the settings name no Pushgateway.
    pub fn new(settings: &'a Settings, plan: &str, namespace: &str) -> Option<Self> {
        let gateway = settings.pushgateway.as_ref()?;
        let mut labels = vec![("plan", plan), ("namespace", namespace)];
        // A preview or a follow-up must not replace the figures of the hook's run.
        labels.extend(settings.dry_run.then_some(("dry_run", "true")));
        labels.extend(settings.follow_up.then_some(("follow_up", "true")));
        let group_url = gateway.group_url(&labels);
        Some(Self { gateway_url: &gateway.url, group_url, login: gateway.login.as_ref() })
    }

    pub(super) async fn push(&self, report: &Report, budget: &Budget) -> Result<(), NotPushed> {
        let why = tokio::select! {
            biased;
            sent = self.put(report.gauges(budget.elapsed())) => match sent {
                Ok(()) => return Ok(()),
                Err(error) => text::with_causes(&*error),
            },
            () = out_of_time(budget) => "it did not answer in time".to_owned(),
        };
        Err(NotPushed { url: self.gateway_url.to_owned(), why })
    }

    /// Unlike POST, PUT also drops the metrics that only an earlier run had.
    async fn put(&self, gauges: String) -> Result<(), BoxError> {
        let mut request = Request::put(&self.group_url)
            .header(header::CONTENT_TYPE, "text/plain; version=0.0.4")
            .body(gauges)?;
        let login = self.login.map(|login| (header::AUTHORIZATION, login.clone()));
        request.headers_mut().extend(login);
        let tls = tls(request.uri().scheme_str() == Some("https"))?;
        let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        let client = Client::builder(TokioExecutor::new()).build(https.enable_http1().build());
        let response = client.request(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let answer = Limited::new(response.into_body(), MOST_ANSWER_BYTES).collect().await;
        let answer = answer.map(|body| body.to_bytes()).unwrap_or_default();
        Err(match String::from_utf8_lossy(&answer).trim() {
            "" => format!("it answered {status}").into(),
            words => format!("it answered {status}: {}", text::printable(words)).into(),
        })
    }
}

/// A push gets at most half of the time that is left, since the summary is still to be written.
async fn out_of_time(budget: &Budget) {
    let start = Instant::now();
    let end = || start + LONGEST.min((budget.end_of_run() - start) / 2);
    while Instant::now() < end() {
        sleep_until(end().min(Instant::now() + RECHECK)).await;
    }
}

fn tls(is_used: bool) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    if is_used {
        // The image has no CAs of its own.
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        let system = rustls_native_certs::load_native_certs();
        system.errors.iter().for_each(|error| tracing::warn!("{error}"));
        roots.add_parsable_certificates(system.certs);
    }
    #[expect(deprecated, reason = "the connection to the cluster uses ring too")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(crypto).with_safe_default_protocol_versions();
    Ok(builder?.with_root_certificates(roots).with_no_client_auth())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_push_gets_two_seconds_and_less_after_a_signal() {
        let budget = Budget::start(Duration::from_secs(270));
        out_of_time(&budget).await;
        assert_eq!(budget.elapsed(), LONGEST);

        let signal = async {
            tokio::time::sleep(RECHECK).await;
            budget.cut_short();
        };
        tokio::join!(out_of_time(&budget), signal);
        assert!(budget.end_of_run() - Instant::now() > Duration::from_millis(500));
    }
}
