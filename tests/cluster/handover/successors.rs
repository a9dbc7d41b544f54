//! Pools whose successor is missing, on Hold, or one of several.

use super::busy_pool;
use crate::scenario::*;

fn second_candidate(cluster: &Cluster) -> Pool {
    cluster.successor_pool().named("gpustack--admins-own-linux-amd64").create()
}

#[test]
fn with_none_the_pool_is_handed_over_and_a_follow_up_forwards_once_there_is_one() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).quota(1).create();
    let running = cluster.running_job(&old, "train");
    let forgotten = cluster.work(&old.local_queues[1], "forgotten").job();

    let preview = cluster.sweep().arg("--dry-run").run();
    let run = cluster.impatient().run();

    run.assert_outcome("clean").assert_finishing(&old).assert_foretold_by(&preview);
    run.assert_says("waiting for a successor");
    assert!(run.verdict().starts_with("needs attention: "), "{run}");
    for outcome in [&preview, &run] {
        assert_eq!(outcome.work("forgotten")["state"], "stranded", "{outcome}");
    }
    let warnings = cluster.warnings_on(&forgotten.id);
    assert!(
        matches!(&warnings[..], [(reason, words)] if reason == "Stranded" && words.contains("successor")),
        "{warnings:?}"
    );
    assert_eq!(cluster.left_of(&old), [old.queue.clone(), old.flavor.clone()]);

    let new = cluster.successor_pool().create();
    let run = cluster.following_up().run();

    assert!(run.verdict().starts_with("clean: "), "{run}");
    cluster.wait_until_runs_in(&forgotten, &new);
    assert!(cluster.is_running(&running));
    old.local_queues.iter().for_each(|queue| cluster.assert_forwarded(queue, &old, &new));
}

#[test]
fn a_pool_with_only_finished_work_does_not_wait_for_one() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    cluster.finish(&cluster.running_job(&old, "done"));

    let run = cluster.sweep().env("SWEEP_TIMEOUT", "2h").env("SWEEP_DRAIN_TIMEOUT", "1h").run();

    run.assert_outcome("clean");
    cluster.assert_gone(&old);
}

#[test]
fn one_on_hold_is_forwarded_to_but_one_that_drains_is_not() {
    let cluster = upgraded_with_kueue();
    let (old, new, job) = busy_pool(&cluster);
    cluster.set_stop_policy(&new.queue, "HoldAndDrain");

    cluster.impatient().run().assert_outcome("clean").assert_finishing(&old);
    assert!(!cluster.exists(&old.local_queues[0]));

    cluster.set_stop_policy(&new.queue, "Hold");
    cluster.wait_for_kueue_to_act();
    cluster.following_up().run().assert_outcome("clean");
    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
    cluster.wait_for_kueue_to_act();
    assert!(cluster.is_running(&job));
}

#[test]
fn several_need_a_choice_which_is_then_remembered() {
    let cluster = upgraded_with_kueue();
    let (old, _, _) = busy_pool(&cluster);
    let chosen = second_candidate(&cluster);

    let run = cluster.impatient().run();
    run.assert_outcome("residue")
        .assert_stays(&old.queue, "residue", "no-successor")
        .assert_no_writes();
    run.assert_says("several ClusterQueues fit");

    let named = format!("{}={}", old.queue.name, chosen.queue.name);
    cluster.sweep().env("SWEEP_SUCCESSORS", named).run().assert_outcome("clean");
    let later = cluster.work(&old.local_queues[1], "later").job();
    let run = cluster.following_up().run();

    assert_eq!(run.report["pools"][0]["successor"], chosen.queue.name, "{run}");
    cluster.wait_until_runs_in(&later, &chosen);
}

#[test]
fn the_choice_is_remembered_also_where_no_forwarder_shows_it() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.sweep().run().assert_outcome("clean");
    second_candidate(&cluster);
    let later = cluster.work(&old.local_queues[0], "later").job();

    cluster.following_up().run().assert_outcome("clean");

    cluster.wait_until_runs_in(&later, &new);
}

#[test]
fn evict_and_wait_strand_nothing_where_there_is_one() {
    for busy in ["evict", "wait"] {
        let cluster = upgraded_with_kueue();
        let (old, new) = (cluster.old_pool(0).quota(0).create(), cluster.successor_pool().create());
        let pending = cluster.work(&old.local_queues[0], "pending").job();

        let run = cluster.sweep().env("SWEEP_BUSY", busy).run();

        assert!(run.assert_exit(0).verdict().starts_with("clean: "), "{run}");
        cluster.wait_until_runs_in(&pending, &new);
    }
}

#[test]
fn a_current_queue_is_live_whatever_its_name_and_so_are_its_local_queues() {
    let cluster = upgraded_with_kueue();
    let own = cluster.current_pool().named("gpustack--my-type-8c-32g").device(None).create();
    let old = cluster.old_pool(0).create();

    let (preview, run) = (cluster.sweep().arg("--dry-run").run(), cluster.sweep().run());

    run.assert_outcome("clean").assert_untouched(&own.ids()).assert_foretold_by(&preview);
    assert!(own.ids().iter().all(|id| run.reported(id).is_null()), "{run}");
    cluster.assert_gone(&old);
    cluster.sweep().run().assert_outcome("clean").assert_says("no orphans found");
}
