//! Running work that the successor would never admit.

use super::assert_held_back;
use crate::scenario::*;

const RDMA: &str = "rdma/hca";

#[test]
fn every_obstacle_of_a_pool_is_named_and_the_remedy_is_a_handover() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).covering(GPU).covering(RDMA).create();
    let new =
        cluster.successor_pool().on_nodes(NEW_NODE_LABEL).covering_only(GPU).quota(4).create();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let on_a_gpu = |name| work(name).request(GPU, 1);
    let elsewhere = json!({"key": NEW_NODE_LABEL, "operator": "NotIn", "values": ["true"]});
    let required = json!({"nodeSelectorTerms": [{"matchExpressions": [elsewhere]}]});
    let affinity = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}});
    let stale = ["generic-ln-a64", "amd-25-1-ln-x64", "generic-wn-x64.cpu"]
        .map(|key| format!("general.feature.gpustack.ai/{key}"));
    let cases = [
        (
            work("big").request(GPU, 8).job(),
            format!("needs 8 of {GPU}, and no flavor of {} has more than 4", new.queue.name),
        ),
        (on_a_gpu("fabric").request(RDMA, 1).job(), format!("uses {RDMA}, which")),
        (
            on_a_gpu("pinned").node_selector(NEW_NODE_LABEL, "false").job(),
            "has a node selector that".into(),
        ),
        (on_a_gpu("averse").pod_spec_with(affinity).job(), "has a node selector that".into()),
        (work("ray").head_and_gpu_workers(2), "has the pod set head, of which".into()),
        (
            on_a_gpu("arm").node_selector(&stale[0], "true").job(),
            format!("selects nodes by the stale label {}", stale[0]),
        ),
        (
            on_a_gpu("amd").node_selector(&stale[1], "true").job(),
            format!("selects nodes by the stale label {}", stale[1]),
        ),
        (
            on_a_gpu("windows").node_selector(&stale[2], "true").job(),
            format!("selects nodes by the stale label {}", stale[2]),
        ),
    ];
    let fits = work("fits").request(GPU, 4).node_selector(NEW_NODE_LABEL, "true").job();
    cases
        .iter()
        .map(|(work, _)| work)
        .chain([&fits])
        .for_each(|work| cluster.wait_until_runs_in(work, &old));

    assert_held_back(&cluster, &old, "cannot-move", "SWEEP_BUSY=handover");

    let run = cluster.moving().run();
    let reason = text(&run.report["holds"][0]["reason"]);
    let sentence = |work| {
        format!("Workload team-0/{} ", text(&cluster.workloads_of(work)[0]["metadata"]["name"]))
    };
    for (work, obstacle) in &cases {
        assert!(reason.contains(&(sentence(work) + obstacle)), "{obstacle} in {reason}");
    }
    assert!(reason.starts_with("Workload ") && !reason.contains(&sentence(&fits)), "{reason}");
    assert!(run.stdout.lines().count() < 50, "{run}");
    cluster.sweep().run().assert_outcome("clean");
    assert!(cases.iter().all(|(work, _)| cluster.runs_in(work).as_ref() == Some(&old.queue.name)));
}

#[test]
fn a_successor_that_can_borrow_may_be_too_small_itself() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    let lender = cluster.user_queue("lender").cohort("shared").create();
    let new = cluster.successor_pool().borrowing_from(&lender).quota(1).create();
    let job = cluster.work(&old.local_queues[0], "big").request("cpu", 8).job();
    cluster.wait_until_runs_in(&job, &old);

    cluster.moving().run().assert_outcome("clean");

    cluster.wait_until_runs_in(&job, &new);
}
