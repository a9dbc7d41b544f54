//! The guard `in-use`: version 2 knows how Kubernetes' own kinds use each other.

use crate::scenario::*;

#[test]
fn the_manuals_first_plan_leaves_a_config_map_that_a_pod_takes_a_variable_from() {
    let cluster = Cluster::lease();
    cluster.worker_at("shop", "shop-operator", "v2.0.0", Rollout::Complete);
    let [used, unused] =
        ["shop-cart", "shop-stock"].map(|name| cluster.create(config_map("shop", name)));
    let mut pod = cluster.pod_manifest("shop", "checkout");
    pod["spec"]["containers"][0]["env"] =
        json!([{"name": "A", "valueFrom": {"configMapKeyRef": {"name": used.name, "key": "a"}}}]);
    cluster.create(pod);
    let page = project_file("docs/plans.md");
    let plan = page.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap();
    assert!(!plan.contains("references"));

    let run = cluster.preview_and_run(plan);

    run.assert_outcome("residue").assert_stays(&used, "residue", "in-use");
    run.assert_says("Pod shop/checkout");
    assert_eq!([used, unused].map(|id| cluster.exists(&id)), [true, false]);
}

#[test]
fn a_stateful_set_at_zero_still_uses_its_claims() {
    // Claims outlive a lease.
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut database = app("StatefulSet", "shop", "db", json!({}));
    database["spec"]["replicas"] = json!(0);
    database["spec"]["volumeClaimTemplates"] =
        json!([{"metadata": {"name": "data"}, "spec": spec}]);
    cluster.create(database);
    let claim = |namespace: &str, name: &str| {
        let metadata = json!({"namespace": namespace, "name": name});
        let claim = json!({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec});
        let claim = cluster.create(retired(claim));
        // No controller runs here that would release the claim's protection.
        cluster.set_finalizers(&claim, &[]);
        claim
    };
    let used = [claim("shop", "data-db-0"), claim("shop", "data-db-12")];
    let unused =
        [claim("shop", "data-db-old-0"), claim("shop", "logs-db-0"), claim("other", "data-db-0")];
    let phases = "phases: [{resource: persistentvolumeclaims, labels: retired=true}]";

    let run = cluster.preview_and_run(&version_2(phases));

    run.assert_outcome("residue").assert_untouched(&used);
    for claim in &used {
        run.assert_stays(claim, "residue", "in-use");
    }
    assert!(!unused.iter().any(|claim| cluster.exists(claim)), "{run}");

    cluster.preview_and_run(&version_1(phases)).assert_outcome("clean");
    assert!(!used.iter().any(|claim| cluster.exists(claim)));
}

#[test]
fn a_finished_pod_a_replica_set_at_zero_and_another_namespace_use_nothing() {
    let cluster = Cluster::lease();
    let old = cluster.create(retired(config_map("shop", "old")));
    let finished = cluster.create(mounting(cluster.pod_manifest("shop", "finished"), &old));
    cluster.patch_status(&finished, json!({"phase": "Succeeded"}));
    let mut history = mounting(app("ReplicaSet", "shop", "history", json!({})), &old);
    history["spec"]["replicas"] = json!(0);
    cluster.create(history);
    cluster.create(mounting(cluster.pod_manifest("other", "running"), &old));

    let run = cluster
        .preview_and_run(&version_2("phases: [{resource: configmaps, labels: retired=true}]"));

    run.assert_outcome("clean").assert_deleted_in_order(&[&old]);
}

#[test]
fn a_binding_uses_the_service_accounts_among_its_subjects_in_any_namespace() {
    let cluster = Cluster::lease();
    let [bound, namesake_of_a_user] = ["robot", "alice"].map(|name| {
        let metadata = json!({"namespace": "shop", "name": name});
        cluster.create(retired(json!({"kind": "ServiceAccount", "metadata": metadata})))
    });
    cluster.create(json!({
        "kind": "RoleBinding",
        "metadata": {"namespace": "other", "name": "readers"},
        "roleRef": {"kind": "ClusterRole", "name": "view"},
        "subjects": [
            {"kind": "ServiceAccount", "namespace": "shop", "name": "robot"},
            {"kind": "User", "name": "alice"},
        ],
    }));

    let run = cluster.preview_and_run(&version_2(&retired_phases("shop", &["serviceaccounts"])));

    run.assert_outcome("residue").assert_stays(&bound, "residue", "in-use");
    run.assert_deleted_in_order(&[&namesake_of_a_user]);
}

#[test]
fn a_user_that_is_terminating_is_waited_for() {
    let cluster = Cluster::lease();
    let old = cluster.create(retired(config_map("shop", "old")));
    let user = cluster.create(mounting(cluster.pod_manifest("shop", "leaving"), &old));
    cluster.set_finalizers(&user, &[FOREIGN]);
    cluster.delete(&user);
    let plan = version_2(&retired_phases("shop", &["configmaps"]));
    let preview = cluster.sweep().plan(&plan).arg("--dry-run").run();

    let running = cluster.sweep().plan(&plan).spawn();
    running.wait_for_log("waiting");
    assert!(cluster.exists(&old));
    cluster.set_finalizers(&user, &[]);

    running.wait().assert_outcome("clean").assert_foretold_by(&preview);
    assert!(!cluster.exists(&old));
}
