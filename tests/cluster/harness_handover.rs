//! Work in a queue that has been deleted, with the handover done by hand. With `KUEUE_BIN` these
//! run against the real Kueue, and so show that the stand-in is faithful.

use crate::harness_work::{assert_waits, point_at};
use crate::scenario::*;
use crate::support::kueue::{GROUP_LABEL, WORKLOAD_ANNOTATION, is_gated};

/// Holds the old queue, makes its first LocalQueue again on the successor, and deletes the queue.
fn hand_over(cluster: &Cluster, old: &Pool, new: &Pool) {
    cluster.set_stop_policy(&old.queue, "Hold");
    cluster.wait_for_kueue();
    cluster.delete(&old.local_queues[1]);
    point_at(cluster, old, new);
    cluster.delete(&old.queue);
}

fn workload(cluster: &Cluster, work: &Work) -> Value {
    cluster.workloads_of(work).remove(0)
}

/// Deactivates the Workload until its quota is released.
fn requeue(cluster: &Cluster, work: &Work) {
    let id = Id::of(&workload(cluster, work));
    cluster.patch(&id, json!({"spec": {"active": false}}));
    wait_until("the quota is released", || !is_true(&cluster.get(&id), "QuotaReserved"));
    cluster.patch(&id, json!({"spec": {"active": true}}));
}

#[test]
fn work_runs_on_in_a_deleted_queue_which_goes_with_its_flavor_after_the_last() {
    let (cluster, old, new) = before_the_upgrade();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let finite = [
        work("job").job(),
        work("indexed").indexed_job(2, 2),
        work("pod").pod(),
        work("group").pod_group(),
    ];
    let [web, database] = [work("web").deployment(), work("db").stateful_set()];
    let running = [&finite[..], &[web.clone(), database.clone()]].concat();
    let pods = Vec::from_iter(running.iter().map(|work| cluster.wait_for_pods_in(work, &old)));
    let pending = work("pending").request("cpu", OLD_QUOTA + 1).job();
    let nightly = work("nightly").cron_job();
    for work in &running {
        let pod = cluster.pods_of(work).remove(0);
        let name = &workload(&cluster, work)["metadata"]["name"];
        assert_eq!(&pod["metadata"]["annotations"][WORKLOAD_ANNOTATION], name);
        assert_eq!(pod["spec"]["nodeSelector"], json!({OLD_NODE_LABEL: "true"}));
    }

    cluster.start_new_worker();
    hand_over(&cluster, &old, &new);

    wait_until("the worker drains the old queue", || {
        cluster.get(&old.queue)["spec"]["stopPolicy"] == "HoldAndDrain"
    });
    cluster.wait_for_pods_in(&pending, &new);
    cluster.wait_for_pods_in(&cluster.run_cron_job(&nightly, "nightly-1"), &new);
    assert_eq!(Vec::from_iter(running.iter().map(|work| cluster.running_pods(work))), pods);

    finite.iter().for_each(|work| cluster.run_to_the_end(work));
    cluster.run_command("kubectl rollout restart --namespace team-0 deployment/web");
    cluster.wait_for_pods_in(&web, &new);
    assert!(cluster.exists(&old.queue) && cluster.exists(&old.flavor));
    let last = Id::of(&workload(&cluster, &database));
    cluster.run_command(&format!("kubectl delete --namespace team-0 workload {}", last.name));
    cluster.wait_for_pods_in(&database, &new);
    wait_until("the queue and its flavor go", || {
        !cluster.exists(&old.queue) && !cluster.exists(&old.flavor)
    });
}

#[test]
fn stalled_work_starts_in_the_successor_once_it_is_requeued() {
    let (cluster, old, new) = before_the_upgrade();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let (job, database) = (work("job").indexed_job(3, 1), work("db").replicas(1).stateful_set());
    cluster.wait_for_pods_in(&job, &old);
    let database_pods = cluster.wait_for_pods_in(&database, &old);
    cluster.start_new_worker();
    hand_over(&cluster, &old, &new);

    cluster.succeed_pod(&job);
    let next = cluster.wait_for_waiting_pod(&job);
    assert_eq!(next["spec"]["nodeSelector"], json!({OLD_NODE_LABEL: "true"}));
    requeue(&cluster, &job);
    let moved = cluster.wait_for_pods_in(&job, &new).pop_first().unwrap().0;
    assert_eq!(cluster.get(&moved)["spec"]["nodeSelector"], json!({NEW_NODE_LABEL: "true"}));
    let status = cluster.get(&job.id)["status"].take();
    assert_eq!((&status["completedIndexes"], &status["failed"]), (&json!("0"), &Value::Null));

    cluster.restart_kueue_until_it_releases(&old.flavor);
    assert_eq!(cluster.running_pods(&database), database_pods);
    cluster.delete_pod(&database);
    let replacement = Id::of(&cluster.wait_for_waiting_pod(&database));
    wait_until("the Pod is tied to its Workload by the group's name and as an owner", || {
        let (pod, shared) = (&cluster.get(&replacement)["metadata"], workload(&cluster, &database));
        let owners = items(&shared["metadata"]["ownerReferences"]);
        [&pod["labels"][GROUP_LABEL], &pod["annotations"][GROUP_LABEL]]
            .contains(&&shared["metadata"]["name"])
            && owners.iter().any(|owner| owner["uid"] == pod["uid"])
    });
    cluster.wait_for_pods_in(&work("later").job(), &new);
    let gated = cluster.get(&replacement);
    assert!(is_gated(&gated) && gated["metadata"]["annotations"][WORKLOAD_ANNOTATION].is_null());
    requeue(&cluster, &database);
    cluster.wait_for_pods_in(&database, &new);
    wait_until("the old queue goes", || !cluster.exists(&old.queue));
}

