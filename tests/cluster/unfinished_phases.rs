//! Objects that are slow to go: how long they are waited for, and the guard `unfinished-phase`.

use crate::scenario::*;

const GUARD: &str = "unfinished-phase";

/// A custom resource with its operator's finalizer, and that operator.
fn resource_and_operator(cluster: &Cluster) -> (Id, Id) {
    let metadata = json!({"namespace": "shop", "name": "orders", "finalizers": [FOREIGN]});
    let resource = cluster.create(retired(json!({"kind": "PodGroup", "metadata": metadata})));
    (resource, cluster.create(retired(app("Deployment", "shop", "operator", json!({})))))
}

fn phases() -> String {
    retired_phases("shop", &["podgroups.scheduling.run.ai", "deployments.apps"])
}

fn with_short_waits<'a>(cluster: &'a Cluster, plan: &str) -> product::Sweep<'a> {
    cluster.sweep().plan(plan).env("SWEEP_FINALIZER_GRACE", "1s").env("SWEEP_DRAIN_TIMEOUT", "1s")
}

#[test]
fn an_operator_stays_while_its_resource_is_stuck() {
    let cluster = Cluster::lease();
    let (resource, operator) = resource_and_operator(&cluster);
    let plan = version_2(&phases());

    // No preview can know whether a finalizer will be released.
    with_short_waits(&cluster, &plan).arg("--dry-run").run().assert_warns(FOREIGN);
    // The second run finds the resource Terminating already.
    for _ in 0..2 {
        let run = with_short_waits(&cluster, &plan).run();

        run.assert_outcome("residue").assert_stays(&resource, "residue", "finalizer");
        run.assert_stays(&operator, "residue", GUARD);
        run.assert_remedy(GUARD, "allow: [unfinished-phase]");
        run.assert_remedy("finalizer", "SWEEP_DRAIN_TIMEOUT");
        assert!(cluster.exists(&operator));
    }

    cluster.set_finalizers(&resource, &[]);
    cluster.preview_and_run(&plan).assert_outcome("clean").assert_deleted_in_order(&[&operator]);
}

#[test]
fn an_operator_stays_if_its_resource_refused_the_delete() {
    let cluster = Cluster::lease();
    let (resource, operator) = resource_and_operator(&cluster);
    let proxy = cluster.proxy(|seen, _| match seen.is("delete", "podgroups") {
        true => Action::status(422, "orders are still open"),
        false => Action::Pass,
    });

    let run = cluster.sweep().via(&proxy).plan(version_2(&phases())).run();

    run.assert_outcome("residue").assert_stays(&resource, "residue", "write-failed");
    run.assert_stays(&operator, "residue", GUARD).assert_untouched(&[operator]);
}

#[test]
fn the_word_in_the_later_phase_or_at_the_top_lifts_the_guard() {
    let in_the_phase = phases().replace("apps,", "apps, allow: [unfinished-phase],");
    let at_the_top = format!("allow: [unfinished-phase]\n{}", phases());
    for plan in [version_2(&in_the_phase), version_2(&at_the_top)] {
        let cluster = Cluster::lease();
        let (resource, operator) = resource_and_operator(&cluster);

        let run = with_short_waits(&cluster, &plan).run();

        run.assert_outcome("residue").assert_stays(&resource, "residue", "finalizer");
        assert!(!cluster.exists(&operator), "{run}");
    }
}

#[test]
fn an_object_that_is_only_held_does_not_stop_later_phases() {
    let cluster = Cluster::lease();
    let used = cluster.create(retired(config_map("shop", "used")));
    cluster.create(mounting(cluster.pod_manifest("shop", "live"), &used));
    let later = cluster.create(retired(app("Service", "shop", "web", json!({}))));

    let run =
        cluster.preview_and_run(&version_2(&retired_phases("shop", &["configmaps", "services"])));

    run.assert_stays(&used, "residue", "in-use").assert_deleted_in_order(&[&later]);
}

#[test]
fn an_operator_may_take_longer_than_the_grace_to_release_its_finalizer() {
    let cluster = Cluster::lease();
    let (resource, operator) = resource_and_operator(&cluster);
    let sweep = || cluster.sweep().plan(version_2(&phases())).env("SWEEP_FINALIZER_GRACE", "1s");
    let preview = sweep().arg("--dry-run").run();

    let running = sweep().spawn();
    cluster.outlast_the_grace(&resource);
    assert!(cluster.exists(&operator));
    cluster.set_finalizers(&resource, &[]);

    let run = running.wait();
    run.assert_outcome("clean").assert_foretold_by(&preview);
    run.assert_deleted_in_order(&[&resource, &operator]);
}

const FOREGROUND: &str =
    "phases: [{resource: deployments.apps, labels: retired=true, propagation: Foreground}]";

/// A Deployment and its Pod. The Pod is on a node with no kubelet, so it never ends by itself.
fn slow_to_stop(cluster: &Cluster) -> (Id, Id) {
    let deployment = cluster.create(retired(app("Deployment", "shop", "web", json!({}))));
    let replica_set =
        cluster.create_controlled_by(&deployment, app("ReplicaSet", "shop", "web-1", json!({})));
    let mut pod = cluster.pod_manifest("shop", "web-1-a");
    pod["spec"]["nodeName"] = json!("node");
    let pod = cluster.create_controlled_by(&replica_set, pod);
    // A foreground delete waits only for the children that the garbage collector has seen.
    cluster.wait_for_garbage_collector();
    (deployment, pod)
}

#[test]
fn a_pod_may_take_longer_than_the_grace_to_stop() {
    let cluster = Cluster::lease();
    let (deployment, pod) = slow_to_stop(&cluster);
    let sweep = || cluster.sweep().plan(version_2(FOREGROUND)).env("SWEEP_FINALIZER_GRACE", "1s");
    let preview = sweep().arg("--dry-run").run();

    let running = sweep().spawn();
    cluster.outlast_the_grace(&pod);
    cluster.kubectl(&["delete", "pod", "--namespace=shop", &pod.name, "--force"], "");

    running.wait().assert_outcome("clean").assert_foretold_by(&preview);
    assert!(!cluster.exists(&deployment));
}

#[test]
fn the_remedy_names_the_setting_that_ended_the_wait() {
    let cluster = Cluster::lease();
    let (deployment, _) = slow_to_stop(&cluster);

    let run = cluster.sweep().plan(version_2(FOREGROUND)).env("SWEEP_DRAIN_TIMEOUT", "1s").run();

    run.assert_outcome("residue").assert_stays(&deployment, "residue", "finalizer");
    run.assert_remedy("finalizer", "SWEEP_DRAIN_TIMEOUT");
}
