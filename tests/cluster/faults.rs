//! Faults between the run and the API server.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Instant,
};

use crate::scenario::*;

/// Each kind of request fails once, in a run that makes every kind.
fn survives(fault: fn() -> Action) {
    survives_among(|_| true, fault);
}

/// Like [`survives`], for only the `chosen` kinds of request.
fn survives_among(chosen: fn(&Seen) -> bool, fault: fn() -> Action) {
    let cluster = upgraded();
    cluster.start_stand_in(StandIn { never_release_finalizers: true, ..StandIn::default() });
    let pool = cluster.old_pool(0).create();
    let job = cluster.running_job(&pool, "train");
    cluster.delete(&pool.local_queues[0]);
    let failed = Arc::new(Mutex::new(HashSet::new()));
    let kinds = failed.clone();
    let proxy = cluster.proxy(move |seen, _| {
        let detail = if seen.resource.is_empty() {
            &seen.path
        } else {
            text(&seen.body["spec"]["stopPolicy"])
        };
        let is_first =
            kinds.lock().unwrap().insert(format!("{} {} {detail}", seen.verb, seen.resource));
        if is_first && chosen(seen) { fault() } else { Action::Pass }
    });

    // A silence costs a share of the run's time.
    let sweep = cluster.evicting().env("SWEEP_TIMEOUT", "3m");
    let run = sweep.via(&proxy).env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("clean").assert_work(&job, "evicted");
    cluster.assert_gone(&pool);
    assert_eq!(cluster.get(&job.workload)["spec"]["active"], true);
    assert_eq!((cluster.backups().len(), &run.report["warnings"]), (1, &json!([])));
    let failed = failed.lock().unwrap();
    assert!(failed.len() >= 21, "{failed:#?}");
}

#[test]
fn a_dropped_connection_passes() {
    survives(|| Action::Drop);
}

#[test]
fn a_reply_lost_after_the_write_passes() {
    survives(|| Action::LoseReply);
}

// Each silence costs a fixed share of the run's time, so they are spread over three runs.
#[test]
fn a_reply_to_a_write_that_never_comes_passes() {
    survives_among(|seen| seen.is_write(), || Action::Hang);
}

#[test]
fn a_reply_to_a_list_that_never_comes_passes() {
    survives_among(|seen| seen.verb == "list", || Action::Hang);
}

#[test]
fn a_reply_to_any_other_request_that_never_comes_passes() {
    survives_among(|seen| !seen.is_write() && seen.verb != "list", || Action::Hang);
}

#[test]
fn too_many_requests_passes() {
    survives(|| Action::too_many_requests(0));
}

#[test]
fn an_internal_error_passes() {
    survives(|| Action::status(500, "etcd is busy"));
}

#[test]
fn an_unavailable_server_passes() {
    survives(|| Action::status(503, "shutting down"));
}

#[test]
fn a_write_that_is_slower_than_the_first_attempt_allows_gets_longer() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let proxy = cluster.proxy(|seen, _| {
        if seen.is("delete", "cohorts") {
            std::thread::sleep(Duration::from_secs(5));
        }
        Action::Pass
    });

    let run = cluster.sweep().env("SWEEP_TIMEOUT", "2m").via(&proxy).run();

    run.assert_outcome("clean").assert_says("no reply within 4s");

    cluster.assert_gone(&pool);
}

#[test]
fn retry_after_is_honoured() {
    let cluster = upgraded();
    cluster.old_pool(0).create();
    let times = Arc::new(Mutex::new(Vec::new()));
    let tries = times.clone();
    let proxy = cluster.proxy(move |seen, _| {
        let mut tries = tries.lock().unwrap();
        tries.extend(seen.is("delete", "cohorts").then(Instant::now));
        if seen.is("delete", "cohorts") && tries.len() == 1 {
            Action::too_many_requests(2)
        } else {
            Action::Pass
        }
    });

    cluster.sweep().via(&proxy).run().assert_outcome("clean");

    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= Duration::from_secs(2));
}

#[test]
fn an_expired_page_starts_the_list_again() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let spec = json!({"clusterQueue": pool.queue.name});
    cluster.create_all((0..300).map(|n| json!({"kind": "LocalQueue", "metadata": {"namespace": "team-0", "name": format!("q{n}")}, "spec": spec})));
    let proxy =
        cluster.proxy_once(|seen| seen.query("continue").is_some(), |_, _| Action::expired());

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("clean");
    assert_eq!(run.report["phases"][0]["deleted"], 302);
    assert_eq!(cluster.list("LocalQueue"), [Value::Null; 0]);
}