#[test]
fn a_reset_gives_the_same_state_with_running_pods() {
    let cluster = Cluster::with_scheduler();
    let fill = || {
        cluster.reset();
        cluster.start_kueue();
        let (old, _) = cluster.pools_on_a_node();
        let work = |name| cluster.work(&old.local_queues[0], name);
        for work in [work("job").indexed_job(2, 2), work("db").stateful_set()] {
            cluster.wait_for_pods_in(&work, &old);
        }
        cluster.start_new_worker();
        wait_until("every Pod runs", || {
            cluster.list("Pod").iter().all(|pod| pod["status"]["phase"] == "Running")
        });
        cluster.wait_for_kueue_to_act();
        cluster.state()
    };

    fill().assert_same_as(&fill());
}

#[test]
fn a_drain_evicts_the_work_of_its_local_queues_wherever_that_was_admitted() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    let job = cluster.running_job(&old, "train");
    point_at(&cluster, &old, &new);
    cluster.wait_for_kueue();

    cluster.set_stop_policy(&new.queue, "HoldAndDrain");

    wait_until("the old queue's Job is evicted", || {
        !holds_reservation(&cluster.get(&job.workload))
    });
    assert_eq!(cluster.get(&job.job)["spec"]["suspend"], true);
}

#[test]
fn a_deleted_queue_goes_even_if_its_last_workload_went_while_kueue_was_down() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    let job = cluster.running_job(&old, "train");
    hand_over(&cluster, &old, &new);

    cluster.while_kueue_is_down(|| cluster.delete(&job.job));

    wait_until("the old queue goes", || !cluster.exists(&old.queue));
}

#[test]
fn a_reservation_waits_for_its_admission_check_and_a_hold_cancels_it() {
    let cluster = upgraded_with_kueue();
    let pool = cluster.old_pool(0).admission_check("capacity").create();
    let [answered, unanswered] =
        ["answered", "unanswered"].map(|name| cluster.work(&pool.local_queues[0], name).job());
    for job in [&answered, &unanswered] {
        wait_until("it has a reservation", || holds_reservation(&workload(&cluster, job)));
        assert!(!is_true(&workload(&cluster, job), "Admitted") && cluster.is_stopped(job));
    }

    cluster.pass_admission_checks(&answered);
    cluster.wait_until_runs_in(&answered, &pool);
    cluster.set_stop_policy(&pool.queue, "Hold");

    wait_until("it is cancelled", || !holds_reservation(&workload(&cluster, &unanswered)));
    assert!(!is_true(&workload(&cluster, &unanswered), "Evicted"));
    assert_eq!(cluster.runs_in(&answered), Some(pool.queue.name));
}

#[test]
fn a_reservation_counts_each_pod_set_and_work_that_fits_no_flavor_waits() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).covering(GPU).create();
    let new =
        cluster.successor_pool().on_nodes(NEW_NODE_LABEL).covering_only(GPU).quota(4).create();

    let ray = cluster.work(&old.local_queues[0], "ray").head_and_gpu_workers(3);
    cluster.wait_until_runs_in(&ray, &old);
    let admission = workload(&cluster, &ray)["status"]["admission"].take();
    let usage = items(&admission["podSetAssignments"]).iter().map(|set| &set["resourceUsage"]);
    assert_eq!(Vec::from_iter(usage), [&json!({"cpu": "1"}), &json!({"cpu": "3", GPU: "3"})]);

    let work = |name| cluster.work(&new.local_queues[0], name).no_cpu();
    cluster.wait_until_runs_in(&work("fits").request(GPU, 1).job(), &new);
    let pinned = work("pinned").request(GPU, 1).node_selector(NEW_NODE_LABEL, "false");
    for (work, why) in [
        (work("big").request(GPU, 8).job(), "insufficient quota for nvidia.com/gpu"),
        (work("rdma").request("rdma/hca", 1).job(), "resource rdma/hca unavailable"),
        (pinned.job(), "doesn't match node affinity"),
        (cluster.work(&new.local_queues[0], "new-ray").head_and_gpu_workers(1), "cpu unavailable"),
    ] {
        assert_waits(&cluster, &work, "Pending", why);
    }
}

#[test]
fn a_stand_in_that_ignores_undeclared_resources_still_admits_no_cpu_only_pod_set() {
    let cluster = upgraded();
    cluster.start_stand_in(StandIn { ignore_undeclared: true, ..StandIn::default() });
    let pool = cluster.successor_pool().covering_only(GPU).create();
    let work = |name| cluster.work(&pool.local_queues[0], name);

    cluster.wait_until_runs_in(&work("train").request(GPU, 1).job(), &pool);
    assert_waits(&cluster, &work("ray").head_and_gpu_workers(1), "Pending", "pod set head");
}
