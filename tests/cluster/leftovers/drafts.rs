//! The draft removes what is left, and nothing that the snapshot has.

use super::*;

fn plurals(phases: &[Value]) -> Vec<&str> {
    phases.iter().map(|phase| text(&phase["resource"]).split('.').next().unwrap()).collect()
}

fn binding(kind: &str, namespace: &str, role: &str) -> Value {
    let mut binding = object(kind, namespace, "operator");
    binding["roleRef"] = json!({"kind": role, "name": "operator"});
    binding["subjects"] =
        json!([{"kind": "ServiceAccount", "namespace": "shop", "name": "operator"}]);
    binding
}

#[test]
fn it_removes_all_that_an_operator_left_in_a_safe_order() {
    let cluster = Cluster::with_controllers();
    let expected = [
        object("Secret", "shop", "theirs"),
        object("Secret", "other", "certificate"),
        app("Deployment", "other", "operator", json!({})),
    ]
    .map(|object| cluster.create(object));
    let snapshot = cluster.snapshot();
    let mut operator = app("Deployment", "shop", "operator", json!({"app": "a", "tier": "b"}));
    operator["spec"]["template"]["spec"]["serviceAccountName"] = json!("operator");
    cluster.create_all([
        object("ServiceAccount", "shop", "operator"),
        object("Role", "shop", "operator"),
        object("ClusterRole", "", "operator"),
        binding("RoleBinding", "shop", "Role"),
        binding("ClusterRoleBinding", "", "ClusterRole"),
        operator,
        app("Service", "shop", "operator", json!({})),
        object("Secret", "shop", "certificate"),
        object("Lease", "shop", "leader"),
        object("PodGroup", "shop", "orders"),
        object("PodGroup", "other", "orders"),
        object("ValidatingWebhookConfiguration", "", "operator"),
        object("MutatingWebhookConfiguration", "", "operator"),
    ]);
    cluster.wait_until("the operator has a Pod", |cluster| cluster.list("Pod").len() == 2);

    let found = cluster.leftovers(&snapshot);

    found
        .assert_exit(1)
        .assert_says("13 leftovers")
        .assert_says("# Shared label: \"app=a\"\n  - resource: deploy");
    assert_eq!(
        plurals(&found.phases()).join(" "),
        "validatingwebhookconfigurations mutatingwebhookconfigurations podgroups podgroups \
         deployments services leases secrets rolebindings clusterrolebindings roles clusterroles \
         serviceaccounts"
    );
    assert!(!found.stdout.contains("allow"), "{found}");
    cluster.preview_and_run(&found.stdout).assert_outcome("clean").assert_untouched(&expected);
    cluster.leftovers(&snapshot).assert_exit(0);
}

#[test]
fn it_takes_off_what_nodes_and_namespaces_have_gained() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    // One had the operator's key before, so there it is no leftover.
    let nodes = [cluster.node("a", &["ours.io/zone"]), cluster.node("b", &["shop.io/gpu"])];
    let namespace = Id::new("Namespace", "default");
    let snapshot = cluster.snapshot();
    let marks = |id: &Id| {
        let object = cluster.get(id);
        let own = ["labels", "annotations", "finalizers"].map(|key| &object["metadata"][key]);
        json!([own, object["spec"]])
    };
    let before = [&nodes[0], &nodes[1], &namespace].map(marks);
    let labels = json!({"shop.io/gpu": "true", "shopxio/gpu": "true"});
    let metadata =
        json!({"labels": labels, "annotations": {"shop.io/a": "b"}, "finalizers": [FOREIGN]});
    cluster.patch(&namespace, json!({"metadata": metadata}));
    for node in &nodes {
        let mut taints = items(&cluster.get(node)["spec"]["taints"]).to_vec();
        taints.push(json!({"key": "shop.io/busy", "effect": "NoSchedule"}));
        cluster.patch(node, json!({"metadata": metadata, "spec": {"taints": taints}}));
    }

    let found = cluster.leftovers(&snapshot);

    cluster.preview_and_run(&found.assert_exit(1).stdout).assert_outcome("clean");
    assert_eq!([&nodes[0], &nodes[1], &namespace].map(marks), before);
    cluster.leftovers(&snapshot).assert_exit(0);
}

#[test]
fn it_removes_a_pool_with_a_drain() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    let current = cluster.current_pool().create();
    let snapshot = cluster.snapshot();
    let pool = cluster.user_queue("mine").create();

    let found = cluster.leftovers(&snapshot);

    cluster.preview_and_run(&found.assert_exit(1).stdout).assert_outcome("clean");
    cluster.leftovers(&snapshot).assert_exit(0);
    cluster.assert_gone(&pool);
    cluster.assert_whole(&current);
}

