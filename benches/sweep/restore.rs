//! The restore, beside bare creates of the same objects.

use std::time::Instant;

use http::Method;

use crate::contenders::{self, KINDS};
use crate::figures::{BINARY, Sample, at_most, runs, summarize};
use crate::fill;
use crate::support::api::Api;
use crate::support::plane::kubeconfig;
use crate::support::product::AuditTrail;
use crate::support::*;

pub fn case() {
    println!("Restoring 5,030 objects: 10 pools, 500 namespaces");
    let cluster = fill::cluster();
    fill::orphans(&cluster, 10, 500);
    let objects = KINDS.map(|kind| cluster.list(kind));
    let swept = cluster.sweep().env_remove("SWEEP_TIMEOUT").run();
    let run = text(&swept.assert_exit(0).report["backup"]["selector"]).split_once('=').unwrap().1;
    let check_and_empty = |sample: Sample| {
        assert_eq!(KINDS.map(|kind| cluster.list(kind).len()), objects.each_ref().map(Vec::len));
        contenders::floor(&cluster);
        sample
    };
    // The two take turns, so that a server which warms up or slows down favours neither.
    let turn = |_| {
        let restore = restore(&cluster, run);
        (check_and_empty(restore), check_and_empty(bare_creates(&cluster, &objects)))
    };
    let (ours, floors) = (0..runs()).map(turn).unzip();
    let (ours, floor) = (summarize(BINARY, ours), summarize("bare creates", floors));
    at_most("times bare creates", ours.seconds / floor.seconds, 1.2);
    at_most("MiB", ours.mebibytes.unwrap(), 48.0);
}

fn restore(cluster: &Cluster, run: &str) -> Sample {
    let peak = cluster.plane().folder.join("peak-memory");
    let timed = cluster.sweep().env_remove("SWEEP_TIMEOUT").program("/usr/bin/time");
    let timed = timed.arg("--quiet").arg("--format=%M").arg("--output").arg(&peak);
    let outcome = timed.arg(product::BINARY).arg("restore").arg(run).run();
    outcome.assert_exit(0);
    let kibibytes: f64 = std::fs::read_to_string(peak).unwrap().trim().parse().unwrap();
    Sample {
        seconds: outcome.elapsed.as_secs_f64(),
        requests: outcome.requests.len(),
        writes: outcome.writes().len(),
        mebibytes: Some(kibibytes / 1024.0),
        ..Sample::default()
    }
}

/// One POST for each object, 16 at a time, with no read.
fn bare_creates(cluster: &Cluster, kinds: &[Vec<Value>]) -> Sample {
    let plane = cluster.plane();
    let account = plane.accounts.next_privileged();
    let trail = AuditTrail::begin(plane, &account);
    let api = Api::connect(kubeconfig(&plane.url(), &plane.authority, &account.token));
    let create = |object: &Value| {
        let (id, mut object) = (Id::of(object), object.clone());
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| ["name", "labels", "ownerReferences"].contains(&key.as_str()));
        (Method::POST, cluster.collection_path(&id.kind, &id.namespace), Some(object))
    };
    let creates: Vec<_> = kinds.iter().rev().flatten().map(create).collect();
    let start = Instant::now();
    let replies = api.request_all(creates);
    let seconds = start.elapsed().as_secs_f64();
    assert!(replies.iter().all(Result::is_ok));
    Sample { seconds, requests: trail.requests().len(), writes: replies.len(), ..Sample::default() }
}
