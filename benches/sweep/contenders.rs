//! The things that are timed.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use http::Request;
use serde::Deserialize;

use crate::figures::Sample;
use crate::support::api::Api;
use crate::support::plane::kubeconfig;
use crate::support::plane::tools::cluster_tools;
use crate::support::product::{AuditTrail, BINARY, Sweep};
use crate::support::wait::RUNTIME;
use crate::support::{Cluster, Outcome};

/// In the order of their removal.
pub const KINDS: [&str; 4] = ["LocalQueue", "ClusterQueue", "Cohort", "ResourceFlavor"];
const GNU_TIME: &str = "/usr/bin/time";
const LONGEST_RUN: Duration = Duration::from_secs(3600);

/// The binary with its own defaults, the user's `SWEEP_*` variables, and then `settings`.
pub fn binary(cluster: &Cluster, settings: &[(&str, &str)], exit: i32) -> Sample {
    measure(cluster, cluster.sweep(), settings, exit).0
}

/// Like [`binary`], for a run that has a plan or a server of its own.
pub fn measure(
    cluster: &Cluster,
    sweep: Sweep,
    settings: &[(&str, &str)],
    exit: i32,
) -> (Sample, Outcome) {
    assert!(
        std::fs::exists(GNU_TIME).unwrap(),
        "peak memory needs {GNU_TIME} (the package `time`)"
    );
    let peak = cluster.plane().folder.join("peak-memory");
    let mut sweep = sweep.env_remove("SWEEP_TIMEOUT").env_remove("SWEEP_REPORT");
    for (key, value) in
        std::env::vars_os().filter(|(key, _)| key.to_string_lossy().starts_with("SWEEP_"))
    {
        sweep = sweep.env(key, value);
    }
    let sweep = settings.iter().fold(sweep, |sweep, (key, value)| sweep.env(key, value));
    let timed =
        sweep.program(GNU_TIME).arg("--quiet").arg("--format=%M").arg("--output").arg(&peak);
    let run = timed.arg(BINARY).spawn().wait_at_most(LONGEST_RUN);
    run.assert_exit(exit);
    if std::env::var_os("SWEEP_LOG").is_some() {
        eprint!("{}", run.stderr);
    }
    let kibibytes: f64 = std::fs::read_to_string(peak).unwrap().trim().parse().unwrap();
    (Sample { mebibytes: Some(kibibytes / 1024.0), ..sample(&run) }, run)
}

pub fn script_path() -> Option<PathBuf> {
    let path = std::env::var_os("BASELINE_SCRIPT").filter(|path| !path.is_empty())?;
    Some(std::fs::canonicalize(path).expect("BASELINE_SCRIPT names a file"))
}

pub fn script(cluster: &Cluster) -> Sample {
    let path = format!("{}:{}", cluster_tools().display(), std::env::var("PATH").unwrap());
    let script = cluster.sweep().program("bash").arg(script_path().unwrap()).env("PATH", path);
    sample(script.spawn().wait_at_most(LONGEST_RUN).assert_exit(0))
}

fn sample(run: &Outcome) -> Sample {
    let (requests, writes) = (run.requests.len(), run.writes().len());
    Sample { seconds: run.elapsed.as_secs_f64(), requests, writes, ..Sample::default() }
}

/// One request for every object of a kind, whose reply is read but not parsed.
pub fn plain_list(cluster: &Cluster, kind: &str) -> Sample {
    let list = Request::get(cluster.collection_path(kind, "")).body(Vec::new()).unwrap();
    let start = Instant::now();
    RUNTIME.block_on(cluster.client.request_text(list)).unwrap();
    Sample { seconds: start.elapsed().as_secs_f64(), requests: 1, ..Sample::default() }
}

#[derive(Deserialize)]
struct List {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
    #[serde(default)]
    namespace: String,
}

/// The least that any tool must do: list each kind, and send bare DELETEs, 16 at a time.
/// It removes every object of the four kinds, so the cluster must hold only orphans.
pub fn floor(cluster: &Cluster) -> Sample {
    let plane = cluster.plane();
    let account = plane.accounts.next_privileged();
    let trail = AuditTrail::begin(plane, &account);
    let client = &Api::connect(kubeconfig(&plane.url(), &plane.authority, &account.token)).client;
    let start = Instant::now();
    for served in KINDS.map(|kind| cluster.served(kind).unwrap()) {
        RUNTIME.block_on(async {
            let list = Request::get(served.collection_path("")).body(Vec::new()).unwrap();
            let list: List = client.request(list).await.unwrap();
            let delete = async |Item { metadata }| {
                let path =
                    format!("{}/{}", served.collection_path(&metadata.namespace), metadata.name);
                client.request_text(Request::delete(path).body(Vec::new()).unwrap()).await.unwrap();
            };
            stream::iter(list.items).for_each_concurrent(16, delete).await;
        });
    }
    let seconds = start.elapsed().as_secs_f64();
    let requests = trail.requests();
    let writes = requests.iter().filter(|request| request.is_write()).count();
    Sample { seconds, requests: requests.len(), writes, ..Sample::default() }
}
