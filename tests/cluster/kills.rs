//! A run that is ended at any point, or has a twin, reaches the same end state.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::scenario::*;

/// A busy pool with a Workload that the drain cannot reach, an idle pool, and a kept one.
fn fill(cluster: &Cluster) {
    cluster.reset();
    cluster.upgraded_worker();
    cluster.start_kueue();
    let busy = cluster.old_pool(0).create();
    cluster.running_job(&busy, "train");
    cluster.delete(&busy.local_queues[0]);
    let idle = cluster.old_pool(1).namespaces(1).cohort_of(&busy).create();
    cluster.delete(&idle.flavor);
    cluster.keep(&cluster.old_pool(2).namespaces(1).create().queue);
    cluster.wait_for_kueue();
}

fn survives_a_kill_after_each_write(twins: bool) {
    let cluster = Cluster::lease();
    fill(&cluster);
    let undisturbed = cluster.evicting().run();
    undisturbed.assert_outcome("clean");
    let expected = cluster.state();

    let writes = undisturbed.writes().iter().filter(|write| write.code < 300).count();
    assert_eq!(writes, 15, "{undisturbed}");
    for nth in 1..=writes {
        fill(&cluster);
        let proxy = cluster.kill_after_write(nth);
        let twin = twins.then(|| cluster.evicting().spawn());

        let first = cluster.evicting().via(&proxy).env("SWEEP_CONCURRENCY", "1").run();
        // With a twin that does some of the work, the nth write may never come.
        assert!(first.killed || (twins && first.code == 0), "write {nth}: {first}");
        if let Some(twin) = twin {
            twin.wait().assert_outcome("clean");
        }
        cluster.evicting().run().assert_outcome("clean");

        cluster.state().assert_same_as(&expected);
    }
}

#[test]
fn a_run_can_be_killed_after_each_of_its_writes() {
    survives_a_kill_after_each_write(false);
}

#[test]
fn so_can_one_of_two_runs_at_once() {
    survives_a_kill_after_each_write(true);
}

#[test]
fn two_runs_at_once_end_like_one() {
    let cluster = Cluster::lease();
    fill(&cluster);
    cluster.evicting().run().assert_outcome("clean");
    let expected = cluster.state();
    for _ in 0..3 {
        fill(&cluster);

        for run in [cluster.evicting().spawn(), cluster.evicting().spawn()] {
            run.wait().assert_outcome("clean");
        }

        cluster.state().assert_same_as(&expected);
    }
}

/// A pool whose drain never ends, with a Workload that has to be deactivated.
fn stuck_pool(cluster: &Cluster) -> (Pool, Job) {
    let pool = cluster.old_pool(0).create();
    let job = cluster.admitted_workload(&pool, "train");
    cluster.set_stop_policy(&pool.local_queues[0], "Hold");
    (pool, job)
}

#[test]
fn sigterm_gives_everything_back_even_if_the_last_reply_never_came() {
    let cluster = upgraded();
    let (pool, _) = stuck_pool(&cluster);
    let before = cluster.state();
    // After the backup: the forwarding record, the stop, the drain and the deactivation.
    for nth in 2..=5 {
        let writes = AtomicUsize::new(0);
        let proxy = cluster.proxy(move |seen, _| {
            if !seen.is_write() || writes.fetch_add(1, Ordering::SeqCst) + 1 != nth {
                return Action::Pass;
            }
            let sender = seen.sender();
            Action::then(move || {
                sender.signal(Signal::TERM);
                std::thread::sleep(Duration::from_secs(2));
            })
        });

        cluster.evicting().via(&proxy).run().assert_outcome("interrupted");

        cluster.assert_given_back(&pool, "None");
        cluster.state().assert_same_as(&before);
    }
}

#[test]
fn the_way_out_ends_even_if_the_server_is_silent() {
    let cluster = upgraded();
    let (pool, _) = stuck_pool(&cluster);
    let proxy =
        cluster.proxy(|seen, _| if seen.sets("None") { Action::Hang } else { Action::Pass });

    let running = cluster.evicting().via(&proxy).spawn();
    running.wait_for_log("1 Workload to leave");
    running.signal(Signal::INT);

    // Long before the run's own timeout.
    running
        .wait_at_most(Duration::from_secs(15))
        .assert_exit(130)
        .assert_says(&format!("{} is still stopped", pool.queue));
}

#[test]
fn after_sigkill_the_next_run_gives_back_whatever_its_outcome() {
    let cluster = upgraded();
    let (pool, job) = stuck_pool(&cluster);
    let kill = || {
        let proxy = cluster.proxy_once(
            |seen| seen.is("patch", "workloads"),
            |seen, _| seen.pass_then_signal(Signal::KILL),
        );
        assert!(cluster.evicting().via(&proxy).run().killed);
        assert_eq!(cluster.get(&pool.queue)["spec"]["stopPolicy"], "HoldAndDrain");
        assert_eq!(cluster.get(&job.workload)["spec"]["active"], false);
    };
    let assert_given_back = || {
        cluster.assert_given_back(&pool, "None");
        assert_eq!(cluster.get(&job.workload)["spec"]["active"], true);
    };

    kill();
    cluster.evicting().arg("--dry-run").run().assert_outcome("dry-run").assert_no_writes();
    cluster.evicting().env("SWEEP_MATCH", "^nothing$").run().assert_outcome("clean");
    assert_given_back();

    kill();
    cluster.evicting().env("SWEEP_DRAIN_TIMEOUT", "2s").run().assert_outcome("residue");
    assert_given_back();

    kill();
    cluster.worker("v0.5.3", Rollout::Complete);
    cluster.evicting().run().assert_outcome("not-upgraded");
    assert_given_back();
}
