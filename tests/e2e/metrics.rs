//! Metrics, as the real Prometheus Pushgateway serves them after a run.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

use http::Request;
use http_body_util::BodyExt;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::scenario::*;
use crate::support::plane::pki::Authority;
use crate::support::plane::process::{Process, Scratch};
use crate::support::plane::tools::free_port;
use crate::support::wait::RUNTIME;

const RESIDUE: [&str; 2] = [r#"resource="localqueues.kueue.x-k8s.io""#, r#"result="residue""#];
const NOT_PUSHED: &str = "the metrics were not pushed";

struct Gateway {
    url: String,
    authority: Authority,
    _process: Process,
    folder: Scratch,
}

impl Gateway {
    fn plain() -> Self {
        Self::start("http", |_, _| json!({}))
    }

    /// It takes only the user `me`, with the password `p@ss/word`.
    fn with_tls_and_login() -> Self {
        Self::start("https", |folder, authority| {
            let identity = authority.server(&["127.0.0.1"]);
            let certificate = folder.write("serving.crt", identity.certificate);
            json!({
                "tls_server_config": {"cert_file": certificate, "key_file": folder.write("serving.key", identity.key)},
                "basic_auth_users": {"me": "$2b$04$abcdefghijklmnopqrstuu0XroNCGUfAAHJrMW8SdeeQjXLdlfjF2"},
            })
        })
    }

    fn start(scheme: &str, web_config: impl FnOnce(&Scratch, &Authority) -> Value) -> Self {
        let (folder, authority) = (Scratch::new(), Authority::new());
        let address = format!("127.0.0.1:{}", free_port());
        let config = folder.write("web.json", web_config(&folder, &authority).to_string());
        let mut command = Command::new("prometheus-pushgateway");
        // Debian's build keeps the metrics in a file by default.
        command.arg("--persistence.file=").arg(format!("--web.listen-address={address}"));
        command.arg("--web.config.file").arg(config);
        let mut process = Process::daemon(&mut command, folder.join("pushgateway.log"));
        wait_until("the Pushgateway listens", || {
            process.assert_running();
            TcpStream::connect(&address).is_ok()
        });
        Self { url: format!("{scheme}://{address}"), authority, _process: process, folder }
    }

    /// The values of the series of `upgrade_sweep_<name>` that have all these labels.
    fn values(&self, name: &str, labels: &[&str]) -> Vec<f64> {
        let start = format!("upgrade_sweep_{name}{{");
        let is_wanted = |line: &&str| {
            line.starts_with(&start) && labels.iter().all(|label| line.contains(label))
        };
        let value = |line: &str| line.rsplit(' ').next().unwrap().parse().unwrap();
        self.scrape().lines().filter(is_wanted).map(value).collect()
    }

    fn scrape(&self) -> String {
        let mut roots = rustls::RootCertStore::empty();
        let trusted = CertificateDer::from_pem_slice(self.authority.certificate.as_bytes());
        roots.add(trusted.unwrap()).unwrap();
        #[expect(deprecated, reason = "ring is the only provider in the build")]
        let tls = rustls::ClientConfig::builder().with_root_certificates(roots);
        let https = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
        let connector = https.https_or_http().enable_http1().build();
        let request = Request::get(format!("{}/metrics", self.url))
            .header("authorization", "Basic bWU6cEBzcy93b3Jk")
            .body(String::new());
        RUNTIME.block_on(async {
            let client = Client::builder(TokioExecutor::new()).build(connector);
            let response = client.request(request.unwrap()).await.unwrap();
            assert_eq!(response.status(), 200);
            String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap()
        })
    }
}

fn pushing<'a>(cluster: &'a Cluster, url: &str) -> product::Sweep<'a> {
    cluster.sweep().env("SWEEP_PUSHGATEWAY", url)
}

#[track_caller]
fn assert_warned(run: &Outcome, cause: &str) {
    let warning = text(&run.report["warnings"][0]);
    assert!(warning.starts_with(NOT_PUSHED) && warning.contains(cause), "{run}");
    assert!(run.stderr.contains(warning) && run.stdout.contains(NOT_PUSHED), "{run}");
}

