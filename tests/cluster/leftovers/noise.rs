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
    cluster.kubectl(&["cordon", "first"], "");
    let snapshot = cluster.snapshot();

    cluster.plane().start_controllers("*", &[]);
    cluster.node("second", &["kubernetes.io/hostname", "pool"]);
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

#[test]
fn a_stuck_object_is_all_that_is_read_while_it_is_awaited() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");
    let snapshot = cluster.snapshot();
    let stuck = cluster.create(config_map("shop", "stuck"));
    cluster.set_finalizers(&stuck, &[FOREIGN]);
    cluster.delete(&stuck);

    let found =
        cluster.leftovers_with(cluster.sweep().env("SWEEP_DRAIN_TIMEOUT", "15s"), &snapshot);

    let looks = found.assert_exit(1).requests.iter().filter(|request| request.is("list", "leases"));
    assert!(looks.count() <= 2, "{found}");
}

#[test]
fn kubernetes_own_objects_count_once_their_cause_is_gone() {
    let cluster = Cluster::lease();
    cluster.create(app("Service", "shop", "web", json!({})));
    cluster.node("first", &[]);
    let snapshot = cluster.snapshot();
    cluster.create_all(["web", "gone"].map(|name| object("Endpoints", "shop", name)));
    cluster.create_all(["first", "gone"].map(|name| object("Lease", "kube-node-lease", name)));

    let found = cluster.leftovers(&snapshot);

    assert_eq!(found.assert_exit(1).left(), ["Endpoints shop/gone", "Lease kube-node-lease/gone"]);
}

#[test]
fn what_add_ons_make_is_passed_over() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.define_kind("crd.projectcalico.org/v1", "IPAMBlock", "ipamblocks", "Cluster");
    cluster.define_kind("cilium.io/v2", "CiliumIdentity", "ciliumidentities", "Cluster");
    let node = cluster.node("first", &[]);
    ["shop", "openshift"].iter().for_each(|name| cluster.ensure_namespace(name));
    let snapshot = cluster.snapshot();
    cluster.create_all([
        object("IPAMBlock", "", "10-0-0-0-26"),
        object("CiliumIdentity", "", "1234"),
        config_map("shop", "istio-ca-root-cert"),
        object("Secret", "kube-system", "first.node-password.k3s"),
        config_map("openshift", "openshift-service-ca.crt"),
        object("ServiceAccount", "openshift", "deployer"),
        object("ServiceAccount", "shop", "deployer"),
    ]);
    let taint = |key| json!({"key": key, "effect": "NoSchedule"});
    let taints = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"].map(taint);
    cluster.patch(&node, json!({"spec": {"taints": taints}}));

    assert_eq!(
        cluster.leftovers(&snapshot).assert_exit(1).left(),
        ["ServiceAccount shop/deployer"]
    );
}

#[test]
fn the_flag_passes_over_a_resource_names_or_keys() {
    let cluster = Cluster::lease();
    let node = cluster.node("first", &[]);
    cluster.ensure_namespace("shop");
    let snapshot = cluster.snapshot();
    let theirs = cluster.create(object("Secret", "shop", "theirs"));
    cluster.create_controlled_by(&theirs, config_map("shop", "owned"));
    cluster.create_all(["scan-1", "ours"].map(|name| config_map("shop", name)));
    cluster.patch(&node, json!({"metadata": {"labels": {"agent.io/seen": "yes"}}}));
    let find = |flags: &[&str]| cluster.leftovers_with_flags(cluster.sweep(), &snapshot, flags);

    let found = find(&[
        "--ignore=secrets",
        "--ignore",
        "configmaps/^scan-",
        r"--ignore=nodes/^agent\.io/",
        "--ignore=secret",
    ]);

    assert_eq!(found.assert_exit(1).left(), ["ConfigMap shop/ours"]);
    found.assert_says("--ignore secret: no such resource");
    for (flag, words) in
        [("Secret", "not a resource"), ("secrets/(", "not a valid regex"), ("secrets/", "is empty")]
    {
        assert!(find(&["--ignore", flag]).assert_exit(2).assert_says(words).requests.is_empty());
    }
}
