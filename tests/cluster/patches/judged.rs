//! The API server says what a patch does.

use std::process::Command;

use super::{mode, patching, pausing, with_mode};
use crate::scenario::*;
use crate::support::plane::{
    process::Scratch,
    tools::{install, project_root},
};

fn deployment(cluster: &Cluster) -> Id {
    cluster.create(app("Deployment", "shop", "web", json!({})))
}

#[test]
fn an_unknown_field_is_residue_and_nothing_is_changed() {
    let cluster = Cluster::lease();
    let web = deployment(&cluster);
    for (patch, field) in [
        ("{spec: {replica: 0}}", "spec.replica"),
        ("{spec: {replicas: 0, pasued: false}}", "spec.pasued"),
        ("{spec: {replicas: 0, pasued: true}}", "spec.pasued"),
    ] {
        let run = cluster.sweep().plan(patching("deployments.apps", "web", patch)).run();

        run.assert_outcome("residue").assert_stays(&web, "residue", "write-failed");
        let reason = text(&run.assert_no_writes().reported(&web)["reason"]);
        assert!(reason.contains(field) && !reason.contains("containers"), "{reason}");
        assert_eq!(cluster.get(&web)["spec"]["replicas"], 1);
    }
}

#[test]
fn a_field_that_the_server_will_not_change_is_residue() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");

    let run =
        cluster.sweep().plan(patching("namespaces", "shop", "{spec: {finalizers: null}}")).run();

    run.assert_outcome("residue").assert_no_writes().assert_says("would not store spec.finalizers");
}

#[test]
fn an_empty_map_is_not_the_same_as_none() {
    let cluster = Cluster::lease();
    let metadata = json!({"namespace": "shop", "name": "web"});
    let budget = cluster.create(
        json!({"kind": "PodDisruptionBudget", "metadata": metadata, "spec": {"minAvailable": 1}}),
    );
    let plan = patching("poddisruptionbudgets.policy", "web", "{spec: {selector: {}}}");

    let run = cluster.preview_and_run(&plan);

    assert_eq!(run.assert_outcome("clean").reported(&budget)["result"], "patched");
    assert_eq!(cluster.get(&budget)["spec"]["selector"], json!({}));
    cluster.delete(&budget);
}

#[test]
fn a_value_that_is_stored_in_another_form_is_patched_once() {
    let cluster = Cluster::lease();
    let metadata = json!({"namespace": "quotas", "name": "web"});
    let quota = cluster.create(json!({"kind": "ResourceQuota", "metadata": metadata}));
    let web = deployment(&cluster);
    cluster.patch(&web, json!({"spec": {"paused": true}}));
    for (id, resource, patch) in [
        (&quota, "resourcequotas", "{spec: {hard: {requests.cpu: 2000m}}}"),
        (&quota, "resourcequotas", "{spec: {hard: {pods: 10}}}"),
        (&web, "deployments.apps", "{spec: {paused: false}}"),
        (
            &web,
            "deployments.apps",
            "{spec: {template: {spec: {containers: [{name: b, image: b}]}}}}",
        ),
    ] {
        let plan = patching(resource, "web", patch);

        let first = cluster.preview_and_run(&plan);
        let second = cluster.sweep().plan(&plan).run();

        assert_eq!(first.assert_outcome("clean").reported(id)["result"], "patched");
        assert!(second.assert_outcome("clean").assert_no_writes().reported(id).is_null());
    }
    assert_eq!(cluster.get(&quota)["spec"]["hard"], json!({"requests.cpu": "2", "pods": "10"}));
    cluster.delete(&quota);
}

