//! What one phase does to the next is known before the first write.

use super::{pausing, with_mode};
use crate::scenario::*;

const MARK: &str =
    "{resource: configmaps, match: ^old, patch: {metadata: {labels: {retired: 'true'}}}}";
const DELETE: &str = "{resource: configmaps, labels: retired=true}";

fn owner_and_child(cluster: &Cluster) -> (Id, Id) {
    let owner = cluster.create(retired(app("Service", "shop", "owner", json!({}))));
    let child = cluster.create_controlled_by(&owner, retired(config_map("shop", "child")));
    cluster.wait_for_garbage_collector();
    (owner, child)
}

#[test]
fn the_preview_shows_each_field_and_that_the_server_has_not_judged() {
    let cluster = Cluster::lease();
    with_mode(&cluster, "settings", "active");
    let reader = cluster.user(&[rule("", &["configmaps"], &["list"])]);

    let preview = cluster.sweep().plan(pausing()).as_user(&reader).arg("--dry-run").run();

    preview.assert_outcome("dry-run").assert_warns("the server has not judged the patches");
    preview.assert_says(r#"shop/settings: data.mode would change to "paused""#);
}

#[test]
fn a_patch_can_hand_an_object_to_an_earlier_phase() {
    let cluster = Cluster::lease();
    let object = cluster.create(config_map("shop", "old"));

    let run = cluster.preview_and_run(&version_2(&format!("phases: [{DELETE}, {MARK}]")));

    assert_eq!(run.assert_outcome("clean").reported(&object)["result"], "deleted");
}

#[test]
fn a_keep_marker_comes_too_late_for_the_child_of_a_deleted_owner() {
    let cluster = Cluster::lease();
    let (owner, child) = owner_and_child(&cluster);

    let run = cluster.preview_and_run(&version_2(
        "phases:
  - {resource: services, labels: retired=true}
  - {resource: configmaps, names: [child], patch: {metadata: {annotations: {helm.sh/resource-policy: keep}}}}",
    ));

    assert_eq!(run.assert_outcome("clean").reported(&owner)["result"], "deleted");
    wait_until("the child is collected", || !cluster.exists(&child));
}

#[test]
fn a_child_that_loses_its_owner_loses_its_exception() {
    let cluster = Cluster::lease();
    let (_, child) = owner_and_child(&cluster);

    let run = cluster.preview_and_run(&version_2(
        "phases:
  - {resource: services, labels: retired=true, propagation: Orphan}
  - {resource: configmaps, labels: retired=true, except: {fields: {'metadata.ownerReferences[].kind': Service}}}",
    ));

    assert_eq!(run.assert_outcome("clean").reported(&child)["result"], "deleted");
}

#[test]
fn what_only_a_deleted_namespace_held_goes_too() {
    let cluster = Cluster::with_controllers();
    let role = cluster.create(json!({"kind": "ClusterRole", "metadata": {"name": "old"}}));
    cluster.create(json!({
        "kind": "RoleBinding",
        "metadata": {"namespace": "old", "name": "user"},
        "roleRef": {"kind": "ClusterRole", "name": "old"},
    }));

    let run = cluster.preview_and_run(&version_2(
        "phases:
  - {resource: namespaces, names: [old], allow: [namespaces]}
  - {resource: clusterroles.rbac.authorization.k8s.io, names: [old]}",
    ));

    assert_eq!(run.assert_outcome("clean").reported(&role)["result"], "deleted");
}

#[test]
fn the_limit_and_the_permissions_count_what_a_patch_will_mark() {
    let cluster = Cluster::lease();
    cluster.create_all((0..3).map(|n| config_map("shop", &format!("old-{n}"))));
    let sweep = || cluster.sweep().plan(unguarded(&format!("phases: [{MARK}, {DELETE}]")));
    let patcher = cluster.user(&[rule("", &["configmaps"], &["list", "patch", "create"])]);

    let preview = sweep().env("SWEEP_MAX_DELETES", "1").arg("--dry-run").run();
    let limited = sweep().env("SWEEP_MAX_DELETES", "1").run();
    let denied = sweep().as_user(&patcher).run();

    preview.assert_warns("a real run would be refused: 3 objects");
    limited.assert_outcome("failed").assert_no_writes().assert_says("3 objects would be deleted");
    denied.assert_outcome("failed").assert_no_writes().assert_says("delete configmaps");
}

#[test]
fn a_patch_can_hand_a_busy_pool_to_the_drain() {
    let cluster = upgraded_with_kueue();
    let pool = cluster.old_pool(0).create();
    let job = cluster.running_job(&pool, "train");
    let plan = version_2(&format!(
        "phases:
  - {{resource: clusterqueues.{KUEUE}, match: ^gpustack, patch: {{metadata: {{labels: {{retired: 'true'}}}}}}}}
  - {{resource: localqueues.{KUEUE}, nameFrom: spec.clusterQueue, match: ^gpustack}}
  - {{resource: clusterqueues.{KUEUE}, labels: retired=true, drain: kueue, allow: [controlled]}}"
    ));

    let preview = cluster.evicting().plan(&plan).arg("--dry-run").run();
    let run = cluster.evicting().plan(&plan).run();

    preview.assert_work(&job, "would-evict");
    run.assert_outcome("clean").assert_foretold_by(&preview).assert_work(&job, "evicted");
}

#[test]
fn a_handover_is_foreseen_beside_a_patch() {
    let cluster = upgraded_with_kueue();
    cluster.running_job(&cluster.old_pool(0).create(), "train");
    cluster.successor_pool().create();
    cluster.create(config_map("shop", "old"));
    let shipped = project_file("chart-hook/plans/gpustack-v0.5.yaml");
    let plan = shipped.replace("\nphases:\n", &format!("\nphases:\n  - {MARK}\n"));
    let sweep = || cluster.sweep().plan(&plan);

    let preview = sweep().arg("--dry-run").run();
    let run = sweep().run();

    run.assert_outcome("clean").assert_foretold_by(&preview).assert_says("1 patched, 2 kept");
}

#[test]
fn the_log_counts_each_kind_and_each_sort_of_write() {
    let cluster = Cluster::lease();
    with_mode(&cluster, "settings", "active");
    let patched = cluster.sweep().plan(pausing()).run();
    assert!(!patched.assert_says("1 object to patch").stderr.contains("to remove"), "{patched}");

    let mut account =
        json!({"kind": "ServiceAccount", "metadata": {"namespace": "shop", "name": "old"}});
    cluster.create(json!({"kind": "ClusterRole", "metadata": {"name": "old"}}));
    account["metadata"]["annotations"] = json!({"role": "old"});
    cluster.create(account);
    let run = cluster.sweep().plan(unguarded(
        "phases:
  - {resource: clusterroles.rbac.authorization.k8s.io, names: [old]}
  - {resource: serviceaccounts, names: [old]}
references:
  - {from: serviceaccounts, to: clusterroles.rbac.authorization.k8s.io, paths: [metadata.annotations.role]}
  - {from: clusterroles.rbac.authorization.k8s.io, to: serviceaccounts, paths: [metadata.name]}",
    )).run();

    run.assert_outcome("clean").assert_says("deleting 1 ClusterRole, 1 ServiceAccount");
}