#[test]
fn residue_shows_until_a_real_run_clears_it() {
    let (cluster, gateway) = (upgraded(), Gateway::plain());
    cluster.old_pool(0).namespaces(3).create();
    let busy = cluster.old_pool(1).create();
    let job = cluster.admitted_workload(&busy, "train");
    let sweep = || {
        pushing(&cluster, &gateway.url).env("SWEEP_BUSY", "wait").env("SWEEP_DRAIN_TIMEOUT", "3s")
    };

    sweep().env("SWEEP_FAIL_ON_RESIDUE", "false").run().assert_exit(0);

    let group = [r#"job="upgrade-sweep""#, r#"plan="gpustack-v0.5""#, r#"namespace="default""#];
    assert_eq!(gateway.values("exit_code", &group), [0.0]);
    assert_eq!(gateway.values("objects", &RESIDUE), [2.0]);
    assert_eq!(gateway.values("objects", &[RESIDUE[0], r#"result="deleted""#]), [3.0]);
    assert_eq!(gateway.values("workloads", &[r#"state="admitted""#]), [1.0]);
    assert!(gateway.values("duration_seconds", &group)[0] > 0.0);
    assert!(gateway.values("last_run_timestamp_seconds", &group)[0] > 1.7e9);

    cluster.delete(&job.workload);
    cluster.write_queue_status(&busy.queue, 0);
    sweep().arg("--dry-run").run().assert_outcome("dry-run");
    let foretold = [RESIDUE[0], r#"result="would-delete""#, r#"dry_run="true""#];
    assert_eq!(gateway.values("objects", &foretold), [2.0]);
    assert!(gateway.values("objects", &RESIDUE).contains(&2.0));

    sweep().run().assert_outcome("clean");
    assert_eq!(gateway.values("objects", &RESIDUE), [0.0, 0.0]);
    assert_eq!(gateway.values("workloads", &[]), [0.0; 0]);
}

#[test]
fn a_failed_run_pushes_to_the_group_that_the_next_run_replaces() {
    let (cluster, gateway) = (Cluster::lease(), Gateway::plain());
    let plan = json!({"apiVersion": "upgrade-sweep/v1", "name": "shop/v1 \"ü\"?", "phases": [{"resource": "configmaps", "names": ["old"]}]});
    let typed = format!("{}/metrics/", gateway.url.trim_start_matches("http://"));
    let sweep = || pushing(&cluster, &typed).namespace("shop").plan(plan.to_string());
    let group = [r#"plan="shop/v1 \"ü\"?""#, r#"namespace="shop""#];

    for (sweep, code) in [
        (sweep().env("SWEEP_BUSY", "never"), 2),
        (sweep().env("SWEEP_REPORT", "/dev/full"), 3),
        (sweep(), 0),
    ] {
        sweep.run().assert_exit(code);
        assert_eq!(gateway.values("exit_code", &group), [f64::from(code)]);
        assert_eq!(gateway.values("exit_code", &[]).len(), 1);
    }

    sweep().plan("not a plan").run().assert_outcome("invalid");
    assert_eq!(gateway.values("exit_code", &[r#"plan="""#]), [2.0]);
}

#[test]
fn a_run_that_fails_before_it_connects_pushes_under_the_contexts_namespace() {
    let (cluster, gateway) = (Cluster::lease(), Gateway::plain());
    // A run starts in the folder of its kubeconfig. kubectl skips a missing file of the list.
    let sweep = pushing(&cluster, &gateway.url).namespace("shop");

    let run = sweep.env("KUBECONFIG", "missing:kubeconfig").env("SWEEP_BUSY", "never").run();

    run.assert_outcome("invalid");
    assert!(run.requests.is_empty(), "{run}");
    assert_eq!(gateway.values("exit_code", &[r#"namespace="shop""#]), [2.0]);
}

#[test]
fn an_interrupted_run_pushes_too() {
    let (cluster, gateway) = (upgraded(), Gateway::plain());
    cluster.old_pool(0).create();
    let proxy =
        cluster.proxy_once(|seen| seen.is_write(), |seen, _| seen.pass_then_signal(Signal::TERM));

    pushing(&cluster, &gateway.url).via(&proxy).run().assert_outcome("interrupted");

    assert_eq!(gateway.values("exit_code", &[]), [143.0]);
}

#[test]
fn https_checks_the_certificate_and_a_password_is_used_but_never_shown() {
    let (cluster, gateway) = (upgraded(), Gateway::with_tls_and_login());
    let trusted = gateway.folder.write("ca.crt", &gateway.authority.certificate);
    let sweep = |password: &str| {
        let url = gateway.url.replace("://", &format!("://me:{password}@"));
        pushing(&cluster, &url).env("SWEEP_LOG", "trace")
    };

    let untrusted = sweep("p@ss%2Fword").run();
    assert_warned(&untrusted, "certificate");
    let refused = sweep("p@ss%2Fwrong").env("SSL_CERT_FILE", &trusted).run();
    assert_warned(&refused, "401 Unauthorized");
    assert_eq!(gateway.values("exit_code", &[]), [0.0; 0]);
    let accepted = sweep("p@ss%2Fword").env("SSL_CERT_FILE", &trusted).run();
    assert_eq!(gateway.values("exit_code", &[]), [0.0]);

    for run in [untrusted, refused, accepted] {
        run.assert_outcome("clean");
        let output = format!("{}{}{}", run.stdout, run.stderr, run.report);
        assert!(!output.contains("p@ss") && !output.contains("bWU6cEBz"), "{output}");
    }
}

#[test]
fn a_failed_push_is_only_a_warning() {
    let (cluster, gateway) = (upgraded(), Gateway::plain());
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    for (url, cause) in [
        (format!("127.0.0.1:{}", free_port()), "refused"),
        (format!("{}/elsewhere", gateway.url), "404 Not Found"),
        (silent.local_addr().unwrap().to_string(), "did not answer in time"),
    ] {
        assert_warned(pushing(&cluster, &url).run().assert_outcome("clean"), cause);
    }
}
