//! Too few rights, and just enough.

use crate::scenario::*;

const ORPHANS: [&str; 4] = ["localqueues", "clusterqueues", "cohorts", "resourceflavors"];

fn reads() -> Vec<Value> {
    vec![
        rule(KUEUE, &ORPHANS, &["list"]),
        rule(KUEUE, &["workloads"], &["list"]),
        rule("apps", &["deployments", "statefulsets"], &["list"]),
        rule("", &["persistentvolumeclaims"], &["list"]),
    ]
}

fn writes() -> Vec<Value> {
    vec![
        rule(KUEUE, &ORPHANS, &["delete", "patch"]),
        rule(KUEUE, &["workloads"], &["patch"]),
        rule("", &["configmaps", "secrets"], &["create"]),
    ]
}

#[test]
fn every_missing_write_is_named_before_any_is_made() {
    let cluster = upgraded_with_kueue();
    cluster.running_job(&cluster.old_pool(0).create(), "train");
    let user = cluster.user(
        &[reads(), vec![rule(KUEUE, &["clusterqueues", "resourceflavors"], &["delete"])]].concat(),
    );
    user.grant_in("team-0", &[rule(KUEUE, &["localqueues"], &["delete"])]);

    let run = cluster.evicting().as_user(&user).run();

    run.assert_outcome("failed").assert_no_writes().assert_says(
        "missing permissions: create secrets in default; delete cohorts.kueue.x-k8s.io; \
         delete localqueues.kueue.x-k8s.io in team-1; patch clusterqueues.kueue.x-k8s.io; \
         patch resourceflavors.kueue.x-k8s.io; patch workloads.kueue.x-k8s.io in team-0",
    );
}

#[test]
fn a_denied_read_names_the_missing_writes_too() {
    let cluster = upgraded();
    cluster.old_pool(0).create();
    let user = cluster.user(&[rule(KUEUE, &["localqueues"], &["list"])]);

    let run = cluster.sweep().as_user(&user).run();

    run.assert_outcome("failed").assert_no_writes().assert_says("is forbidden");
    for missing in [
        "list cohorts",
        "list workloads",
        "list deployments.apps in gpustack-system",
        "delete localqueues",
    ] {
        run.assert_says(missing);
    }
}

#[test]
fn nodes_that_may_not_be_read_are_only_a_warning() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let user = cluster.user(&[reads(), writes()].concat());

    cluster
        .evicting()
        .as_user(&user)
        .run()
        .assert_outcome("clean")
        .assert_says("node labels were not checked");

    cluster.assert_gone(&pool);
}

#[test]
fn a_dry_run_needs_only_reads() {
    let cluster = upgraded();
    cluster.old_pool(0).create();

    let reader = cluster.user(&[rule("*", &["*"], &["list"])]);

    let run = cluster.sweep().as_user(&reader).arg("--dry-run").run();

    run.assert_outcome("dry-run");
    assert!(run.requests.iter().all(|request| ["get", "list"].contains(&&*request.verb)), "{run}");
}

#[test]
fn rights_that_go_in_mid_run_end_it_and_the_next_run_finishes() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let user = cluster.user(&[reads(), writes()].concat());
    let same = user.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.is("delete", "clusterqueues"),
        move |_, _| {
            same.revoke();
            Action::Pass
        },
    );

    let run = cluster.evicting().as_user(&user).via(&proxy).run();
    run.assert_outcome("failed").assert_says("forbidden").assert_says("is still stopped");
    run.assert_stays(&pool.queue, "residue", "run-ended");

    cluster.sweep().run().assert_outcome("clean");
    cluster.assert_gone(&pool);
}
