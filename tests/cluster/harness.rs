//! The harness tests itself. With `KUEUE_BIN`, the tests of Kueue's behaviour run against the real
//! one, and so show that the stand-in is faithful.

use std::time::{Duration, Instant};

use crate::support::plane::tools::cluster_tools;
use crate::support::product::Sweep;
use crate::support::*;

/// kubectl in the binary's place: a client whose requests the test chooses.
fn kubectl<'a>(cluster: &'a Cluster, args: &str) -> Sweep<'a> {
    args.split(' ').fold(cluster.sweep().program(cluster_tools().join("kubectl")), Sweep::arg)
}

fn stop(cluster: &Cluster, queue: &Id, policy: &str) {
    cluster.patch(queue, json!({"spec": {"stopPolicy": policy}}));
}

fn wait_for_release(cluster: &Cluster, job: &Job) {
    wait_until("the Workload lets go", || !holds_reservation(&cluster.get(&job.workload)));
    assert_eq!(cluster.get(&job.job)["spec"]["suspend"], true);
}

#[test]
fn a_dedicated_cluster_leaves_nothing_behind() {
    let cluster = Cluster::dedicated(Crds::Kueue012);
    let pool = cluster.old_pool(0).create();
    assert_eq!(cluster.get(&pool.cohort.unwrap())["apiVersion"], "kueue.x-k8s.io/v1alpha1");
    let (address, folder) = (cluster.plane().address, cluster.plane().folder.path().to_owned());

    drop(cluster);

    wait_until("the API server is gone", || std::net::TcpStream::connect(address).is_err());
    assert!(!folder.exists());
}

#[test]
fn a_reset_empties_the_cluster_and_the_same_fixtures_give_the_same_state() {
    let cluster = Cluster::lease();
    let fill = || {
        cluster.start_kueue();
        for rollout in
            [Rollout::Stale, Rollout::OldReplicaServing, Rollout::Starting, Rollout::Complete]
        {
            cluster.worker("v0.7.0", rollout);
        }
        cluster.node("gpu-1", &["gpustack.ai/generic-ln-x64"]);
        cluster.running_job(&cluster.old_pool(0).create(), "train");
        cluster.state()
    };
    let first = fill();
    cluster.break_admission();
    cluster.break_aggregated_api();

    cluster.reset();

    assert_eq!(cluster.state().ids(), []);
    fill().assert_same_as(&first);
}

#[test]
fn deleting_a_cohort_cascades_to_its_pool() {
    let cluster = Cluster::lease();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");

    cluster.delete(pool.cohort.as_ref().unwrap());

    wait_until("only the flavor is left", || cluster.left_of(&pool) == [pool.flavor.clone()]);
}

#[test]
fn kueue_holds_drains_and_readmits() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    let pool = cluster.old_pool(0).create();
    let (running, too_big) =
        (cluster.running_job(&pool, "train"), cluster.pending_job(&pool, "huge"));

    stop(&cluster, &pool.queue, "Hold");
    cluster.wait_for_kueue();
    let late = cluster.submit_job(&pool.local_queues[1], "late");
    wait_until("the LocalQueue is inactive", || {
        !is_true(&cluster.get(&pool.local_queues[0]), "Active")
    });
    assert_eq!(condition(&cluster.get(&pool.queue), "Active")["reason"], "Stopped");
    assert!(cluster.is_running(&running) && !cluster.is_running(&late));

    stop(&cluster, &pool.queue, "HoldAndDrain");
    wait_for_release(&cluster, &running);
    assert_eq!(
        condition(&cluster.get(&running.workload), "Evicted")["reason"],
        "ClusterQueueStopped"
    );

    stop(&cluster, &pool.queue, "None");
    wait_until("both run", || cluster.is_running(&running) && cluster.is_running(&late));
    assert!(!cluster.is_running(&too_big) && !is_true(&cluster.get(&running.workload), "Evicted"));
}

#[test]
fn kueue_drains_only_what_it_can_reach() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    let (pool, other) =
        (cluster.old_pool(0).namespaces(4).create(), cluster.current_pool().create());
    let [gone, held, moved, _] = &pool.local_queues[..] else { unreachable!() };
    let jobs: Vec<_> =
        pool.local_queues.iter().map(|queue| cluster.submit_job(queue, "train")).collect();
    wait_until("all run", || jobs.iter().all(|job| cluster.is_running(job)));
    cluster.delete(gone);
    stop(&cluster, held, "Hold");
    cluster.delete(moved);
    cluster.local_queue(&moved.namespace, &moved.name, &other.queue.name);
    cluster.wait_for_kueue();

    stop(&cluster, &pool.queue, "HoldAndDrain");
    wait_for_release(&cluster, &jobs[3]);
    cluster.wait_for_kueue();

    for job in &jobs[..3] {
        assert!(cluster.is_running(job), "{job:?}");
        cluster.patch(&job.workload, json!({"spec": {"active": false}}));
        wait_for_release(&cluster, job);
    }
}

