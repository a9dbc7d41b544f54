//! The CronJob that looks after a handover.

use serde_json::{Value, json};

use crate::render::{assert_refused, render};
use crate::support::api::items;

#[test]
fn a_handover_has_one_unless_it_could_do_nothing() {
    for (values, schedule) in [
        (json!({}), Some("*/10 * * * *")),
        (json!({"followUp": "@hourly"}), Some("@hourly")),
        (json!({"busy": "move", "followUp": "0 3 * * *"}), Some("0 3 * * *")),
        (json!({"followUp": ""}), None),
        (json!({"busy": "move"}), None),
        (json!({"dryRun": true}), None),
        (json!({"rbac": {"lifetime": "hook"}}), None),
        (json!({"hook": ["pre-upgrade", "post-upgrade"]}), None),
        (json!({"plan": "karmada"}), None),
    ] {
        let rendered = render(values.clone());
        let found = rendered.all("CronJob").first().map(|cron| cron["spec"]["schedule"].clone());
        assert_eq!(found, schedule.map(Value::from), "{values}");
    }
}

#[test]
fn it_is_the_hooks_pod_with_one_more_setting() {
    let rendered = render(json!({"busy": "handover", "fullnameOverride": "a".repeat(63)}));
    let cron_job = rendered.only("CronJob");
    let mut pod = cron_job["spec"]["jobTemplate"]["spec"]["template"].clone();
    let env = &mut pod["spec"]["containers"][0]["env"];
    let (own, others): (Vec<_>, Vec<_>) =
        items(env).iter().cloned().partition(|entry| entry["name"] == "SWEEP_FOLLOW_UP");
    *env = others.into();

    assert_eq!((&pod, &own[0]["value"]), (rendered.pod(), &json!("true")));
    assert_eq!(cron_job["spec"]["concurrencyPolicy"], "Replace");
    // It is no hook, and a failed follow-up does not block Argo CD's next sync.
    assert_eq!(
        cron_job["metadata"]["annotations"],
        json!({"argocd.argoproj.io/sync-options": "Force=true,Replace=true"})
    );
    assert!(cron_job["metadata"]["name"].as_str().unwrap().len() <= 52);
}

#[test]
fn beside_any_mode_it_gets_the_rights_of_a_handover() {
    assert_eq!(
        render(json!({"busy": "evict", "followUp": "@hourly"})).rules(),
        render(json!({})).rules()
    );
}

#[test]
fn what_cannot_work_is_refused() {
    assert_refused(json!({"forward": "none"}), "set busy to evict, wait or skip");
    assert_refused(json!({"followUp": "10m"}), "followUp");
}
