//! Old work that cannot start another Pod.

use crate::scenario::*;

#[test]
fn the_follow_up_moves_what_has_no_pod_running_and_only_names_the_rest() {
    let (cluster, old, new) = before_the_upgrade();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let (serial, parallel) = (work("serial").indexed_job(3, 1), work("parallel").indexed_job(3, 2));
    let (single, pair) = (work("single").replicas(1).stateful_set(), work("pair").stateful_set());
    for work in [&serial, &parallel, &single, &pair] {
        cluster.wait_for_pods_in(work, &old);
    }
    cluster.start_new_worker();
    cluster.handing_over().run().assert_outcome("clean");
    cluster.following_up().run().assert_outcome("clean").assert_no_writes();

    for job in [&serial, &parallel] {
        cluster.succeed_pod(job);
        cluster.wait_for_waiting_pod(job);
    }
    cluster.restart_kueue();
    wait_until("the restart releases the flavor", || !cluster.exists(&old.flavor));
    for set in [&single, &pair] {
        cluster.delete_pod(set);
        cluster.wait_for_waiting_pod(set);
    }
    let still_running = [&parallel, &pair].map(|work| cluster.running_pods(work));

    let preview = cluster.following_up().arg("--dry-run").run();
    let run = cluster.following_up().run();

    preview.assert_outcome("dry-run").assert_no_writes();
    run.assert_outcome("clean").assert_says("2 Workloads stalled");
    for work in [&serial, &single] {
        cluster.wait_for_pods_in(work, &new);
        for outcome in [&preview, &run] {
            assert_eq!(outcome.work(&work.id.name)["movedTo"], new.queue.name, "{outcome}");
        }
    }
    let status = cluster.get(&serial.id)["status"].take();
    assert_eq!((&status["completedIndexes"], &status["failed"]), (&json!("0"), &Value::Null));
    assert_eq!([&parallel, &pair].map(|work| cluster.running_pods(work)), still_running);
    for work in [&parallel, &pair] {
        let entry = run.work(&work.id.name);
        assert_eq!(entry["state"], "stalled", "{run}");
        run.assert_says(text(&entry["command"]));
        cluster.run_command(text(&entry["command"]));
        cluster.wait_for_pods_in(work, &new);
    }
    wait_until("the old queue goes", || !cluster.exists(&old.queue));
}

#[test]
fn stalled_work_that_could_not_run_in_the_successor_must_be_submitted_again() {
    let (cluster, old, new) = before_the_upgrade();
    let work =
        |name| cluster.work(&old.local_queues[0], name).node_selector(OLD_NODE_LABEL, "true");
    let pinned = work("pinned").indexed_job(2, 1);
    cluster.wait_for_pods_in(&pinned, &old);
    cluster.start_new_worker();
    cluster.succeed_pod(&pinned);
    cluster.wait_for_waiting_pod(&pinned);
    cluster.handing_over().run().assert_outcome("clean");
    let late = work("late").job();
    cluster.wait_until_runs_in(&late, &new);
    cluster.wait_for_waiting_pod(&late);

    let run = cluster.following_up().run();

    run.assert_outcome("clean").assert_no_writes();
    for (name, reason) in [("pinned", "matches no node"), ("late", "selects the stale node label")]
    {
        let entry = run.work(name);
        assert_eq!(
            (&entry["state"], &entry["command"]),
            (&json!("stalled"), &Value::Null),
            "{run}"
        );
        assert!(
            text(&entry["reason"]).contains(reason)
                && text(&entry["remedy"]).contains("submitted again"),
            "{run}"
        );
    }
    assert!(!run.stdout.contains("nothing is left to follow"), "{run}");
}

#[test]
fn a_follow_up_that_is_killed_after_the_deactivation_is_finished_by_the_next() {
    let (cluster, old, new) = before_the_upgrade();
    let job = cluster.work(&old.local_queues[0], "serial").indexed_job(2, 1);
    cluster.wait_for_pods_in(&job, &old);
    cluster.start_new_worker();
    cluster.handing_over().run().assert_outcome("clean");
    cluster.succeed_pod(&job);
    cluster.wait_for_waiting_pod(&job);
    let proxy = cluster.proxy_once(
        |seen| seen.is("patch", "workloads"),
        |seen, _| seen.pass_then_signal(Signal::KILL),
    );

    assert!(cluster.following_up().via(&proxy).run().killed);
    wait_until("the old queue goes", || !cluster.exists(&old.queue));
    cluster.following_up().run().assert_exit(0);

    cluster.wait_for_pods_in(&job, &new);
}
