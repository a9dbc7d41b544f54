//! With too little time for every pool, no Job is evicted in vain.
//!
//! What must not fit is too large at the pace that a run assumes, and a slow machine only makes
//! that estimate worse. What must fit has many times the time that it needs.

use crate::scenario::*;

type Busy = (Pool, Vec<Job>);

fn fill(cluster: &Cluster, pool: Pool, jobs: usize) -> Busy {
    let names: Vec<_> =
        (0..jobs).map(|n| format!("{}-{n}", &pool.local_queues[0].name[15..])).collect();
    let jobs = cluster.running_jobs(&pool, &names);
    (pool, jobs)
}

/// Checks that each pool is gone or untouched, and counts those that are gone.
#[track_caller]
fn gone_of(cluster: &Cluster, run: &Outcome, pools: &[Busy]) -> usize {
    let (left, gone): (Vec<_>, Vec<_>) =
        pools.iter().partition(|(pool, _)| cluster.exists(&pool.queue));
    gone.iter().for_each(|(pool, _)| cluster.assert_gone(pool));
    for (pool, jobs) in left {
        run.assert_untouched(&pool.ids()).assert_stays(&pool.queue, "residue", "no-time");
        assert!(jobs.iter().all(|job| cluster.is_running(job)));
    }
    gone.len()
}

fn suggested_timeout(run: &Outcome) -> &str {
    run.stdout.split("Set SWEEP_TIMEOUT=").nth(1).unwrap().split(' ').next().unwrap()
}

#[test]
fn no_job_is_evicted_from_a_pool_that_there_is_no_time_to_finish() {
    let cluster = upgraded_with_kueue();
    // Three evictions are too few to replace the assumed pace, at which 200 take minutes.
    let pools = [(0, 1), (1, 2), (2, 200)]
        .map(|(n, jobs)| fill(&cluster, cluster.old_pool(n).create(), jobs));
    let evicted = |run: &Outcome| {
        items(&run.report["workloads"]).iter().filter(|entry| entry["result"] == "evicted").count()
    };

    let first = cluster.evicting().env("SWEEP_TIMEOUT", "60s").run();

    first.assert_outcome("residue");
    assert_eq!((gone_of(&cluster, &first, &pools), evicted(&first)), (2, 3), "{first}");

    let second = cluster.evicting().env("SWEEP_TIMEOUT", suggested_timeout(&first)).run();

    second.assert_outcome("clean");
    assert_eq!((gone_of(&cluster, &second, &pools), evicted(&second)), (3, 200));
    for run in [first, second] {
        assert!(run.stdout.lines().count() < 50, "{run}");
    }
}

#[test]
fn time_spent_at_the_gate_counts() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    let worker = cluster.worker("v0.7.0", Rollout::Starting);
    // The second pool would fit into the whole run, but not into what the gate leaves of it.
    let pools =
        [(0, 1), (1, 50)].map(|(n, jobs)| fill(&cluster, cluster.old_pool(n).create(), jobs));
    let (at_the_gate, arrival) = std::sync::mpsc::channel();
    let proxy = cluster.proxy_once(
        |seen| seen.resource == "deployments",
        move |_, _| Action::then(move || at_the_gate.send(()).unwrap()),
    );

    let waiting = cluster.evicting().via(&proxy).env("SWEEP_TIMEOUT", "60s").spawn();
    arrival.recv_timeout(Duration::from_secs(60)).expect("the run looks for the worker");
    std::thread::sleep(Duration::from_secs(27));
    cluster.set_rollout(&worker, Rollout::Complete);

    let run = waiting.wait();
    run.assert_outcome("residue");
    assert_eq!(gone_of(&cluster, &run, &pools), 1);
}

#[test]
fn queues_that_borrow_from_each_other_go_in_one_wave_or_not_at_all() {
    let cluster = upgraded_with_kueue();
    let first = cluster.old_pool(0).create();
    let second = cluster.old_pool(1).cohort_of(&first).flavor_of(&first).create();
    let pools = [fill(&cluster, first, 22), fill(&cluster, second, 22)];

    // There is time for either, but not for both.
    let run = cluster.evicting().env("SWEEP_TIMEOUT", "30s").run();
    run.assert_outcome("residue");
    assert_eq!(gone_of(&cluster, &run, &pools), 0);

    let run = cluster.evicting().env("SWEEP_TIMEOUT", suggested_timeout(&run)).run();
    run.assert_outcome("clean");
    let last_drain = run
        .requests
        .iter()
        .rposition(|request| request.body["spec"]["stopPolicy"] == "HoldAndDrain");
    assert!(last_drain < run.requests.iter().position(|request| request.verb == "delete"));
}

#[test]
fn a_wait_longer_than_the_run_is_clipped_and_the_other_pools_go() {
    let cluster = upgraded();
    let (stuck, finishing) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    cluster.admitted_workload(&stuck, "endless");
    let job = cluster.admitted_workload(&finishing, "short");

    let waiting = cluster
        .evicting()
        .env("SWEEP_BUSY", "wait")
        .env("SWEEP_TIMEOUT", "40s")
        .env("SWEEP_DRAIN_TIMEOUT", "1h")
        .spawn();
    waiting.wait_for_log("2 Workloads to finish");
    cluster.finish(&job);

    waiting.wait_at_most(Duration::from_secs(60)).assert_outcome("residue");
    cluster.assert_given_back(&stuck, "None");
    assert!(!cluster.exists(&finishing.queue));
}

#[test]
fn a_pool_that_the_rate_limit_leaves_no_time_for_is_not_begun() {
    let cluster = upgraded();
    let (small, mut large) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let spec = json!({"clusterQueue": large.queue.name});
    large.local_queues.extend(cluster.create_all((0..1000).map(|n| {
        json!({"kind": "LocalQueue", "metadata": {"namespace": "team-0", "name": format!("q{n}")}, "spec": spec})
    })));

    // At this rate the small pool takes five seconds, and the large one a hundred.
    let run = cluster.evicting().env("SWEEP_QPS", "10").env("SWEEP_TIMEOUT", "60s").run();

    run.assert_outcome("residue").assert_untouched(&large.ids()).assert_stays(
        &large.queue,
        "residue",
        "no-time",
    );
    cluster.assert_gone(&small);
}
