//! The run is a good neighbour to the API server.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Instant,
};

use crate::scenario::*;

#[test]
fn concurrency_bounds_the_requests_in_flight() {
    let cluster = upgraded();
    cluster.old_pool(0).namespaces(20).create();
    let (now, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen_most = most.clone();
    let proxy = cluster.proxy(move |_, _| {
        seen_most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(30));
        now.fetch_sub(1, SeqCst);
        Action::Pass
    });

    // With the gate off, no check of the worker is abandoned while the proxy still counts it.
    cluster
        .sweep()
        .via(&proxy)
        .env("SWEEP_CONCURRENCY", "3")
        .env("SWEEP_WAIT_FOR_WORKER", "false")
        .run()
        .assert_outcome("clean");

    assert_eq!(most.load(SeqCst), 3);
}

#[test]
fn qps_and_burst_bound_the_rate() {
    let cluster = upgraded();
    cluster.old_pool(0).namespaces(30).create();
    let times = Arc::new(Mutex::new(Vec::new()));
    let arrivals = times.clone();
    let proxy = cluster.proxy(move |seen, _| {
        arrivals.lock().unwrap().push((Instant::now(), seen.is_write()));
        Action::Pass
    });
    let started = Instant::now();

    cluster
        .sweep()
        .via(&proxy)
        .env("SWEEP_QPS", "25")
        .env("SWEEP_BURST", "5")
        .run()
        .assert_outcome("clean");

    for (nth, (arrived, _)) in
        times.lock().unwrap().iter().enumerate().filter(|(_, (_, is_write))| *is_write)
    {
        assert!(
            nth as f64 <= 5.0 + 25.0 * (*arrived - started).as_secs_f64(),
            "request {nth} came early"
        );
    }
}

#[test]
fn each_orphan_costs_one_request() {
    let cluster = upgraded();
    (0..4).for_each(|n| drop(cluster.old_pool(n).namespaces(50).create()));

    let run = cluster.sweep().run();

    run.assert_outcome("clean");
    let others = run
        .requests
        .iter()
        .filter(|request| request.verb != "delete" && request.resource != "deployments");
    assert_eq!(run.deletes().len(), 212);
    assert!(others.count() <= 80, "{run}");
}

#[test]
fn under_a_tight_priority_level_the_run_slows_down_and_finishes() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).namespaces(50).create();
    let user = cluster.user(&[rule("*", &["*"], &["*"])]);
    let limited = json!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    cluster.create(json!({"kind": "PriorityLevelConfiguration", "metadata": {"name": "tight"}, "spec": {"type": "Limited", "limited": limited}}));
    let everything = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "clusterScope": true, "namespaces": ["*"]});
    let rules = json!([{"subjects": [{"kind": "User", "user": {"name": user.account.name}}], "resourceRules": [everything]}]);
    let spec = json!({"matchingPrecedence": 100, "priorityLevelConfiguration": {"name": "tight"}, "rules": rules});
    let schema =
        cluster.create(json!({"kind": "FlowSchema", "metadata": {"name": "tight"}, "spec": spec}));
    cluster.wait_until("the level is in force", |cluster| {
        condition(&cluster.get(&schema), "Dangling")["status"] == "False"
    });

    let run = cluster.sweep().as_user(&user).env("SWEEP_TIMEOUT", "2m").run();

    run.assert_outcome("clean");
    assert!(run.requests.iter().any(|request| request.code == 429), "{run}");
    cluster.assert_gone(&pool);
}
