//! Work that names a LocalQueue only after its pool has gone.

use std::io::Write;

use crate::scenario::*;

#[test]
fn what_a_template_names_is_forwarded_with_no_workload() {
    let cluster = upgraded_with_kueue();
    let (old, new) =
        (cluster.old_pool(0).namespaces(4).create(), cluster.successor_pool().create());
    let nightly = cluster.work(&old.local_queues[0], "nightly").cron_job();
    for (kind, Id { namespace, name, .. }) in
        ["Deployment", "StatefulSet"].into_iter().zip(&old.local_queues[1..])
    {
        let mut scaled_down = app(kind, namespace, "idle", json!({kueue::QUEUE_LABEL: name}));
        scaled_down["spec"]["replicas"] = json!(0);
        cluster.create(scaled_down);
    }

    let (preview, run) = (cluster.sweep().arg("--dry-run").run(), cluster.sweep().run());

    run.assert_outcome("clean");
    assert_eq!(preview.report["forwarders"], run.report["forwarders"]);
    assert_eq!(cluster.left_of(&old), old.local_queues[..3]);
    old.local_queues[..3].iter().for_each(|queue| cluster.assert_forwarded(queue, &old, &new));
    cluster.wait_until_runs_in(&cluster.run_cron_job(&nightly, "nightly-1"), &new);
}

#[test]
fn a_deleted_forwarder_moves_nothing_and_comes_back_for_a_template() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).quota(0).create(), cluster.successor_pool().create());
    let job = cluster.work(&old.local_queues[0], "train").job();
    cluster.sweep().run().assert_outcome("clean");
    cluster.wait_until_runs_in(&job, &new);
    cluster.delete(&old.local_queues[0]);

    let run = cluster.following_up().run();
    assert_eq!(run.verdict(), "clean: no orphans found; nothing is left to follow");

    cluster.work(&old.local_queues[0], "nightly").cron_job();
    let run = cluster.following_up().run();
    assert_eq!(
        run.verdict(),
        "clean: no orphans found, 1 LocalQueue forwarded; nothing is left to follow"
    );
    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
}

#[test]
fn a_later_name_is_forwarded_only_where_the_successor_has_a_local_queue() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).namespaces(3).create();
    // The third namespace has no LocalQueue of the successor.
    let new = cluster.successor_pool().create();
    cluster.sweep().run().assert_outcome("clean");
    cluster.assert_gone(&old);
    let outsider = cluster.work(&old.local_queues[2], "outsider").cron_job();

    let run = cluster.following_up().run();
    run.assert_outcome("clean")
        .assert_warns("will be stranded")
        .assert_warns("CronJob team-2/outsider");
    assert!(!run.verdict().contains("nothing is left"), "{run}");

    let job = cluster.work(&old.local_queues[0], "pipeline").job();
    cluster.run_cron_job(&outsider, "outsider-1");
    let preview = cluster.following_up().arg("--dry-run").run();
    let run = cluster.following_up().run();

    run.assert_outcome("clean");
    assert_eq!(preview.report["forwarders"], run.report["forwarders"]);
    cluster.wait_until_runs_in(&job, &new);
    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
    assert_eq!(cluster.left_of(&old), old.local_queues[..1]);
    assert_eq!(run.work("pipeline")["movedTo"], new.queue.name, "{run}");
    assert_eq!(run.work("outsider-1")["state"], "stranded", "{run}");
    cluster.following_up().run().assert_no_writes();
}

#[test]
fn the_names_stay_until_the_queue_is_restored() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.moving().run().assert_outcome("clean");
    let job = cluster.work(&old.local_queues[1], "pipeline").job();

    cluster.evicting().run().assert_outcome("clean").assert_no_writes();
    cluster.sweep().env("SWEEP_FORWARD", "all").run().assert_outcome("clean");
    cluster.wait_until_runs_in(&job, &new);
    assert_eq!(cluster.left_by_runs("names").len(), 1);

    cluster.keep(&cluster.old_pool(0).namespaces(0).create().queue);
    cluster.moving().run().assert_outcome("clean");
    assert_eq!(cluster.left_by_runs("names").len(), 0);
}

#[test]
fn every_run_names_the_work_that_waits_on_a_forwarder() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.work(&old.local_queues[0], "huge").too_big().job();
    let first = cluster.sweep().run();
    // Kueue's word on it in the old queue is not passed off as the reason in the new one.
    assert!(!text(&first.work("huge")["reason"]).contains(&old.flavor.name), "{first}");

    let run = wait_for("Kueue's reason is about the new queue", || {
        Some(cluster.sweep().run())
            .filter(|run| text(&run.work("huge")["reason"]).contains(&new.flavor.name))
    });

    run.assert_outcome("clean").assert_no_writes().assert_says("1 Workload waiting");
    assert!(!run.stdout.contains("moved"), "{run}");
}

#[test]
fn a_record_that_unzips_to_a_hundred_megabytes_is_refused_by_name() {
    let cluster = upgraded_with_kueue();
    let (old, _) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.pending_job(&old, "waits");
    cluster.evicting().run().assert_outcome("clean");
    let record = Id::of(&cluster.left_by_runs("forwarding")[0]);
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(br#"[{"a":["#).unwrap();
    let piece = b"0,".repeat(500_000);
    (0..100).for_each(|_| zipped.write_all(&piece).unwrap());
    let data = k8s_openapi::ByteString(zipped.finish().unwrap());
    cluster.patch(&record, json!({"binaryData": {"local-queues.v1.json.gz": data}}));

    let run = cluster.moving().run();

    run.assert_outcome("failed")
        .assert_says(&format!("{} unzips to more than 80 MiB", record.name));
}
