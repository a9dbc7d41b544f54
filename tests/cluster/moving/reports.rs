//! What a run and its preview say about moved work is what has happened.

use crate::harness_work::point_at;
use crate::scenario::*;

#[test]
fn work_that_waits_for_an_admission_check_is_queued_and_not_moved() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    cluster.successor_pool().admission_check("capacity").create();
    let job = cluster.running_job(&old, "train");

    let run = cluster.moving().run();
    wait_until("it has a reservation", || holds_reservation(&cluster.get(&job.workload)));
    let later = cluster.moving().run();

    for outcome in [&run, &later] {
        outcome.assert_outcome("clean").assert_says("1 Workload waiting");
        assert_eq!(outcome.work("train")["state"], "queued", "{outcome}");
        assert!(!outcome.stdout.contains("moved"), "{outcome}");
    }
    assert!(text(&later.work("train")["reason"]).contains("AdmissionCheck"), "{later}");
}

#[test]
fn an_evicted_deployment_whose_new_pod_never_appears_is_not_moved() {
    let cluster = upgraded_with_controllers();
    let (old, _) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.wait_until_runs_in(&cluster.work(&old.local_queues[0], "web").deployment(), &old);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let webhook = faults::webhook(&cluster, "no-pods.example.com", &faults::closed_url(), rule);
    cluster.create(json!({"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "no-pods"}, "webhooks": [webhook]}));
    let pod = cluster.pod_manifest("team-0", "probe");
    let path = format!("{}?dryRun=All", cluster.collection_path("Pod", "team-0"));
    wait_until("Pods are refused", || {
        cluster.request(http::Method::POST, &path, Some(&pod)).is_err()
    });

    let run = cluster.moving().run();

    run.assert_outcome("clean").assert_says("no new Pod was seen");
    assert!(run.work("web")["movedTo"].is_null() && !run.stdout.contains("moved"), "{run}");
}

#[test]
fn a_forwarder_is_no_orphan_even_if_the_plan_selects_its_name() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    let job = cluster.running_job(&old, "train");
    let by_name = format!("names: [{}]", old.local_queues[0].name);
    let plan = project_file("chart-hook/plans/gpustack-v0.5.yaml")
        .replace("nameFrom: spec.clusterQueue", &by_name);

    cluster.moving().plan(&plan).run().assert_outcome("clean");
    cluster.moving().plan(&plan).run().assert_outcome("clean").assert_no_writes();

    cluster.wait_until_runs_in(&Work::from(&job), &new);
}

#[test]
fn work_of_the_new_queue_on_a_local_queue_of_an_old_one_is_that_pools() {
    let cluster = Cluster::lease();
    for (busy, outcome, result) in [
        ("move", "residue", "holding"),
        ("skip", "clean", "holding"),
        ("handover", "clean", "pending"),
        ("evict", "clean", "evicted"),
    ] {
        cluster.reset();
        cluster.upgraded_worker();
        cluster.start_kueue();
        let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
        let pod = cluster.work(&new.local_queues[0], "solo").pod();
        cluster.wait_until_runs_in(&pod, &new);
        point_at(&cluster, &new, &old);
        cluster.wait_for_kueue();

        let preview = cluster.sweep().env("SWEEP_BUSY", busy).arg("--dry-run").run();
        let run = cluster.sweep().env("SWEEP_BUSY", busy).run();

        run.assert_outcome(outcome).assert_foretold_by(&preview);
        assert_eq!(run.work("solo")["result"], result, "{run}");
        assert_eq!(run.work("solo")["clusterQueue"], old.queue.name, "{run}");
        assert_eq!(preview.work("solo")["result"] == "would-evict", busy == "evict", "{preview}");
        assert_eq!(run.stdout.contains("1 Workload deleted permanently"), busy == "evict", "{run}");
        assert_eq!(cluster.runs_in(&pod).is_some(), busy != "evict", "{run}");
    }
}

#[test]
fn a_dry_run_before_the_upgrade_names_the_work_that_the_run_then_evicts() {
    let cluster = Cluster::lease();
    let worker = cluster.worker("v0.5.4", Rollout::Complete);
    cluster.start_kueue();
    let [movable, with_a_pod] = [0, 1].map(|n| cluster.old_pool(n).create());
    cluster.running_jobs(&movable, &["a", "b"]);
    cluster
        .wait_until_runs_in(&cluster.work(&with_a_pod.local_queues[0], "solo").pod(), &with_a_pod);

    let preview = cluster.moving().arg("--dry-run").run();
    cluster.delete(&worker);
    cluster.upgraded_worker();
    cluster.successor_pool().create();
    let run = cluster.moving().run();

    preview.assert_warns("assumes that each pool").assert_says("2 Workloads would be evicted");
    assert!(!preview.stdout.contains("stranded"), "{preview}");
    run.assert_foretold_by(&preview).assert_says("2 Workloads evicted");
    assert_eq!(preview.report["forwarders"], run.report["forwarders"]);
}
