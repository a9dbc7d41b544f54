//! A failed hook must not let a Helm rollback delete Kueue's CRDs.

use crate::scenario::*;

const RELEASE: &str = "meta.helm.sh/release-name";

#[test]
fn a_run_that_may_have_orphans_first_marks_the_crds_that_helm_manages() {
    let cluster = Cluster::dedicated(Crds::Default);
    let [queues, flavors, foreign] = [
        "clusterqueues.kueue.x-k8s.io",
        "resourceflavors.kueue.x-k8s.io",
        "queues.scheduling.run.ai",
    ]
    .map(|name| Id::new("CustomResourceDefinition", name));
    [&queues, &foreign].iter().for_each(|crd| cluster.annotate(crd, RELEASE, "gpustack-operator"));
    let take_marks = || {
        [&queues, &flavors, &foreign].map(|crd| {
            let is_marked = cluster.get(crd)["metadata"]["annotations"][KEEP.0] == KEEP.1;
            cluster.patch(crd, json!({"metadata": {"annotations": {KEEP.0: null}}}));
            is_marked
        })
    };

    cluster.sweep().run().assert_outcome("clean").assert_no_writes();

    let old = cluster.old_pool(0).create();
    cluster.sweep().arg("--dry-run").run().assert_outcome("dry-run").assert_no_writes();
    cluster.following_up().run().assert_exit(0).assert_no_writes();

    let at_the_gate = cluster.sweep().spawn();
    at_the_gate.wait_for_log("waiting for the worker");
    assert_eq!(take_marks(), [true, false, false]);
    drop(at_the_gate);

    cluster.upgraded_worker();
    let unreadable = cluster.proxy(|seen, _| match seen.is("list", "localqueues") {
        true => Action::status(400, "the conversion failed"),
        false => Action::Pass,
    });
    cluster.sweep().via(&unreadable).run().assert_outcome("failed");
    assert_eq!(take_marks(), [true, false, false]);

    let refusing = cluster.proxy(|seen, _| match seen.is("patch", "customresourcedefinitions") {
        true => Action::status(400, "denied by a policy"),
        false => Action::Pass,
    });
    cluster
        .sweep()
        .via(&refusing)
        .run()
        .assert_outcome("clean")
        .assert_warns("do not roll the release back");
    cluster.assert_gone(&old);
}
