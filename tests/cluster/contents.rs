//! The guard `contents`, and all else that a delete would take along.

use crate::scenario::*;

pub fn pod_group(name: &str) -> Value {
    retired(json!({"kind": "PodGroup", "metadata": {"namespace": "shop", "name": name}}))
}

pub fn claim(name: &str) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": name}, "spec": spec})
}

pub fn bound(mut claim: Value) -> Value {
    claim["spec"]["volumeName"] = json!("disk");
    claim
}

pub fn pod_groups() -> String {
    retired_phases("shop", &["podgroups.scheduling.run.ai"])
}

pub fn deleting(plural: &str, group: &str, name: &str) -> String {
    let resource = format!("{plural}.{group}");
    let resource = resource.trim_end_matches('.');
    format!("phases: [{{resource: {resource}, names: [{name}], allow: [{plural}]}}]")
}

pub fn deleting_carts_crd() -> String {
    deleting("customresourcedefinitions", "apiextensions.k8s.io", "carts.shop.example.com")
}

/// A plan that lifts the guard `data`.
pub fn allowing_data(phases: &str) -> String {
    version_2(&format!("allow: [data]\n{phases}"))
}

/// A cluster with the CRD of Carts, and two Carts.
pub fn with_carts() -> (Cluster, Id, [Id; 2]) {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let definition = cluster.define_kind("shop.example.com/v1", "Cart", "carts", "Namespaced");
    let cart = |name| json!({"kind": "Cart", "metadata": {"namespace": "shop", "name": name}});
    let carts = ["a", "b"].map(|name| cluster.create(cart(name)));
    (cluster, definition, carts)
}

#[test]
fn a_custom_resource_stays_with_the_kept_claim_that_it_owns_at_any_depth() {
    let cluster = Cluster::lease();
    let [direct, far, free] = ["direct", "far", "free"].map(|name| cluster.create(pod_group(name)));
    let set = cluster.create_controlled_by(&far, app("StatefulSet", "shop", "db", json!({})));
    let claims = [(&direct, "a"), (&set, "b")]
        .map(|(owner, name)| cluster.create_controlled_by(owner, claim(name)));
    claims.iter().for_each(|claim| cluster.keep(claim));

    let run = cluster.preview_and_run(&version_2(&pod_groups()));

    run.assert_outcome("clean").assert_deleted_in_order(&[&free]);
    run.assert_stays(&direct, "kept", "keep-marker").assert_stays(&far, "kept", "keep-marker");
    assert!(text(&run.reported(&far)["reason"]).contains("PersistentVolumeClaim shop/b"), "{run}");
    run.assert_remedy("keep-marker", "allow: [contents]");
    cluster.wait_for_garbage_collector();
    assert!(
        claims.iter().all(|claim| cluster.get(claim)["metadata"]["deletionTimestamp"].is_null())
    );
}

#[test]
fn the_word_lifts_the_guard_and_an_orphaning_delete_needs_none() {
    let orphaning = pod_groups().replace("true}", "true, propagation: Orphan}");
    let allowing = format!("allow: [contents]\n{}", pod_groups());
    for plan in [version_2(&orphaning), version_2(&allowing)] {
        let cluster = Cluster::lease();
        let owner = cluster.create(pod_group("orders"));
        cluster.keep(&cluster.create_controlled_by(&owner, claim("data")));

        let run = cluster.preview_and_run(&plan);

        run.assert_outcome("clean").assert_deleted_in_order(&[&owner]);
    }
}

#[test]
fn a_marker_that_is_set_after_the_backup_still_keeps_the_owner() {
    let cluster = Cluster::lease();
    let owner = cluster.create(pod_group("orders"));
    let data = cluster.create_controlled_by(&owner, claim("data"));
    let proxy = cluster.proxy_once(
        |seen| seen.is("create", "secrets"),
        move |_, cluster| {
            cluster.keep(&data);
            Action::Pass
        },
    );

    let run = cluster.sweep().via(&proxy).plan(version_2(&pod_groups())).run();

    run.assert_outcome("clean").assert_stays(&owner, "kept", "keep-marker");
    run.assert_untouched(&[owner]);
}

#[test]
fn a_crd_stays_for_a_kept_object_and_otherwise_counts_what_goes_along() {
    let (cluster, definition, [kept, _]) = with_carts();
    cluster.keep(&kept);

    let run = cluster.preview_and_run(&allowing_data(&deleting_carts_crd()));

    run.assert_outcome("clean").assert_stays(&definition, "kept", "keep-marker").assert_no_writes();

    cluster.run_command(text(&run.report["holds"][0]["command"]));
    let preview = cluster.sweep().plan(allowing_data(&deleting_carts_crd())).arg("--dry-run").run();
    let run = cluster.sweep().plan(allowing_data(&deleting_carts_crd())).run();

    assert_eq!(preview.reported(&definition)["alsoRemoves"], json!({"Cart": 2}), "{preview}");
    preview.assert_warns("are not backed up: 2 Carts");
    run.assert_outcome("clean").assert_foretold_by(&preview);
    let said = ["also removes 2 Carts", "deleting 1 "].map(|words| run.stderr.find(words));
    assert!(said[0].is_some() && said.is_sorted(), "{run}");
}

