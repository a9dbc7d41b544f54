//! The Job, its Pod and its ServiceAccount.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::helm::{chart, write_parent};
use crate::render::{RELEASE, assert_refused, render, render_in_parent, render_with};
use crate::support::api::{Id, items, text};
use crate::support::plane::process::Scratch;

#[test]
fn switched_off_it_renders_nothing() {
    let values = json!({"enabled": false, "plan": "missing"});
    assert_eq!(render(values.clone()).0, [] as [Value; 0]);
    assert_eq!(render_in_parent(values, json!({})).0, [] as [Value; 0]);
}

#[test]
fn the_job_is_the_only_hook_runs_once_and_stays() {
    let rendered = render(json!({}));
    let is_hook = |object: &&Value| object["metadata"]["annotations"].get("helm.sh/hook").is_some();
    let job = rendered.only("Job");
    assert_eq!(rendered.0.iter().filter(is_hook).collect::<Vec<_>>(), [job]);
    assert_eq!(
        job["metadata"]["annotations"],
        json!({
            "helm.sh/hook": "post-upgrade",
            "helm.sh/hook-delete-policy": "before-hook-creation",
            "helm.sh/hook-output-log-policy": "hook-failed,hook-succeeded",
        })
    );
    assert_eq!(job["spec"]["backoffLimit"], 0);
    assert_eq!(job["spec"]["ttlSecondsAfterFinished"], 3 * 24 * 3600);
    let pod = rendered.pod();
    assert_eq!(pod["spec"]["restartPolicy"], "Never");
    assert_eq!(pod["spec"]["enableServiceLinks"], false);
    assert_eq!(pod["metadata"]["labels"]["sidecar.istio.io/inject"], "false");
    assert_eq!(pod["metadata"]["annotations"]["linkerd.io/inject"], "disabled");
}

#[test]
fn the_deadline_is_ten_minutes_past_the_timeout_however_that_is_typed() {
    for (timeout, seconds) in [
        (json!(90), 90),
        (json!("090"), 90),
        (json!(" 1M 30 s "), 90),
        (json!("1.5m"), 90),
        (json!("2hours1min"), 7260),
        (json!("1500ms"), 2),
        (json!(2_000_000), 2_000_000),
    ] {
        let rendered = render(json!({"timeout": timeout}));
        assert_eq!(
            rendered.only("Job")["spec"]["activeDeadlineSeconds"],
            seconds + 600,
            "{timeout}"
        );
    }
    assert_refused(json!({"timeout": "5 parsecs"}), "\"5 parsecs\" is not a duration");
}

#[test]
fn the_usual_values_reach_the_pod() {
    let placement = json!({
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "urgent",
    });
    let mut values = placement.clone();
    values["resources"] = json!({"limits": {"memory": "1Gi"}});
    values["commonLabels"] = json!({"team": "true"});
    values["podLabels"] = json!({"tier": "1"});
    values["podAnnotations"] = json!({"note": "a: b"});
    values["jobAnnotations"] = json!({"helm.sh/hook-weight": "5"});
    values["ttlSecondsAfterFinished"] = json!(0);
    let rendered = render(values);

    let (job, pod) = (rendered.only("Job"), rendered.pod());
    for (key, value) in placement.as_object().unwrap() {
        assert_eq!(&pod["spec"][key], value);
    }
    for object in rendered.0.iter().chain([pod]) {
        assert_eq!(object["metadata"]["labels"]["team"], "true", "{object}");
    }
    assert_eq!(rendered.container()["resources"]["limits"]["memory"], "1Gi");
    assert_eq!(pod["metadata"]["labels"]["tier"], "1");
    assert_eq!(pod["metadata"]["annotations"]["note"], "a: b");
    assert_eq!(job["metadata"]["annotations"]["helm.sh/hook-weight"], "5");
    assert_eq!(job["spec"]["ttlSecondsAfterFinished"], 0);
}

#[test]
fn by_default_the_pod_tolerates_critical_addons_only_and_has_its_own_network() {
    let rendered = render(json!({}));
    let spec = &rendered.pod()["spec"];
    let toleration = json!({"key": "CriticalAddonsOnly", "operator": "Exists"});
    assert!(items(&spec["tolerations"]).contains(&toleration));
    assert_eq!((spec.get("hostNetwork"), spec.get("dnsPolicy")), (None, None));
}

