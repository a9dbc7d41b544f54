//! Queues with people's work in them.

use crate::scenario::*;

#[test]
fn skip_leaves_a_pool_with_running_or_pending_work_untouched() {
    let cluster = upgraded_with_kueue();
    let [running, pending, idle] = [0, 1, 2].map(|n| cluster.old_pool(n).create());
    let jobs = [cluster.running_job(&running, "train"), cluster.pending_job(&pending, "huge")];

    let run = cluster.evicting().env("SWEEP_BUSY", "skip").run();

    run.assert_outcome("clean").assert_untouched(&running.ids()).assert_untouched(&pending.ids());
    run.assert_stays(&running.flavor, "kept", "skipped")
        .assert_work(&jobs[0], "holding")
        .assert_work(&jobs[1], "holding");
    cluster.assert_gone(&idle);
}

#[test]
fn wait_lets_the_work_finish() {
    let cluster = upgraded_with_kueue();
    let pool = cluster.old_pool(0).create();
    let job = cluster.running_job(&pool, "train");

    let waiting = cluster.evicting().env("SWEEP_BUSY", "wait").spawn();
    waiting.wait_for_log("1 Workload to finish");
    assert!(cluster.is_running(&job));
    cluster.finish(&job);

    let run = waiting.wait();
    run.assert_outcome("clean");
    assert_eq!(run.policies_set(&pool.queue), ["Hold"]);
    assert_eq!(run.report["workloads"], json!([]));
    cluster.assert_gone(&pool);
}

#[test]
fn pending_work_is_named_and_the_printed_command_moves_it() {
    let cluster = upgraded_with_kueue();
    let (pool, current) = (cluster.old_pool(0).quota(1).create(), cluster.current_pool().create());
    let running = cluster.running_job(&pool, "train");
    let pending = cluster.submit_job(&pool.local_queues[0], "next");

    let run = cluster.evicting().run();

    run.assert_outcome("clean").assert_work(&running, "evicted").assert_work(&pending, "pending");
    let commands = run
        .stdout
        .lines()
        .filter(|line| line.trim().starts_with("kubectl label"))
        .collect::<Vec<_>>()
        .join("\n");
    cluster.shell(&commands, &[("QUEUE", &current.local_queues[0].name)]).assert_exit(0);
    cluster.wait_until("both Jobs run", |cluster| {
        cluster.list("Workload").iter().filter(|workload| holds_reservation(workload)).count() == 2
            && [&running, &pending]
                .iter()
                .all(|job| cluster.get(&job.job)["spec"]["suspend"] == false)
    });
}

/// Kueue admits the Workload after the read that follows the stop, and only then updates the status.
#[test]
fn an_admission_that_lands_after_the_stop_is_seen() {
    for busy in ["evict", "wait"] {
        let cluster = upgraded();
        let pool = cluster.old_pool(0).create();
        let job = cluster.pending_workload(&pool, "late");
        cluster.write_queue_status(&pool.queue, 0);

        let running = cluster.evicting().env("SWEEP_BUSY", busy).spawn();
        running.wait_for_log("Kueue to confirm the stop");
        cluster.admit(&job, &pool);
        cluster.write_queue_status(&pool.queue, 1);
        running.wait_for_log("1 Workload to");
        cluster.assert_whole(&pool);
        if busy == "evict" {
            cluster.release(&job)
        } else {
            cluster.finish(&job)
        }
        cluster.write_queue_status(&pool.queue, 0);

        let run = running.wait();
        run.assert_outcome("clean");
        assert_eq!(run.policies_set(&pool.queue).contains(&"HoldAndDrain"), busy == "evict");
        cluster.assert_gone(&pool);
    }
}

