//! Each recipe of `docs/recipes.md`, as the chart renders it, and as it was released.

use std::process::Command;

use serde::Deserialize;

use crate::scenario::*;
use crate::support::plane::tools::{install, project_root};

const OPERATORS: &str = "shop.example.com/drain";
const HEADINGS: [&str; 11] = [
    "Remove what the operator would make again",
    "Keep CRDs, then remove old Deployments",
    "Suspend, then delete",
    "Take finalizers off",
    "Free and delete many kinds",
    "Clean up Nodes",
    "Refuse an uninstall while objects exist",
    "Wait for the operator to remove its CRDs",
    "Point a CRD's conversion at a Service",
    "Replace a StatefulSet's claim template",
    "Delete an object that Helm keeps",
];

/// Runs `scenario` with today's plan under this heading, and with the released one if that differs.
fn with_recipe(heading: &str, scenario: impl Fn(&str)) {
    assert!(HEADINGS.contains(&heading));
    let pages = ["docs/recipes.md", "tests/released/second/recipes.md"].map(project_file);
    let sections = pages.iter().filter_map(|page| page.split_once(&format!("## {heading}\n")));
    let mut plans: Vec<_> = sections
        .map(|(_, section)| section.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap())
        .map(rendered_plan)
        .collect();
    plans.dedup();
    plans.iter().for_each(|plan| scenario(plan));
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
    let crd = cluster.define_kind("shop.example.com/v1", "Cart", "carts", "Namespaced");
    cluster.adopt_into_release(&crd);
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
        cluster.set_finalizers(&live, &[OPERATORS, FOREIGN]);
        cluster.set_finalizers(&terminating, &[OPERATORS]);
        cluster.delete(&terminating);

        let run = cluster.preview_and_run(plan);

        run.assert_outcome("clean").assert_untouched(&[free]);
        // The released recipe takes every finalizer off.
        let rest = if plan.contains("remove:") { json!([FOREIGN]) } else { Value::Null };
        assert_eq!(cluster.get(&live)["metadata"]["finalizers"], rest);
        assert!(run.deletes().is_empty() && !cluster.exists(&terminating), "{run}");
    });
}

#[test]
fn free_and_delete_many_kinds() {
    with_recipe("Free and delete many kinds", |plan| {
        let (cluster, _) = serving_carts();
        cluster.define_kind("shop.example.com/v1", "Order", "orders", "Cluster");
        let order = cluster.create(json!({"kind": "Order", "metadata": {"name": "a"}}));
        let all = [cart(&cluster, "a", "shop"), order];
        all.iter().for_each(|id| cluster.set_finalizers(id, &[OPERATORS]));

        let run = cluster.preview_and_run(plan);

        run.assert_outcome("clean").assert_deleted_in_order(&[&all[0], &all[1]]);
        for id in &all {
            let verbs: Vec<_> = run.writes_to(id).iter().map(|write| &*write.verb).collect();
            assert_eq!(verbs, ["patch", "delete"], "{run}");
        }
    });
}

#[test]
fn clean_up_nodes() {
    with_recipe("Clean up Nodes", |plan| {
        let cluster = Cluster::lease();
        let node = cluster.node("a", &["shop.example.com/a", "shop.example.com/b", "zone"]);
        let [busy, other] = ["shop.example.com/busy", "shop.example.com/busy-too"]
            .map(|key| json!({"key": key, "effect": "NoSchedule"}));
        cluster.patch(&node, json!({"spec": {"taints": [busy, other]}}));
        cluster.set_finalizers(&node, &[FOREIGN, OPERATORS]);

        cluster.preview_and_run(plan).assert_outcome("clean");

        let node = cluster.get(&node);
        assert_eq!(node["metadata"]["labels"], json!({"zone": "true"}));
        assert_eq!(node["spec"]["taints"], json!([other]));
        assert_eq!(node["metadata"]["finalizers"], json!([FOREIGN]));
    });
}

#[test]
fn refuse_an_uninstall_while_objects_exist() {
    with_recipe("Refuse an uninstall while objects exist", |plan| {
        let (cluster, _) = serving_carts();
        let theirs = cart(&cluster, "theirs", "other");

        let run = cluster.sweep().plan(plan).env("SWEEP_DRAIN_TIMEOUT", "1s").run();

        run.assert_outcome("residue").assert_stays(&theirs, "residue", "still-exists");
        run.assert_no_writes();
        cluster.delete(&theirs);
        cluster.preview_and_run(plan).assert_outcome("clean");
    });
}

#[test]
fn wait_for_the_operator_to_remove_its_crds() {
    with_recipe("Wait for the operator to remove its CRDs", |plan| {
        let (cluster, crd) = serving_carts();
        let main = cart(&cluster, "main", "shop");

        let running = cluster.sweep().plan(plan).spawn();
        wait_until("the Cart is patched", || cluster.get(&main)["spec"]["uninstall"] == true);
        // A run that did not wait would have ended by then, and not clean.
        std::thread::sleep(Duration::from_secs(2));
        cluster.delete(&crd);

        let run = running.wait();
        assert_eq!(run.assert_outcome("clean").reported(&main)["result"], "patched");
        assert!(run.deletes().is_empty() && !cluster.exists(&crd), "{run}");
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