#[test]
fn a_namespace_stays_for_another_releases_kept_deployment() {
    let cluster = Cluster::with_controllers();
    let theirs = cluster.create(app("Deployment", "shop", "theirs", json!({})));
    cluster.keep(&theirs);
    let (shop, plan) =
        (Id::new("Namespace", "shop"), version_2(&deleting("namespaces", "", "shop")));

    let run = cluster.preview_and_run(&plan);

    run.assert_outcome("clean").assert_stays(&shop, "kept", "keep-marker").assert_no_writes();

    cluster.patch(&theirs, json!({"metadata": {"annotations": {KEEP.0: null}}}));
    let run = cluster.preview_and_run(&plan);

    assert_eq!(
        run.assert_outcome("clean").reported(&shop)["alsoRemoves"],
        json!({"Deployment": 1})
    );
    assert!(!cluster.exists(&shop));
}

#[test]
fn a_bound_claim_that_would_go_comes_first_in_the_summary() {
    let cluster = Cluster::lease();
    let owner = cluster.create(pod_group("orders"));
    cluster.create_controlled_by(&owner, bound(claim("along")));
    cluster.create_all([retired(bound(claim("itself"))), retired(claim("pending"))]);
    let claims = retired_phases("shop", &["persistentvolumeclaims"]);
    for (phases, name) in [(pod_groups(), "along"), (claims, "itself")] {
        let preview = cluster.sweep().plan(allowing_data(&phases)).arg("--dry-run").run();

        let warning = text(&preview.assert_outcome("dry-run").report["warnings"][0]);
        assert!(warning.starts_with("no backup has the data"), "{warning}");
        assert!(warning.ends_with(&format!("Delete destroys: PersistentVolumeClaim shop/{name}")));
        let mut lines = preview.stdout.lines().filter(|line| !line.is_empty());
        assert_eq!(lines.nth(1), Some("Data with no backup"), "{preview}");
    }
}

#[test]
fn the_namespace_of_the_backup_is_residue_unless_there_is_no_backup() {
    let cluster = Cluster::with_controllers();
    cluster.ensure_namespace("shop");
    let (shop, plan) =
        (Id::new("Namespace", "shop"), version_2(&deleting("namespaces", "", "shop")));
    let sweep = || cluster.sweep().namespace("shop").plan(&plan);

    let run = sweep().run();

    run.assert_outcome("residue").assert_stays(&shop, "residue", "holds-backup");
    run.assert_untouched(std::slice::from_ref(&shop));
    sweep().env("SWEEP_BACKUP", "false").run().assert_outcome("clean");
    assert!(!cluster.exists(&shop));
}

#[test]
fn the_object_that_holds_a_terminating_crd_is_named() {
    let (cluster, definition, [_, stuck]) = with_carts();
    cluster.set_finalizers(&stuck, &[FOREIGN]);

    let run = cluster
        .sweep()
        .plan(allowing_data(&deleting_carts_crd()))
        .env("SWEEP_FINALIZER_GRACE", "1s");
    let run = run.env("SWEEP_DRAIN_TIMEOUT", "2s").run();

    run.assert_outcome("residue").assert_stays(&definition, "residue", "finalizer");
    let hold = &run.report["holds"][0];
    assert_eq!(hold["holder"]["name"], stuck.name, "{run}");
    assert!(text(&hold["reason"]).contains(FOREIGN), "{run}");
}

#[test]
fn helms_record_of_a_release_goes_only_if_the_phase_asks_for_it() {
    const NAME: &str = "sh.helm.release.v1.shop.v1";
    for (selector, goes) in [
        ("labels: name=shop".to_owned(), false),
        ("match: shop".to_owned(), false),
        ("labels: 'name=shop,owner=helm'".to_owned(), true),
        (format!("names: [{NAME}]"), true),
    ] {
        let cluster = Cluster::lease();
        let labels = json!({"name": "shop", "owner": "helm"});
        let metadata = json!({"namespace": "shop", "name": NAME, "labels": labels});
        let record = cluster.create(json!({"kind": "Secret", "metadata": metadata}));
        let phase = format!("resource: secrets, namespaces: [shop], backup: false, {selector}");

        let run = cluster.preview_and_run(&version_2(&format!("phases: [{{{phase}}}]")));

        assert_eq!(cluster.exists(&record), !goes, "{}", run.assert_outcome("clean"));
        assert!(goes || run.reported(&record)["cause"] == "helm-managed", "{run}");
    }
}

#[test]
fn an_object_that_nests_too_deeply_is_named_and_nothing_is_deleted() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.define_kind("shop.example.com/v1", "Cart", "carts", "Namespaced");
    cluster.create(retired(config_map("shop", "old")));
    let spec = format!("{}1{}", r#"{"a": "#.repeat(130), "}".repeat(130));
    let head =
        r#""apiVersion": "shop.example.com/v1", "kind": "Cart", "metadata": {"name": "deep"}"#;
    cluster.kubectl(
        &["create", "--namespace=shop", "-f", "-"],
        format!(r#"{{{head}, "spec": {spec}}}"#),
    );
    let reference =
        "references: [{from: carts.shop.example.com, to: configmaps, paths: [spec.map]}]";
    let plan = version_2(&(retired_phases("shop", &["configmaps"]) + reference));

    let run = cluster.sweep().plan(plan).run();

    run.assert_outcome("failed")
        .assert_says("Cart shop/deep")
        .assert_says("deeper than 128 levels");
    assert!(run.deletes().is_empty(), "{run}");
    let lists = run.requests.iter().filter(|request| request.uri.contains("/carts"));
    assert_eq!(lists.count(), 1, "{run}");
}
