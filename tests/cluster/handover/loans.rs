//! Old work gets the node labels lent that its next Pod needs.

use crate::scenario::*;

fn old_label(cluster: &Cluster, node: &str) -> Value {
    cluster.get(&Id::new("Node", node))["metadata"]["labels"][OLD_NODE_LABEL].take()
}

fn marks(cluster: &Cluster, node: &str) -> [Value; 2] {
    let node = cluster.get(&Id::new("Node", node));
    ["labels", "annotations"].map(|key| node["metadata"][key].clone())
}

#[test]
fn a_lost_pod_comes_back_in_its_old_queue_and_the_loan_ends_with_the_work() {
    let (cluster, old, _) = before_the_upgrade();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let (ranks, db) = (work("ranks").indexed_job(2, 2), work("db").stateful_set());
    [&ranks, &db].iter().for_each(|work| drop(cluster.wait_for_pods_in(work, &old)));
    cluster.gpu_node("spare");
    cluster.start_new_worker();
    let before = marks(&cluster, "gpu-1");
    // This replica is lost before the hook runs.
    cluster.delete_pod(&db);
    cluster.wait_for_waiting_pod(&db);
    let untouched = cluster.running_pods(&db);

    let preview = cluster.sweep().arg("--dry-run").run();
    let run = cluster.sweep().run();

    preview.assert_outcome("dry-run").assert_no_writes().assert_says("would lend node labels");
    run.assert_outcome("clean");
    assert!(!preview.has_stuck_work() && !run.has_stuck_work(), "{preview}{run}");
    assert!(!run.stdout.contains("stale node labels"), "{run}");
    assert_eq!(
        [old_label(&cluster, "gpu-1"), old_label(&cluster, "spare")],
        [json!("true"), Value::Null]
    );
    let replicas = cluster.wait_for_pods_in(&db, &old);
    assert!(untouched.iter().all(|(pod, uid)| replicas[pod] == *uid));
    cluster.fail_pod(&ranks);
    cluster.wait_for_pods_in(&ranks, &old);

    cluster.run_to_the_end(&ranks);
    let run = cluster.following_up().run();
    run.assert_outcome("clean").assert_no_writes();
    assert!(!run.verdict().contains("nothing is left"), "{run}");

    cluster.delete(&db.id);
    wait_until("the old pool goes", || cluster.left_of(&old) == old.local_queues[..1]);
    cluster.following_up().run().assert_outcome("clean").assert_says("nothing is left to follow");
    assert_eq!(marks(&cluster, "gpu-1"), before);
}

#[test]
fn a_label_that_goes_after_the_hook_is_lent_by_the_follow_up_and_a_later_move_takes_it_back() {
    let (cluster, old, new) = before_the_upgrade();
    let db = cluster.work(&old.local_queues[0], "db").replicas(1).stateful_set();
    cluster.wait_for_pods_in(&db, &old);
    cluster.upgraded_worker();
    cluster.sweep().run().assert_outcome("clean");

    // With its only Pod gone, just the hook's record tells which Node was its own.
    cluster.remove_old_flavors_and_labels();
    let before = marks(&cluster, "gpu-1")[0].take();
    cluster.delete_pod(&db);
    cluster.wait_for_waiting_pod(&db);
    let run = cluster.following_up().run();

    run.assert_outcome("clean").assert_untouched(&[Id::of(&cluster.workloads_of(&db)[0])]);
    assert!(!run.has_stuck_work(), "{run}");
    cluster.wait_for_pods_in(&db, &old);

    cluster.moving().run().assert_outcome("clean");
    cluster.wait_for_pods_in(&db, &new);
    assert_eq!(marks(&cluster, "gpu-1"), [before, Value::Null]);
}

#[test]
fn a_service_with_no_successor_keeps_its_pool_and_its_labels_until_one_is_named() {
    let (cluster, old, new) = before_the_upgrade();
    cluster.patch(&new.queue, json!({"metadata": {"labels": {"kubernetes.io/arch": "arm64"}}}));
    let web = cluster.work(&old.local_queues[0], "web").deployment();
    cluster.wait_for_pods_in(&web, &old);
    cluster.start_new_worker();

    let run = cluster.impatient().run();

    run.assert_outcome("residue")
        .assert_stays(&old.queue, "residue", "no-successor")
        .assert_untouched(&old.ids());
    run.assert_says("Deployment web in team-0")
        .assert_remedy("no-successor", "SWEEP_SUCCESSORS=OLD=NEW");
    cluster.delete_pod(&web);
    let pods = cluster.wait_for_pods_in(&web, &old);

    let named = format!("{}={}", old.queue.name, new.queue.name);
    cluster
        .sweep()
        .env("SWEEP_SUCCESSORS", named)
        .run()
        .assert_outcome("clean")
        .assert_finishing(&old);
    assert_eq!(cluster.running_pods(&web), pods);
}
