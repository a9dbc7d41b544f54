//! Pushes a run's figures to a Prometheus Pushgateway, since a hook is gone before any scrape.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use http::{HeaderValue, Request, header};
use http_body_util::{BodyExt, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, sleep_until};
use tower::BoxError;

use super::{Report, entries::ObjectStatus};
use crate::{budget::Budget, config::Settings, text};

const LONGEST: Duration = Duration::from_secs(2);
/// How soon a push notices that a signal has brought the end of the run forward.
const RECHECK: Duration = Duration::from_millis(50);
/// A longer answer is some proxy's error page, and is left out of the warning.
const MOST_ANSWER_BYTES: usize = 1000;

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

    /// The error is a warning for the user.
    pub(super) async fn push(&self, report: &Report, budget: &Budget) -> Result<(), String> {
        let why = tokio::select! {
            biased;
            sent = self.put(report.gauges(budget.elapsed())) => match sent {
                Ok(()) => return Ok(()),
                Err(error) => text::with_causes(&*error),
            },
            () = out_of_time(budget) => "it did not answer in time".to_owned(),
        };
        Err(format!("the metrics were not pushed to {}: {why}", self.gateway_url))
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

impl Report {
    /// In Prometheus's text format.
    fn gauges(&self, elapsed: Duration) -> String {
        let mut objects = BTreeMap::new();
        for phase in &self.phases {
            // An explicit zero lets a graph show that the residue is gone, rather than a gap.
            objects.insert((phase.resource.as_str(), text::word(ObjectStatus::Residue)), 0.0);
        }
        for entry in &self.objects {
            *objects.entry((&entry.object.resource, text::word(entry.result))).or_default() += 1.0;
        }
        let objects = objects.into_iter().map(|((resource, result), count)| {
            (format!(r#"{{resource="{}",result="{result}"}}"#, escaped(resource)), count)
        });
        let mut workloads = BTreeMap::new();
        for work in &self.workloads {
            *workloads.entry(format!(r#"{{state="{}"}}"#, text::word(work.state))).or_default() +=
                1.0;
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let only = |value: f64| [(String::new(), value)];
        [
            gauge("objects", "Objects of the last run, by result.", objects),
            gauge("workloads", "Workloads in the last run's report, by state.", workloads),
            gauge("duration_seconds", "How long the last run took.", only(elapsed.as_secs_f64())),
            gauge("exit_code", "The exit code of the last run.", only(self.exit_code.into())),
            gauge("last_run_timestamp_seconds", "When the last run ended.", only(now)),
        ]
        .concat()
    }
}

/// Each sample is its labels and its value.
fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let name = format!("upgrade_sweep_{name}");
    let lines = samples.into_iter().map(|(labels, value)| format!("{name}{labels} {value}\n"));
    format!("# HELP {name} {help}\n# TYPE {name} gauge\n{}", lines.collect::<String>())
}

/// Escapes a label's value, since an inventory may give any text as a resource's name.
fn escaped(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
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