#[test]
fn kueue_resumes_a_drain_when_a_local_queue_comes_back_stopped() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    let pool = cluster.old_pool(0).create();
    let (job, local) = (cluster.running_job(&pool, "train"), &pool.local_queues[0]);
    cluster.delete(local);
    cluster.wait_for_kueue();
    stop(&cluster, &pool.queue, "HoldAndDrain");
    cluster.wait_for_kueue();
    // Nothing shows when Kueue has tried to drain the Workload and missed it.
    std::thread::sleep(Duration::from_millis(1500));

    cluster.local_queue(&local.namespace, &local.name, &pool.queue.name);
    cluster.wait_for_kueue();
    assert!(cluster.is_running(&job));

    stop(&cluster, local, "HoldAndDrain");
    wait_for_release(&cluster, &job);
}

#[test]
fn kueue_keeps_its_finalizer_on_what_is_in_use() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    let pool = cluster.old_pool(0).create();
    let job = cluster.running_job(&pool, "train");

    cluster.delete(&pool.flavor);
    cluster.delete(&pool.queue);
    cluster.current_pool().create();
    assert!(cluster.exists(&pool.flavor) && cluster.exists(&pool.queue));

    cluster.finish(&job);
    wait_until("both are gone", || !cluster.exists(&pool.flavor) && !cluster.exists(&pool.queue));
}

#[test]
fn kueue_lends_within_a_cohort() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    let lender = cluster.old_pool(0).quota(1).create();
    let borrower = cluster.user_queue("research").borrowing_from(&lender).create();
    let first = cluster.running_job(&borrower, "first");
    let second = cluster.submit_job(&borrower.local_queues[0], "second");
    assert!(!cluster.is_running(&second));

    cluster.finish(&first);

    wait_until("the second Job runs", || cluster.is_running(&second));
}

#[test]
fn a_slow_stand_in_evicts_first_and_releases_one_by_one() {
    let cluster = Cluster::lease();
    let time_per_release = Duration::from_millis(300);
    cluster.start_stand_in(StandIn { time_per_release, ..StandIn::default() });
    let pool = cluster.old_pool(0).create();
    let jobs = cluster.running_jobs(&pool, &["a", "b", "c"]);

    let start = Instant::now();
    stop(&cluster, &pool.queue, "HoldAndDrain");

    wait_for_release(&cluster, &jobs[0]);
    assert!(jobs.iter().all(|job| is_true(&cluster.get(&job.workload), "Evicted")));
    wait_for_release(&cluster, &jobs[2]);
    assert!(start.elapsed() >= 3 * time_per_release);
}

#[test]
fn a_stuck_stand_in_keeps_reservations_counters_and_finalizers() {
    let cluster = Cluster::lease();
    let (never_finish_evictions, never_release_finalizers, frozen_counters) = (true, true, true);
    cluster.start_stand_in(StandIn {
        never_finish_evictions,
        never_release_finalizers,
        frozen_counters,
        ..StandIn::default()
    });
    let (busy, idle) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let job = cluster.running_job(&busy, "train");

    cluster.delete(&idle.queue);
    stop(&cluster, &busy.queue, "HoldAndDrain");

    wait_until("the stop is seen", || !is_true(&cluster.get(&busy.queue), "Active"));
    wait_until("the Job is suspended", || !cluster.is_running(&job));
    assert!(holds_reservation(&cluster.get(&job.workload)) && cluster.exists(&idle.queue));
    assert_eq!(cluster.get(&busy.queue)["status"]["reservingWorkloads"], 0);
}

#[test]
fn a_test_can_play_kueue_by_hand() {
    let cluster = Cluster::lease();
    let pool = cluster.old_pool(0).create();
    let [evicted, done] = ["evicted", "done"].map(|name| cluster.admitted_workload(&pool, name));
    cluster.write_queue_status(&pool.queue, 2);
    cluster.wait_for_garbage_collector();
    assert!(cluster.is_running(&evicted) && is_true(&cluster.get(&pool.queue), "Active"));

    cluster.release(&evicted);
    cluster.finish(&done);

    assert!(!cluster.list("Workload").iter().any(holds_reservation));
}

