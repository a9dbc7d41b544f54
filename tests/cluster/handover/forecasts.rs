//! What a preview says of work is what the successor can do with it.

use crate::scenario::*;

const CREDITS: &str = "credits.gpustack.ai/nvidia";

/// An old pool, and a successor of four cards that counts them as GPUStack's does. No Kueue runs.
fn pools(cluster: &Cluster) -> (Pool, Pool) {
    let old = cluster.old_pool(0).covering(CREDITS).create();
    let new = cluster.successor_pool().covering_only(CREDITS).quota(4 * 1_600_000).create();
    cluster.write_queue_status(&new.queue, 0);
    cluster.set_finalizers(&old.queue, &[IN_USE]);
    (old, new)
}

fn pending(
    cluster: &Cluster,
    pool: &Pool,
    name: &str,
    (pods, resource, each): (u32, &str, u32),
) -> Job {
    let job = cluster.pending_workload(pool, name);
    let mut template = fixtures::pod_template(1);
    template["spec"]["containers"][0]["resources"]["limits"] = json!({resource: each.to_string()});
    cluster.patch(
        &job.workload,
        json!({"spec": {"podSets": [{"name": "main", "count": pods, "template": template}]}}),
    );
    job
}

#[test]
fn pending_work_that_the_successor_cannot_take_is_not_said_to_move() {
    let cluster = upgraded();
    let (old, _) = pools(&cluster);
    let cases = [
        ("fits", (2, GPU, 2), ""),
        ("eight", (1, GPU, 8), "needs 12800000 of credits.gpustack.ai/nvidia"),
        ("gang", (5, GPU, 1), "needs 8000000 of credits.gpustack.ai/nvidia"),
        ("shared", (1, "nvidia.com/gpu.shared", 1), "whose meaning has changed"),
        ("cpu-only", (1, "memory", 1), "covers no resource"),
        ("other-maker", (1, "amd.com/gpu", 1), "does not cover"),
    ];
    cases.iter().for_each(|&(name, request, _)| drop(pending(&cluster, &old, name, request)));

    let preview = cluster.sweep().arg("--dry-run").run();

    preview
        .assert_outcome("dry-run")
        .assert_says("1 Workload would be moved, 5 Workloads would be waiting");
    for (name, _, why) in cases {
        let reason = text(&preview.work(name)["reason"]);
        assert!(reason.contains(why) && reason.is_empty() == why.is_empty(), "{name}: {preview}");
    }
}

#[test]
fn move_counts_an_old_reservation_in_the_new_units() {
    for (cards, result) in [(4, "would-delete"), (8, "residue")] {
        let cluster = upgraded();
        let (old, _) = pools(&cluster);
        let job = pending(&cluster, &old, "train", (1, GPU, cards));
        cluster.admit(&job, &old);
        // The old version counted one credit for each card.
        let assignment = json!({"name": "main", "count": 1, "resourceUsage": {"cpu": "1", CREDITS: cards.to_string()}});
        cluster
            .patch_status(&job.workload, json!({"admission": {"podSetAssignments": [assignment]}}));

        let preview = cluster.moving().arg("--dry-run").run();

        assert_eq!(preview.reported(&old.queue)["result"], result, "{preview}");
    }
}

#[test]
fn what_the_successor_cannot_know_is_said_only_where_it_applies() {
    const GANGS: &str = "only some of their Pods would start: team-0/gang";
    const URGENT: &str = "although their priority is higher: team-0/urgent";
    let cluster = upgraded();
    let (old, new) = pools(&cluster);
    pending(&cluster, &old, "gang", (2, GPU, 1));
    let urgent = pending(&cluster, &old, "urgent", (1, GPU, 1));
    cluster.patch(&urgent.workload, json!({"spec": {"priority": 100}}));
    let said = || {
        let warnings = cluster.sweep().arg("--dry-run").run().report["warnings"].take();
        [GANGS, URGENT]
            .map(|words| items(&warnings).iter().any(|warning| text(warning).ends_with(words)))
    };

    cluster.patch(
        &new.queue,
        json!({"spec": {"preemption": {"withinClusterQueue": "LowerPriority"}}}),
    );
    assert_eq!(said(), [false, false], "there is no old work");

    cluster.admitted_workload(&old, "old");
    assert_eq!(said(), [true, true]);

    cluster
        .patch(&new.flavor, json!({"spec": {"topologyName": "nodes", "nodeLabels": {"a": "b"}}}));
    cluster.patch(&new.queue, json!({"spec": {"preemption": {"withinClusterQueue": "Never"}}}));
    assert_eq!(said(), [false, false]);
}

#[test]
fn a_busy_pool_that_a_patch_marks_and_that_has_no_successor_is_foreseen() {
    const PLAN: &str = "phases:
  - {resource: clusterqueues.kueue.x-k8s.io, match: ^gpustack--, patch: {metadata: {labels: {old: 'true'}}}}
  - {resource: localqueues.kueue.x-k8s.io, nameFrom: spec.clusterQueue, match: ^gpustack--}
  - {resource: clusterqueues.kueue.x-k8s.io, labels: old=true, drain: kueue}
allow: [controlled]";
    for (busy, result, cause) in
        [("move", "residue", "no-successor"), ("handover", "kept", "finishing")]
    {
        let cluster = upgraded_with_kueue();
        let old = cluster.old_pool(0).no_cohort().create();
        cluster.running_job(&old, "train");
        let sweep = || cluster.sweep().plan(version_2(PLAN)).env("SWEEP_BUSY", busy);

        let (preview, run) = (sweep().arg("--dry-run").run(), sweep().run());

        run.assert_foretold_by(&preview);
        let mut entries = items(&run.report["objects"]).iter();
        assert!(
            entries.any(|entry| entry["name"] == old.queue.name
                && entry["result"] == result
                && entry["cause"] == cause),
            "{run}"
        );
        assert_eq!(preview.work("train")["result"], "holding", "{preview}");
    }
}