#[test]
fn under_skip_work_that_arrives_with_the_stop_gets_its_pool_back() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let same = pool.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.sets("Hold"),
        move |_, cluster| {
            let cluster = cluster.clone();
            Action::then(move || drop(cluster.admitted_workload(&same, "late")))
        },
    );

    let run = cluster.evicting().via(&proxy).env("SWEEP_BUSY", "skip").run();

    run.assert_outcome("clean").assert_stays(&pool.queue, "kept", "skipped");
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_drain_that_does_not_finish_leaves_each_pool_with_its_own_policy() {
    let cluster = upgraded();
    let policies = ["None", "Hold", "HoldAndDrain"];
    let (stuck, idle) =
        ([0, 1, 2].map(|n| cluster.old_pool(n).create()), cluster.old_pool(3).create());
    let jobs = [0, 1, 2].map(|n| cluster.admitted_workload(&stuck[n], &format!("train-{n}")));
    stuck
        .iter()
        .zip(policies)
        .for_each(|(pool, policy)| cluster.set_stop_policy(&pool.queue, policy));
    let before = cluster.state();

    let run = cluster.evicting().env("SWEEP_DRAIN_TIMEOUT", "2s").run();

    run.assert_outcome("residue")
        .assert_stays(&stuck[0].flavor, "residue", "still-busy")
        .assert_work(&jobs[0], "holding");
    stuck.iter().zip(policies).for_each(|(pool, policy)| cluster.assert_given_back(pool, policy));
    assert_eq!(run.policies_set(&stuck[1].queue), ["HoldAndDrain", "Hold"]);
    run.assert_untouched(&stuck[2].ids());
    cluster.assert_gone(&idle);
    State(before.0.into_iter().filter(|(id, _)| !idle.ids().contains(id)).collect())
        .assert_same_as(&cluster.state());
}

#[test]
fn a_policy_that_an_admin_has_changed_since_is_left_alone() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");

    let running =
        cluster.evicting().env("SWEEP_BUSY", "wait").env("SWEEP_DRAIN_TIMEOUT", "10s").spawn();
    running.wait_for_log("1 Workload to finish");
    cluster.set_stop_policy(&pool.queue, "HoldAndDrain");

    running.wait().assert_outcome("residue");
    cluster.assert_given_back(&pool, "HoldAndDrain");
}

#[test]
fn a_queue_whose_stop_is_lifted_is_not_drained() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");
    let queue = pool.queue.clone();
    let proxy = cluster.proxy(move |seen, cluster| {
        let (cluster, queue) = (cluster.clone(), queue.clone());
        if seen.sets("Hold") {
            Action::then(move || cluster.set_stop_policy(&queue, "None"))
        } else {
            Action::Pass
        }
    });

    let run = cluster.evicting().via(&proxy).run();

    run.assert_outcome("residue");
    assert!(!run.policies_set(&pool.queue).contains(&"HoldAndDrain"), "{run}");
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_pool_that_is_marked_in_mid_drain_is_given_back() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");

    let running = cluster.evicting().spawn();
    running.wait_for_log("1 Workload to leave");
    cluster.keep(&pool.local_queues[1]);

    // Long before the drain would give up by itself.
    running.wait_at_most(Duration::from_secs(30)).assert_outcome("clean");
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn evictions_count_as_progress_before_any_workload_lets_go() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let jobs = ["a", "b", "c", "d", "e", "f"].map(|name| cluster.admitted_workload(&pool, name));

    // Together the evictions take longer than the timeout. Each alone is far within it.
    let running = cluster.evicting().env("SWEEP_DRAIN_TIMEOUT", "9s").spawn();
    running.wait_for_log("6 Workloads to leave");
    for job in &jobs {
        let evicted = kueue::new_condition(&cluster.get(&job.workload), "Evicted", true, "Stopped");
        cluster.patch_status(&job.workload, json!({"conditions": [evicted]}));
        std::thread::sleep(Duration::from_millis(1700));
    }
    jobs.iter().for_each(|job| cluster.release(job));

    running.wait().assert_outcome("clean");
    cluster.assert_gone(&pool);
}

