//! A handover that is killed, has a twin or meets a restart of Kueue ends the same, with no Pod lost.

use crate::scenario::*;

/// Fills the cluster, lets `disturb` begin the handover, finishes it, and returns the end state.
fn hand_over(cluster: &Cluster, disturb: impl FnOnce()) -> State {
    cluster.reset();
    cluster.start_kueue();
    let (old, new) = cluster.pools_on_a_node();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let running = [work("job").job(), work("pod").pod()];
    let pods = running.each_ref().map(|work| cluster.wait_for_pods_in(work, &old));
    let pending = work("pending").request("cpu", OLD_QUOTA + 1).job();
    cluster.start_new_worker();

    disturb();
    cluster.sweep().run().assert_outcome("clean");

    cluster.wait_for_pods_in(&pending, &new);
    wait_until("the worker drains the old queue", || {
        cluster.get(&old.queue)["spec"]["stopPolicy"] == "HoldAndDrain"
    });
    assert_eq!(running.each_ref().map(|work| cluster.running_pods(work)), pods);
    assert!(running.iter().all(|work| cluster.runs_in(work).as_ref() == Some(&old.queue.name)));
    let mut state = cluster.state();
    // A restart of Kueue releases it early.
    state.0.remove(&old.flavor);
    state
}

#[test]
fn whatever_disturbs_it() {
    let cluster = Cluster::with_scheduler();
    let mut writes = 0;
    let expected = hand_over(&cluster, || {
        writes = cluster.sweep().run().writes().iter().filter(|write| write.code < 300).count();
    });
    assert!(writes >= 10);

    for nth in 1..=writes {
        let ended = hand_over(&cluster, || {
            let proxy = cluster.kill_after_write(nth);
            assert!(cluster.sweep().via(&proxy).env("SWEEP_CONCURRENCY", "1").run().killed);
        });
        ended.assert_same_as(&expected);
    }
    let twins = || {
        for run in [cluster.sweep().spawn(), cluster.sweep().spawn()] {
            run.wait().assert_outcome("clean");
        }
    };
    hand_over(&cluster, twins).assert_same_as(&expected);
    let restart = || {
        let proxy = cluster.proxy_once(
            |seen| seen.is("delete", "clusterqueues"),
            |_, cluster| {
                cluster.restart_kueue();
                Action::Pass
            },
        );
        cluster.sweep().via(&proxy).env("SWEEP_TIMEOUT", "10m").run().assert_outcome("clean");
        cluster.restart_kueue();
    };
    hand_over(&cluster, restart).assert_same_as(&expected);
}