#[test]
fn the_proxy_does_what_its_hook_says_and_the_audit_log_shows_what_arrived() {
    let cluster = Cluster::lease();
    let proxy = cluster.proxy(|seen, _| match seen.name.as_str() {
        "dropped" => Action::Drop,
        "lost" => Action::LoseReply,
        "hung" => Action::Hang,
        "refused" => Action::status(503, "come back later"),
        "killed" => seen.pass_then_signal(Signal::KILL),
        _ => Action::Pass,
    });

    let cases = [
        ("passed", 0, true),
        ("dropped", 1, false),
        ("lost", 1, true),
        ("hung", 1, false),
        ("refused", 1, false),
        ("killed", 137, true),
    ];
    for (name, exit, arrives) in cases {
        let node = cluster.node(name, &[]);
        let timeout = if name == "hung" { "1s" } else { "30s" };
        let delete = format!("delete --raw /api/v1/nodes/{name} --request-timeout={timeout}");
        let run = kubectl(&cluster, &delete).via(&proxy).run();

        run.assert_exit(exit);
        assert_eq!(cluster.exists(&node), !arrives, "{name}");
        let codes: Vec<_> = run.writes_to(&node).iter().map(|request| request.code).collect();
        assert_eq!(codes, Vec::from_iter(arrives.then_some(200)), "{name}");
    }
}

#[test]
fn a_user_has_only_the_rules_given_until_they_are_revoked() {
    let cluster = Cluster::lease();
    let user = cluster.user(&[rule("", &["nodes"], &["list"])]);
    let list =
        |resource| kubectl(&cluster, &format!("get --raw /api/v1/{resource}")).as_user(&user).run();

    list("nodes").assert_exit(0).assert_no_writes();
    list("secrets").assert_says("Forbidden");
    user.revoke();
    assert_eq!(list("nodes").requests.last().unwrap().code, 403);
}

#[test]
fn the_connect_proxy_reaches_a_name_that_does_not_resolve() {
    let cluster = Cluster::lease();
    let (proxy, url) = (cluster.connect_proxy(), cluster.url_behind_proxy());

    kubectl(&cluster, "get --raw /version")
        .server(&url)
        .env("HTTPS_PROXY", proxy.url())
        .run()
        .assert_exit(0);

    assert_eq!(format!("https://{}", proxy.targets()[0]), url);
}

#[test]
fn a_broken_conversion_webhook_fails_lists_until_it_is_mended() {
    let cluster = Cluster::dedicated(Crds::Kueue018);
    cluster.old_pool(0).create();

    cluster.break_conversion("ClusterQueue");
    kubectl(&cluster, "get clusterqueues").run().assert_exit(1).assert_says("conversion webhook");

    cluster.mend_conversion("ClusterQueue");
    assert_eq!(cluster.list("ClusterQueue").len(), 1);
}

#[test]
fn a_run_gets_its_rights_through_rbac_and_not_from_system_masters() {
    let cluster = Cluster::lease();

    let whoami = kubectl(&cluster, "auth whoami -o json").run();

    let review: Value = serde_json::from_str(&whoami.stdout).unwrap();
    let groups = &review["status"]["userInfo"]["groups"];
    assert_eq!(groups, &json!(["audited", "privileged", "system:authenticated"]));
    kubectl(&cluster, "auth can-i * *").run().assert_exit(0);
}

#[test]
fn a_write_with_no_body_counts_as_unguarded_unless_it_was_refused_unread() {
    let cluster = Cluster::lease();
    cluster.node("a", &[]);
    let delete = || kubectl(&cluster, "delete --raw /api/v1/nodes/a");

    let refused = delete().as_user(&cluster.user(&[])).run();
    let patched = kubectl(&cluster, "patch node a --type=merge -p {}").run();
    let deleted = delete().run();

    assert_eq!((refused.writes().len(), refused.unguarded_writes().len()), (1, 0));
    assert_eq!((patched.unguarded_writes().len(), deleted.unguarded_writes().len()), (1, 1));
}

#[test]
fn the_api_server_can_be_killed_in_mid_request_and_started_again() {
    let cluster = Cluster::lease();
    cluster.start_stand_in(StandIn::default());
    let pool = cluster.old_pool(0).create();
    let job = cluster.running_job(&pool, "train");
    let proxy = cluster.proxy_once(
        |seen| seen.name == "kill",
        |_, cluster| {
            cluster.kill_api_server();
            Action::Pass
        },
    );
    let watch = kubectl(&cluster, "get --raw /api/v1/nodes?watch=true").spawn();
    let log = cluster.plane().folder.join("audit.log");
    wait_until("the watch is open", || {
        std::fs::read_to_string(&log).unwrap().contains("/api/v1/nodes?watch=true")
    });

    let cut_off = kubectl(&cluster, "delete --raw /api/v1/nodes/kill").via(&proxy).run();

    cut_off.assert_exit(1).assert_says("EOF").assert_no_writes();
    let start = Instant::now();
    assert!(
        watch.wait().requests.iter().any(|request| request.verb == "watch" && request.code == 0)
    );
    assert!(start.elapsed() < Duration::from_secs(14), "the audit trail waited for an answer");

    cluster.start_api_server();
    cluster.wait_for_api_server();

    let list = kubectl(&cluster, "get --raw /api/v1/nodes").via(&proxy).run();
    assert_eq!(list.assert_exit(0).requests.last().unwrap().code, 200);
    stop(&cluster, &pool.queue, "HoldAndDrain");
    wait_for_release(&cluster, &job);
}
