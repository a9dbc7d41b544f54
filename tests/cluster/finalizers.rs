//! Finalizers are stripped last, and only the plan's.

use crate::scenario::*;

fn strips(run: &Outcome) -> Vec<&Request> {
    run.writes()
        .into_iter()
        .filter(|write| write.body["metadata"]["finalizers"].is_array())
        .collect()
}

#[test]
fn a_finalizer_that_kueue_releases_is_not_stripped() {
    let cluster = upgraded_with_kueue();
    let pool = cluster.old_pool(0).create();

    let run = cluster.sweep().run();

    run.assert_outcome("clean");
    assert!(strips(&run).is_empty(), "{run}");
    cluster.assert_gone(&pool);
}

#[test]
fn one_that_kueue_never_releases_is_stripped_before_the_next_phase() {
    let cluster = upgraded();
    cluster.start_stand_in(StandIn { never_release_finalizers: true, ..StandIn::default() });
    let pool = cluster.old_pool(0).create();
    cluster.delete(&pool.flavor);

    let run = cluster.sweep().env("SWEEP_FINALIZER_GRACE", "1s").run();

    run.assert_outcome("clean");
    run.assert_says("stripping kueue.x-k8s.io/resource-in-use from 1 ClusterQueue");
    cluster.assert_gone(&pool);
    let mut writes = run.writes();
    writes.retain(|write| write.resource != "secrets");
    let last: Vec<_> =
        writes[writes.len() - 4..].iter().map(|write| (&*write.verb, &*write.resource)).collect();
    let report = ("create", "configmaps");
    assert_eq!(
        last,
        [("patch", "clusterqueues"), ("delete", "cohorts"), ("patch", "resourceflavors"), report]
    );
    // The flavor was Terminating long before, but its grace starts when it is seen unused.
    assert!(run.report["phases"][3]["seconds"].as_f64() >= Some(1.0));
}

#[test]
fn someone_elses_finalizer_is_never_stripped() {
    let cluster = upgraded();
    let (pool, free) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    cluster.set_finalizers(&pool.queue, &[IN_USE, FOREIGN]);

    let run = cluster.sweep().env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("residue")
        .assert_stays(&pool.queue, "residue", "finalizer")
        .assert_says(FOREIGN);
    assert_eq!(cluster.get(&pool.queue)["metadata"]["finalizers"], json!([FOREIGN]));
    assert_eq!(cluster.left_of(&pool), pool.ids()[2..]);
    cluster.assert_gone(&free);
}

#[test]
fn a_pool_with_a_local_queue_that_is_stuck_already_is_not_touched() {
    let cluster = upgraded_with_kueue();
    let pool = cluster.old_pool(0).create();
    let job = cluster.running_job(&pool, "train");
    cluster.set_finalizers(&pool.local_queues[1], &[FOREIGN]);
    cluster.delete(&pool.local_queues[1]);

    let run = cluster.evicting().env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("residue").assert_untouched(&pool.ids()).assert_stays(
        &pool.queue,
        "residue",
        "finalizer",
    );
    assert!(cluster.is_running(&job));
}

#[test]
fn nothing_is_stripped_when_that_is_off_or_the_grace_does_not_fit() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.set_finalizers(&pool.flavor, &[IN_USE]);

    let off = cluster
        .sweep()
        .env("SWEEP_STRIP_FINALIZERS", "false")
        .env("SWEEP_FINALIZER_GRACE", "0")
        .run();
    let short = cluster.sweep().env("SWEEP_TIMEOUT", "15s").run();

    off.assert_outcome("residue").assert_stays(&pool.flavor, "residue", "finalizer");
    short.assert_outcome("residue").assert_stays(&pool.flavor, "residue", "no-time");
    assert!(strips(&off).is_empty() && strips(&short).is_empty());
}

#[test]
fn a_flavor_that_gains_a_user_during_the_grace_keeps_its_finalizer() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.set_finalizers(&pool.flavor, &[IN_USE]);

    let running = cluster.sweep().env("SWEEP_FINALIZER_GRACE", "12s").spawn();
    running.wait_for_log("1 ResourceFlavor to finish terminating");
    cluster.user_queue("newcomer").flavor_of(&pool).create();

    running.wait().assert_outcome("residue").assert_stays(&pool.flavor, "residue", "in-use");
    assert_eq!(cluster.get(&pool.flavor)["metadata"]["finalizers"], json!([IN_USE]));
}
