//! Objects that do not work if they are only created again.

use super::*;
use crate::released::helm::Helm;

#[test]
fn the_objects_of_a_crd_and_of_a_namespace_come_back_whichever_phase_was_first() {
    let cluster = Cluster::with_controllers();
    let crd = install_carts(&cluster);
    let ids = [
        crd,
        cluster.create(cart("old-1", json!({"size": 1}))),
        cluster.create(config_map("shop", "old-1")),
        Id::new("Namespace", "shop"),
    ];
    let namespaces = "{resource: namespaces, names: [shop], allow: [namespaces]}";
    let carts = "{resource: carts.shop.example.com, match: ^old-}";
    let crds = "{resource: customresourcedefinitions.apiextensions.k8s.io, \
        names: [carts.shop.example.com], allow: [customresourcedefinitions]}";
    let run = sweep(&cluster, &format!("{namespaces}, {OLD_CONFIG_MAPS}, {carts}, {crds}"));
    assert!(!ids.iter().any(|id| cluster.exists(id)));

    cluster
        .restore(&run)
        .arg("--dry-run")
        .run()
        .assert_exit(0)
        .assert_says("4 to restore, 0 already there;");
    cluster.restore(&run).run().assert_exit(0).assert_says("4 restored");

    assert!(ids.iter().all(|id| cluster.exists(id)));
}

#[test]
fn floats_nulls_control_characters_long_keys_and_odd_names_come_back_as_they_were() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    install_carts(&cluster);
    let mut rng = fastrand::Rng::with_seed(1);
    let floats: Vec<_> = (0..200).map(|_| rng.f64() * 10f64.powi(rng.i32(-30..30))).collect();
    let text = "a\u{85}b\u{1}\u{2028}\t\n---\n";
    let spec =
        json!({"floats": floats, "text": text, "k".repeat(1100): 1, "none": null, "big": i64::MAX});
    let cart = cluster.create(cart("old-1", spec));
    let mut role =
        json!({"kind": "Role", "metadata": {"namespace": "shop", "name": "old-a?b=c,d #e"}});
    role["metadata"]["ownerReferences"] = json!([cluster.owner_reference(&cart)]);
    cluster.create(role);
    // kubectl shows the server's own digits, which this test's JSON library could change.
    let show = || {
        let fields = "jsonpath={.items[*].spec} {.items[*].metadata.name} {.items[*].metadata.ownerReferences[*].name}";
        cluster.kubectl(&["get", "carts,roles", "-n", "shop", "-o", fields], "")
    };
    let before = show();
    let roles = "{resource: roles.rbac.authorization.k8s.io, match: ^old-}";
    let run =
        sweep(&cluster, &format!("{roles}, {{resource: carts.shop.example.com, match: ^old-}}"));

    cluster.restore(&run).run().assert_exit(0).assert_says("2 restored");

    assert_eq!(show(), before);
}

#[test]
fn a_job_gets_a_selector_for_its_new_uid_unless_its_own_was_chosen() {
    let cluster = Cluster::lease();
    let mut template = app("Deployment", "shop", "", json!({}))["spec"]["template"].take();
    template["spec"]["restartPolicy"] = json!("Never");
    let job = |name, spec| json!({"kind": "Job", "metadata": {"namespace": "shop", "name": name}, "spec": spec});
    let selector = json!({"matchLabels": {"app": "a"}});
    let generated = cluster.create(job("old-1", json!({"template": template})));
    let manual = cluster.create(job(
        "old-2",
        json!({"template": template, "manualSelector": true, "selector": selector}),
    ));
    let before = cluster.state();
    let run = sweep(&cluster, "{resource: jobs.batch, match: ^old-}");

    cluster.restore(&run).run().assert_exit(0);

    cluster.state().assert_same_as(&before);
    let job = cluster.get(&generated);
    assert!(job["spec"]["selector"].to_string().contains(text(&job["metadata"]["uid"])));
    assert_eq!(cluster.get(&manual)["spec"]["selector"], selector);
}

#[test]
fn a_service_keeps_its_address_and_ports_unless_an_automatic_one_was_given_away() {
    let cluster = Cluster::lease();
    let service = |name: &str, address: &Value, ports: &[&Value]| {
        let port = |(n, port)| json!({"name": format!("p{n}"), "port": 80 + n, "nodePort": port});
        let ports: Value = ports.iter().enumerate().map(port).collect();
        let spec = json!({"type": "NodePort", "clusterIP": address, "ports": ports});
        cluster.create(json!({"kind": "Service", "metadata": {"namespace": "shop", "name": name}, "spec": spec}))
    };
    let (automatic, fixed) = (&Value::Null, &json!(30001));
    let chosen = service("old-chosen", automatic, &[fixed]);
    let moved = service("old-moved", automatic, &[automatic; 2]);
    let [chosen_spec, moved_spec] = [&chosen, &moved].map(|id| cluster.get(id)["spec"].take());
    let run = sweep(&cluster, "{resource: services, match: ^old-}");
    service("new-1", &moved_spec["clusterIP"], &[&moved_spec["ports"][0]["nodePort"]]);
    service("new-2", &chosen_spec["clusterIP"], &[fixed]);

    let restore = cluster.restore(&run).run();

    restore.assert_exit(1).assert_says("shop/old-moved has a new automatic address or port");
    restore.assert_says(&format!("not restored: {chosen}")).assert_says("1 restored");
    assert_eq!(cluster.get(&moved)["spec"]["ports"][1], moved_spec["ports"][1]);
}

