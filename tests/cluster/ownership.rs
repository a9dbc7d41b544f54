//! Owners and their children, with the controllers that would make the children again.

use crate::scenario::*;

const WORKLOADS: [&str; 3] = ["deployments.apps", "replicasets.apps", "pods"];

/// Starting the controllers is slow, so the cases share a cluster, each in a namespace of its own.
#[test]
fn with_the_real_controllers() {
    let cluster = Cluster::with_controllers();
    cluster.plane().start_controllers("root-ca-certificate-publisher-controller", &[]);

    a_kept_deployment_keeps_its_pods(&cluster, "kept");
    a_deployment_goes_before_its_pods(&cluster, "ordered", version_2);
    a_namespace_goes_after_its_labelled_objects(&cluster, "whole", version_2);
    for kind in ["Deployment", "StatefulSet"] {
        let namespace = |way| format!("{}-{way}", kind.to_lowercase());
        a_config_map_goes_with_the_pods_that_mount_it(
            &cluster,
            &namespace("guard"),
            kind,
            version_2,
        );
        a_config_map_goes_with_the_pods_that_mount_it(
            &cluster,
            &namespace("own"),
            kind,
            |phases| {
                unguarded(phases)
                    + "references: [{from: pods, to: configmaps, paths: ['spec.volumes[].configMap.name']}]"
            },
        );
    }
}

fn wait_for_pod(cluster: &Cluster, namespace: &str) -> Id {
    wait_for("the workload has a Pod", || {
        cluster.list("Pod").iter().map(Id::of).find(|pod| pod.namespace == namespace)
    })
}

fn a_kept_deployment_keeps_its_pods(cluster: &Cluster, namespace: &str) {
    let deployment = cluster.create(retired(app("Deployment", namespace, "web", json!({}))));
    cluster.keep(&deployment);
    let pod = wait_for_pod(cluster, namespace);

    let run = cluster.preview_and_run(&version_2(&retired_phases(namespace, &WORKLOADS)));

    run.assert_outcome("clean").assert_no_writes();
    run.assert_stays(&deployment, "kept", "keep-marker");
    assert_eq!(run.reported(&pod)["result"], "kept");
}

fn a_deployment_goes_before_its_pods(
    cluster: &Cluster,
    namespace: &str,
    version: fn(&str) -> String,
) {
    let deployment = cluster.create(retired(app("Deployment", namespace, "web", json!({}))));
    let pod = wait_for_pod(cluster, namespace);

    let run = cluster.preview_and_run(&version(&retired_phases(namespace, &WORKLOADS)));

    run.assert_outcome("clean");
    assert!(run.deletes()[0].is_about(&deployment), "{run}");
    assert!(!cluster.exists(&deployment) && !cluster.exists(&pod));
}

fn a_config_map_goes_with_the_pods_that_mount_it(
    cluster: &Cluster,
    namespace: &str,
    kind: &str,
    plan: fn(&str) -> String,
) {
    let settings = cluster.create(retired(config_map(namespace, "settings")));
    let workload =
        cluster.create(mounting(retired(app(kind, namespace, "web", json!({}))), &settings));
    let pod = wait_for_pod(cluster, namespace);
    let resource = format!("{}s.apps", kind.to_lowercase());

    let run =
        cluster.preview_and_run(&plan(&retired_phases(namespace, &[&resource, "configmaps"])));

    run.assert_outcome("clean").assert_deleted_in_order(&[&workload, &settings]);
    assert!(!cluster.exists(&pod));
}

fn a_namespace_goes_after_its_labelled_objects(
    cluster: &Cluster,
    name: &str,
    version: fn(&str) -> String,
) {
    let settings = cluster.create(retired(config_map(name, "settings")));
    let authority = Id::namespaced("ConfigMap", name, "kube-root-ca.crt");
    wait_until("the namespace has its certificate", || cluster.exists(&authority));
    let phases = retired_phases(name, &["configmaps"])
        + &format!("  - {{resource: namespaces, names: [{name}], allow: [namespaces]}}");

    let run = cluster.preview_and_run(&version(&phases));

    let namespace = Id::new("Namespace", name);
    run.assert_outcome("clean").assert_deleted_in_order(&[&settings, &namespace]);
    assert!(!cluster.exists(&namespace));
}

#[test]
fn a_foreground_owner_goes_once_its_childs_finalizer_is_stripped() {
    let owner_phase = "{resource: services, labels: retired=true, propagation: Foreground}";
    let child_phase = "{resource: configmaps, labels: retired=true}";
    for version in [unguarded, version_2] {
        for [first, second] in [[owner_phase, child_phase], [child_phase, owner_phase]] {
            let cluster = Cluster::lease();
            let owner = cluster.create(retired(app("Service", "shop", "web", json!({}))));
            let child = cluster.create_controlled_by(&owner, retired(config_map("shop", "child")));
            cluster.set_finalizers(&child, &[FOREIGN]);
            let plan = version(&format!("finalizers: [{FOREIGN}]\nphases: [{first}, {second}]"));
            let sweep = || cluster.sweep().plan(&plan).env("SWEEP_FINALIZER_GRACE", "1s");

            let preview = sweep().arg("--dry-run").run();
            let run = sweep().run();

            run.assert_outcome("clean").assert_foretold_by(&preview);
            assert!(!cluster.exists(&owner) && !cluster.exists(&child));
        }
    }
}

#[test]
fn an_owner_stays_while_something_live_uses_its_child() {
    let cluster = Cluster::lease();
    let owner = cluster.create(retired(app("Service", "shop", "web", json!({}))));
    let child = cluster.create_controlled_by(&owner, retired(config_map("shop", "child")));
    cluster.create(mounting(cluster.pod_manifest("shop", "live"), &child));

    let run =
        cluster.preview_and_run(&version_2(&retired_phases("shop", &["services", "configmaps"])));

    run.assert_outcome("residue").assert_no_writes();
    run.assert_stays(&owner, "residue", "in-use").assert_stays(&child, "residue", "in-use");
}

#[test]
fn an_owner_goes_after_another_orphan_that_uses_its_child() {
    let cluster = Cluster::lease();
    let owner = cluster.create(retired(app("Service", "shop", "web", json!({}))));
    let child = cluster.create_controlled_by(&owner, retired(config_map("shop", "child")));
    let user = cluster.create(retired(mounting(cluster.pod_manifest("shop", "old"), &child)));
    let phases = retired_phases("shop", &["services", "configmaps", "pods"]);

    let run = cluster.preview_and_run(&version_2(&phases));

    run.assert_outcome("clean").assert_deleted_in_order(&[&user, &owner]);
    assert!(!cluster.exists(&child));
}
