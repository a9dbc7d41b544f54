//! What the first release shipped or wrote still works. The files are in tests/released.

use std::path::Path;

use serde::Deserialize;

use self::helm::{Helm, chart, copy_chart};
use crate::scenario::*;
use crate::support::plane::process::Scratch;

#[path = "../chart/helm.rs"]
#[allow(dead_code, reason = "the chart's own tests use the rest")]
pub mod helm;

pub fn released(file: &str) -> String {
    project_file(&format!("tests/released/{file}"))
}

pub fn released_json(file: &str) -> Value {
    serde_json::from_str(&released(file)).unwrap()
}

pub fn documents(yaml: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(yaml);
    documents.map(|document| Value::deserialize(document).unwrap()).collect()
}

fn run_plan(cluster: &Cluster, name: &str) -> Outcome {
    cluster.evicting().plan(released(&format!("plans/{name}.yaml"))).run()
}

#[test]
fn the_gpustack_plan_drains_and_removes_only_old_pools() {
    let cluster = upgraded_with_kueue();
    let (old, current) = (cluster.old_pool(0).create(), cluster.current_pool().create());
    let job = cluster.running_job(&old, "train");

    let run = run_plan(&cluster, "gpustack-v0.5");

    run.assert_outcome("clean").assert_work(&job, "evicted").assert_untouched(&current.ids());
    cluster.assert_gone(&old);
}

#[test]
fn the_karmada_plan_removes_labelled_components_in_order() {
    let cluster = Cluster::lease();
    let managed = json!({"app.kubernetes.io/managed-by": "karmada-operator"});
    let components = [
        ("Deployment", "karmada-apiserver"),
        ("Service", "karmada-apiserver"),
        ("StatefulSet", "karmada-etcd"),
        ("Service", "karmada-etcd"),
    ]
    .map(|(kind, name)| cluster.create(app(kind, "karmada-system", name, managed.clone())));
    let unlabelled = cluster.create(app("Service", "karmada-system", "karmada-search", json!({})));

    let run = run_plan(&cluster, "karmada");

    run.assert_outcome("clean").assert_deleted_in_order(&components.each_ref());
    run.assert_untouched(&[unlabelled]);
}

#[test]
fn the_kai_plan_removes_children_first_and_spares_the_parent_of_a_live_queue() {
    let cluster = Cluster::lease();
    let queue = |name: &str, parent: &str, retired: &str| {
        let metadata = json!({"name": name, "labels": {"retired": retired}});
        cluster
            .create(json!({"kind": "Queue", "metadata": metadata, "spec": {"parentQueue": parent}}))
    };
    let (root, leaf) = (queue("a-root", "", "true"), queue("b-leaf", "a-root", "true"));
    let (held, live) = (queue("held", "", "true"), queue("live", "held", "false"));

    let run = run_plan(&cluster, "kai-queues");

    run.assert_outcome("residue").assert_deleted_in_order(&[&leaf, &root]);
    run.assert_stays(&held, "residue", "in-use").assert_untouched(&[held, live]);
}

#[test]
fn the_inventory_plan_removes_what_it_owns_and_then_the_inventory() {
    let cluster = Cluster::lease();
    let [ours, theirs] = ["ours", "theirs"].map(|owner| {
        let id = cluster.create(config_map("shop", owner));
        cluster.annotate(&id, "config.k8s.io/owning-inventory", owner);
        id
    });
    let mut inventory = config_map("default", "inventory");
    inventory["metadata"]["labels"] = json!({"cli-utils.sigs.k8s.io/inventory-id": "ours"});
    inventory["data"] = json!({"shop_ours__ConfigMap": "", "shop_theirs__ConfigMap": ""});
    let inventory = cluster.create(inventory);

    let run = run_plan(&cluster, "inventory");

    run.assert_outcome("clean").assert_deleted_in_order(&[&ours, &inventory]);
    run.assert_stays(&theirs, "kept", "not-owned");
}