#[test]
fn a_load_balancer_gets_another_health_check_port_if_its_own_was_given_away() {
    let cluster = Cluster::lease();
    let service = |name, spec| {
        cluster.create(json!({"kind": "Service", "metadata": {"namespace": "shop", "name": name}, "spec": spec}))
    };
    let spec =
        json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": [{"port": 80}]});
    let balancer = service("old-1", spec);
    let old = cluster.get(&balancer)["spec"].take();
    let run = sweep(&cluster, "{resource: services, match: ^old-}");
    service(
        "new-1",
        json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": old["healthCheckNodePort"]}]}),
    );

    cluster.restore(&run).run().assert_exit(0).assert_says("has a new automatic address or port");

    assert_eq!(cluster.get(&balancer)["spec"]["ports"], old["ports"]);
}

#[test]
fn a_claim_and_its_retained_volume_are_bound_again_whichever_was_deleted() {
    let cluster = Cluster::dedicated_with(Setup {
        garbage_collector: false,
        crds: Crds::NoKueue,
        ..Setup::default()
    });
    let controllers = "persistentvolume-binder,pvc-protection,pv-protection";
    cluster.plane().start_controllers(controllers, &["--pvclaimbinder-sync-period=1s"]);
    let phases =
        |pair: &[Id; 2]| pair.each_ref().map(|id| cluster.get(id)["status"]["phase"].take());
    let bound_pair = |name: &str| {
        let mut volume = json!({"storageClassName": name, "accessModes": ["ReadWriteOnce"]});
        let mut claim = volume.clone();
        claim["resources"] = json!({"requests": {"storage": "1Gi"}});
        (volume["capacity"], volume["hostPath"]) =
            (json!({"storage": "1Gi"}), json!({"path": "/data"}));
        let pair = [
            json!({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}),
            json!({"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": name}, "spec": claim}),
        ]
        .map(|object| cluster.create(object));
        wait_until("they are bound", || phases(&pair) == ["Bound"; 2]);
        pair
    };
    let [both, claim_only, lost] = ["old-both", "old-claim", "old-lost"].map(bound_pair);
    let claims = "{resource: persistentvolumeclaims, match: ^old-}";
    let run =
        sweep(&cluster, &format!("{claims}, {{resource: persistentvolumes, names: [old-both]}}"));
    wait_until("it is released", || cluster.get(&claim_only[0])["status"]["phase"] == "Released");
    cluster.delete(&lost[0]);
    wait_until("the volume is gone", || !cluster.exists(&lost[0]));

    let restore = cluster.restore(&run).run();

    restore.assert_exit(1).assert_says("its volume old-lost is gone").assert_says("3 restored");
    for pair in [both, claim_only] {
        wait_until("they are bound again", || phases(&pair) == ["Bound"; 2]);
    }
}

#[test]
fn an_object_of_a_release_takes_the_next_upgrade_on_either_helm() {
    for helm in [Helm::V3, Helm::V4] {
        let cluster = Cluster::lease();
        let settings = helm_upgrade(&cluster, helm, "first");
        let run = sweep(&cluster, "{resource: configmaps, match: ^old-, allow: [helm-managed]}");

        cluster.restore(&run).run().assert_exit(0).assert_says("1 restored");
        cluster.restore(&run).run().assert_exit(0).assert_no_writes();

        helm_upgrade(&cluster, helm, "second");
        assert_eq!(cluster.get(&settings)["data"]["mode"], "second");
    }
}

#[test]
fn an_object_is_owned_as_it_was_wherever_its_owner_exists() {
    let cluster = Cluster::lease();
    let [live, gone, old] =
        ["live", "gone", "old-9"].map(|name| cluster.create(config_map("shop", name)));
    let owned = [("old-1", &live), ("old-2", &gone), ("old-3", &old)]
        .map(|(name, owner)| cluster.create_controlled_by(owner, config_map("shop", name)));
    let run = sweep(&cluster, "{resource: configmaps, match: ^old-, allow: [controlled]}");
    cluster.delete(&gone);

    cluster.restore(&run).run().assert_exit(0);

    cluster.wait_for_garbage_collector();
    let owners = owned.map(|id| cluster.get(&id)["metadata"]["ownerReferences"][0].clone());
    assert_eq!(
        owners,
        [cluster.owner_reference(&live), Value::Null, cluster.owner_reference(&old)]
    );
}
