//! Clusters with other releases of Kueue, or none.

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

    let run = cluster.sweep().env("SWEEP_TIMEOUT", "12s").run();

    run.assert_outcome("failed")
        .assert_no_writes()
        .assert_says("could not list workloads")
        .assert_says("conversion webhook");
}
