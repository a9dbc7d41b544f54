//! The guard `in-use`, which knows how Kubernetes' own kinds use each other.

use crate::scenario::*;

impl Cluster {
    /// Creates a CRD whose objects take any field, and waits until they can be listed.
    pub fn define_kind(&self, api_version: &str, kind: &str, plural: &str, scope: &str) -> Id {
        let (group, version) = api_version.split_once('/').unwrap();
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        let definition = self.create(json!({
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}},
            "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
        }));
        wait_until("the kind can be listed", || {
            let path = self.served(kind).map(|served| served.collection_path(""));
            path.is_some_and(|path| self.request(http::Method::GET, &path, None).is_ok())
        });
        definition
    }
}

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

    cluster.preview_and_run(&unguarded(phases)).assert_outcome("clean");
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

fn named(kind: &str, namespace: &str, name: &str, mut object: Value) -> Value {
    object["kind"] = json!(kind);
    object["metadata"] = json!({"namespace": namespace, "name": name});
    object
}

/// Makes a retired object of each name, and sweeps the kind. Only the one called `unused` may go.
#[track_caller]
fn assert_only_the_unused_goes(cluster: &Cluster, resource: &str, sample: Value, used: &[&str]) {
    let create = |name: &str| {
        let mut object = retired(sample.clone());
        object["metadata"]["name"] = json!(name);
        cluster.create(object)
    };
    let (used, unused): (Vec<_>, _) =
        (used.iter().copied().map(create).collect(), create("unused"));
    let phases = format!("phases: [{{resource: {resource}, labels: retired=true, backup: false}}]");

    let run = cluster.preview_and_run(&version_2(&phases));

    run.assert_outcome("residue");
    let residue = items(&run.report["objects"]).iter().filter(|entry| entry["cause"] == "in-use");
    assert_eq!(residue.count(), used.len(), "{run}");
    assert!(used.iter().all(|id| cluster.exists(id)) && !cluster.exists(&unused), "{run}");

    cluster.preview_and_run(&unguarded(&phases)).assert_outcome("clean");
    assert!(!used.iter().any(|id| cluster.exists(id)));
}

fn policy_binding(parameter: &str) -> Value {
    let parameter =
        json!({"name": parameter, "namespace": "shop", "parameterNotFoundAction": "Deny"});
    let spec =
        json!({"policyName": "limits", "validationActions": ["Deny"], "paramRef": parameter});
    named("ValidatingAdmissionPolicyBinding", "", "limits", json!({"spec": spec}))
}

#[test]
fn a_crd_uses_the_service_of_its_conversion_webhook() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let definition = cluster.define_kind("shop.example.com/v1", "Cart", "carts", "Namespaced");
    let service = json!({"namespace": "shop", "name": "converter"});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
    let conversion = json!({"strategy": "Webhook", "webhook": webhook});
    cluster.patch(&definition, json!({"spec": {"conversion": conversion}}));

    let sample = app("Service", "shop", "", json!({}));
    assert_only_the_unused_goes(&cluster, "services", sample, &["converter"]);
}

#[test]
fn a_policy_binding_and_an_ingress_class_use_their_parameters() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.create(policy_binding("limits"));
    let parameters =
        json!({"kind": "ConfigMap", "scope": "Namespace", "namespace": "shop", "name": "routes"});
    let spec = json!({"controller": "example.com/ingress", "parameters": parameters});
    cluster.create(named("IngressClass", "", "public", json!({"spec": spec})));

    assert_only_the_unused_goes(
        &cluster,
        "configmaps",
        config_map("shop", ""),
        &["limits", "routes"],
    );
}

#[test]
fn a_csi_volume_and_a_storage_class_use_their_secrets() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let secret = json!({"namespace": "shop", "name": "of-volume"});
    let csi = json!({"driver": "example.com", "volumeHandle": "a", "nodeStageSecretRef": secret});
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": csi});
    cluster.create(named("PersistentVolume", "", "data", json!({"spec": spec})));
    let parameters = json!({
        "csi.storage.k8s.io/provisioner-secret-name": "of-class",
        "csi.storage.k8s.io/provisioner-secret-namespace": "shop",
    });
    let class = json!({"provisioner": "example.com", "parameters": parameters});
    cluster.create(named("StorageClass", "", "fast", class));

    let sample = named("Secret", "shop", "", json!({}));
    assert_only_the_unused_goes(&cluster, "secrets", sample, &["of-volume", "of-class"]);
}

