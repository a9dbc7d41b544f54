//! Nothing is removed before the new worker has rolled out, or after it has changed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::scenario::*;

#[test]
fn the_gate_stays_shut_until_the_rollout_is_complete() {
    let cluster = Cluster::lease();
    let pool = cluster.old_pool(0).create();
    let assert_shut = |why: &str| {
        let run = cluster.sweep().env("SWEEP_TIMEOUT", "15s").run();
        run.assert_outcome("failed")
            .assert_no_writes()
            .assert_says("the gate stayed shut")
            .assert_says(why);
    };
    assert_shut("no Deployment in gpustack-system has the labels");
    cluster.worker("v0.6.0", Rollout::Complete);
    cluster.worker("v0.7.0", Rollout::Stale);
    assert_shut(
        "Deployment gpustack-system/gpustack-operator-worker has not rolled out: its controller has not seen",
    );
    let worker = cluster.worker("v0.7.0", Rollout::OldReplicaServing);
    assert_shut("1 of its 2 replicas are still old");

    cluster.set_rollout(&worker, Rollout::Starting);
    let waiting = cluster.sweep().spawn();
    waiting.wait_for_log("0 of 1 updated replicas are available");
    cluster.assert_given_back(&pool, "None");
    // What was read before the wait is not what is judged after it.
    let late = cluster.old_pool(1).create();
    cluster.keep(&pool.local_queues[1]);
    cluster.set_rollout(&worker, Rollout::Complete);

    waiting.wait().assert_outcome("clean").assert_untouched(&pool.ids()).assert_says("s left");
    cluster.assert_gone(&late);
}

#[test]
fn an_old_worker_means_that_the_objects_are_live() {
    let cluster = Cluster::lease();
    let pool = cluster.old_pool(0).create();
    cluster.worker("v0.5.3", Rollout::Complete);

    for waits in ["true", "false"] {
        let run = cluster.sweep().env("SWEEP_WAIT_FOR_WORKER", waits).run();

        run.assert_outcome("not-upgraded")
            .assert_no_writes()
            .assert_says("gpustack/gpustack-operator:v0.5.3");
        run.assert_stays(&pool.queue, "kept", "worker-is-old");
    }
}

#[test]
fn a_tag_that_is_no_version_needs_an_object_with_a_current_name() {
    let cluster = Cluster::lease();
    let pool = cluster.old_pool(0).create();
    cluster.worker("vdev", Rollout::Complete);

    let waiting = cluster.sweep().spawn();
    waiting.wait_for_log("tells no version");
    cluster.assert_given_back(&pool, "None");
    cluster.current_pool().create();

    waiting.wait().assert_outcome("clean");
    cluster.assert_gone(&pool);
}

#[test]
fn the_gate_can_be_off_or_look_elsewhere() {
    let cluster = Cluster::lease();
    let first = cluster.old_pool(0).create();
    cluster.sweep().env("SWEEP_WAIT_FOR_WORKER", "no").run().assert_outcome("clean");
    cluster.assert_gone(&first);

    let second = cluster.old_pool(1).create();
    cluster.worker_at("ops", "other", "v0.5.0", Rollout::Complete);
    cluster.worker_at("ops", "mine", "v0.7.0", Rollout::Complete);
    let in_ops = || cluster.sweep().env("SWEEP_WORKER_NAMESPACE", "ops");
    in_ops().run().assert_outcome("not-upgraded");
    in_ops().env("SWEEP_WORKER_DEPLOYMENT", "mine").run().assert_outcome("clean");
    cluster.assert_gone(&second);
}

#[test]
fn a_rollback_after_the_stop_deletes_nothing() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let proxy = cluster.proxy_once(
        |seen| seen.sets("Hold"),
        |_, cluster| {
            cluster.worker("v0.5.3", Rollout::Starting);
            Action::Pass
        },
    );

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("failed").assert_says("gpustack-operator-worker changed during the run");
    assert!(run.deletes().is_empty());
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_rollback_ends_a_drain() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");

    let draining = cluster.evicting().spawn();
    draining.wait_for_log("1 Workload to leave");
    cluster.worker("v0.5.3", Rollout::Starting);

    draining.wait().assert_outcome("failed").assert_says("changed during the run");
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_rollback_ends_a_long_phase() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).namespaces(40).create();
    let proxy = cluster.proxy(|seen, cluster| {
        if seen.verb == "delete" {
            cluster.worker("v0.5.3", Rollout::Starting);
            std::thread::sleep(Duration::from_millis(100));
        }
        Action::Pass
    });

    let run = cluster.sweep().via(&proxy).env("SWEEP_CONCURRENCY", "1").run();

    run.assert_outcome("failed").assert_says("partly removed");
    assert!(run.deletes().len() < 20, "{run}");
    assert_eq!(cluster.get(&pool.queue)["spec"]["stopPolicy"], "None");
}

#[test]
fn with_no_pattern_for_current_names_the_rollout_is_enough_for_any_new_tag() {
    let cluster = Cluster::lease();
    cluster.worker_at("shop", "operator", "sha-abc", Rollout::Complete);
    let old = cluster.create(config_map("shop", "old"));
    let plan = "apiVersion: upgrade-sweep/v1
gate: {namespace: shop, deployment: operator, oldTags: ^v1}
phases: [{resource: configmaps, names: [old]}]";

    cluster.sweep().plan(plan).run().assert_outcome("clean");

    assert!(!cluster.exists(&old));
}

#[test]
fn a_check_of_the_worker_beside_a_write_does_not_count_as_one_after_it() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let (checks, is_rolled_back) = (AtomicUsize::new(0), AtomicBool::new(false));
    let proxy = cluster.proxy(move |seen, cluster| {
        if seen.sets("Hold") && !is_rolled_back.swap(true, Ordering::SeqCst) {
            // A check is over once the next one has come.
            let before = checks.load(Ordering::SeqCst);
            wait_until("the worker has been checked", || {
                checks.load(Ordering::SeqCst) >= before + 2
            });
            cluster.worker("v0.5.3", Rollout::Starting);
        } else if seen.is("list", "deployments") {
            checks.fetch_add(1, Ordering::SeqCst);
        }
        Action::Pass
    });

    let run = cluster.sweep().via(&proxy).run();

    assert!(run.assert_outcome("failed").deletes().is_empty(), "{run}");
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_stop_that_arrives_after_the_run_has_ended_is_refused() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let (delayed, arrival) = std::sync::mpsc::channel();
    let proxy = cluster.proxy_once(
        |seen| seen.sets("Hold"),
        move |seen, cluster| {
            delayed.send((seen.path.clone(), seen.body.clone())).unwrap();
            cluster.worker("v0.5.3", Rollout::Starting);
            Action::Hang
        },
    );

    cluster.sweep().via(&proxy).run().assert_outcome("failed");
    let (path, stop) = arrival.recv().unwrap();

    assert_eq!(cluster.request(http::Method::PATCH, &path, Some(&stop)).unwrap_err().code, 409);
    cluster.assert_given_back(&pool, "None");
}