#[test]
fn a_failed_read_is_never_an_empty_one() {
    let cluster = upgraded();
    cluster.old_pool(0).create();
    let faults: [fn() -> Action; 4] = [
        || Action::status(404, "the server could not find the requested resource"),
        || Action::Reply { code: 200, body: json!({"metadata": {}}), retry_after: None },
        || Action::status(500, "etcd is down"),
        || Action::Hang,
    ];
    for (resource, fault) in ["", "localqueues", "workloads"]
        .into_iter()
        .flat_map(|resource| faults.map(|fault| (resource, fault)))
    {
        let proxy = cluster
            .proxy(move |seen, _| if seen.resource == resource { fault() } else { Action::Pass });

        let run = cluster
            .sweep()
            .via(&proxy)
            .env("SWEEP_TIMEOUT", "1s")
            .spawn()
            .wait_at_most(Duration::from_secs(20));

        run.assert_outcome("failed").assert_no_writes();
    }
}

#[test]
fn without_the_final_read_there_is_no_success() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let flavor = pool.flavor.clone();
    let proxy = cluster.proxy(move |seen, cluster| {
        if seen.is("list", "cohorts") && !cluster.exists(&flavor) {
            Action::status(500, "etcd is down")
        } else {
            Action::Pass
        }
    });

    let run = cluster
        .sweep()
        .via(&proxy)
        .env("SWEEP_TIMEOUT", "25s")
        .spawn()
        .wait_at_most(Duration::from_secs(45));

    run.assert_outcome("failed").assert_says("etcd is down");
    cluster.assert_gone(&pool);
}

#[test]
fn a_delete_that_only_claims_success_is_found_out() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let claim = || Action::Reply {
        code: 200,
        body: json!({"kind": "Status", "status": "Success"}),
        retry_after: None,
    };
    let proxy = cluster
        .proxy(move |seen, _| if seen.is("delete", "cohorts") { claim() } else { Action::Pass });

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("residue").assert_stays(
        pool.cohort.as_ref().unwrap(),
        "residue",
        "keeps-changing",
    );
}

#[test]
fn a_write_that_keeps_failing_makes_residue_and_the_other_pools_go() {
    let cluster = upgraded();
    let [unstoppable, undeletable, free] = [0, 1, 2].map(|n| cluster.old_pool(n).create());
    let (queue, local_queue) = (unstoppable.queue.clone(), undeletable.local_queues[0].clone());
    let proxy = cluster.proxy(move |seen, _| match seen.is_write() {
        true if seen.is_about(&queue) => {
            Action::status(500, r#"failed calling webhook "down.test""#)
        }
        true if seen.is_about(&local_queue) => {
            Action::status(422, "ValidatingAdmissionPolicy 'strict'")
        }
        _ => Action::Pass,
    });

    let run = cluster
        .sweep()
        .via(&proxy)
        .env("SWEEP_DRAIN_TIMEOUT", "4s")
        .env("SWEEP_CONCURRENCY", "1")
        .run();

    run.assert_outcome("residue")
        .assert_says(r#"failed calling webhook "down.test""#)
        .assert_says("ValidatingAdmissionPolicy 'strict'");
    for pool in [unstoppable, undeletable] {
        run.assert_stays(&pool.queue, "residue", "write-failed");
        cluster.assert_given_back(&pool, "None");
    }
    cluster.assert_gone(&free);
}

#[test]
fn a_webhook_that_is_down_for_a_while_is_waited_for() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.break_admission();

    let running = cluster.sweep().spawn();
    running.wait_for_log("down.kueue.test");
    cluster.mend_admission();

    running.wait().assert_outcome("clean");
    cluster.assert_gone(&pool);
}

#[test]
fn with_the_webhook_down_for_good_only_a_terminating_queue_loses_its_pool() {
    let cluster = upgraded();
    let (pool, terminating) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    cluster.set_finalizers(&terminating.queue, &[IN_USE]);
    cluster.delete(&terminating.queue);
    cluster.break_admission();

    let run =
        cluster.sweep().env("SWEEP_DRAIN_TIMEOUT", "2s").env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("residue").assert_says("down.kueue.test").assert_stays(
        &terminating.queue,
        "residue",
        "write-failed",
    );
    cluster.assert_given_back(&pool, "None");
    assert_eq!(cluster.left_of(&terminating), terminating.ids()[2..]);
    assert!(!run.requests.iter().any(|request| request.resource.contains("webhook")));
}

#[test]
fn a_queue_that_cannot_be_given_back_is_no_success() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let local_queue = pool.local_queues[0].clone();
    let proxy = cluster.proxy(move |seen, cluster| {
        if seen.sets("Hold") {
            cluster.keep(&local_queue);
        }
        if seen.sets("None") {
            Action::status(500, r#"failed calling webhook "down.test""#)
        } else {
            Action::Pass
        }
    });

    let run = cluster.sweep().via(&proxy).env("SWEEP_DRAIN_TIMEOUT", "2s").run();
    run.assert_outcome("failed").assert_says(&format!("{} is still stopped", pool.queue));

    cluster.sweep().run().assert_outcome("clean");
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_broken_aggregated_api_does_no_harm() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.break_aggregated_api();

    let run = cluster.sweep().run();

    run.assert_outcome("clean");
    assert!(!run.requests.iter().any(|request| request.uri.contains("visibility")));
    cluster.assert_gone(&pool);
}
