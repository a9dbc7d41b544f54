//! "Complete" means that nothing is missing without a word.

use super::*;

#[test]
fn a_removed_taint_comes_back_beside_one_that_was_added_since() {
    let cluster = Cluster::lease();
    let node = cluster.create(json!({"kind": "Node", "metadata": {"name": "gpu"}}));
    let taint = |key| json!({"key": key, "effect": "NoSchedule"});
    cluster.patch(&node, json!({"spec": {"taints": [taint("old")]}}));
    let run = sweep(&cluster, "{resource: nodes, names: [gpu], remove: {taints: ^old$}}");
    cluster.patch(&node, json!({"spec": {"taints": [taint("new")]}}));

    cluster.restore(&run).run().assert_exit(0).assert_says("complete: 1 restored");

    assert_eq!(cluster.get(&node)["spec"]["taints"], json!([taint("old"), taint("new")]));
}

#[test]
fn a_status_that_is_no_subresource_is_data() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.define_kind("shop.example.com/v1", "Cart", "carts", "Namespaced");
    let mut object = cart("old-1", json!({}));
    object["status"] = json!({"total": 7});
    let id = cluster.create(object);
    let run = sweep(&cluster, "{resource: carts.shop.example.com, match: ^old-}");

    cluster.restore(&run).run().assert_exit(0);

    assert_eq!(cluster.get(&id)["status"], json!({"total": 7}));
}

#[test]
fn a_service_with_no_selector_comes_back_with_its_hand_made_endpoints() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let metadata = json!({"namespace": "shop", "name": "old-db"});
    let service = cluster.create(
        json!({"kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}}),
    );
    let subsets =
        json!([{"addresses": [{"ip": "192.0.2.1"}], "ports": [{"port": 80, "protocol": "TCP"}]}]);
    let endpoints =
        cluster.create(json!({"kind": "Endpoints", "metadata": metadata, "subsets": subsets}));
    let [by_hand, mirrored] = [("by-hand", "admin"), ("mirrored", "endpointslicemirroring-controller.k8s.io")].map(|(name, manager)| {
        let labels = json!({"kubernetes.io/service-name": "old-db", "endpointslice.kubernetes.io/managed-by": manager});
        let metadata = json!({"namespace": "shop", "name": name, "labels": labels});
        cluster.create_controlled_by(&service, json!({"kind": "EndpointSlice", "metadata": metadata, "addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.2"]}]}))
    });
    let run = sweep(&cluster, "{resource: services, match: ^old-}");
    wait_until("they have gone along", || {
        [&endpoints, &by_hand, &mirrored].iter().all(|id| !cluster.exists(id))
    });

    cluster.restore(&run).run().assert_exit(0).assert_says("complete: 3 restored");

    assert_eq!(cluster.get(&endpoints)["subsets"], subsets);
    assert_eq!(
        cluster.get(&by_hand)["metadata"]["ownerReferences"],
        json!([cluster.owner_reference(&service)])
    );
}

#[test]
fn what_went_along_is_named_by_kind_and_count() {
    let (cluster, _, _) = crate::contents::with_carts();
    let plan = crate::contents::allowing_data(&crate::contents::deleting_carts_crd());
    cluster.sweep().plan(plan).run().assert_outcome("clean");

    cluster.restore_all().assert_says("are in no backup: 2 Carts");
}

#[test]
fn what_admission_and_the_server_wrote_into_a_pod_does_not_stop_it() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let class = |value: u32| json!({"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": value});
    let old_class = cluster.create(class(10));
    let mut pod = cluster.pod_manifest("shop", "old-1");
    let term = json!({"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["app"]});
    pod["metadata"]["labels"] = json!({"app": "web"});
    pod["spec"]["priorityClassName"] = json!("urgent");
    pod["spec"]["affinity"] =
        json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let is_admitted_with = |priority: u32| {
        let answer = cluster.request(
            http::Method::POST,
            "/api/v1/namespaces/shop/pods?dryRun=All",
            Some(&pod),
        );
        answer.is_ok_and(|pod| pod["spec"]["priority"] == priority)
    };
    wait_until("admission knows the class", || is_admitted_with(10));
    let id = cluster.create(pod.clone());
    let run = sweep(&cluster, "{resource: pods, match: ^old-}");
    cluster.delete(&old_class);
    cluster.create(class(20));
    wait_until("admission knows the new value", || is_admitted_with(20));

    cluster.restore(&run).run().assert_exit(0).assert_says("1 restored");

    assert_eq!(cluster.get(&id)["spec"]["priority"], 20);
}

#[test]
fn an_automatic_address_is_still_automatic_after_a_restore() {
    let cluster = Cluster::lease();
    let service = |name: &str, address: &Value| {
        let spec = json!({"clusterIP": address, "ports": [{"port": 80}]});
        cluster.create(json!({"kind": "Service", "metadata": {"namespace": "shop", "name": name}, "spec": spec}))
    };
    let address = cluster.get(&service("old-1", &Value::Null))["spec"]["clusterIP"].take();
    let phase = "{resource: services, match: ^old-}";
    cluster.restore(&sweep(&cluster, phase)).run().assert_exit(0);
    let second = sweep(&cluster, phase);
    service("new", &address);

    cluster.restore(&second).run().assert_exit(0).assert_says("has a new automatic address");
}

/// Before Kubernetes 1.24, the controller manager adds a token to each account.
#[test]
fn a_service_account_with_a_generated_token_can_be_restored_twice() {
    let cluster = Cluster::lease();
    let secrets = |token: &str| json!([{"name": "own"}, {"name": format!("old-1-token-{token}")}]);
    let account = json!({"kind": "ServiceAccount", "metadata": {"namespace": "shop", "name": "old-1"}, "secrets": secrets("aaaaa")});
    let account = cluster.create(account);
    let run = sweep(&cluster, "{resource: serviceaccounts, match: ^old-}");

    cluster.restore(&run).run().assert_exit(0);
    assert_eq!(cluster.get(&account)["secrets"], json!([{"name": "own"}]));
    cluster.patch(&account, json!({"secrets": secrets("bbbbb")}));

    cluster.restore(&run).run().assert_exit(0).assert_says("1 already there");
}
