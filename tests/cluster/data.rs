//! The guard `data`, and what the guards do when they may not look.

use crate::contents::{
    allowing_data, bound, claim, deleting, deleting_carts_crd, pod_group, pod_groups, with_carts,
};
use crate::scenario::*;

const SNAPSHOTS: &str = "snapshot.storage.k8s.io";

pub fn volume(name: &str, policy: &str) -> Value {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": policy,
        "csi": {"driver": "disks.example.com", "volumeHandle": name},
    });
    json!({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
}

fn claim_on(volume: &str) -> Value {
    let mut claim = claim(volume);
    claim["spec"]["volumeName"] = json!(volume);
    claim
}

fn was_deleted(cluster: &Cluster, id: &Id) -> bool {
    !cluster.exists(id) || cluster.get(id)["metadata"]["deletionTimestamp"].is_string()
}

#[test]
fn a_claim_or_a_volume_goes_only_if_its_data_is_retained() {
    let cluster = Cluster::with_controllers();
    let volumes = [("deleted", "Delete"), ("retained", "Retain"), ("spare", "Delete")]
        .map(|(name, policy)| cluster.create(retired(volume(name, policy))));
    let claims =
        ["deleted", "retained", "unknown"].map(|name| cluster.create(retired(claim_on(name))));
    let pending = cluster.create(retired(claim("pending")));
    let phases = "phases: [{resource: persistentvolumeclaims, labels: retired=true}, {resource: persistentvolumes, labels: retired=true}]
finalizers: [kubernetes.io/pvc-protection, kubernetes.io/pv-protection]";
    let sweep = |plan: String| cluster.sweep().plan(plan).env("SWEEP_FINALIZER_GRACE", "0");

    let preview = sweep(version_2(phases)).arg("--dry-run").run();
    let run = sweep(version_2(phases)).run();

    run.assert_outcome("residue")
        .assert_foretold_by(&preview)
        .assert_remedy("data", "allow: [data]");
    for id in [&claims[0], &claims[2], &volumes[0], &volumes[2]] {
        run.assert_stays(id, "residue", "data");
    }
    assert!([&claims[1], &volumes[1], &pending].iter().all(|id| !cluster.exists(id)), "{run}");

    sweep(allowing_data(phases)).run().assert_outcome("clean");
    assert!(claims.iter().chain(&volumes).all(|id| !cluster.exists(id)));
}

#[test]
fn a_snapshot_goes_only_if_its_content_is_retained_and_keeps_its_namespace() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let version = format!("{SNAPSHOTS}/v1");
    cluster.define_kind(&version, "VolumeSnapshot", "volumesnapshots", "Namespaced");
    cluster.define_kind(&version, "VolumeSnapshotContent", "volumesnapshotcontents", "Cluster");
    let [deleted, retained] = ["Delete", "Retain"].map(|policy| {
        let name = policy.to_lowercase();
        cluster.create(json!({"kind": "VolumeSnapshotContent", "metadata": {"name": name}, "spec": {"deletionPolicy": policy}}));
        let status = json!({"boundVolumeSnapshotContentName": name});
        cluster.create(retired(json!({"kind": "VolumeSnapshot", "metadata": {"namespace": "shop", "name": name}, "status": status})))
    });

    let run = cluster.preview_and_run(&version_2(&retired_phases(
        "shop",
        &[&format!("volumesnapshots.{SNAPSHOTS}")],
    )));

    run.assert_stays(&deleted, "residue", "data").assert_deleted_in_order(&[&retained]);

    let run = cluster.preview_and_run(&version_2(&deleting("namespaces", "", "shop")));

    run.assert_stays(&Id::new("Namespace", "shop"), "residue", "data").assert_no_writes();
}

#[test]
fn an_owner_or_a_namespace_that_would_take_a_bound_claim_along_is_residue() {
    let cluster = Cluster::lease();
    let direct = cluster.create(retired(app("Deployment", "shop", "direct", json!({}))));
    cluster.create_controlled_by(&direct, bound(claim("of-direct")));
    let far = cluster.create(retired(config_map("shop", "far")));
    let between =
        cluster.create_controlled_by(&far, app("Deployment", "shop", "between", json!({})));
    let replicas =
        cluster.create_controlled_by(&between, app("ReplicaSet", "shop", "replicas", json!({})));
    let pod = cluster.create_controlled_by(&replicas, cluster.pod_manifest("shop", "pod"));
    cluster.create_controlled_by(&pod, bound(claim("deep")));

    for (phases, owner) in [
        (retired_phases("shop", &["deployments.apps"]), &direct),
        (format!("allow: [in-use]\n{}", retired_phases("shop", &["configmaps"])), &far),
        (deleting("namespaces", "", "shop"), &Id::new("Namespace", "shop")),
    ] {
        let run = cluster.preview_and_run(&version_2(&phases));

        run.assert_outcome("residue").assert_stays(owner, "residue", "data").assert_no_writes();
        assert_eq!(run.report["holds"][0]["holder"]["resource"], "persistentvolumeclaims", "{run}");
    }
}

