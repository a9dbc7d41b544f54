//! GPUStack's worker makes old LocalQueues again, and drains through them once their queue is deleted.

use crate::scenario::*;

#[track_caller]
fn assert_never_evicted(cluster: &Cluster, old: &Pool, job: &Job) {
    wait_until("the worker drains the old queue", || {
        cluster.get(&old.queue)["spec"]["stopPolicy"] == "HoldAndDrain"
    });
    cluster.wait_for_kueue_to_act();
    assert!(cluster.is_running(job) && condition(&cluster.get(&job.workload), "Evicted").is_null());
}

/// Has each deleted LocalQueue of these pools made again before the run hears of the delete,
/// the first two times, unless its ClusterQueue is Terminating.
fn slower_than_the_worker(cluster: &Cluster, pools: &[&Pool]) -> FaultProxy {
    let pools: Vec<Pool> = pools.iter().map(|&pool| pool.clone()).collect();
    let deletes = std::sync::Mutex::new(Vec::new());
    cluster.proxy(move |seen, cluster| {
        let is_deleted = |id: &&Id| seen.verb == "delete" && seen.is_about(id);
        let mut all = pools
            .iter()
            .filter_map(|pool| Some((pool.local_queues.iter().find(is_deleted)?, &pool.queue)));
        let Some((id, queue)) = all.next() else { return Action::Pass };
        let mut deletes = deletes.lock().unwrap();
        deletes.push(id.clone());
        let is_alive = cluster.find(queue).is_some_and(|own| !kueue::is_terminating(&own));
        if !is_alive || deletes.iter().filter(|&earlier| earlier == id).count() > 2 {
            return Action::Pass;
        }
        let (cluster, id) = (cluster.clone(), id.clone());
        Action::then(move || wait_until("the worker has made it again", || cluster.exists(&id)))
    })
}

#[test]
fn the_run_ends_clean_and_evicts_nothing_with_a_successor_or_without() {
    for has_successor in [true, false] {
        let cluster = upgraded_with_kueue();
        let [old, idle] = [0, 1].map(|n| cluster.old_pool(n).namespaces(3).create());
        let new = has_successor.then(|| cluster.successor_pool().create());
        let job = cluster.running_job(&old, "train");
        cluster.start_worker_that_recreates(&[&old.local_queues[..], &idle.local_queues].concat());
        let proxy = slower_than_the_worker(&cluster, &[&old, &idle]);

        let run =
            if has_successor { cluster.sweep() } else { cluster.impatient() }.via(&proxy).run();

        run.assert_outcome("clean").assert_finishing(&old);
        assert_never_evicted(&cluster, &old, &job);
        cluster.assert_gone(&idle);
        new.inspect(|new| cluster.assert_forwarded(&old.local_queues[0], &old, new));
        let left = old.local_queues.iter().filter(|queue| cluster.exists(queue));
        assert_eq!(left.count(), usize::from(has_successor), "{run}");
    }
}

#[test]
fn with_no_successor_a_hand_made_name_stays_taken_while_the_old_work_runs() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    let from_git =
        ["first", "second"].map(|name| cluster.local_queue("research", name, &old.queue.name));
    let job = cluster.submit_job(&from_git[0], "train");
    wait_until("the Job runs", || cluster.is_running(&job));
    cluster.start_new_worker();

    cluster.impatient().run().assert_outcome("clean").assert_finishing(&old);
    cluster.following_up().run().assert_outcome("clean").assert_no_writes();

    assert_eq!(cluster.get(&from_git[0])["spec"]["clusterQueue"], "upgrade-sweep-no-successor");
    assert!(!cluster.exists(&from_git[1]));
    assert_never_evicted(&cluster, &old, &job);

    let new = cluster.successor_pool().create();
    cluster.following_up().run().assert_outcome("clean");
    from_git.iter().for_each(|queue| cluster.assert_forwarded(queue, &old, &new));
}

#[test]
fn a_placeholder_goes_with_the_old_queue_or_by_a_restore() {
    for restores in [false, true] {
        let cluster = upgraded_with_kueue();
        let old = cluster.old_pool(0).create();
        let from_git = cluster.local_queue("research", "from-git", &old.queue.name);
        let job = cluster.submit_job(&from_git, "train");
        wait_until("the Job runs", || cluster.is_running(&job));
        cluster.impatient().run().assert_outcome("clean");

        if restores {
            cluster.restore(&cluster.backed_up_runs()[0]).run().assert_exit(0);
            assert_eq!(cluster.get(&from_git)["spec"]["clusterQueue"], old.queue.name);
        } else {
            cluster.finish(&job);
            wait_until("the old queue goes", || !cluster.exists(&old.queue));
            cluster.following_up().run().assert_exit(0);
            assert!(!cluster.exists(&from_git));
        }
    }
}
