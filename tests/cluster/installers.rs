//! What a cluster or its installer asks of the chart.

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

#[test]
fn a_quota_on_requests_and_limits_admits_the_hooks_pod() {
    let cluster = Cluster::lease();
    // Admission can remember a deleted quota, so no other test may use this namespace.
    let hard = json!({"requests.cpu": "2", "limits.cpu": "2", "requests.memory": "1Gi", "limits.memory": "1Gi"});
    let metadata = json!({"namespace": "limited", "name": "quota"});
    let quota = cluster
        .create(json!({"kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}}));
    let used: Value = hard.as_object().unwrap().keys().map(|key| (key.clone(), "0")).collect();
    cluster.patch_status(&quota, json!({"hard": hard, "used": used}));
    cluster.ensure_service_account("limited");
    let home = Scratch::new();
    let mut render = Helm::V4.command(home.path());
    render.args(["template", "--show-only=templates/job.yaml"]).arg(chart());
    let job: Value = serde_yaml::from_slice(&render.output().unwrap().stdout).unwrap();
    let mut pod =
        json!({"kind": "Pod", "metadata": metadata, "spec": job["spec"]["template"]["spec"]});
    pod["spec"]["serviceAccountName"] = json!("default");
    let try_to_create = |pod: &Value| {
        let path = "/api/v1/namespaces/limited/pods?dryRun=All";
        cluster.request(http::Method::POST, path, Some(pod))
    };
    let mut unlimited = pod.clone();
    unlimited["spec"]["containers"][0]["resources"]["limits"] = json!({"memory": "640Mi"});
    wait_until("the quota is enforced", || try_to_create(&unlimited).is_err());

    try_to_create(&pod).unwrap();
}
