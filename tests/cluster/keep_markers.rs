//! The keep markers of other tools, what a kept object keeps, and `allow: [keep-marker]`.

use crate::scenario::*;

const ARGO: &str = "argocd.argoproj.io/sync-options";
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";

#[test]
fn the_markers_of_argo_cd_and_flux_keep_an_object_in_each_form() {
    let markers = [
        ("annotations", ARGO, "Prune=false"),
        ("annotations", ARGO, "Delete=false"),
        ("annotations", ARGO, "Prune=confirm"),
        ("annotations", ARGO, "Delete=confirm"),
        ("annotations", ARGO, "ServerSideApply=true, Prune=false ,Validate=false"),
        ("annotations", FLUX_PRUNE, "disabled"),
        ("labels", FLUX_PRUNE, "Disabled"),
        ("annotations", "kustomize.toolkit.fluxcd.io/reconcile", "DISABLED"),
        ("labels", "kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
        ("annotations", "kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
        ("labels", "kustomize.toolkit.fluxcd.io/ssa", "ignore"),
    ];
    let lookalikes = [
        ("annotations", ARGO, "Prune=true"),
        ("annotations", ARGO, "PruneLast=false,Validate=false"),
        ("annotations", FLUX_PRUNE, "enabled"),
        ("labels", "kustomize.toolkit.fluxcd.io/ssa", "Merge"),
    ];
    for version in [unguarded, version_2] {
        let cluster = Cluster::lease();
        let create = |(place, key, value): (&str, &str, &str)| {
            let metadata =
                json!({"namespace": "shop", "generateName": "old-", place: {key: value}});
            cluster.create(retired(json!({"kind": "ConfigMap", "metadata": metadata})))
        };
        let (marked, unmarked) = (markers.map(create), lookalikes.map(create));

        let run = cluster.preview_and_run(&version(&retired_phases("shop", &["configmaps"])));

        run.assert_outcome("clean").assert_untouched(&marked);
        for id in &marked {
            run.assert_stays(id, "kept", "keep-marker");
        }
        assert_eq!(unmarked.map(|id| cluster.exists(&id)), [false; 4]);
    }
}

#[test]
fn what_a_kept_object_depends_on_stays() {
    for version in [unguarded, version_2] {
        let cluster = Cluster::lease();
        let [kept, needed, unneeded] = ["kept", "needed", "unneeded"]
            .map(|name| cluster.create(retired(config_map("shop", name))));
        let server = cluster.create(retired(app("Deployment", "shop", "server", json!({}))));
        let role = cluster.create(json!({"kind": "ClusterRole", "metadata": {"name": "reader"}}));
        let depends_on = "config.kubernetes.io/depends-on";
        cluster.keep(&kept);
        cluster.annotate(
            &kept,
            depends_on,
            "apps/namespaces/shop/Deployment/server, rbac.authorization.k8s.io/ClusterRole/reader",
        );
        cluster.annotate(&server, depends_on, "/namespaces/shop/ConfigMap/needed");
        let phases = retired_phases("shop", &["configmaps", "deployments.apps"])
            + "  - {resource: clusterroles.rbac.authorization.k8s.io, names: [reader]}";

        let run = cluster.preview_and_run(&version(&phases));

        run.assert_outcome("clean").assert_deleted_in_order(&[&unneeded]);
        for id in [kept, server, role, needed] {
            run.assert_stays(&id, "kept", "keep-marker").assert_untouched(&[id]);
        }
    }
}

#[test]
fn a_kept_object_keeps_its_namespace_and_its_crd() {
    // If the product fails here, it deletes a CRD that other tests need.
    let cluster = Cluster::dedicated(Crds::Default);
    let settings = cluster.create(retired(config_map("shop", "settings")));
    let queue = cluster.create(json!({"kind": "Queue", "metadata": {"name": "old"}}));
    cluster.keep(&settings);
    cluster.keep(&queue);
    let crd = Id::new("CustomResourceDefinition", "queues.scheduling.run.ai");
    let phases = retired_phases("shop", &["configmaps"])
        + "  - {resource: namespaces, names: [shop], allow: [namespaces]}
  - {resource: queues.scheduling.run.ai, names: [old]}
  - resource: customresourcedefinitions.apiextensions.k8s.io
    names: [queues.scheduling.run.ai]
    allow: [customresourcedefinitions]";

    for version in [unguarded, version_2] {
        let run = cluster.preview_and_run(&version(&phases));

        run.assert_outcome("clean").assert_no_writes();
        for id in [&settings, &Id::new("Namespace", "shop"), &queue, &crd] {
            run.assert_stays(id, "kept", "keep-marker");
        }
    }
}

#[test]
fn a_phase_may_delete_a_marked_object_that_it_names() {
    for version in [unguarded, version_2] {
        let cluster = Cluster::lease();
        let [named, other] =
            ["named", "other"].map(|name| cluster.create(retired(config_map("shop", name))));
        cluster.keep(&named);
        cluster.keep(&other);

        let run = cluster.preview_and_run(&version(
            "phases:
  - {resource: configmaps, names: [named], allow: [keep-marker]}
  - {resource: configmaps, labels: retired=true}",
        ));

        run.assert_outcome("clean").assert_stays(&other, "kept", "keep-marker");
        assert_eq!([named, other].map(|id| cluster.exists(&id)), [false, true]);
    }
}

#[test]
fn allowing_the_marker_does_not_lift_sweep_protect() {
    let cluster = Cluster::lease();
    let named = cluster.create(config_map("shop", "named"));
    cluster.keep(&named);
    let plan = version_2("phases: [{resource: configmaps, names: [named], allow: [keep-marker]}]");

    let run = cluster.sweep().plan(plan).env("SWEEP_PROTECT", "^named$").run();

    run.assert_outcome("clean").assert_no_writes().assert_stays(&named, "kept", "protected");
}

#[test]
fn allowing_the_marker_without_names_is_refused() {
    let cluster = Cluster::lease();
    for body in [
        "phases: [{resource: configmaps, match: ^old-, allow: [keep-marker]}]",
        "allow: [keep-marker]\nphases: [{resource: configmaps, labels: retired=true}]",
    ] {
        let run = cluster.sweep().plan(version_2(body)).run();

        run.assert_outcome("invalid").assert_says("keep-marker").assert_says("names");
        assert!(run.requests.is_empty(), "{run}");
    }
}
