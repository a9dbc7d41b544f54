//! Each recipe of `docs/recipes.md`, as the chart renders it, and as it was released.

use std::process::Command;

use serde::Deserialize;

use crate::scenario::*;
use crate::support::plane::tools::{install, project_root};

const HEADINGS: [&str; 7] = [
    "Remove what the operator would make again",
    "Keep CRDs, then remove old Deployments",
    "Suspend, then delete",
    "Take finalizers off",
    "Point a CRD's conversion at a Service",
    "Replace a StatefulSet's claim template",
    "Delete an object that Helm keeps",
];

/// Runs `scenario` with today's plan under this heading, and with the released one if that differs.
fn with_recipe(heading: &str, scenario: impl Fn(&str)) {
    assert!(HEADINGS.contains(&heading));
    let pages = ["docs/recipes.md", "tests/released/second/recipes.md"].map(project_file);
    let sections = pages.iter().filter_map(|page| page.split_once(&format!("## {heading}\n")));
    let mut recipes: Vec<_> = sections
        .map(|(_, section)| section.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap())
        .collect();
    recipes.dedup();
    recipes.iter().for_each(|values| scenario(&rendered_plan(values)));
}

/// The plan in these values, for the release `shop` in the namespace `shop`.
fn rendered_plan(values: &str) -> String {
    let home = plane::process::Scratch::new();
    install("helm");
    let mut helm = Command::new(project_root().join(".tools/helm4/bin/helm"));
    helm.env_clear().env("HOME", home.path());
    helm.args(["template", "shop", "--namespace=shop"]).arg(project_root().join("chart-hook"));
    let output = helm.arg("--values").arg(home.write("values.yaml", values)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut objects = serde_yaml::Deserializer::from_slice(&output.stdout)
        .map(|document| Value::deserialize(document).unwrap());
    let plan = objects.find(|object| object["kind"] == "ConfigMap").unwrap();
    text(plan["data"].as_object().unwrap().values().next().unwrap()).to_owned()
}

/// A cluster of its own, since a CRD outlives a lease, and the CRD of Carts.
fn serving_carts() -> (Cluster, Id) {
    let cluster = Cluster::dedicated_with(Setup {
        crds: Crds::NoKueue,
        garbage_collector: false,
        ..Setup::default()
    });
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let crd = cluster.create(json!({
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "carts.shop.example.com"},
        "spec": {
            "group": "shop.example.com",
            "scope": "Namespaced",
            "names": {"kind": "Cart", "plural": "carts"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    }));
    cluster.adopt_into_release(&crd);
    wait_until("Carts are served", || cluster.served("Cart").is_some());
    (cluster, crd)
}

fn cart(cluster: &Cluster, name: &str, release: &str) -> Id {
    let labels = json!({"app.kubernetes.io/instance": release});
    let metadata = json!({"namespace": "shop", "name": name, "labels": labels});
    cluster.create(json!({"kind": "Cart", "metadata": metadata}))
}

#[test]
fn the_page_has_no_recipe_without_a_test() {
    let page = project_file("docs/recipes.md");

    assert_eq!(
        page.lines().filter_map(|line| line.strip_prefix("## ")).collect::<Vec<_>>(),
        HEADINGS
    );
    let released = project_file("tests/released/second/recipes.md");
    for heading in released.lines().filter_map(|line| line.strip_prefix("## ")) {
        assert!(HEADINGS.contains(&heading), "the released recipe {heading:?} has no test");
    }
}

#[test]
fn remove_what_the_operator_would_make_again() {
    with_recipe("Remove what the operator would make again", |plan| {
        let cluster = Cluster::lease();
        let labels = json!({"app.kubernetes.io/managed-by": "shop-operator"});
        let service = cluster.create(app("Service", "shop", "shop-webhook", labels.clone()));
        let other = cluster.create(app("Service", "shop", "other", json!({})));
        // It has no rules, so the API server never calls it.
        let webhooks = cluster.create(json!({
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "shop", "labels": labels},
            "webhooks": [{
                "name": "carts.shop.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"service": {"namespace": "shop", "name": service.name}},
            }],
        }));

        let run = cluster.preview_and_run(plan);

        run.assert_outcome("clean").assert_deleted_in_order(&[&webhooks, &service]);
        assert!(cluster.exists(&other));
    });
}

#[test]
fn keep_crds_then_remove_old_deployments() {
    with_recipe("Keep CRDs, then remove old Deployments", |plan| {
        let (cluster, crd) = serving_carts();
        let [old, new] = ["v1", "v2"].map(|layout| {
            cluster.create(app("Deployment", "shop", layout, json!({"layout": layout})))
        });

        let run = cluster.preview_and_run(plan);

        run.assert_outcome("clean");
        assert_eq!(cluster.get(&crd)["metadata"]["annotations"][KEEP.0], KEEP.1);
        assert_eq!([old, new].map(|id| cluster.exists(&id)), [false, true]);
    });
}

#[test]
fn suspend_then_delete() {
    with_recipe("Suspend, then delete", |plan| {
        let (cluster, _) = serving_carts();
        let (ours, theirs) = (cart(&cluster, "ours", "shop"), cart(&cluster, "theirs", "other"));

        let run = cluster.preview_and_run(plan);

        run.assert_outcome("clean").assert_untouched(&[theirs]);
        assert_eq!(run.writes_to(&ours)[0].body["spec"]["suspend"], true);
        assert!(!cluster.exists(&ours));
    });
}

#[test]
fn take_finalizers_off() {
    with_recipe("Take finalizers off", |plan| {
        let (cluster, _) = serving_carts();
        let [live, terminating, free] = ["a", "b", "c"].map(|name| cart(&cluster, name, "shop"));
        cluster.set_finalizers(&live, &[FOREIGN]);
        cluster.set_finalizers(&terminating, &[FOREIGN]);
        cluster.delete(&terminating);

        let run = cluster.preview_and_run(plan);

        run.assert_outcome("clean").assert_untouched(&[free]);
        assert!(cluster.get(&live)["metadata"]["finalizers"].is_null());
        assert!(run.deletes().is_empty() && !cluster.exists(&terminating), "{run}");
    });
}

#[test]
fn point_a_crds_conversion_at_a_service() {
    with_recipe("Point a CRD's conversion at a Service", |plan| {
        // The CRD has one version, so the API server never calls the Service.
        let (cluster, crd) = serving_carts();

        cluster.preview_and_run(plan).assert_outcome("clean");

        assert_eq!(
            cluster.get(&crd)["spec"]["conversion"]["webhook"]["clientConfig"]["service"],
            json!({"namespace": "shop", "name": "shop-webhook", "port": 443})
        );
        cluster.preview_and_run(plan).assert_outcome("clean").assert_no_writes();
    });
}

#[test]
fn replace_a_stateful_sets_claim_template() {
    with_recipe("Replace a StatefulSet's claim template", |plan| {
        for (size, stays) in [("10Gi", false), ("20Gi", true)] {
            let cluster = Cluster::lease();
            let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
            let mut database = app("StatefulSet", "shop", "shop-db", json!({}));
            database["spec"]["volumeClaimTemplates"] =
                json!([{"metadata": {"name": "data"}, "spec": claim}]);
            let database = cluster.create(database);
            cluster.adopt_into_release(&database);
            let pod =
                cluster.create_controlled_by(&database, cluster.pod_manifest("shop", "shop-db-0"));
            cluster.wait_for_garbage_collector();

            cluster.preview_and_run(plan).assert_outcome("clean");

            cluster.wait_for_garbage_collector();
            assert_eq!([database, pod].map(|id| cluster.exists(&id)), [stays, true]);
        }
    });
}

#[test]
fn delete_an_object_that_helm_keeps() {
    with_recipe("Delete an object that Helm keeps", |plan| {
        let (cluster, _) = serving_carts();
        let main = cart(&cluster, "main", "shop");
        cluster.adopt_into_release(&main);
        cluster.keep(&main);
        cluster.set_finalizers(&main, &[FOREIGN]);

        let running = cluster.sweep().plan(plan).env("SWEEP_FINALIZER_GRACE", "1s").spawn();
        cluster.outlast_the_grace(&main);
        cluster.set_finalizers(&main, &[]);

        running.wait().assert_outcome("clean").assert_deleted_in_order(&[&main]);
    });
}
