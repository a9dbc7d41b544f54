//! Plans of the user's own.

use crate::scenario::*;

fn plan(body: &str) -> String {
    format!("apiVersion: upgrade-sweep/v1\n{body}")
}

#[test]
fn an_object_must_pass_every_selector_of_its_phase() {
    let cluster = Cluster::lease();
    let service = |namespace, name, tier: &str, kind: &str| {
        let mut service = app("Service", namespace, name, json!({"tier": tier}));
        service["spec"]["type"] = json!(kind);
        cluster.create(service)
    };
    let chosen = service("shop", "old-web", "web", "NodePort");
    let others = [
        service("other", "old-web", "web", "NodePort"),
        service("shop", "new-web", "web", "NodePort"),
        service("shop", "old-db", "db", "NodePort"),
        service("shop", "old-api", "api", "ClusterIP"),
    ];
    let selectors = "match: ^old-, namespaces: [shop], labels: 'tier in (web, api)', fields: {spec.type: ^NodePort$}";

    let run = cluster
        .sweep()
        .plan(plan(&format!("name: shop-v2\nphases: [{{resource: services, {selectors}}}]")))
        .run();

    run.assert_outcome("clean").assert_untouched(&others).assert_says("plan shop-v2");
    assert!(!cluster.exists(&chosen));
    assert_eq!(run.deletes()[0].body["propagationPolicy"], "Background");
}

#[test]
fn a_phase_can_select_by_an_owners_kind_and_orphan_the_dependents() {
    let cluster = Cluster::lease();
    let owned_by = |name, owner: &Id| {
        let mut object = config_map("shop", name);
        object["metadata"]["ownerReferences"] = json!([cluster.owner_reference(owner)]);
        cluster.create(object)
    };
    let chosen = owned_by("chosen", &cluster.create(app("Service", "shop", "web", json!({}))));
    let dependent = cluster.create(json!({"kind": "Secret", "metadata": {"namespace": "shop", "name": "kept", "ownerReferences": [cluster.owner_reference(&chosen)]}}));
    let other = owned_by("other", &cluster.create(app("Deployment", "shop", "web", json!({}))));
    let phase = "{resource: configmaps, allow: [controlled], propagation: Orphan, fields: {'metadata.ownerReferences[].kind': ^Service$}}";

    cluster.sweep().plan(plan(&format!("phases: [{phase}]"))).run().assert_outcome("clean");

    cluster.wait_for_garbage_collector();
    assert_eq!([chosen, dependent, other].map(|id| cluster.exists(&id)), [false, true, true]);
}

#[test]
fn references_hold_within_a_namespace_and_outrank_the_order_of_phases() {
    let cluster = Cluster::lease();
    let [used, unused, freed] = [("a", "old-1"), ("b", "old-1"), ("a", "old-2")]
        .map(|(namespace, name)| cluster.create(config_map(namespace, name)));
    let mounting = |name, config_map: &Id| {
        let mut deployment = app("Deployment", "a", name, json!({}));
        deployment["spec"]["template"]["spec"]["volumes"] =
            json!([{"name": "v", "configMap": {"name": config_map.name}}]);
        cluster.create(deployment)
    };
    mounting("live", &used);
    let old_user = mounting("old-user", &freed);
    let plan = plan(
        "names: {old: ^old-}\nphases: [{resource: configmaps}, {resource: deployments.apps}]\n\
         references: [{from: deployments.apps, to: configmaps, paths: ['spec.template.spec.volumes[].configMap.name']}]",
    );

    let run = cluster.sweep().plan(plan).run();

    run.assert_outcome("residue")
        .assert_stays(&used, "residue", "in-use")
        .assert_says("held by Deployment a/live");
    run.assert_deleted_in_order(&[&unused, &old_user, &freed]);
}

#[test]
fn any_deployment_can_be_the_gate() {
    let cluster = Cluster::lease();
    let old = cluster.create(config_map("shop", "old"));
    let operator = cluster.worker_at("shop", "operator", "latest", Rollout::Starting);
    let plan = plan(
        "gate: {deployment: operator}\nphases: [{resource: configmaps, names: [old], namespaces: [shop]}]",
    );

    let waiting = cluster.sweep().namespace("shop").plan(plan).spawn();
    waiting.wait_for_log("Deployment shop/operator has not rolled out");
    assert!(cluster.exists(&old));
    cluster.set_rollout(&operator, Rollout::Complete);

    waiting.wait().assert_outcome("clean");
    assert!(!cluster.exists(&old));
}

