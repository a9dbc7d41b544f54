//! A restore that is killed, refused or worked against.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

#[test]
fn a_restore_that_is_killed_after_any_write_can_be_repeated() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    // The flavor is made before its owner, so it takes two writes.
    cluster.patch(
        &pool.flavor,
        json!({"metadata": {"ownerReferences": [cluster.owner_reference(&pool.queue)]}}),
    );
    let before = cluster.state();
    cluster.sweep().run().assert_outcome("clean");
    let run = &cluster.backed_up_runs()[0];

    let attempts = (0..10).map(|_| {
        cluster.restore(run).via(&cluster.kill_after_write(1)).env("SWEEP_CONCURRENCY", "1").run()
    });
    let (kills, last) = attempts.enumerate().find(|(_, attempt)| !attempt.killed).unwrap();

    last.assert_exit(0);
    assert_eq!(kills, 6);
    cluster.wait_for_garbage_collector();
    cluster.state().assert_same_as(&before);
}

#[test]
fn lost_replies_and_server_errors_are_ridden_out() {
    let cluster = upgraded();
    cluster.old_pool(0).create();
    let before = cluster.state();
    cluster.sweep().run().assert_outcome("clean");
    let count = AtomicUsize::new(0);
    let proxy = cluster.proxy(move |seen, _| match count.fetch_add(1, Ordering::Relaxed) % 4 {
        0 => Action::status(500, "etcd is away"),
        _ if seen.is_write() => Action::LoseReply,
        _ => Action::Pass,
    });

    let restore = cluster.restore(&cluster.backed_up_runs()[0]).via(&proxy);

    let restore = restore.env("SWEEP_DRAIN_TIMEOUT", "20s").run();
    restore.assert_exit(0).assert_says(" restored, 0 already there");
    cluster.state().assert_same_as(&before);
}

#[test]
fn each_object_that_is_not_back_at_the_end_has_its_reason_and_the_rest_are_restored() {
    let cluster = Cluster::lease();
    let names = ["old-refused", "old-deleted", "old-changed", "old-held", "old-fine"];
    let [_, deleted, changed, held, fine] =
        names.map(|name| cluster.create(with_data("shop", name, json!({"mode": "old"}))));
    let run = sweep(&cluster, OLD_CONFIG_MAPS);
    cluster.create(config_map("shop", &held.name));
    cluster.set_finalizers(&held, &[FOREIGN]);
    cluster.delete(&held);
    let proxy = cluster.proxy(move |seen, cluster| {
        let (cluster, deleted, changed) = (cluster.clone(), deleted.clone(), changed.clone());
        match text(&seen.body["metadata"]["name"]) {
            "old-refused" => Action::status(422, "a policy\nforbids it"),
            "old-deleted" => Action::then(move || cluster.delete(&deleted)),
            "old-changed" => Action::then(move || {
                drop(cluster.patch(&changed, json!({"data": {"mode": "new"}})))
            }),
            _ => Action::Pass,
        }
    });

    let restore = cluster.restore(&run).via(&proxy).env("SWEEP_FINALIZER_GRACE", "1s").run();

    restore
        .assert_exit(1)
        .assert_untouched(&[held])
        .assert_says("1 restored, 0 already there, 4 not restored");
    restore.assert_says("(422 Unprocessable Entity)").assert_says("something else has deleted it");
    restore.assert_says("the cluster has changed data.mode").assert_says(FOREIGN);
    assert!(cluster.exists(&fine));
}

#[test]
fn a_restore_that_cannot_read_back_has_failed() {
    let cluster = Cluster::lease();
    let orphan = cluster.create(config_map("shop", "old-1"));
    let run = sweep(&cluster, OLD_CONFIG_MAPS);
    let proxy = cluster.proxy(move |_, cluster| match cluster.exists(&orphan) {
        true => Action::status(503, "the server is away"),
        false => Action::Pass,
    });

    let restore = cluster.restore(&run).via(&proxy).env("SWEEP_TIMEOUT", "5s").run();

    restore.assert_exit(3).assert_says("failed: ").assert_says("the server is away");
}

#[test]
fn an_object_that_is_still_going_is_waited_for() {
    let cluster = Cluster::lease();
    let orphan = cluster.create(config_map("shop", "old-1"));
    cluster.set_finalizers(&orphan, &[FOREIGN]);
    let plan = version_2(&format!("phases: [{OLD_CONFIG_MAPS}]"));
    cluster
        .impatient()
        .plan(plan)
        .env("SWEEP_FINALIZER_GRACE", "0")
        .run()
        .assert_outcome("residue");

    let restore = cluster.restore(&cluster.backed_up_runs()[0]).spawn();
    restore.wait_for_log("waiting for 1 object");
    cluster.set_finalizers(&orphan, &[]);

    restore.wait().assert_exit(0);
    assert!(cluster.get(&orphan)["metadata"]["deletionTimestamp"].is_null());
}