#[test]
fn a_deployment_uses_its_device_claim_template_which_uses_its_class() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let mut trainer = app("Deployment", "shop", "trainer", json!({}));
    trainer["spec"]["template"]["spec"]["resourceClaims"] =
        json!([{"name": "gpu", "resourceClaimTemplateName": "used"}]);
    cluster.create(trainer);
    let [used, unused] = ["used", "unused"].map(|name| {
        let requests = json!([{"name": "gpu", "exactly": {"deviceClassName": name}}]);
        let template = json!({"spec": {"spec": {"devices": {"requests": requests}}}});
        [
            named("ResourceClaimTemplate", "shop", name, template),
            named("DeviceClass", "", name, json!({"spec": {}})),
        ]
        .map(|object| cluster.create(retired(object)))
    });

    let run = cluster.preview_and_run(&version_2(
        "phases:
  - {resource: deviceclasses.resource.k8s.io, labels: retired=true}
  - {resource: resourceclaimtemplates.resource.k8s.io, labels: retired=true}",
    ));

    run.assert_outcome("residue").assert_stays(&used[0], "residue", "in-use");
    assert!(used.iter().all(|id| cluster.exists(id)), "{run}");
    assert!(!unused.iter().any(|id| cluster.exists(id)), "{run}");
}

#[test]
fn a_flavor_uses_its_topology() {
    let cluster = Cluster::dedicated(Crds::Kueue018);
    cluster.define_kind("kueue.x-k8s.io/v1beta2", "Topology", "topologies", "Cluster");
    cluster.create(named("ResourceFlavor", "", "gpu", json!({"spec": {"topologyName": "racks"}})));

    let sample = named("Topology", "", "", json!({}));
    assert_only_the_unused_goes(&cluster, "topologies.kueue.x-k8s.io", sample, &["racks"]);
}

#[test]
fn unfinished_work_uses_its_local_queue_unless_the_plan_drains() {
    let cluster = Cluster::lease();
    let [pending, admitted, finished] = [0, 1, 2].map(|n| cluster.old_pool(n).create());
    cluster.pending_workload(&pending, "waiting");
    cluster.admitted_workload(&admitted, "running");
    cluster.finish(&cluster.admitted_workload(&finished, "done"));
    let local_queues = "allow: [controlled]\nphases:\n  - {resource: localqueues.kueue.x-k8s.io, match: ^gpustack-}\n";

    let run = cluster.preview_and_run(&version_2(local_queues));

    run.assert_outcome("residue").assert_deleted_in_order(&[&finished.local_queues[0]]);
    run.assert_stays(&pending.local_queues[0], "residue", "in-use");
    run.assert_stays(&admitted.local_queues[0], "residue", "in-use");

    let with_a_drain = format!(
        "{}  - {{resource: clusterqueues.kueue.x-k8s.io, names: [{}], drain: kueue}}",
        local_queues
            .replace("match: ^gpustack-", &format!("names: [{}]", pending.local_queues[0].name)),
        pending.queue.name,
    );

    let run = cluster.preview_and_run(&version_2(&with_a_drain));

    run.assert_outcome("clean")
        .assert_deleted_in_order(&[&pending.local_queues[0], &pending.queue]);
}

#[test]
fn volumes_pods_and_classes_use_their_csi_driver() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.create(crate::data::volume("disk", "Retain"));
    cluster.create(named("StorageClass", "", "fast", json!({"provisioner": "of-a-class"})));
    let mut pod = cluster.pod_manifest("shop", "web");
    pod["spec"]["volumes"] = json!([{"name": "keys", "csi": {"driver": "of-a-pod"}}]);
    cluster.create(pod);

    let driver = named("CSIDriver", "", "", json!({"spec": {}}));
    let used = ["disks.example.com", "of-a-class", "of-a-pod"];
    assert_only_the_unused_goes(&cluster, "csidrivers.storage.k8s.io", driver, &used);
}

#[test]
fn a_namespaces_admin_must_say_that_cluster_wide_users_do_not_count() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.create(policy_binding("limits"));
    let [old, mounted] =
        ["limits", "mounted"].map(|name| cluster.create(retired(config_map("shop", name))));
    cluster.create(mounting(cluster.pod_manifest("shop", "web"), &mounted));
    let user = cluster.user(&[]);
    user.grant_in("shop", &[rule("*", &["*"], &["*"])]);
    let phases = retired_phases(
        "shop",
        &["configmaps", "services", "serviceaccounts", "persistentvolumeclaims"],
    );
    let as_the_admin = |plan: &str| cluster.sweep().plan(plan).as_user(&user).namespace("shop");

    as_the_admin(&version_2(&phases)).run().assert_outcome("failed").assert_no_writes().assert_says(
        "list customresourcedefinitions.apiextensions.k8s.io (or `allow: [cluster-wide-users]`)",
    );

    let confined = version_2(&format!("allow: [cluster-wide-users]\n{phases}"));
    let (check, run) =
        (as_the_admin(&confined).arg("--check").run(), as_the_admin(&confined).run());

    let mut needs = check.assert_exit(0).stdout.lines().skip(1);
    assert!(needs.all(|permission| permission.contains(" in ")), "{check}");
    run.assert_deleted_in_order(&[&old]).assert_stays(&mounted, "residue", "in-use");
    assert!(run.requests.iter().all(|request| request.code != 403), "{run}");
}