#[test]
fn a_secret_goes_without_a_backup() {
    let cluster = Cluster::lease();
    let secret = cluster.create(json!({"kind": "Secret", "metadata": {"namespace": "shop", "name": "old"}, "stringData": {"key": "hunter2"}}));
    cluster.create(config_map("shop", "old"));
    let plan = plan(
        "names: {old: ^old$}\nphases: [{resource: secrets, backup: false}, {resource: configmaps}]",
    );

    cluster.sweep().plan(plan).run().assert_outcome("clean");

    assert!(!cluster.exists(&secret));
    let saved = cluster.saved_text();
    assert!(saved.contains("ConfigMap") && !saved.contains("Secret"), "{saved}");
}

#[test]
fn a_plan_that_takes_everything_leaves_the_backups() {
    let cluster = Cluster::lease();
    let plan = plan(
        "allow: [every-object]\nphases: [{resource: configmaps, namespaces: [default]}, {resource: secrets, namespaces: [default]}]",
    );

    for runs in 1..=2 {
        let old = cluster.create(config_map("default", "old"));
        cluster.sweep().plan(&plan).run().assert_outcome("clean");
        assert_eq!((cluster.exists(&old), cluster.backups().len()), (false, runs));
    }
}

#[test]
fn a_name_with_odd_characters_reaches_the_right_object() {
    let cluster = Cluster::lease();
    let names = ["old:a?b#c", "old:a,b=c d", "old:a"];
    names.iter().for_each(|name| {
        drop(cluster.create(json!({"kind": "ClusterRole", "metadata": {"name": name}})))
    });
    let proxy = cluster.proxy_once(
        |seen| seen.verb == "delete" && seen.name.contains(','),
        |_, _| Action::status(409, "changed"),
    );

    let run = cluster
        .sweep()
        .via(&proxy)
        .plan(plan(
            "phases: [{resource: clusterroles.rbac.authorization.k8s.io, match: '^old:a.'}]",
        ))
        .run();

    run.assert_outcome("clean");
    assert_eq!(
        names.map(|name| cluster
            .list("ClusterRole")
            .iter()
            .any(|role| role["metadata"]["name"] == name)),
        [false, false, true]
    );
}

#[test]
fn the_preview_warns_of_what_a_namespace_takes_with_it() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");

    let run = cluster
        .sweep()
        .arg("--dry-run")
        .plan(plan("phases: [{resource: namespaces, names: [shop], allow: [namespaces]}]"))
        .run();

    run.assert_outcome("dry-run")
        .assert_says("everything in a Namespace is deleted with it, with no rule and no backup");
}

#[test]
fn a_resource_that_a_served_group_lacks_is_a_mistake_unless_optional() {
    let cluster = Cluster::lease();
    let with_phase = |phase: &str| {
        cluster.sweep().plan(plan(&format!("phases: [{{names: [a], {phase}}}]"))).run()
    };

    with_phase("resource: deployment.apps").assert_outcome("invalid").assert_says(
        "phases[0]: the cluster serves no deployment.apps; did you mean deployments.apps?",
    );
    with_phase("resource: queues.scheduling.run.ai, namespaces: [a]")
        .assert_outcome("invalid")
        .assert_says("not in namespaces");
    with_phase("resource: widgets.apps, optional: true").assert_outcome("clean");
    with_phase("resource: widgets.example.com")
        .assert_outcome("clean")
        .assert_says("does not serve the API group example.com");
}

#[test]
fn a_crd_that_is_not_served_yet_is_waited_for() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let discoveries = std::sync::atomic::AtomicUsize::new(0);
    let proxy = cluster.proxy(move |seen, cluster| {
        let is_new = usize::from(seen.path == "/apis");
        let so_far = discoveries.fetch_add(is_new, std::sync::atomic::Ordering::SeqCst);
        if so_far > 3 || !seen.path.starts_with("/apis/kueue.") || !seen.resource.is_empty() {
            return Action::Pass;
        }
        let mut body = cluster.request(http::Method::GET, &seen.path, None).unwrap();
        body["resources"].as_array_mut().unwrap().retain(|served| served["name"] != "workloads");
        Action::Reply { code: 200, body, retry_after: None }
    });

    cluster.sweep().via(&proxy).run().assert_outcome("clean");

    cluster.assert_gone(&pool);
}

#[test]
fn a_resource_with_the_wrong_group_gets_the_right_one_suggested() {
    let cluster = Cluster::lease();
    for (typed, meant) in [
        ("deployments", "deployments.apps"),
        ("deployment", "deployments.apps"),
        ("services.apps", "services"),
        ("clusterqueues.v1beta2.kueue.x-k8s.io", "clusterqueues.kueue.x-k8s.io"),
    ] {
        let plan =
            format!("apiVersion: upgrade-sweep/v1\nphases: [{{resource: {typed}, names: [old]}}]");

        cluster
            .sweep()
            .plan(plan)
            .run()
            .assert_outcome("invalid")
            .assert_says(&format!("did you mean {meant}?"));
    }
}
