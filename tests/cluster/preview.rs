//! A dry run tells what the real one will do.

use crate::scenario::*;

#[test]
fn the_preview_and_the_real_run_agree_object_for_object() {
    let cluster = upgraded_with_kueue();
    let [busy, waiting, kept, lender, flavored] =
        [0, 1, 2, 3, 4].map(|n| cluster.old_pool(n).create());
    let (running, pending) =
        (cluster.running_job(&busy, "train"), cluster.pending_job(&waiting, "huge"));
    cluster.running_job(&kept, "safe");
    cluster.keep(&kept.local_queues[1]);
    cluster.user_queue("borrower").borrowing_from(&lender).create();
    cluster.user_queue("mine").flavor_of(&flavored).create();
    cluster.delete(&busy.flavor);

    let preview = cluster.evicting().env("SWEEP_DRY_RUN", "Yes").run();
    let real = cluster.evicting().run();

    preview
        .assert_outcome("dry-run")
        .assert_no_writes()
        .assert_says(&format!("would delete {}", busy.local_queues[1]));
    preview.assert_work(&running, "would-evict").assert_work(&pending, "would-be-pending");
    real.assert_outcome("residue");
    assert_eq!(items(&real.report["objects"]).len(), 25);
    for list in ["objects", "workloads", "holds"] {
        let foretold = preview.report[list].to_string().replace("would-delete", "deleted");
        assert_eq!(
            foretold.replace("would-evict", "evicted").replace("would-be-", ""),
            real.report[list].to_string()
        );
    }
}

#[test]
fn a_dry_run_warns_of_what_would_stop_the_real_one() {
    let cluster = Cluster::lease();
    let pool = cluster.old_pool(0).create();
    let preview = || cluster.evicting().arg("--dry-run");
    let assert_warns = |run: Outcome, warning: &str| {
        run.assert_outcome("dry-run").assert_no_writes().assert_says(warning);
        assert_eq!(run.reported(&pool.queue)["result"], "would-delete");
    };

    assert_warns(preview().run(), "would wait at the gate: no Deployment");
    cluster.worker("v0.5.3", Rollout::Complete);
    assert_warns(preview().run(), "would remove nothing (not-upgraded)");
    assert_warns(preview().env("SWEEP_MAX_DELETES", "1").run(), "would be refused: 5 objects");
    cluster.set_finalizers(&pool.flavor, &[FOREIGN]);
    assert_warns(preview().run(), FOREIGN);
    (0..30).for_each(|n| drop(cluster.admitted_workload(&pool, &format!("train-{n}"))));
    assert_warns(preview().env("SWEEP_TIMEOUT", "20s").run(), "SWEEP_TIMEOUT=1m would do");
}

#[test]
fn losing_the_default_local_queue_is_a_warning() {
    let cluster = upgraded();
    cluster.local_queue("research", "default", &cluster.old_pool(0).create().queue.name);

    for dry_run in ["true", "false"] {
        let run = cluster.evicting().env("SWEEP_DRY_RUN", dry_run).run();

        run.assert_exit(0).assert_says(
            "`default` LocalQueue, unlabelled Jobs run outside any quota in: research",
        );
    }
}
