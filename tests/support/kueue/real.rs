//! The real Kueue manager, run outside a Pod, with its webhooks.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::has_finalizer;
use crate::support::api::Id;
use crate::support::cluster::{Cluster, real_crds};
use crate::support::faults::webhook;
use crate::support::plane::process::Process;
use crate::support::plane::tools::free_port;
use crate::support::wait::wait_until;

const GROUP: &str = "kueue.x-k8s.io";
const VERSION: &str = "v1beta2";
const CONFIGURATIONS: [&str; 2] =
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub fn real_manager() -> Option<PathBuf> {
    std::env::var_os("KUEUE_BIN").filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub struct Manager {
    command: Command,
    webhook_port: u16,
    process: Option<Process>,
}

impl Manager {
    /// Its webhooks stay registered, and refuse what they cover until it runs again.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn run(&mut self, cluster: &Cluster) {
        let log = cluster.plane().folder.join("kueue.log");
        let process = self.process.insert(Process::daemon(&mut self.command, log));
        wait_until("Kueue serves its webhooks", || {
            process.assert_running();
            TcpStream::connect(("127.0.0.1", self.webhook_port)).is_ok()
        });
    }
}

pub fn start(cluster: &Cluster, binary: &Path) -> Manager {
    assert!(real_crds().is_some(), "KUEUE_BIN needs KUEUE_CRDS, with all of that version's CRDs");
    let plane = cluster.plane();
    let serving = plane.authority.server(&["127.0.0.1"]);
    plane.folder.write("etc/kueue/metrics/certs/tls.crt", serving.certificate);
    let key = plane.folder.write("etc/kueue/metrics/certs/tls.key", serving.key);
    let port = free_port();
    let configuration = json!({
        "apiVersion": format!("config.{GROUP}/{VERSION}"),
        "kind": "Configuration",
        "internalCertManagement": {"enable": false},
        "leaderElection": {"leaderElect": false},
        "metrics": {"bindAddress": "0"},
        "health": {"healthProbeBindAddress": format!("127.0.0.1:{}", free_port())},
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": key.parent()},
        "integrations": {"frameworks": ["batch/job", "pod", "deployment", "statefulset"]},
    });

    // It reads a certificate from a fixed path under /etc, so it gets an /etc of its own.
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-c", r#"mount --bind "$0" /etc && exec "$@""#])
        .arg(plane.folder.join("etc"))
        .arg(binary)
        .arg("--config")
        .arg(plane.folder.write("kueue.json", configuration.to_string()))
        .arg("--feature-gates=VisibilityOnDemand=false,ElasticJobsViaWorkloadSlices=true")
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOME", plane.folder.path())
        .env("USER", "kueue")
        .env("KUBECONFIG", plane.admin_kubeconfig());
    let mut manager = Manager { command, webhook_port: port, process: None };
    manager.run(cluster);
    register_webhooks(cluster, port);
    manager
}

fn register_webhooks(cluster: &Cluster, port: u16) {
    let hook = |action: &str, group: &str, version: &str, kind: &str, operations: &[&str]| {
        let url = format!(
            "https://127.0.0.1:{port}/{action}-{}-{version}-{kind}",
            group.replace('.', "-")
        );
        let mut resources = vec![format!("{kind}s")];
        if (action, kind) == ("validate", "workload") {
            resources.push("workloads/status".into());
        }
        let rule = json!({"apiGroups": [group], "apiVersions": [version], "resources": resources, "operations": operations});
        webhook(cluster, &format!("{}{kind}.kb.io", &action[..1]), &url, rule)
    };
    let hooks = |action, kinds: &[&str], operations: &[&str]| -> Value {
        let own = kinds.iter().map(|kind| hook(action, GROUP, VERSION, kind, operations));
        let single = [("batch", "job"), ("", "pod")]
            .map(|(group, kind)| hook(action, group, "v1", kind, operations));
        let apps = ["deployment", "statefulset"]
            .map(|kind| hook(action, "apps", "v1", kind, &["CREATE", "UPDATE"]));
        own.chain(single).chain(apps).collect()
    };
    let mutating = hooks("mutate", &["clusterqueue", "resourceflavor", "workload"], &["CREATE"]);
    let validating = hooks(
        "validate",
        &["clusterqueue", "cohort", "resourceflavor", "workload"],
        &["CREATE", "UPDATE"],
    );
    for (kind, webhooks) in CONFIGURATIONS.into_iter().zip([mutating, validating]).rev() {
        cluster.create(json!({"kind": kind, "metadata": {"name": "kueue"}, "webhooks": webhooks}));
    }
    wait_until("Kueue's webhooks are called", || {
        cluster.probe_admission().is_ok_and(|flavor| has_finalizer(&flavor))
    });
}

pub fn remove_webhooks(cluster: &Cluster) {
    for kind in CONFIGURATIONS.into_iter().rev() {
        cluster.delete(&Id::new(kind, "kueue"));
    }
    wait_until("Kueue's webhooks are gone", || {
        !cluster.probe_admission().is_ok_and(|flavor| has_finalizer(&flavor))
    });
}
