//! Nothing is deleted on the strength of a read that is old, or that left objects out.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::scenario::*;

#[test]
fn a_phase_on_workloads_that_selects_nothing_hides_no_running_work() {
    let cluster = Cluster::lease();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");
    cluster.set_stop_policy(&pool.queue, "Hold");
    let plan = "apiVersion: upgrade-sweep/v2
allow: [controlled]
phases:
  - {resource: workloads.kueue.x-k8s.io, match: ^nothing$}
  - {resource: localqueues.kueue.x-k8s.io, nameFrom: spec.clusterQueue, match: ^gpustack--}
  - {resource: clusterqueues.kueue.x-k8s.io, match: ^gpustack--, drain: kueue}";

    let run =
        cluster.evicting().plan(plan).env("SWEEP_BUSY", "skip").env("SWEEP_BACKUP", "false").run();

    run.assert_outcome("clean").assert_no_writes().assert_stays(&pool.queue, "kept", "skipped");
    cluster.assert_whole(&pool);
}

#[test]
fn a_user_that_appears_while_a_changed_object_is_backed_up_holds_it() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let (same, backups) = (pool.clone(), AtomicUsize::new(0));
    let proxy = cluster.proxy(move |seen, cluster| {
        if seen.is("delete", "cohorts") {
            cluster.annotate(&same.flavor, "edited", "late");
        }
        let is_backup = text(&seen.body["metadata"]["name"]).contains("-backup-");
        if is_backup && backups.fetch_add(1, Ordering::SeqCst) == 1 {
            cluster.user_queue("newcomer").flavor_of(&same).create();
        }
        Action::Pass
    });

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("residue").assert_untouched(std::slice::from_ref(&pool.flavor));
    assert_eq!(cluster.backups().len(), 2);
}

#[test]
fn a_read_that_grew_old_while_another_was_retried_is_repeated() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let (same, failures) = (pool.clone(), AtomicUsize::new(0));
    let proxy = cluster.proxy(move |seen, cluster| {
        let is_before_the_flavors =
            seen.is("list", "cohorts") && !cluster.exists(same.cohort.as_ref().unwrap());
        match is_before_the_flavors.then(|| failures.fetch_add(1, Ordering::SeqCst)) {
            Some(0) => Action::too_many_requests(2),
            Some(1) => {
                cluster.user_queue("newcomer").flavor_of(&same).create();
                Action::too_many_requests(13)
            }
            _ => Action::Pass,
        }
    });

    cluster
        .sweep()
        .via(&proxy)
        .run()
        .assert_outcome("residue")
        .assert_untouched(std::slice::from_ref(&pool.flavor));
}