#[test]
fn a_patch_that_cannot_mean_what_it_says_is_a_mistake_in_the_plan() {
    let cluster = Cluster::lease();
    for (patch, words) in [
        ("{spec: {taints: [{key: a, effect: NoSchedule, $patch: delete}]}}", "use `remove`"),
        ("{metadata: {labels: {migrated: true}}}", "must be text"),
        ("{metadata: {annotations: {count: 1}}}", "must be text"),
        ("{spec: {template: {metadata: {labels: {a: 1}}}}}", "must be text"),
        ("{metadata: {labels: {a: 'b c'}}}", "cannot be a label's value"),
        ("{metadata: {labels: [a]}}", "must be a map"),
        ("{metadata: {labels: {a: .inf}}}", "no such number"),
        ("{spec: {size: .nan}}", "no such number"),
        ("{metadata: {labels: {shop.io/*: null}}}", "use `remove`"),
    ] {
        let run = cluster.sweep().plan(patching("nodes", "a", patch)).arg("--check").run();

        assert!(run.assert_exit(2).assert_says(words).requests.is_empty(), "{run}");
    }
}

#[test]
fn helm_4_upgrades_what_was_patched_even_by_a_run_that_was_cut_off() {
    let (cluster, chart) = (Cluster::lease(), Scratch::new());
    let mut manifest = app("Deployment", "shop", "web", json!({}));
    (manifest["apiVersion"], manifest["spec"]["replicas"]) = (json!("apps/v1"), json!(2));
    std::fs::create_dir(chart.join("templates")).unwrap();
    chart.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    chart.write("templates/web.yaml", serde_yaml::to_string(&manifest).unwrap());
    install("helm");
    cluster.ensure_namespace("shop");
    let web = Id::of(&manifest);
    let upgrade = || {
        let (mut helm, home) =
            (Command::new(project_root().join(".tools/helm4/bin/helm")), Scratch::new());
        helm.env_clear()
            .env("HOME", home.path())
            .env("KUBECONFIG", cluster.plane().admin_kubeconfig());
        helm.args(["upgrade", "--install", "--namespace=shop", "shop"]).arg(chart.path());
        let output = helm.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(cluster.get(&web)["spec"]["replicas"], 2);
    };
    let plan = patching("deployments.apps", "web", "{spec: {replicas: 0}}");
    upgrade();

    for is_cut_off in [false, true] {
        if is_cut_off {
            let proxy = cluster.proxy_once(
                |seen| seen.is("patch", "deployments") && seen.is_write(),
                |seen, _| seen.pass_then_signal(Signal::KILL),
            );
            assert!(cluster.sweep().via(&proxy).plan(&plan).run().killed);
        }
        let run = cluster.preview_and_run(&plan);

        assert_eq!(run.assert_outcome("clean").reported(&web)["result"], "patched");
        assert_eq!(cluster.get(&web)["spec"]["replicas"], 0);
        cluster.sweep().plan(&plan).run().assert_outcome("clean").assert_no_writes();
        upgrade();
    }
}

const RELABEL: &str = "phases: [{resource: configmaps, labels: retired=true, \
    patch: {metadata: {labels: null}, data: {mode: paused}}}]";

#[test]
fn a_patch_whose_reply_is_lost_is_reported() {
    for plan in [pausing(), version_2(RELABEL)] {
        let cluster = Cluster::lease();
        let object = with_mode(&cluster, "settings", "active");
        let proxy = cluster
            .proxy_once(|seen| seen.verb == "patch" && seen.is_write(), |_, _| Action::LoseReply);

        let run = cluster.sweep().via(&proxy).plan(plan).run();

        assert_eq!(run.assert_outcome("clean").reported(&object)["result"], "patched");
        assert_eq!((mode(&cluster, &object), cluster.backups().len()), (json!("paused"), 1));
    }
}

#[test]
fn a_patch_is_verified_even_if_it_ends_the_selection() {
    let cluster = Cluster::lease();
    let object = with_mode(&cluster, "settings", "active");
    let same = object.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.verb == "patch" && seen.is_write(),
        |_, cluster| {
            let cluster = cluster.clone();
            Action::then(move || drop(cluster.patch(&same, json!({"data": {"mode": "active"}}))))
        },
    );

    let run = cluster.sweep().via(&proxy).plan(version_2(RELABEL)).run();

    run.assert_outcome("residue").assert_stays(&object, "residue", "keeps-changing");
}
