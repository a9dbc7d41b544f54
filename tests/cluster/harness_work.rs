//! How each kind of work behaves under Kueue. With `KUEUE_BIN` these run against the real one, and
//! so show that the stand-in is faithful.

use crate::scenario::*;
use crate::support::kueue::{ADMITTED_BY, REPLACEMENT_FOR, is_terminating};

fn with_kueue(cluster: Cluster) -> Cluster {
    cluster.start_kueue();
    cluster
}

fn drain(cluster: &Cluster, pool: &Pool) {
    cluster.set_stop_policy(&pool.queue, "HoldAndDrain");
    wait_until("all has left", || !cluster.list("Workload").iter().any(holds_reservation));
}

/// Makes the first LocalQueue of a pool again, on another pool's ClusterQueue.
pub fn point_at(cluster: &Cluster, old: &Pool, new: &Pool) {
    let local = &old.local_queues[0];
    cluster.delete(local);
    cluster.local_queue(&local.namespace, &local.name, &new.queue.name);
}

#[track_caller]
pub fn assert_waits(cluster: &Cluster, work: &Work, reason: &str, message: &str) {
    wait_until(&format!("{} waits as {reason}: {message}", work.id), || {
        let workload = cluster.workloads_of(work).remove(0);
        let why = condition(&workload, "QuotaReserved");
        why["status"] == "False"
            && why["reason"] == reason
            && text(&why["message"]).contains(message)
    });
    assert_eq!(cluster.runs_in(work), None);
}

#[test]
fn a_local_queue_that_is_made_again_moves_evicted_and_pending_work() {
    let cluster = with_kueue(Cluster::with_controllers());
    let (old, new) = (cluster.old_pool(0).quota(10).create(), cluster.successor_pool().create());
    let work = |name| cluster.work(&old.local_queues[0], name);
    let evicted = [
        work("job").node_selector("disk", "ssd").job(),
        work("deployment").deployment(),
        work("set").stateful_set(),
    ];
    evicted.iter().for_each(|work| cluster.wait_until_runs_in(work, &old));
    let pending = [
        work("big-job").request("cpu", 11).job(),
        work("big-pod").request("cpu", 12).pod(),
        work("big-group").request("cpu", 13).pod_group(),
    ];

    drain(&cluster, &old);
    wait_until("all has stopped", || evicted.iter().all(|work| cluster.is_stopped(work)));
    point_at(&cluster, &old, &new);

    evicted.iter().chain(&pending).for_each(|work| cluster.wait_until_runs_in(work, &new));
}

#[test]
fn evicted_pods_with_no_controller_do_not_come_back() {
    let cluster = with_kueue(Cluster::lease());
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    let work = |name| cluster.work(&old.local_queues[0], name);
    let (pod, group) = (work("pod").pod(), work("group").pod_group());
    [&pod, &group].iter().for_each(|work| cluster.wait_until_runs_in(work, &old));
    let [single, shared] = [&pod, &group].map(|work| Id::of(&cluster.workloads_of(work)[0]));

    drain(&cluster, &old);
    wait_until("the Pod and its Workload go", || {
        !cluster.exists(&pod.id) && !cluster.exists(&single)
    });
    wait_until("the group is Terminating", || {
        cluster.pods_of(&group).iter().filter(|pod| is_terminating(pod)).count() == 2
    });
    point_at(&cluster, &old, &new);

    // Kueue 0.18 gives the group's Workload quota again, and 0.19 does not. Neither makes Pods.
    cluster.wait_until_runs_in(&work("later").job(), &new);
    assert_eq!(cluster.runs_in(&group), None);
    cluster.delete(&shared);
    wait_until("the group's Pods go", || cluster.pods_of(&group).is_empty());
}