#[test]
fn the_manuals_example_removes_the_old_shop_but_not_what_a_pod_uses() {
    let cluster = Cluster::lease();
    cluster.worker_at("shop", "shop-operator", "v2.0.0", Rollout::Complete);
    let labels = json!({"layout": "v1", "tier": "web"});
    let old = [
        app("Deployment", "shop", "web", labels),
        app("Service", "shop", "shop-v1-web", json!({})),
        config_map("shop", "shop-cart"),
    ]
    .map(|object| cluster.create(object));
    let stock = cluster.create(config_map("shop", "shop-stock"));
    cluster.ensure_service_account("shop");
    let mut pod = fixtures::pod_template(1);
    pod["kind"] = json!("Pod");
    pod["metadata"] = json!({"namespace": "shop", "name": "counter"});
    pod["spec"]["volumes"] = json!([{"name": "stock", "configMap": {"name": stock.name}}]);
    cluster.create(pod);

    let run = run_plan(&cluster, "manual-example");

    run.assert_outcome("residue").assert_deleted_in_order(&old.each_ref());
    run.assert_stays(&stock, "residue", "in-use");
}

/// The hook's Job and its plan, as Helm renders `chart` with these values.
fn render(helm: Helm, chart: &Path, values: &str) -> String {
    let home = Scratch::new();
    let mut command = helm.command(home.path());
    command.args(["template", "demo", "--namespace", "ops"]).arg(chart);
    let output = command.arg("--values").arg(home.write("values.yaml", values)).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaint.is_empty(), "{helm:?}: {complaint}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_values_of_each_release_still_reach_the_job() {
    for values in ["values.yaml", "second/values.yaml"].map(released) {
        // `--reuse-values` puts the old release's values in place of the new chart's defaults.
        let folder = Scratch::new();
        copy_chart(&folder.join("chart"));
        folder.write("chart/values.yaml", &values);

        for (helm, chart) in [
            (Helm::V3, chart()),
            (Helm::V3, folder.join("chart")),
            (Helm::V4, folder.join("chart")),
        ] {
            let objects = documents(&render(helm, &chart, &values));
            let job = objects.iter().find(|object| object["kind"] == "Job").unwrap();
            let variables = items(&job["spec"]["template"]["spec"]["containers"][0]["env"]);
            let pairs = variables.iter().map(|pair| (text(&pair["name"]), text(&pair["value"])));

            assert_eq!(job["metadata"]["annotations"]["helm.sh/hook"], "post-upgrade");
            assert!(pairs.clone().any(|pair| pair == ("SWEEP_BUSY", "evict")), "{job}");
            let mut check = std::process::Command::new(product::BINARY);
            let check = check
                .arg("--check")
                .env_clear()
                .envs(pairs)
                .env_remove("SWEEP_PLAN")
                .output()
                .unwrap();
            assert!(check.status.success(), "{check:?}");
        }
    }
}

/// Puts the released backup into the cluster, and returns the label of its run.
fn load_backup(cluster: &Cluster) -> String {
    let parts = items(&released_json("backup.json")).to_vec();
    let run = text(&parts[0]["metadata"]["labels"]["upgrade-sweep/run"]).to_owned();
    ["team-0", "team-1"].iter().for_each(|namespace| cluster.ensure_namespace(namespace));
    cluster.create_all(parts);
    run
}

/// Each object in the released backup exists, with the spec that was saved.
#[track_caller]
fn assert_backup_is_restored(cluster: &Cluster) {
    let mut saved = Vec::new();
    for part in items(&released_json("backup.json")) {
        let zipped = [("PART", text(&part["binaryData"]["objects.yaml.gz"]))];
        saved.extend(documents(&cluster.shell("echo $PART | base64 -d | gunzip", &zipped).stdout));
    }
    assert!(saved.iter().any(|object| object["kind"] == "ClusterQueue"), "{saved:?}");
    for object in saved {
        let restored = cluster.get(&Id::of(&object));
        for (key, value) in object["spec"].as_object().into_iter().flatten() {
            assert_eq!(&restored["spec"][key], value, "{key} of {}", Id::of(&object));
        }
    }
}

