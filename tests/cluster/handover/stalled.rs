//! Old work that cannot start another Pod, even with its labels lent.

use crate::scenario::*;

/// The old work's Node takes no more Pods, and one that never had the old label has joined.
fn replace_the_node(cluster: &Cluster) {
    cluster.cordon("gpu-1", true);
    cluster
        .patch(&cluster.gpu_node("gpu-2"), json!({"metadata": {"labels": {OLD_NODE_LABEL: null}}}));
}

#[test]
fn the_follow_up_moves_what_has_no_pod_running_and_only_names_the_rest() {
    let (cluster, old, new) = before_the_upgrade();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let (serial, parallel) = (work("serial").indexed_job(3, 1), work("parallel").indexed_job(3, 2));
    let (single, pair) = (work("single").replicas(1).stateful_set(), work("pair").stateful_set());
    for work in [&serial, &parallel, &single, &pair] {
        cluster.wait_for_pods_in(work, &old);
    }
    cluster.start_new_worker();
    cluster.sweep().run().assert_outcome("clean");
    cluster.following_up().run().assert_outcome("clean").assert_no_writes();
    replace_the_node(&cluster);

    for job in [&serial, &parallel] {
        cluster.succeed_pod(job);
        cluster.wait_for_waiting_pod(job);
    }
    cluster.restart_kueue_until_it_releases(&old.flavor);
    for set in [&single, &pair] {
        cluster.delete_pod(set);
        cluster.wait_for_waiting_pod(set);
    }
    let still_running = [&parallel, &pair].map(|work| cluster.running_pods(work));

    let preview = cluster.following_up().arg("--dry-run").run();
    let run = cluster.following_up().run();

    preview.assert_outcome("dry-run").assert_no_writes();
    run.assert_outcome("clean").assert_says("2 Workloads stalled");
    assert!(run.verdict().starts_with("needs attention: "), "{run}");
    for work in [&serial, &single] {
        cluster.wait_for_pods_in(work, &new);
        for outcome in [&preview, &run] {
            assert_eq!(outcome.work(&work.id.name)["movedTo"], new.queue.name, "{outcome}");
        }
        assert_eq!(cluster.warnings_on(&work.id), []);
    }
    let status = cluster.get(&serial.id)["status"].take();
    assert_eq!((&status["completedIndexes"], &status["failed"]), (&json!("0"), &Value::Null));
    assert_eq!([&parallel, &pair].map(|work| cluster.running_pods(work)), still_running);

    // Telling the owners again makes no second Event, and saves no report.
    cluster.following_up().run().assert_outcome("clean").assert_no_writes();
    for work in [&parallel, &pair] {
        let (entry, warnings) = (run.work(&work.id.name), cluster.warnings_on(&work.id));
        let command = text(&entry["command"]);
        assert_eq!(entry["state"], "stalled", "{run}");
        assert!(
            matches!(&warnings[..], [(reason, words)] if reason == "Stalled" && words.contains(command)),
            "{warnings:?}"
        );
        run.assert_says(command);
        cluster.run_command(command);
        cluster.wait_for_pods_in(work, &new);
    }
    wait_until("the old queue goes", || !cluster.exists(&old.queue));
}

#[test]
fn stalled_work_that_could_not_run_in_the_successor_must_be_submitted_again() {
    let (cluster, old, new) = before_the_upgrade();
    let work =
        |name| cluster.work(&old.local_queues[0], name).node_selector(OLD_NODE_LABEL, "true");
    let pinned = work("pinned").indexed_job(2, 1);
    cluster.wait_for_pods_in(&pinned, &old);
    cluster.start_new_worker();
    replace_the_node(&cluster);
    cluster.succeed_pod(&pinned);
    cluster.wait_for_waiting_pod(&pinned);
    cluster.impatient().run().assert_outcome("clean");
    let late = work("late").job();
    cluster.wait_until_runs_in(&late, &new);
    cluster.wait_for_waiting_pod(&late);

    let run = cluster.following_up().run();

    run.assert_outcome("clean").assert_no_writes();
    for (name, reason) in [("pinned", "matches no node"), ("late", "selects the stale node label")]
    {
        let entry = run.work(name);
        assert_eq!(
            (&entry["state"], &entry["command"]),
            (&json!("stalled"), &Value::Null),
            "{run}"
        );
        assert!(
            text(&entry["reason"]).contains(reason)
                && text(&entry["remedy"]).contains("submitted again"),
            "{run}"
        );
    }
    assert!(!run.stdout.contains("nothing is left to follow"), "{run}");
}

