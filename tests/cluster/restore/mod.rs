//! `upgrade-sweep restore`.

mod command;
mod completeness;
mod faults;
mod harm;
mod kinds;
mod parts;
mod patches;
mod queues;
mod round_trip;

use crate::scenario::*;

impl Cluster {
    /// The command that undoes a run.
    pub fn restore(&self, run: &str) -> product::Sweep<'_> {
        self.sweep().arg("restore").arg(run)
    }

    /// The runs that have a backup, the older first.
    pub fn backed_up_runs(&self) -> Vec<String> {
        let mut parts = self.backups();
        // Two runs in one second do not sort by name.
        parts
            .sort_by_key(|part| text(&part["metadata"]["resourceVersion"]).parse::<u64>().unwrap());
        let run = |part: &Value| text(&part["metadata"]["labels"]["upgrade-sweep/run"]).to_owned();
        let mut runs: Vec<_> = parts.iter().map(run).collect();
        runs.dedup();
        runs
    }

    /// Undoes every run, the newest first, and returns the last restore.
    #[track_caller]
    pub fn restore_all(&self) -> Outcome {
        let mut last = None;
        for run in self.backed_up_runs().iter().rev() {
            last.insert(self.restore(run).run()).assert_exit(0);
        }
        last.expect("there is a backup")
    }
}

/// Runs a version 2 plan with these phases, and returns the name of the run.
#[track_caller]
fn sweep(cluster: &Cluster, phases: &str) -> String {
    let run = cluster.sweep().plan(version_2(&format!("phases: [{phases}]"))).run();
    run.assert_outcome("clean");
    text(&run.report["backup"]["selector"]).split_once('=').unwrap().1.to_owned()
}

const OLD_CONFIG_MAPS: &str = "{resource: configmaps, match: ^old-}";

fn with_data(namespace: &str, name: &str, data: Value) -> Value {
    let mut object = config_map(namespace, name);
    object["data"] = data;
    object
}

/// Installs the kind `Cart`, which takes any spec.
fn install_carts(cluster: &Cluster) -> Id {
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let crd = cluster.create(json!({
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "carts.shop.example.com"},
        "spec": {
            "group": "shop.example.com",
            "scope": "Namespaced",
            "names": {"kind": "Cart", "plural": "carts"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    wait_until("carts are served", || cluster.served("Cart").is_some());
    crd
}

fn cart(name: &str, spec: Value) -> Value {
    json!({"kind": "Cart", "metadata": {"namespace": "shop", "name": name}, "spec": spec})
}

/// Installs or upgrades the release `shop`: the ConfigMap `default/old-settings`, with this mode.
#[track_caller]
fn helm_upgrade(cluster: &Cluster, helm: crate::released::helm::Helm, mode: &str) -> Id {
    let chart = plane::process::Scratch::new();
    chart.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    std::fs::create_dir(chart.join("templates")).unwrap();
    let mut object = with_data("default", "old-settings", json!({"mode": mode}));
    object["apiVersion"] = json!("v1");
    chart.write("templates/settings.yaml", object.to_string());
    let home = plane::process::Scratch::new();
    let mut command = helm.command(home.path());
    command.env("KUBECONFIG", cluster.plane().admin_kubeconfig());
    let output = command.args(["upgrade", "--install", "shop"]).arg(chart.path()).output().unwrap();
    assert!(output.status.success(), "{helm:?}: {}", String::from_utf8_lossy(&output.stderr));
    Id::of(&object)
}