#[test]
fn a_keep_marker_on_the_claim_keeps_a_deployment_that_owns_it() {
    let cluster = Cluster::lease();
    let owner = cluster.create(retired(app("Deployment", "shop", "db", json!({}))));
    cluster.keep(&cluster.create_controlled_by(&owner, bound(claim("data"))));

    let run = cluster.preview_and_run(&version_2(&retired_phases("shop", &["deployments.apps"])));

    run.assert_outcome("clean").assert_stays(&owner, "kept", "keep-marker").assert_no_writes();
}

#[test]
fn an_ephemeral_claim_an_unbound_one_and_an_orphaning_delete_hold_nothing() {
    let cluster = Cluster::lease();
    let owner = cluster.create(pod_group("orders"));
    let pod = cluster.create_controlled_by(&owner, cluster.pod_manifest("shop", "pod"));
    cluster.create_controlled_by(&pod, bound(claim("pod-scratch")));
    cluster.create_controlled_by(&owner, claim("pending"));

    cluster.preview_and_run(&version_2(&pod_groups())).assert_outcome("clean");

    let owner = cluster.create(pod_group("billing"));
    let spared = cluster.create_controlled_by(&owner, bound(claim("data")));
    let orphaning = pod_groups().replace("true}", "true, propagation: Orphan}");

    cluster.preview_and_run(&version_2(&orphaning)).assert_outcome("clean");
    assert!(!cluster.exists(&owner) && !was_deleted(&cluster, &spared));
}

#[test]
fn a_claim_that_is_bound_after_the_backup_still_holds_its_owner() {
    let cluster = Cluster::lease();
    let owner = cluster.create(pod_group("orders"));
    let data = cluster.create_controlled_by(&owner, claim("data"));
    let proxy = cluster.proxy_once(
        |seen| seen.is("create", "secrets"),
        move |_, cluster| {
            cluster.patch(&data, json!({"spec": {"volumeName": "disk"}}));
            Action::Pass
        },
    );

    let run = cluster.sweep().plan(version_2(&pod_groups())).via(&proxy).run();

    run.assert_outcome("residue").assert_stays(&owner, "residue", "data");
}

#[test]
fn a_crd_goes_only_once_it_has_no_objects_but_orphans() {
    let (cluster, definition, [ours, theirs]) = with_carts();
    let plan = |names: &str| {
        let carts = format!("phases: [{{resource: carts.shop.example.com, names: [{names}]}}, ");
        version_2(&deleting_carts_crd().replace("phases: [", &carts))
    };

    let run = cluster.preview_and_run(&plan("a"));

    run.assert_outcome("clean")
        .assert_stays(&definition, "kept", "has-objects")
        .assert_says("Cart shop/b");
    assert!(!cluster.exists(&ours) && cluster.exists(&theirs));
    let alone = cluster.preview_and_run(&version_2(&deleting_carts_crd()));
    alone
        .assert_outcome("clean")
        .assert_stays(&definition, "kept", "has-objects")
        .assert_no_writes();

    cluster.preview_and_run(&plan("a, b")).assert_outcome("clean");
    assert!(!cluster.exists(&definition));
}

#[test]
fn a_crd_whose_objects_cannot_be_seen_stays() {
    let (cluster, definition, _) = with_carts();
    let mut versions = cluster.get(&definition)["spec"]["versions"].clone();
    versions[0]["served"] = json!(false);
    cluster.patch(&definition, json!({"spec": {"versions": versions}}));
    wait_until("the kind is not served", || {
        cluster.request(http::Method::GET, "/apis/shop.example.com/v1", None).is_err()
    });

    let run = cluster.preview_and_run(&version_2(&deleting_carts_crd()));

    run.assert_outcome("residue").assert_stays(&definition, "residue", "data").assert_no_writes();
}

#[test]
fn a_run_that_may_not_list_a_crds_objects_stops_before_any_write() {
    let (cluster, definition, [kept, _]) = with_carts();
    cluster.keep(&kept);
    let user = cluster.user(&[
        rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["list", "delete"]),
        rule("", &["configmaps", "secrets"], &["create"]),
        rule("", &["persistentvolumeclaims", "pods"], &["list"]),
        rule("apps", &["*"], &["list"]),
        rule("batch", &["*"], &["list"]),
    ]);
    let phases = deleting_carts_crd().replace("names: [carts.shop.example.com]", "match: ^carts");
    let sweep = |plan: &str| cluster.sweep().as_user(&user).plan(version_2(plan));

    let run = sweep(&phases).run();

    run.assert_outcome("failed")
        .assert_no_writes()
        .assert_says("could not list carts.shop.example.com");
    run.assert_says("`allow: [contents, data]`");
    let check = sweep(&phases).arg("--check").run();
    assert!(check.assert_exit(0).stdout.contains("the chart cannot grant"), "{check}");

    sweep(&format!("allow: [contents, data]\n{phases}")).run().assert_outcome("clean");
    assert!(!cluster.exists(&definition));
}