#[test]
fn on_the_hosts_network_it_still_resolves_the_clusters_names() {
    let rendered = render(json!({"hostNetwork": true}));
    assert_eq!(rendered.pod()["spec"]["hostNetwork"], true);
    assert_eq!(rendered.pod()["spec"]["dnsPolicy"], "ClusterFirstWithHostNet");
}

#[test]
fn extra_variables_are_added_but_cannot_be_settings() {
    let extra = [
        json!({"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}),
        json!({"name": "NO_PROXY", "value": "$(NODE)"}),
    ];
    assert!(items(&render(json!({"extraEnv": extra})).container()["env"]).ends_with(&extra));
    let setting = json!({"extraEnv": [{"name": "SWEEP_DRY_RUN", "value": "true"}]});
    assert_refused(setting, "extraEnv must not set SWEEP_DRY_RUN");
}

#[test]
fn an_existing_service_account_is_used_and_must_be_named() {
    let rendered = render(json!({"serviceAccount": {"create": false, "name": "janitor"}}));
    assert!(rendered.all("ServiceAccount").is_empty());
    assert_eq!(rendered.pod()["spec"]["serviceAccountName"], "janitor");
    assert_eq!(
        rendered.only("ClusterRoleBinding")["subjects"],
        json!([{"kind": "ServiceAccount", "name": "janitor", "namespace": "ops"}])
    );
    assert_refused(json!({"serviceAccount": {"create": false}}), "serviceAccount.name is required");
}

#[test]
fn an_install_and_an_upgrade_render_the_same() {
    // Argo CD renders every sync as an install.
    let upgrade = [&RELEASE[..], &["--is-upgrade"]].concat();
    assert_eq!(render_with(&chart(), &upgrade, json!({})), render(json!({})));
}

#[test]
fn a_change_to_the_job_alone_also_changes_an_ordinary_resource() {
    let [before, after] = ["evict", "wait"].map(|busy| render(json!({"busy": busy})));
    assert_ne!(before.only("ConfigMap"), after.only("ConfigMap"));
}

#[test]
fn names_stay_apart_across_aliases_and_namespaces_under_the_longest_release_name() {
    let parent = Scratch::new();
    write_parent(&parent, &["cleanupHookOne", "cleanupHookTwo"]);
    let release = "r".repeat(53);
    let mut seen = BTreeSet::new();
    for namespace in ["a", "b"] {
        let rendered = render_with(parent.path(), &[&release, "--namespace", namespace], json!({}));
        assert_eq!(rendered.all("Job").len(), 2);
        for job in rendered.all("Job") {
            let name = text(&job["metadata"]["name"]);
            assert!(name.len() <= 63 && name == name.to_lowercase(), "{name}");
        }
        for id in rendered.0.iter().map(Id::of) {
            assert!(seen.insert(id.clone()), "{id} is rendered twice");
        }
    }
}

#[test]
fn everything_has_the_label_that_the_binary_never_selects() {
    let parent = Scratch::new();
    write_parent(&parent, &["cleanup"]);
    let renamed = json!({"app.kubernetes.io/name": "shop"});
    let values = json!({"cleanup": {"commonLabels": renamed, "podLabels": renamed}});
    let rendered = render_with(parent.path(), &RELEASE, values);
    assert_eq!(rendered.only("Job")["metadata"]["name"], "demo-cleanup");
    for object in rendered.0.iter().chain([rendered.pod()]) {
        let labels = &object["metadata"]["labels"];
        assert_eq!(labels["app.kubernetes.io/name"], "upgrade-sweep", "{object}");
    }
}

#[test]
fn where_flux_is_installed_the_job_lacks_the_annotation_that_crashes_it() {
    let args = [&RELEASE[..], &["--api-versions=helm.toolkit.fluxcd.io/v2"]].concat();

    let rendered = render_with(&chart(), &args, json!({}));

    let annotations = json!({"helm.sh/hook": "post-upgrade", "helm.sh/hook-delete-policy": "before-hook-creation"});
    assert_eq!(rendered.only("Job")["metadata"]["annotations"], annotations);
}
