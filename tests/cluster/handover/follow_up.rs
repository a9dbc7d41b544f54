//! `SWEEP_FOLLOW_UP`: it looks after a handover, and starts nothing.

use super::busy_pool;
use crate::scenario::*;

#[test]
fn it_deletes_nothing_stops_no_queue_and_waits_for_no_successor() {
    let cluster = upgraded_with_kueue();
    let [idle, busy] = [0, 1].map(|n| cluster.old_pool(n).create());
    cluster.running_job(&busy, "train");
    for busy_mode in ["evict", "move", "handover", "wait"] {
        for dry_run in ["false", "true"] {
            let run = cluster
                .following_up()
                .env("SWEEP_BUSY", busy_mode)
                .env("SWEEP_DRY_RUN", dry_run)
                .run();

            run.assert_exit(0).assert_no_writes();
            for id in idle.ids().iter().chain(&busy.ids()) {
                run.assert_stays(id, "residue", "not-started");
            }
            assert!(
                !run.stderr.contains("waiting") && !run.stdout.contains("nothing is left"),
                "{run}"
            );
        }
    }
}

#[test]
fn at_a_closed_gate_it_changes_nothing() {
    let cluster = upgraded_with_kueue();
    let (old, _, job) = busy_pool(&cluster);
    cluster.sweep().run().assert_outcome("clean");
    let deactivated = json!({"metadata": {"labels": {"upgrade-sweep/deactivated": "true"}}});
    cluster.patch(&job.workload, deactivated);
    cluster.submit_job(&old.local_queues[1], "nightly");
    let worker = cluster.upgraded_worker();

    cluster.delete(&worker);
    cluster.following_up().run().assert_outcome("not-upgraded").assert_no_writes();
    cluster.worker("v0.5.4", Rollout::Complete);
    cluster.following_up().run().assert_outcome("not-upgraded").assert_no_writes();
}

#[test]
fn it_strips_a_stuck_finalizer_only_once_the_work_has_ended() {
    let cluster = upgraded_with_kueue();
    let (old, _, job) = busy_pool(&cluster);
    cluster.delete(&old.flavor);
    cluster.sweep().run().assert_outcome("clean");
    cluster.stop_kueue();
    let follow_up = || cluster.following_up().env("SWEEP_FINALIZER_GRACE", "0.2s").run();

    follow_up().assert_outcome("clean").assert_finishing(&old).assert_no_writes();
    cluster.finish(&job);
    let run = follow_up();

    run.assert_outcome("clean").assert_says("nothing is left to follow");
    assert!(run.deletes().is_empty(), "{run}");
    assert_eq!(cluster.left_of(&old), old.local_queues[..1]);
}

#[test]
fn with_nothing_to_follow_it_reads_little_and_no_workloads() {
    let cluster = upgraded_with_kueue();
    cluster.running_job(&cluster.current_pool().create(), "train");

    let run = cluster.following_up().run();

    run.assert_outcome("clean").assert_no_writes().assert_says("nothing is left to follow");
    let lists: Vec<_> = run.requests.iter().filter(|request| request.verb == "list").collect();
    assert!(lists.len() <= 10, "{lists:#?}");
    assert!(
        lists.iter().all(|list| !["workloads", "pods", "cronjobs"].contains(&&*list.resource)),
        "{lists:#?}"
    );
}