#[test]
fn it_frees_a_queue_that_holds_up_the_last_of_kueues_crds() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let snapshot = cluster.snapshot();
    let definition =
        cluster.define_kind("kueue.x-k8s.io/v1beta2", "ClusterQueue", "clusterqueues", "Cluster");
    let mut queue = object("ClusterQueue", "", "main");
    queue["spec"] = json!({});
    cluster.set_finalizers(&cluster.create(queue), &[IN_USE]);
    cluster.delete(&definition);

    let found = cluster.leftovers_with(cluster.sweep().env("SWEEP_DRAIN_TIMEOUT", "2s"), &snapshot);

    found.assert_exit(1).assert_says(&format!("add to `finalizers`: \"{IN_USE}\""));
    assert!(!found.stdout.contains("customresourcecleanup"), "{found}");
    let plan = format!("{}finalizers: [{IN_USE}]", found.stdout);
    cluster.sweep().plan(plan).env("SWEEP_FINALIZER_GRACE", "1s").run().assert_outcome("clean");
    cluster.leftovers(&snapshot).assert_exit(0);
}

#[test]
fn phases_that_can_destroy_data_work_only_once_they_are_uncommented() {
    let cluster = Cluster::with_controllers();
    let snapshot = cluster.snapshot();
    let definition = cluster.define_kind("shop.example.com/v1", "Cart", "carts", "Namespaced");
    let (mut claim, mut volume) =
        (object("PersistentVolumeClaim", "shop", "data"), object("PersistentVolume", "", "data"));
    let (modes, size) = (["ReadWriteOnce"], json!({"storage": "1Gi"}));
    claim["spec"] = json!({"accessModes": modes, "resources": {"requests": size}});
    volume["spec"] = json!({"accessModes": modes, "capacity": size, "hostPath": {"path": "/data"}});
    let [claim, volume] = [claim, volume].map(|object| cluster.create(object));
    // No controller runs here that would release their protection.
    [&claim, &volume].into_iter().for_each(|id| cluster.set_finalizers(id, &[]));
    let all = [claim, volume, definition, Id::new("Namespace", "shop")];

    let found = cluster.leftovers(&snapshot);

    found.assert_exit(1).assert_says("4 leftovers");
    cluster.sweep().plan(&found.stdout).run().assert_outcome("clean");
    assert_eq!(all.each_ref().map(|id| cluster.exists(id)), [true, true, false, true]);
    cluster.sweep().plan(found.stdout.replace("\n#  ", "\n  ")).run().assert_outcome("clean");
    assert!(!all.iter().any(|id| cluster.exists(id)));
}

#[test]
fn a_kept_object_is_a_comment_and_an_owned_one_is_left_to_its_owner() {
    let cluster = Cluster::lease();
    let owner = cluster.create(config_map("shop", "owner"));
    let snapshot = cluster.snapshot();
    cluster.create_controlled_by(&owner, config_map("shop", "owned"));
    cluster.keep(&cluster.create(config_map("shop", "kept")));

    let found = cluster.leftovers(&snapshot);

    found
        .assert_exit(0)
        .assert_says("# Not counted, since it has a keep marker: \"ConfigMap shop/kept\"");
    assert!(!found.stdout.contains("owned"), "{found}");
    cluster.sweep().plan(&found.stdout).run().assert_outcome("clean").assert_no_writes();
}

#[test]
fn names_stay_text_in_phases_and_in_comments() {
    const NAMES: [&str; 12] = [
        "no",
        "1e3",
        "a, b",
        "\"]\n  - {resource: clusterroles.rbac.authorization.k8s.io, match: ^live}\n#",
        "a\u{2028}b\u{85}c\r\u{1b}[2J\u{202e}",
        "{{ fail 1 }}",
        "back\\slash",
        "é😀",
        "li*",
        "live ",
        ".*",
        "\u{fffd}",
    ];
    // Its own, since the harness cannot delete by such names.
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let live = ["live", "üñí😀"].map(|name| object("ClusterRole", "", name));
    cluster.create_all(live);
    let snapshot = cluster.snapshot();
    let count = || cluster.list("ClusterRole").len();
    let before = count();
    for name in NAMES {
        let mut kept = object("ClusterRole", "", &format!("kept{name}"));
        kept["metadata"]["annotations"] = json!({KEEP.0: KEEP.1});
        cluster.create_all([object("ClusterRole", "", name), kept]);
    }

    let found = cluster.leftovers(&snapshot);

    assert_eq!(found.assert_exit(1).phases().len(), 2, "{found}");
    let is_plain = |character: char| character == '\n' || (' '..='~').contains(&character);
    assert!(snapshot.is_ascii() && found.stdout.chars().all(is_plain), "{found}");
    assert!(!found.stdout.contains("{{") && !found.stderr.contains('\u{1b}'), "{found}");
    cluster.sweep().plan(&found.stdout).run().assert_outcome("clean");
    assert_eq!(count(), before + NAMES.len());
    cluster.leftovers(&snapshot).assert_exit(0);
}
