//! Kueue's objects, and what a run leaves in their way.

use super::*;

#[test]
fn a_pool_comes_back_with_its_owners_so_that_the_next_run_finds_none_hand_made() {
    let cluster = upgraded_with_kueue();
    cluster.old_pool(0).namespaces(40).create();
    cluster.set_stop_policy(&cluster.old_pool(1).create().queue, "Hold");
    cluster.wait_for_kueue();
    let preview = || cluster.sweep().arg("--dry-run").run().report["warnings"].take();
    let (before, warnings) = (cluster.state(), preview());
    cluster.sweep().run().assert_outcome("clean");

    cluster.restore_all();

    cluster.wait_for_kueue();
    cluster.wait_for_garbage_collector();
    cluster.state().assert_same_as(&before);
    assert_eq!(preview(), warnings);
}

#[test]
fn after_a_killed_drain_the_queue_is_resumed_and_its_work_runs_again() {
    let cluster = upgraded_with_kueue();
    let pool = cluster.old_pool(0).create();
    let job = cluster.running_job(&pool, "train");
    let queue = pool.queue.clone();
    let proxy = cluster.proxy(move |seen, cluster| {
        match cluster.get(&queue)["spec"]["stopPolicy"] == "HoldAndDrain" {
            true => seen.pass_then_signal(Signal::KILL),
            false => Action::Pass,
        }
    });
    assert!(cluster.evicting().via(&proxy).run().killed);
    wait_until("the Job is evicted", || !cluster.is_running(&job));
    let left = crate::released::released_json("left-by-a-kill.json");
    cluster.patch(&job.workload, left["Workload"].clone());

    cluster.restore_all();

    cluster.assert_given_back(&pool, "None");
    cluster.wait_until_runs_in(&Work::from(&job), &pool);
}

#[test]
fn after_a_move_forwarders_are_replaced_and_the_moved_work_runs_on() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    let job = cluster.running_job(&old, "train");
    cluster.moving().run().assert_outcome("clean");
    cluster.wait_until_runs_in(&Work::from(&job), &new);

    let restore = cluster.restore_all();

    assert!(restore.unguarded_writes().is_empty(), "{restore}");
    cluster.assert_given_back(&old, "None");
    let local_queue = cluster.get(&old.local_queues[0]);
    assert_eq!(local_queue["metadata"]["ownerReferences"][0], cluster.owner_reference(&old.queue));
    cluster.wait_until_runs_in(&cluster.work(&old.local_queues[0], "next").job(), &old);
    assert_eq!(cluster.runs_in(&Work::from(&job)), Some(new.queue.name));
}

#[test]
fn after_a_handover_the_pool_comes_back_and_every_pod_runs_on() {
    let (cluster, old, new) = before_the_upgrade();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let running = [work("job").job(), work("pod").pod(), work("db").stateful_set()];
    let pods = running.each_ref().map(|work| cluster.wait_for_pods_in(work, &old));
    let before = cluster.state();
    cluster.start_new_worker();
    cluster.sweep().run().assert_outcome("clean");
    let handed_over = work("later").job();
    let later_pods = cluster.wait_for_pods_in(&handed_over, &new);
    wait_until("the worker drains the old queue", || {
        cluster.get(&old.queue)["spec"]["stopPolicy"] == "HoldAndDrain"
    });
    // This run saves the Terminating queue as the worker has left it.
    cluster.old_pool(1).create();
    cluster.sweep().run().assert_outcome("clean");

    cluster.restore_all();

    cluster.wait_for_kueue();
    cluster.wait_for_garbage_collector();
    let after = cluster.state();
    old.ids().iter().for_each(|id| assert_eq!(after.0[id], before.0[id], "{id}"));
    assert_eq!(cluster.get(&old.queue)["status"]["reservingWorkloads"], running.len());
    assert_eq!(running.each_ref().map(|work| cluster.running_pods(work)), pods);
    assert_eq!(cluster.running_pods(&handed_over), later_pods);
    cluster.wait_until_runs_in(&work("next").job(), &old);
}

#[test]
fn a_handover_is_undone_whichever_write_the_restore_is_killed_after() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    cluster.successor_pool().create();
    let job = cluster.running_job(&old, "train");
    let before = cluster.state();
    cluster.delete(&old.flavor);
    cluster.sweep().run().assert_outcome("clean");
    cluster.set_stop_policy(&old.queue, "HoldAndDrain");
    let run = &cluster.backed_up_runs()[0];

    let mut attempts = (0..30).map(|_| {
        let proxy = cluster.kill_after_write(1);
        let attempt = cluster.restore(run).via(&proxy).env("SWEEP_CONCURRENCY", "1").run();
        cluster.wait_for_kueue();
        assert!(cluster.is_running(&job), "{attempt}");
        attempt
    });

    attempts.find(|attempt| !attempt.killed).unwrap().assert_exit(0);
    cluster.state().assert_same_as(&before);
}

#[test]
fn a_forwarder_stays_while_its_old_queue_cannot_be_made() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.running_job(&old, "train");
    cluster.moving().run().assert_outcome("clean");
    cluster.break_admission();

    let restore =
        cluster.restore(&cluster.backed_up_runs()[0]).env("SWEEP_DRAIN_TIMEOUT", "1s").run();

    restore.assert_exit(1).assert_says("down.kueue.test").assert_says("is not back");
    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
    cluster.mend_admission();
    cluster.restore_all();
    cluster.assert_whole(&old);
}

#[test]
fn a_queue_that_was_drained_because_it_was_terminating_comes_back_unstopped() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).no_cohort().create();
    cluster.set_finalizers(&pool.queue, &[IN_USE]);
    cluster.delete(&pool.queue);
    cluster.set_stop_policy(&pool.queue, "HoldAndDrain");
    let sweep = cluster.sweep().env("SWEEP_STRIP_FINALIZERS", "false");
    sweep.env("SWEEP_FINALIZER_GRACE", "0").run().assert_outcome("residue");

    cluster.restore_all();

    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_flavor_that_a_new_worker_deletes_again_is_reported_and_not_fought_over() {
    let cluster = upgraded();
    let flavor = cluster.old_pool(0).create().flavor;
    cluster.sweep().run().assert_outcome("clean");
    let same = flavor.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.is("create", "clusterqueues"),
        move |_, cluster| {
            cluster.set_finalizers(&same, &[IN_USE]);
            cluster.delete(&same);
            Action::Pass
        },
    );

    let restore = cluster.restore(&cluster.backed_up_runs()[0]).via(&proxy).run();

    restore.assert_exit(1).assert_says(&format!("{flavor}: it was made again, and something else"));
    assert_eq!(restore.writes().len(), 5, "{restore}");
}
