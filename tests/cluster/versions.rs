//! Clusters with other releases of Kueue, or none, and a group of which one version is dead.

use http::Method;

use crate::scenario::*;

#[test]
fn kueue_0_12_has_other_versions_and_field_names() {
    let cluster = Cluster::dedicated(Crds::Kueue012);
    cluster.upgraded_worker();
    let [free, named, parent] = [0, 1, 2].map(|n| cluster.old_pool(n).create());
    cluster.user_queue("mine").cohort_of(&named).create();
    let parent = parent.cohort.unwrap();
    cluster.create(
        json!({"kind": "Cohort", "metadata": {"name": "child"}, "spec": {"parent": parent.name}}),
    );

    let run = cluster.sweep().run();

    run.assert_outcome("residue").assert_stays(named.cohort.as_ref().unwrap(), "residue", "in-use");
    run.assert_stays(&parent, "residue", "in-use");
    cluster.assert_gone(&free);
}

#[test]
fn the_cohort_crd_may_be_missing() {
    let cluster = Cluster::dedicated(Crds::NoCohort);
    cluster.upgraded_worker();
    let pool = cluster.old_pool(0).create();

    cluster.sweep().run().assert_outcome("clean");

    cluster.assert_gone(&pool);
}

#[test]
fn without_kueue_there_is_nothing_to_do() {
    let cluster = Cluster::dedicated(Crds::NoKueue);

    cluster
        .sweep()
        .run()
        .assert_outcome("clean")
        .assert_no_writes()
        .assert_says("does not serve the API group kueue.x-k8s.io");
}

#[test]
fn a_list_that_fails_in_conversion_is_not_an_empty_list() {
    let cluster = Cluster::dedicated(Crds::Kueue018);
    cluster.upgraded_worker();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");
    cluster.break_conversion("Workload");

    let run = cluster.evicting().env("SWEEP_TIMEOUT", "20s").run();

    run.assert_outcome("failed")
        .assert_no_writes()
        .assert_says("could not list workloads")
        .assert_says("conversion webhook");
}

/// As GPUStack's group is after a teardown: a CRD at v1alpha1, and an APIService at v1 whose
/// Service is gone. Returns a retired object of that CRD.
fn with_a_dead_version() -> (Cluster, Id) {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.define_kind("worker.gpustack.ai/v1alpha1", "Instance", "instances", "Namespaced");
    let metadata = json!({"namespace": "shop", "name": "old"});
    let old = cluster.create(retired(json!({"kind": "Instance", "metadata": metadata})));
    cluster.create(json!({
        "kind": "APIService",
        "metadata": {"name": "v1.worker.gpustack.ai"},
        "spec": {
            "group": "worker.gpustack.ai",
            "version": "v1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": {"namespace": "default", "name": "missing"},
        },
    }));
    wait_until("the dead version is the preferred one", || {
        let group = cluster.request(Method::GET, "/apis/worker.gpustack.ai", None);
        group.is_ok_and(|group| group["preferredVersion"]["version"] == "v1")
    });
    (cluster, old)
}

#[test]
fn a_crd_is_swept_beside_a_dead_version_of_its_group() {
    let (cluster, old) = with_a_dead_version();
    let plan = version_2(&retired_phases("shop", &["instances.worker.gpustack.ai"]))
        + "  - resource: customresourcedefinitions.apiextensions.k8s.io
    names: [instances.worker.gpustack.ai]
    allow: [customresourcedefinitions]";

    let run = cluster.preview_and_run(&plan);

    let definition = Id::new("CustomResourceDefinition", "instances.worker.gpustack.ai");
    run.assert_outcome("clean").assert_deleted_in_order(&[&old, &definition]);
}

#[test]
fn a_kind_that_only_a_dead_version_may_have_does_not_count_as_empty() {
    let (cluster, _) = with_a_dead_version();
    let plan = "phases: [{resource: devices.worker.gpustack.ai, match: ^old, optional: true}]";

    let run = cluster.sweep().plan(version_2(plan)).env("SWEEP_TIMEOUT", "20s").run();

    run.assert_outcome("failed").assert_says("could not discover /apis/worker.gpustack.ai/v1:");
}

#[test]
fn a_version_that_only_fails_for_a_while_is_not_passed_over() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let failures = std::sync::atomic::AtomicUsize::new(0);
    let proxy = cluster.proxy(move |seen, _| {
        let is_preferred = seen.path == "/apis/kueue.x-k8s.io/v1beta2";
        match is_preferred && failures.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 10 {
            true => Action::status(503, "service unavailable"),
            false => Action::Pass,
        }
    });

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("clean");
    assert!(run.requests.iter().all(|request| !request.uri.contains("/v1beta1")), "{run}");
    cluster.assert_gone(&pool);
}
