//! The main job.

use crate::scenario::*;

#[test]
fn an_upgrade_is_cleaned_up_and_a_second_run_changes_nothing() {
    let cluster = upgraded_with_kueue();
    let current = cluster.current_pool().create();
    let live_job = cluster.running_job(&current, "live");
    let (idle, busy) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let job = cluster.running_job(&busy, "train");
    // The new worker has deleted the old flavors already.
    [&idle, &busy].iter().for_each(|pool| cluster.delete(&pool.flavor));

    let run = cluster.evicting().run();

    run.assert_outcome("clean").assert_untouched(&current.ids()).assert_work(&job, "evicted");
    [&idle, &busy].iter().for_each(|pool| cluster.assert_gone(pool));
    assert_eq!(cluster.get(&job.job)["spec"]["suspend"], true);
    assert!(cluster.is_running(&live_job));
    assert_eq!(run.policies_set(&idle.queue), ["Hold"]);
    assert_eq!(run.policies_set(&busy.queue), ["Hold", "HoldAndDrain"]);
    run.assert_untouched(&[job.workload]).assert_deleted_in_order(&[
        &idle.queue,
        &busy.local_queues[0],
        &busy.queue,
    ]);
    cluster.evicting().run().assert_outcome("clean").assert_no_writes();
}

#[test]
fn the_four_phases_go_in_order_after_the_backup_and_the_stop() {
    let cluster = upgraded();
    let pools = [cluster.old_pool(0).create(), cluster.old_pool(1).create()];

    let run = cluster.sweep().run();

    run.assert_outcome("clean");
    let mut writes: Vec<_> =
        run.writes().iter().map(|write| format!("{} {}", write.verb, write.resource)).collect();
    writes.dedup();
    let phases = ["localqueues", "clusterqueues", "cohorts", "resourceflavors"]
        .map(|resource| format!("delete {resource}"));
    assert_eq!(writes[..3], ["create secrets", "create configmaps", "patch clusterqueues"]);
    assert_eq!(writes[3..7], phases);
    assert_eq!(
        writes[7..],
        ["create secrets", "create configmaps"],
        "the seal and the report come last"
    );
    let deleted: Vec<_> =
        items(&run.report["phases"]).iter().map(|phase| &phase["deleted"]).collect();
    assert_eq!(deleted, [4, 2, 2, 2]);
    assert!(
        pools
            .iter()
            .flat_map(Pool::ids)
            .all(|id| run.reported(&id)["result"] == "deleted" && !cluster.exists(&id))
    );
}

#[test]
fn a_local_queue_is_an_orphan_even_if_its_queue_is_gone() {
    let cluster = upgraded();
    let dangling = cluster.local_queue("team-0", "mine", "gpustack--generic-ln-x64-1c-2g");

    cluster.evicting().run().assert_outcome("clean");

    assert!(!cluster.exists(&dangling));
}

#[test]
fn with_nothing_to_do_the_run_does_not_wait_for_the_worker() {
    let cluster = Cluster::lease();
    cluster.current_pool().create();
    cluster.keep(&cluster.old_pool(0).create().queue);

    let run = cluster.sweep().run();

    run.assert_outcome("clean").assert_no_writes();
    let mut reads = run.requests.iter().filter(|request| request.resource == "deployments");
    assert!(reads.all(|request| !request.uri.contains("label")), "{run}");

    assert!(run.requests.iter().all(|request| request.verb != "create"), "{run}");
}

#[test]
fn stale_node_labels_are_a_warning() {
    let cluster = upgraded();
    cluster.node("gpu-1", &["gpustack.ai/a.z-queue"]);
    cluster.node("gpu-2", &["gpustack.ai/generic-linux-amd64"]);

    let run = cluster.sweep().run();

    run.assert_outcome("clean")
        .assert_says("gpustack.ai/a.z-queue, on 1 node: gpu-1. Delete the <node>-gpustack-worker");
}

#[test]
fn match_replaces_the_old_names_but_a_current_name_still_wins() {
    let cluster = upgraded();
    let (chosen, other) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let current = cluster.current_pool().create();

    let run = cluster.sweep().env("SWEEP_MATCH", "-4c-16g|amd64").run();

    run.assert_outcome("clean").assert_untouched(&other.ids()).assert_untouched(&current.ids());
    cluster.assert_gone(&chosen);
}

#[test]
fn more_deletes_than_the_limit_are_refused_before_any_write() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.keep(&cluster.old_pool(1).create().queue);

    let refused = cluster.sweep().env("SWEEP_MAX_DELETES", "4").run();
    refused
        .assert_outcome("failed")
        .assert_no_writes()
        .assert_says("5 objects would be deleted, and SWEEP_MAX_DELETES is 4");

    cluster.sweep().env("SWEEP_MAX_DELETES", "5").run().assert_outcome("clean");
    cluster.assert_gone(&pool);
}
