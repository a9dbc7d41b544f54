//! A plan in the values, under the RBAC that is derived from it.

use std::process::Command;

use crate::command::Run;
use crate::release::{
    NAME, Release, on_a_node_with_each_helm, operator, operator_with, operator_with_hook,
};
use crate::support::plane::tools::{cluster_tools, project_root};
use crate::support::{Cluster, Id, Value, json};

const PLAN: &str = r#"
apiVersion: upgrade-sweep/v1
gate:
  deployment: "{{ .Release.Name }}-worker"
  oldTags: '^v0\.5\.'
phases:
  - resource: configmaps
    namespaces: ["{{ .Release.Namespace }}"]
    names: ["{{ .Release.Name }}-cache"]
  - resource: secrets
    namespaces: ["{{ .Release.Namespace }}"]
    labels: made-by=worker
    backup: false
finalizers: [example.com/stuck]
"#;

/// What `PLAN` removes, and one object that it does not.
struct Leftovers {
    cache: Id,
    token: Id,
    settings: Id,
}

fn leftovers(cluster: &Cluster, namespace: &str) -> Leftovers {
    let create = |kind: &str, name: &str, labels: Value| {
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        cluster.create(json!({"kind": kind, "metadata": metadata}))
    };
    Leftovers {
        cache: create("ConfigMap", &format!("{NAME}-cache"), json!({})),
        token: create("Secret", "token", json!({"made-by": "worker"})),
        settings: create("ConfigMap", "settings", json!({"made-by": "worker"})),
    }
}

fn may(cluster: &Cluster, release: &Release, verb: &str, object: &str) -> bool {
    let namespace = &release.namespace;
    let user = format!("--as=system:serviceaccount:{namespace}:{NAME}-upgrade-sweep");
    let args = ["auth", "can-i", verb, object, &user, "--namespace", namespace];
    cluster.plane().try_kubectl(&args, "").status.success()
}

#[test]
fn is_previewed_and_then_run_at_upgrade() {
    on_a_node_with_each_helm(|cluster, release| {
        let chart = operator_with_hook();
        release.install(operator().path(), &["--set=tag=v0.5.4"]);
        let Leftovers { cache, token, settings } = leftovers(cluster, &release.namespace);
        cluster.set_finalizers(&cache, &["example.com/stuck"]);
        let cache_by_name = format!("configmaps/{}", cache.name);

        let preview = release.values(json!({"tag": "v0.7.0", "upgrade-sweep": {
            "inlinePlan": PLAN, "dryRun": true, "report": "/dev/stdout", "finalizerGrace": 0,
            // It matches nothing. If the kubelet put the variable's 0 in, it would protect every name.
            "protect": "^$(SWEEP_BURST)?.",
        }}));
        release.upgrade(chart.path(), &[&preview]).succeeded().printed("would-delete");
        assert!(cluster.exists(&cache) && cluster.exists(&token));
        assert!(!may(cluster, &release, "delete", &cache_by_name));

        release.upgrade(chart.path(), &["--set=upgrade-sweep.dryRun=false"]).succeeded();
        assert!(!cluster.exists(&cache) && !cluster.exists(&token));
        assert!(cluster.exists(&settings));
        assert!(may(cluster, &release, "delete", &cache_by_name));
        assert!(!may(cluster, &release, "delete", "configmaps/settings"));
    });
}

#[test]
fn runs_at_uninstall_and_residue_keeps_the_release() {
    on_a_node_with_each_helm(|cluster, release| {
        let chart = operator_with_hook();
        let hook = json!({"hook": "pre-delete", "inlinePlan": PLAN, "drainTimeout": 2});
        let values = release.values(json!({"tag": "v0.7.0", "upgrade-sweep": hook}));
        release.install(chart.path(), &[&values]);
        let Leftovers { cache, token, settings } = leftovers(cluster, &release.namespace);
        release.upgrade(chart.path(), &[]).succeeded();
        assert_eq!(release.hook_job(), None);

        cluster.set_finalizers(&token, &["example.com/someone-elses"]);
        release.uninstall().failed().printed("example.com/someone-elses");
        assert_eq!(release.hook_resources(), []);
        assert!(
            cluster
                .list("Deployment")
                .iter()
                .any(|worker| worker["metadata"]["namespace"] == release.namespace)
        );

        cluster.set_finalizers(&token, &[]);
        release.uninstall().succeeded();
        assert!(!cluster.exists(&cache) && !cluster.exists(&token));
        assert!(cluster.exists(&settings));
        assert_eq!(release.hook_resources(), []);
    });
}

#[test]
fn that_selects_by_the_releases_label_spares_an_aliased_hook() {
    on_a_node_with_each_helm(|cluster, release| {
        let chart = operator_with(&["cleanup"]);
        let labels = json!({"app.kubernetes.io/instance": NAME});
        let phases = ["configmaps", "serviceaccounts", "pods"].map(
            |resource| json!({"resource": resource, "namespaces": [release.namespace], "labels": labels}),
        );
        let plan = json!({"apiVersion": "upgrade-sweep/v1", "phases": phases});
        let values = release.values(json!({"tag": "v0.7.0", "cleanup": {"inlinePlan": plan}}));
        release.install(chart.path(), &[&values]);
        let (own, cache) = (release.hook_resources(), release.config_map("cache", labels));

        release.upgrade(chart.path(), &[]).succeeded();

        assert!(!cluster.exists(&cache));
        assert_ne!(own, []);
        assert_eq!(release.hook_resources(), own);
    });
}

#[test]
fn that_never_ran_well_is_removed_by_the_manuals_command_even_under_an_alias() {
    let manual = std::fs::read_to_string(project_root().join("docs/chart.md")).unwrap();
    let mut blocks = manual.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let command = blocks.find(|block| block.starts_with("kubectl delete")).unwrap();
    on_a_node_with_each_helm(|cluster, release| {
        let chart = operator_with(&["cleanup"]);
        release.install(operator().path(), &["--set=tag=v0.7.0"]);
        let bad_regex = PLAN.replace("'^v0", "'(^v0");
        let values = release.values(json!({"cleanup": {"inlinePlan": bad_regex}}));
        release.upgrade(chart.path(), &[&values]).failed().printed("oldTags");
        release.upgrade(chart.path(), &["--set=cleanup.enabled=false"]).succeeded();
        assert_ne!(release.hook_resources(), []);

        let mut shell = Command::new("/bin/sh");
        shell.env_clear().env("PATH", cluster_tools()).env("HOME", cluster.plane().folder.path());
        shell.env("KUBECONFIG", cluster.plane().admin_kubeconfig());
        shell.args(["-c", command]).run().succeeded();
        assert_eq!(release.hook_resources(), []);
    });
}