#[test]
fn nothing_is_sent_to_a_successor_on_hold_and_a_killed_follow_up_is_finished_by_the_next() {
    let (cluster, old, new) = before_the_upgrade();
    let job = cluster.work(&old.local_queues[0], "serial").indexed_job(2, 1);
    cluster.wait_for_pods_in(&job, &old);
    cluster.start_new_worker();
    cluster.sweep().run().assert_outcome("clean");
    replace_the_node(&cluster);
    cluster.succeed_pod(&job);
    cluster.wait_for_waiting_pod(&job);

    cluster.set_stop_policy(&new.queue, "Hold");
    let run = cluster.following_up().run();
    run.assert_outcome("clean").assert_no_writes();
    assert!(text(&run.work("serial")["remedy"]).contains("Once that queue admits work"), "{run}");
    cluster.set_stop_policy(&new.queue, "None");
    cluster.wait_for_kueue();

    let proxy = cluster.proxy_once(
        |seen| seen.is("patch", "workloads"),
        |seen, _| seen.pass_then_signal(Signal::KILL),
    );
    assert!(cluster.following_up().via(&proxy).run().killed);
    wait_until("the old queue goes", || !cluster.exists(&old.queue));

    cluster.following_up().run().assert_exit(0);

    cluster.wait_for_pods_in(&job, &new);
}

#[test]
fn work_is_deactivated_only_when_its_pods_show_that_none_of_it_runs() {
    let cluster = upgraded();
    cluster.gpu_node("gpu-1");
    let (old, new) =
        (cluster.old_pool(0).on_nodes(OLD_NODE_LABEL).create(), cluster.successor_pool().create());
    cluster.write_queue_status(&new.queue, 0);
    cluster.set_finalizers(&old.queue, &[IN_USE]);
    // Each has one Pod that finds no node. An MPIJob has a launcher too, which nothing ties to it.
    let [job, mpi, remote] = ["job", "mpi", "remote"].map(|name| {
        let work = cluster.pending_workload(&old, name);
        if name == "mpi" {
            let mut pod_sets = cluster.get(&work.workload)["spec"]["podSets"].take();
            pod_sets[0]["count"] = json!(2);
            cluster.patch(&work.workload, json!({"spec": {"podSets": pod_sets}}));
        }
        cluster.admit(&work, &old);
        let mut pod = cluster.pod_manifest("team-0", name);
        pod["metadata"]["annotations"] = json!({kueue::WORKLOAD_ANNOTATION: name});
        let unschedulable =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        cluster.patch_status(&cluster.create(pod), json!({"conditions": [unschedulable]}));
        work.workload
    });
    let owner = json!({"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "name": "mpi", "uid": "mpi", "controller": true});
    cluster.patch(&mpi, json!({"metadata": {"ownerReferences": [owner]}}));
    cluster.patch_status(&remote, json!({"clusterName": "elsewhere"}));
    cluster.remove_old_flavors_and_labels();

    let run = cluster.impatient().run();

    run.assert_outcome("clean").assert_untouched(&[mpi, remote]);
    assert_eq!(run.writes_to(&job)[0].body["spec"]["active"], false, "{run}");
    assert_eq!(
        [&run.work("mpi")["state"], &run.work("remote")["state"]],
        ["stalled", "admitted"],
        "{run}"
    );
}
