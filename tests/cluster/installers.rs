//! What the chart looks up in the cluster before it renders a hook.

use crate::released::helm::{Helm, chart};
use crate::scenario::*;
use crate::support::plane::process::Scratch;

/// Helm's complaint, if it refuses the release `default/operator`.
fn refusal(cluster: &Cluster, flags: &[&str]) -> Option<String> {
    let [v3, v4] = [Helm::V3, Helm::V4].map(|helm| {
        let home = Scratch::new();
        let mut command = helm.command(home.path());
        command.env("KUBECONFIG", cluster.plane().admin_kubeconfig());
        let output = command
            .args(["install", "operator", "--dry-run=server"])
            .arg(chart())
            .args(flags)
            .output()
            .unwrap();
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
    });
    assert_eq!(v3.is_some(), v4.is_some(), "{v3:?} {v4:?}");
    v4
}

#[test]
fn gpustacks_plan_is_refused_where_k3s_would_uninstall_a_failed_release() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.define_kind("helm.cattle.io/v1", "HelmChart", "helmcharts", "Namespaced");
    cluster.define_kind("helm.cattle.io/v1", "HelmChartConfig", "helmchartconfigs", "Namespaced");
    let create = |kind: &str, spec: Value| {
        cluster.create(json!({"kind": kind, "metadata": {"namespace": "kube-system", "name": "operator"}, "spec": spec}))
    };
    let set_policy =
        |id: &Id, policy: &str| cluster.patch(id, json!({"spec": {"failurePolicy": policy}}));
    let assert_names = |kind: &str| {
        let complaint = refusal(&cluster, &[]).expect("it is refused");
        let line = format!("`failurePolicy: abort` in the spec of the {kind} kube-system/operator");
        assert!(complaint.contains(&line), "{complaint}");
    };

    let helm_chart = create("HelmChart", json!({}));
    assert_eq!(refusal(&cluster, &[]), None, "it runs a release of another namespace");

    cluster.patch(&helm_chart, json!({"spec": {"targetNamespace": "default"}}));
    assert_names("HelmChart");
    assert_eq!(refusal(&cluster, &["--set=plan=kai-queues"]), None);

    set_policy(&helm_chart, "abort");
    let config = create("HelmChartConfig", json!({}));
    assert_eq!(refusal(&cluster, &[]), None);

    set_policy(&config, "reinstall");
    assert_names("HelmChartConfig");

    set_policy(&helm_chart, "reinstall");
    set_policy(&config, "abort");
    assert_eq!(refusal(&cluster, &[]), None);
}
