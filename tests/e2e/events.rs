//! Hooks at other events than post-upgrade, and the rights that they leave behind.

use std::path::Path;

use crate::release::{NAME, on_a_node_with_each_helm, operator, operator_with_hook};
use crate::support::product::BINARY;
use crate::support::{Id, Value, json, text, wait_until};

/// Removes the ConfigMap `cache`. Its gate, where that is on, waits for the worker.
fn plan() -> Value {
    json!({
        "apiVersion": "upgrade-sweep/v1",
        "gate": {"deployment": "{{ .Release.Name }}-worker"},
        "phases": [
            {"resource": "configmaps", "namespaces": ["{{ .Release.Namespace }}"], "names": ["cache"]},
        ],
    })
}

#[test]
fn a_pre_upgrade_hook_runs_on_the_upgrade_that_adds_it_and_leaves_no_rights() {
    on_a_node_with_each_helm(|cluster, release| {
        release.install(operator().path(), &["--set=tag=v0.5.4"]);
        let worker = Id::namespaced("Deployment", &release.namespace, &format!("{NAME}-worker"));
        let old_worker = cluster.get(&worker);
        let cache = release.config_map("cache", json!({}));
        let mut plan = plan();
        let phase = json!({"resource": "deployments.apps", "names": [worker.name], "namespaces": [worker.namespace], "allow": ["helm-managed"]});
        plan["phases"].as_array_mut().unwrap().push(phase);
        let hook = json!({"hook": "pre-upgrade", "inlinePlan": plan, "drainTimeout": 2});
        let values = release.values(json!({"tag": "v0.7.0", "upgrade-sweep": hook}));
        let chart = operator_with_hook();

        release.upgrade(chart.path(), &[&values]).succeeded();
        assert!(!cluster.exists(&cache));
        // The hook came first, so Helm has made the Deployment anew.
        assert_ne!(cluster.get(&worker)["metadata"]["uid"], old_worker["metadata"]["uid"]);
        assert_eq!(release.hook_resources(), []);
        assert!(release.hook_log().contains("clean"));

        let cache = release.config_map("cache", json!({}));
        cluster.set_finalizers(&cache, &["example.com/stuck"]);
        release.upgrade(chart.path(), &[]).failed().printed("example.com/stuck");
        assert_eq!(release.hook_resources(), []);
    });
}

#[test]
fn a_post_delete_hook_leaves_nothing_but_its_backup() {
    on_a_node_with_each_helm(|cluster, release| {
        let hook = json!({"hook": ["post-install", "post-delete"], "inlinePlan": plan()});
        let values = release.values(json!({"tag": "v0.7.0", "upgrade-sweep": hook}));
        release.install(operator_with_hook().path(), &[&values]);
        let cache = release.config_map("cache", json!({}));

        release.uninstall().succeeded().printed("clean");

        assert!(!cluster.exists(&cache));
        assert_eq!(release.backups(), 1);
        assert_eq!(release.hook_resources(), []);
        wait_until("no Job and no Pod is left", || {
            let objects = [cluster.list("Job"), cluster.list("Pod")].concat();
            objects.iter().all(|object| text(&object["metadata"]["namespace"]) != release.namespace)
        });
    });
}

#[test]
fn a_failed_post_delete_hook_leaves_no_rights_and_a_log_that_says_how_to_finish() {
    on_a_node_with_each_helm(|cluster, release| {
        let hook = json!({"hook": "post-delete", "inlinePlan": plan(), "drainTimeout": 2});
        let values = release.values(json!({"tag": "v0.7.0", "upgrade-sweep": hook}));
        release.install(operator_with_hook().path(), &[&values]);
        let cache = release.config_map("cache", json!({}));
        cluster.set_finalizers(&cache, &["example.com/stuck"]);

        release.uninstall().failed();

        let log = release.hook_log();
        assert!(log.contains("example.com/stuck"), "{log}");
        assert_eq!(release.hook_resources(), []);
        release.uninstall().failed().printed("not found");

        cluster.set_finalizers(&cache, &[]);
        let cache = release.config_map("cache", json!({}));
        let finish = cluster.sweep().env("PATH", Path::new(BINARY).parent().unwrap());
        let finish = finish.program("/bin/sh").arg("-c").arg(log.lines().last().unwrap());
        finish.run().assert_outcome("clean");
        assert!(!cluster.exists(&cache));
    });
}

#[test]
fn a_pre_delete_hook_runs_after_an_install_that_has_made_nothing() {
    on_a_node_with_each_helm(|cluster, release| {
        let chart = operator_with_hook();
        let metadata = json!({"name": "Refused", "annotations": {"helm.sh/hook": "pre-install"}});
        let refused = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        chart.write("templates/refused.yaml", refused.to_string());
        let hook = json!({"hook": ["post-upgrade", "pre-delete"], "inlinePlan": plan()});
        let values = release.values(json!({"tag": "v0.7.0", "upgrade-sweep": hook}));
        release.try_to_install(chart.path(), &[&values]).failed().printed("pre-install");
        assert_eq!(release.hook_resources(), []);
        let cache = release.config_map("cache", json!({}));

        release.uninstall().succeeded().printed("clean");

        assert!(!cluster.exists(&cache));
        assert_eq!(release.hook_resources(), []);
    });
}

#[test]
fn a_post_install_hook_runs_at_the_install_and_its_lifetime_can_change() {
    on_a_node_with_each_helm(|cluster, release| {
        let chart = operator_with_hook();
        let cache = release.config_map("cache", json!({}));
        let hook = json!({"hook": ["post-install", "post-upgrade"], "inlinePlan": plan()});
        let values = release.values(json!({"tag": "v0.7.0", "upgrade-sweep": hook}));

        release.install(chart.path(), &[&values]);
        assert!(!cluster.exists(&cache));
        assert!(release.hook_log().contains("clean: 1 deleted"));
        let lasting = release.hook_resources();
        assert_ne!(lasting, []);

        for (lifetime, left) in [("hook", vec![]), ("release", lasting)] {
            let cache = release.config_map("cache", json!({}));
            let flag = format!("--set=upgrade-sweep.rbac.lifetime={lifetime}");
            release.upgrade(chart.path(), &[&flag]).succeeded();
            assert!(!cluster.exists(&cache));
            assert_eq!(release.hook_resources(), left);
        }
    });
}
