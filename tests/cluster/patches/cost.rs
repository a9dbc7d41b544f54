//! The requests of a run grow with its phases, and not with their square.

use crate::scenario::*;
use crate::support::fixtures::team;

const MOST_REQUESTS: usize = 2000;

fn sweep(cluster: &Cluster, phases: impl Iterator<Item = Value>) -> Outcome {
    let plan = json!({"apiVersion": "upgrade-sweep/v2", "phases": phases.collect::<Value>()});
    let run = cluster.sweep().plan(plan.to_string()).env("SWEEP_TIMEOUT", "5m").run();
    let requests = run.assert_outcome("clean").requests.len();
    println!("{requests} requests");
    assert!(requests <= MOST_REQUESTS, "{run}");
    run
}

fn marking(namespace: &str) -> Value {
    let patch = json!({"metadata": {"labels": {"retired": "true"}}});
    json!({"resource": "configmaps", "match": "^old", "namespaces": [namespace], "patch": patch})
}

#[test]
fn a_hundred_patch_phases() {
    let cluster = Cluster::lease();
    cluster.create_all((0..100).map(|n| config_map(&team(n), "old")));

    let run = sweep(&cluster, (0..100).map(|n| marking(&team(n))));

    run.assert_says("100 patched");
}

#[test]
fn fifty_patch_phases_that_each_mark_for_the_next() {
    let cluster = Cluster::lease();
    cluster.create_all((0..50).map(|n| config_map(&team(n), "old")));
    let deleting =
        |n| json!({"resource": "configmaps", "labels": "retired", "namespaces": [team(n)]});

    let run = sweep(&cluster, (0..50).flat_map(|n| [marking(&team(n)), deleting(n)]));

    run.assert_says("50 deleted, 50 patched");
}

#[test]
fn a_hundred_phases_of_one_secret_each() {
    for (patch, tally) in [(None, "100 deleted"), (Some(json!({"immutable": true})), "100 patched")]
    {
        let cluster = Cluster::lease();
        let names = || (0..100).map(|n| format!("old-{n}"));
        let secret =
            |name| json!({"kind": "Secret", "metadata": {"namespace": "shop", "name": name}});
        cluster.create_all(names().map(secret));
        let phase = |name| {
            let mut phase = json!({"resource": "secrets", "namespaces": ["shop"], "names": [name], "backup": false});
            patch.iter().for_each(|patch| phase["patch"] = patch.clone());
            phase
        };

        sweep(&cluster, names().map(phase)).assert_says(tally);
    }
}

#[test]
fn a_run_with_nothing_to_patch_sends_no_request_for_each_object() {
    let cluster = Cluster::lease();
    cluster.create_all((0..300).map(|n| config_map("shop", &format!("live-{n}"))));
    cluster.create_all((0..25).map(|n| retired(config_map("shop", &format!("old-{n}")))));

    let run = sweep(&cluster, [marking("shop")].into_iter());

    assert!(run.assert_no_writes().requests.len() < 10, "{run}");
}
