//! `snapshot` and `leftovers`, beside the plain lists that they cannot do without.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use http::{Method, Request, header};

use crate::figures::{Sample, at_most, runs, summarize};
use crate::fill;
use crate::support::api::Api;
use crate::support::fixtures::team;
use crate::support::plane::kubeconfig;
use crate::support::wait::RUNTIME;
use crate::support::*;

const OBJECTS: usize = 50_000;
const NAMESPACES: usize = 50;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub fn case() {
    println!("snapshot and leftovers, beside 50,000 ConfigMaps and Secrets");
    let cluster = fill::cluster();
    let take_snapshot = |name: &str| {
        let (sample, run) = measure(&cluster, "snapshot", None, 0);
        (sample, cluster.plane().folder.write(name, run.stdout))
    };
    let (_, empty) = take_snapshot("empty.json");
    cluster.create_all((0..OBJECTS).map(object));
    let paths = list_paths(&cluster);

    // In turns, so that a server which warms up or slows down favours none.
    let mut samples: [Vec<_>; 4] = Default::default();
    for _ in 0..runs() {
        samples[0].push(plain_lists(&cluster, &paths));
        let (sample, full) = take_snapshot("full.json");
        samples[1].push(sample);
        samples[2].push(measure(&cluster, "leftovers", Some(&full), 0).0);
        samples[3].push(measure(&cluster, "leftovers", Some(&empty), 1).0);
    }
    let [lists, ours @ ..] = samples;
    let lists = summarize("plain lists", lists);
    for (label, samples) in ["snapshot", "leftovers, none", "leftovers, all"].into_iter().zip(ours)
    {
        let ours = summarize(label, samples);
        at_most("times the plain lists", ours.seconds / lists.seconds, 1.5);
        at_most("MiB", ours.mebibytes.unwrap(), 64.0);
    }
}

/// Exact names in 50 namespaces should cost little more than one label that selects the same.
pub fn draft() {
    for count in [5_000, 20_000] {
        println!("The run of a draft, and of one label, for {count} ConfigMaps and Secrets");
        let cluster = fill::cluster();
        (0..NAMESPACES).for_each(|n| cluster.ensure_namespace(&team(n)));
        let empty = cluster
            .plane()
            .folder
            .write("empty.json", measure(&cluster, "snapshot", None, 0).1.stdout);
        let phases = ["configmaps", "secrets"].map(|resource| json!({"resource": resource, "labels": "app.kubernetes.io/name=shop", "backup": true}));
        let by_label = json!({"apiVersion": "upgrade-sweep/v2", "phases": phases}).to_string();
        let (mut of_label, mut of_draft) = (Vec::new(), Vec::new());
        for _ in 0..crate::figures::runs() {
            cluster.create_all((0..count).map(object));
            of_label.push(cpu_seconds(&cluster, &by_label));
            cluster.create_all((0..count).map(object));
            let draft = measure(&cluster, "leftovers", Some(&empty), 1).1.stdout;
            of_draft.push(cpu_seconds(&cluster, &draft));
            measure(&cluster, "leftovers", Some(&empty), 0);
        }
        let [of_label, of_draft] = [of_label, of_draft].map(|mut seconds| {
            seconds.sort_by(f64::total_cmp);
            seconds[seconds.len() / 2]
        });
        println!("  CPU: {of_draft:.2} s for the draft, {of_label:.2} s for the label");
        at_most("times the label's CPU", of_draft / of_label, 1.5);
    }
}

fn cpu_seconds(cluster: &Cluster, plan: &str) -> f64 {
    let times = cluster.plane().folder.join("cpu-times");
    let timed = cluster
        .sweep()
        .plan(plan)
        .env("SWEEP_TIMEOUT", "20m")
        .env_remove("SWEEP_REPORT")
        .program("/usr/bin/time");
    let timed = timed.arg("--quiet").arg("--format=%U %S").arg("--output").arg(&times);
    timed.arg(product::BINARY).spawn().wait_at_most(Duration::from_secs(1200)).assert_exit(0);
    let times = std::fs::read_to_string(times).unwrap();
    times.split_whitespace().map(|seconds| seconds.parse::<f64>().unwrap()).sum()
}

fn measure(cluster: &Cluster, command: &str, file: Option<&Path>, exit: i32) -> (Sample, Outcome) {
    let peak = cluster.plane().folder.join("peak-memory");
    let timed = cluster.sweep().env_remove("SWEEP_TIMEOUT").program("/usr/bin/time");
    let timed = timed.arg("--quiet").arg("--format=%M").arg("--output").arg(&peak);
    let run = file
        .into_iter()
        .fold(timed.arg(product::BINARY).arg(command), |run, file| run.arg(file))
        .run();
    run.assert_exit(exit).assert_no_writes();
    let kibibytes: f64 = std::fs::read_to_string(peak).unwrap().trim().parse().unwrap();
    let (seconds, requests) = (run.elapsed.as_secs_f64(), run.requests.len());
    (Sample { seconds, requests, mebibytes: Some(kibibytes / 1024.0), ..Sample::default() }, run)
}

fn object(n: usize) -> Value {
    let labels = json!({"app.kubernetes.io/name": "shop", "app.kubernetes.io/instance": team(n % NAMESPACES)});
    let metadata = json!({"namespace": team(n % NAMESPACES), "name": format!("shop-settings-{n}"), "labels": labels});
    let kind = if n.is_multiple_of(5) { "Secret" } else { "ConfigMap" };
    json!({"kind": kind, "metadata": metadata, "data": {"text": "eHh4".repeat(100)}})
}

/// One for each kind that can be listed and deleted.
fn list_paths(cluster: &Cluster) -> Vec<String> {
    let get = |path: &str| cluster.request(Method::GET, path, None).unwrap();
    let groups = get("/apis");
    let root =
        |group: &Value| format!("/apis/{}", text(&group["preferredVersion"]["groupVersion"]));
    let mut paths = Vec::new();
    for root in items(&groups["groups"]).iter().map(root).chain(["/api/v1".to_owned()]) {
        for resource in items(&get(&root)["resources"]) {
            if ["list", "delete"]
                .iter()
                .all(|verb| items(&resource["verbs"]).contains(&json!(verb)))
            {
                paths.push(format!("{root}/{}", text(&resource["name"])));
            }
        }
    }
    paths
}

/// One request for each kind's metadata, 16 at a time. The replies are read but not parsed.
fn plain_lists(cluster: &Cluster, paths: &[String]) -> Sample {
    let plane = cluster.plane();
    let token = plane.accounts.next_privileged().token;
    let client = &Api::connect(kubeconfig(&plane.url(), &plane.authority, &token)).client;
    let list = async |path: &String| {
        let request = Request::get(path).header(header::ACCEPT, METADATA_ONLY).body(Vec::new());
        client.request_text(request.unwrap()).await.unwrap();
    };
    let start = Instant::now();
    RUNTIME.block_on(stream::iter(paths).for_each_concurrent(16, list));
    Sample { seconds: start.elapsed().as_secs_f64(), requests: paths.len(), ..Sample::default() }
}