#[test]
fn work_that_the_drain_cannot_reach_is_deactivated_and_then_reactivated() {
    let cluster = upgraded_with_kueue();
    let (pool, current) =
        (cluster.old_pool(0).namespaces(4).create(), cluster.current_pool().create());
    let jobs: Vec<_> =
        pool.local_queues.iter().map(|queue| cluster.submit_job(queue, &queue.namespace)).collect();
    wait_until("all run", || jobs.iter().all(|job| cluster.is_running(job)));
    let [gone, held, moved, _] = &pool.local_queues[..] else { unreachable!() };
    cluster.delete(gone);
    cluster.set_stop_policy(held, "Hold");
    cluster.delete(moved);
    cluster.local_queue(&moved.namespace, &moved.name, &current.queue.name);
    cluster.wait_for_kueue();

    let run = cluster.evicting().run();

    run.assert_outcome("clean").assert_untouched(std::slice::from_ref(&jobs[3].workload));
    for job in &jobs[..3] {
        let patches = run.writes_to(&job.workload).into_iter().filter(|patch| patch.code == 200);
        assert_eq!(
            patches.map(|patch| &patch.body["spec"]["active"]).collect::<Vec<_>>(),
            [false, true]
        );
        assert!(
            cluster.get(&job.workload)["metadata"]["labels"]["upgrade-sweep/deactivated"].is_null()
        );
        run.assert_work(job, "evicted");
    }
    assert_eq!(cluster.left_of(&pool), std::slice::from_ref(moved));
}

#[test]
fn what_the_old_script_left_halfway_is_finished() {
    for local_queue_is_back in [false, true] {
        let cluster = upgraded_with_kueue();
        let pool = cluster.old_pool(0).create();
        let job = cluster.running_job(&pool, "train");
        pool.local_queues.iter().for_each(|local_queue| cluster.delete(local_queue));
        cluster.wait_for_kueue();
        cluster.set_stop_policy(&pool.queue, "HoldAndDrain");
        cluster.wait_for_kueue();
        cluster.delete(&pool.queue);
        if local_queue_is_back {
            // By then Kueue has tried to drain the Workload, and missed it.
            cluster.wait_for_kueue_to_act();
            cluster.local_queue(&job.job.namespace, &pool.local_queues[0].name, &pool.queue.name);
        }

        let run = cluster.evicting().env("SWEEP_FINALIZER_GRACE", "2s").run();

        // The real Kueue may drain through the new LocalQueue before the run begins.
        let was_drained = local_queue_is_back
            && kueue::real_manager().is_some()
            && run.work("train")["result"] == "pending";
        let result = if was_drained { "pending" } else { "evicted" };
        run.assert_outcome("clean").assert_work(&job, result);
        cluster.assert_gone(&pool);
        assert_eq!(cluster.get(&job.job)["spec"]["suspend"], true);
        assert_eq!(cluster.get(&job.workload)["spec"]["active"], true);
    }
}

#[test]
fn stale_counters_cause_no_wrong_delete_and_no_endless_wait() {
    let cluster = upgraded();
    let [says_idle, says_busy, unconfirmed, no_status] =
        [0, 1, 2, 3].map(|n| cluster.old_pool(n).create());
    cluster.admitted_workload(&says_idle, "train");
    cluster.write_queue_status(&says_idle.queue, 0);
    cluster.finish(&cluster.admitted_workload(&says_busy, "done"));
    cluster.write_queue_status(&says_busy.queue, 1);
    cluster.pending_workload(&unconfirmed, "waits");
    cluster.write_queue_status(&unconfirmed.queue, 1);
    cluster.pending_workload(&no_status, "waits-too");

    let run = cluster.evicting().env("SWEEP_DRAIN_TIMEOUT", "2s").run();

    run.assert_outcome("residue").assert_stays(&says_idle.queue, "residue", "still-busy");
    run.assert_stays(&unconfirmed.queue, "residue", "stop-unconfirmed");
    [says_idle, unconfirmed].iter().for_each(|pool| cluster.assert_given_back(pool, "None"));
    [says_busy, no_status].iter().for_each(|pool| cluster.assert_gone(pool));
}
