//! What Kubernetes and Helm make by themselves, or are still removing, is no leftover.

use super::*;

/// With every controller of Kubernetes.
fn whole_cluster() -> Cluster {
    let setup = Setup { crds: Crds::NoKueue, garbage_collector: false, ..Setup::default() };
    let cluster = Cluster::dedicated_with(setup);
    cluster.plane().start_controllers("*", &[]);
    cluster.ensure_namespace("shop");
    let is_set_up =
        |cluster: &Cluster| cluster.exists(&Id::namespaced("ServiceAccount", "shop", "default"));
    cluster.wait_until("the controllers run", is_set_up);
    cluster
}

#[test]
fn a_release_that_is_uninstalled_cleanly_leaves_nothing() {
    let cluster = whole_cluster();
    let chart = Scratch::new();
    chart.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    for (kind, version) in [("Deployment", "apps/v1"), ("Service", "v1")] {
        let mut manifest = app(kind, "shop", "web", json!({}));
        manifest["apiVersion"] = json!(version);
        if kind == "Service" {
            manifest["spec"]["selector"] = json!({"app": "a"});
        }
        chart.write(&format!("templates/{kind}.yaml"), manifest.to_string());
    }
    let helm = |command| {
        let script = format!("$HELM --namespace shop {command}");
        cluster
            .shell_with_helm(&script, &[("CHART", chart.path().to_str().unwrap())])
            .assert_exit(0);
    };
    let snapshot = cluster.snapshot();

    helm("install shop $CHART");
    cluster.wait_until("there is a Pod", |cluster| cluster.list("Pod").len() == 1);
    let installed = cluster.leftovers(&snapshot);
    helm("uninstall shop --keep-history");
    let uninstalled = cluster.leftovers(&snapshot);

    assert_eq!(installed.assert_exit(1).left(), ["Deployment shop/web", "Service shop/web"]);
    uninstalled.assert_exit(0);
}

#[test]
fn a_cluster_that_has_only_been_running_leaves_nothing() {
    let setup = Setup { crds: Crds::NoKueue, garbage_collector: false, ..Setup::default() };
    let cluster = Cluster::dedicated_with(setup);
    let node = cluster.node("first", &[]);
    let snapshot = cluster.snapshot();

    cluster.plane().start_controllers("*", &[]);
    cluster.node("second", &["kubernetes.io/hostname", "pool"]);
    cluster.kubectl(&["cordon", "first"], "");
    cluster.create(object("Lease", "kube-node-lease", "second"));
    cluster.create(object("Lease", "kube-system", "kube-scheduler"));
    cluster.wait_until("the controllers have been at work", |cluster| {
        let node = cluster.get(&node);
        node["metadata"]["annotations"]["node.alpha.kubernetes.io/ttl"].is_string()
            && node["spec"]["taints"].to_string().contains("unschedulable")
            && cluster.exists(&Id::namespaced("ConfigMap", "default", "kube-root-ca.crt"))
            && cluster.exists(&Id::namespaced("ServiceAccount", "default", "default"))
            && cluster
                .kubectl(&["get", "events", "--all-namespaces"], "")
                .contains("RegisteredNode")
    });

    cluster.leftovers(&snapshot).assert_exit(0).assert_says("0 leftovers");
}

#[test]
fn what_is_terminating_is_waited_for_and_counts_only_if_it_stays() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");
    let folder = Scratch::new();
    let snapshot = cluster.snapshot();
    let slow = cluster.create(config_map("shop", "slow"));
    cluster.set_finalizers(&slow, &[FOREIGN]);
    cluster.delete(&slow);

    let impatient =
        cluster.leftovers_with(cluster.sweep().env("SWEEP_DRAIN_TIMEOUT", "2s"), &snapshot);
    let running = cluster.sweep().arg("leftovers").arg(folder.write("file", &snapshot)).spawn();
    running.wait_for_log("waiting for 1 object");
    cluster.set_finalizers(&slow, &[]);

    assert_eq!(impatient.assert_exit(1).assert_says(FOREIGN).left(), ["ConfigMap shop/slow"]);
    running.wait().assert_exit(0);
}

#[test]
fn an_object_whose_owner_is_of_a_kind_that_is_gone_is_left_for_good() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");
    let snapshot = cluster.snapshot();
    let mut child = config_map("shop", "child");
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "gone.example.com/v1", "kind": "Shop", "name": "main", "uid": "0"}]);
    cluster.create(child);

    let found = cluster.leftovers(&snapshot);

    assert_eq!(found.assert_exit(1).left(), ["ConfigMap shop/child"]);
    assert!(!found.stderr.contains("waiting"), "{found}");
}