#[test]
fn a_pending_workload_says_why_it_waits() {
    let cluster = with_kueue(Cluster::lease());
    let only_team_0 = json!({"matchLabels": {"kubernetes.io/metadata.name": "team-0"}});
    let pool = cluster
        .successor_pool()
        .namespace_selector(only_team_0)
        .covering("example.com/card")
        .create();
    let empty = cluster.current_pool().no_resource_groups().create();
    let work = |name| cluster.work(&pool.local_queues[0], name);

    let outside = cluster.work(&pool.local_queues[1], "outside").job();
    assert_waits(&cluster, &outside, "Pending", "doesn't match ClusterQueue selector");
    assert_waits(&cluster, &work("big").too_big().job(), "Pending", "insufficient quota for cpu");
    let uncovered = work("uncovered").request("example.com/other", 1).job();
    assert_waits(&cluster, &uncovered, "Pending", "resource example.com/other unavailable");
    let early = cluster.work(&empty.local_queues[0], "early").job();
    assert_waits(&cluster, &early, "Pending", "resource cpu unavailable");
    let lost = cluster.work(&Id::namespaced("LocalQueue", "team-0", "missing"), "lost").job();
    assert_waits(&cluster, &lost, "Inadmissible", "LocalQueue missing doesn't exist");
    cluster.wait_until_runs_in(&work("covered").request("example.com/card", 1).job(), &pool);
}

/// The Workloads of the elastic Job that are not finished and ask for a scale-up.
fn scale_ups(cluster: &Cluster, job: &Work) -> Vec<Id> {
    let mut workloads = cluster.workloads_of(job);
    workloads.retain(|workload| {
        workload["metadata"]["annotations"][REPLACEMENT_FOR].is_string()
            && !is_true(workload, "Finished")
    });
    workloads.iter().map(Id::of).collect()
}

#[test]
fn an_elastic_job_with_a_scale_up_outlasts_a_drain_and_cannot_move_unedited() {
    let cluster = with_kueue(Cluster::lease());
    let (old, new) = (cluster.old_pool(0).quota(1).create(), cluster.successor_pool().create());
    let job = cluster.elastic_job(&old, "elastic");
    let scale_up = scale_ups(&cluster, &job).remove(0);

    drain(&cluster, &old);
    assert!(cluster.workloads_of(&job).iter().any(|workload| is_true(workload, "Finished")));
    assert!(!cluster.is_stopped(&job));

    cluster.patch(&scale_up, json!({"spec": {"active": false}}));
    wait_until("the Job is suspended", || cluster.is_stopped(&job));
    assert_eq!(condition(&cluster.get(&scale_up), "Evicted")["reason"], "Deactivated");

    cluster.patch(&scale_up, json!({"spec": {"active": true}}));
    point_at(&cluster, &old, &new);

    // What Kueue wrote into its Pod template under the old queue conflicts with the new one.
    wait_until("it fails to start", || {
        condition(&cluster.get(&scale_up), "Finished")["reason"] == "FailedToStart"
    });
    assert!(cluster.is_stopped(&job));
    let stale = json!({
        "labels": {ADMITTED_BY: null},
        "annotations": {"kueue.x-k8s.io/workload": null, "kueue.x-k8s.io/workload-slice-name": null},
    });
    cluster.patch(&job.id, json!({"spec": {"template": {"metadata": stale}}}));
    cluster.wait_until_runs_in(&job, &new);
}

#[test]
fn a_scale_up_that_is_deactivated_before_the_drain_is_only_finished() {
    let cluster = with_kueue(Cluster::lease());
    let pool = cluster.old_pool(0).quota(1).create();
    let job = cluster.elastic_job(&pool, "elastic");
    let scale_up = scale_ups(&cluster, &job).remove(0);

    cluster.patch(&scale_up, json!({"spec": {"active": false}}));

    wait_until("it is finished", || is_true(&cluster.get(&scale_up), "Finished"));
    assert_eq!(cluster.runs_in(&job), Some(pool.queue.name));
}

#[test]
fn real_controllers_keep_the_worker_rolled_out_and_a_reset_gives_the_same_state() {
    let cluster = Cluster::with_controllers();
    let fill = || {
        cluster.start_kueue();
        cluster.worker("v0.5.3", Rollout::Complete);
        let worker = cluster.upgraded_worker();
        let pool = cluster.old_pool(0).create();
        let work = |name| cluster.work(&pool.local_queues[0], name);
        for work in [work("web").deployment(), work("db").stateful_set()] {
            cluster.wait_until_runs_in(&work, &pool);
        }
        let status = cluster.get(&worker)["status"].take();
        assert_eq!((&status["replicas"], &status["availableReplicas"]), (&json!(1), &json!(1)));
        cluster.state()
    };
    let first = fill();

    cluster.reset();

    assert_eq!(cluster.state().ids(), []);
    fill().assert_same_as(&first);
    let namespace = Id::new("Namespace", "team-1");
    cluster.delete(&namespace);
    wait_until("the namespace is gone", || !cluster.exists(&namespace));
}