/// The second release writes the same format.
#[test]
fn the_backup_restores_by_the_command_which_says_what_it_cannot_know() {
    let cluster = Cluster::lease();
    let run = load_backup(&cluster);

    cluster
        .sweep()
        .arg("restore")
        .run()
        .assert_says(&format!("{run}  2026-12-25T15:33:35Z  unknown"));
    cluster.restore(&run).run().assert_exit(0).assert_says("format 1 does not record owners");

    assert_backup_is_restored(&cluster);
}

#[test]
fn a_new_run_spares_the_backup_and_both_restore() {
    let cluster = upgraded_with_kueue();
    let old_run = load_backup(&cluster);
    let old_parts = cluster.backups();
    let pool = cluster.old_pool(7).create();
    cluster.running_job(&pool, "train");

    let run = cluster.evicting().run();

    run.assert_outcome("clean");
    cluster.assert_gone(&pool);
    assert!(old_parts.iter().all(|part| cluster.backups().contains(part)));
    let new_run = text(&run.report["backup"]["selector"]).strip_prefix("upgrade-sweep/run=");
    cluster.restore(new_run.unwrap()).run().assert_exit(0);
    cluster.assert_whole(&pool);
    cluster.restore(&old_run).run().assert_exit(0);

    assert_backup_is_restored(&cluster);
}

#[test]
fn what_a_killed_release_had_stopped_is_resumed() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let job = cluster.admitted_workload(&pool, "train");
    cluster.keep(&pool.queue);
    cluster.set_stop_policy(&pool.queue, "Hold");
    let before = cluster.state();
    let left = released_json("left-by-a-kill.json");
    cluster.patch(&pool.queue, left["ClusterQueue"].clone());
    cluster.patch(&job.workload, left["Workload"].clone());

    cluster.evicting().run().assert_outcome("clean");

    cluster.assert_given_back(&pool, "Hold");
    cluster.state().assert_same_as(&before);
}

/// A cluster that fills every list of the report. `report.json` was made from it: do not change it.
fn mixed_cluster() -> Cluster {
    let cluster = upgraded_with_kueue();
    let [busy, kept, shared] = [0, 1, 2].map(|n| cluster.old_pool(n).create());
    cluster.running_job(&busy, "train");
    cluster.pending_job(&busy, "huge");
    cluster.keep(&kept.queue);
    cluster.user_queue("research").flavor_of(&shared).create();
    cluster.node("gpu-1", &["gpustack.ai/generic-ln-x64"]);
    cluster
}

/// Whether `new` has each field of `old` with the same type and, unless it may vary, the same
/// value. A list has the same entries in any order.
fn covers(new: &Value, old: &Value, path: &str) -> bool {
    const WORDING: [&str; 4] = ["verdict", "reason", "remedy", "command"];
    const GENERATED: [&str; 3] = [".workloads.name", ".savedAs.name", ".backup.selector"];
    let field = path.rsplit('.').next().unwrap();
    let may_vary = WORDING.contains(&field)
        || GENERATED.contains(&path)
        || ["seconds", "warnings", "backupBytes"].contains(&field);
    match (new, old) {
        // Backups are in Secrets now, as the changelog says.
        _ if path == ".backup.configMaps" => *new == json!([]),
        (Value::Object(new), Value::Object(old)) => old.iter().all(|(key, old)| {
            new.get(key).is_some_and(|new| covers(new, old, &format!("{path}.{key}")))
        }),
        (Value::Array(new), Value::Array(old)) => {
            (may_vary || new.len() == old.len())
                && old.iter().all(|old| new.iter().any(|new| covers(new, old, path)))
        }
        (_, Value::Null) if may_vary => new.is_null() || new.is_string(),
        _ if may_vary => std::mem::discriminant(new) == std::mem::discriminant(old),
        _ => new == old,
    }
}

#[test]
fn a_new_report_has_every_released_field_and_the_same_results() {
    let cluster = mixed_cluster();

    let run = cluster.evicting().run();

    assert_covers(&run.report, "report.json");
}

#[track_caller]
pub fn assert_covers(report: &Value, released_report: &str) {
    for (key, old) in released_json(released_report).as_object().unwrap() {
        let new = &report[key];
        assert!(covers(new, old, &format!(".{key}")), "{key} was {old:#}\nand is {new:#}");
    }
}
