//! What the second release shipped or wrote still works. The files are in tests/released/second.

use crate::released::{assert_covers, released_json};
use crate::scenario::*;

#[test]
fn the_local_queues_in_a_released_forwarding_record_are_forwarded() {
    let cluster = upgraded();
    let old = cluster.old_pool(0).create();
    old.ids().iter().for_each(|id| cluster.delete(id));
    cluster.start_kueue();
    let new = cluster.successor_pool().create();
    let job = cluster.work(&old.local_queues[0], "train").job();
    cluster.ensure_namespace("research");
    cluster.create(released_json("second/forwarding-record.json"));

    cluster.moving().run().assert_outcome("clean");

    cluster.wait_until_runs_in(&job, &new);
    let by_hand = Id::namespaced("LocalQueue", "research", "by-hand");
    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
    cluster.assert_forwarded(&by_hand, &old, &new);
    let by_hand = cluster.get(&by_hand);
    assert_eq!(by_hand["metadata"]["labels"]["team"], "a");
    assert_eq!(by_hand["metadata"]["annotations"]["note"], "yes");
    assert_eq!(by_hand["spec"]["stopPolicy"], "Hold");
}

/// `report-of-a-move.json` was made from this: do not change it.
fn move_mixed_work() -> Outcome {
    let cluster = upgraded_with_controllers();
    let [movable, pinned] = [0, 1].map(|n| cluster.old_pool(n).create());
    cluster.successor_pool().create();
    cluster.running_job(&movable, "train");
    cluster
        .wait_until_runs_in(&cluster.work(&movable.local_queues[0], "db").stateful_set(), &movable);
    cluster.pending_job(&movable, "huge");
    cluster.local_queue("research", "by-hand", &movable.queue.name);
    cluster.wait_until_runs_in(&cluster.work(&pinned.local_queues[0], "notebook").pod(), &pinned);
    cluster.moving().run()
}

/// `report-of-a-patch.json` was made from this: do not change it.
fn patch_and_delete() -> Outcome {
    let cluster = Cluster::lease();
    let [_, mounted] =
        ["unused", "mounted"].map(|name| cluster.create(retired(config_map("shop", name))));
    cluster.create(mounting(cluster.pod_manifest("shop", "reader"), &mounted));
    cluster.create(app("Service", "shop", "web", json!({})));
    let phases = "\
name: shop
phases:
  - {resource: services, namespaces: [shop], names: [web], patch: {metadata: {labels: {a: b}}}}
  - {resource: configmaps, namespaces: [shop], labels: retired=true}
";
    cluster.sweep().plan(version_2(phases)).run()
}

#[test]
fn the_report_of_a_move_has_every_released_field_and_the_same_results() {
    let mut report = move_mixed_work().report;
    // A StatefulSet is named a second time once Kueue has made its Pod an owner of the Workload.
    // Whether that happens before the run is a matter of timing, in the release too.
    for work in report["workloads"].as_array_mut().unwrap() {
        if work["controller"] == work["owner"] {
            work["controller"] = Value::Null;
        }
    }

    assert_covers(&report, "second/report-of-a-move.json");
}

#[test]
fn the_report_of_a_patch_has_every_released_field_and_the_same_results() {
    assert_covers(&patch_and_delete().report, "second/report-of-a-patch.json");
}
