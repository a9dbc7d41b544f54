//! What the Pod takes from a parent's `global`.

use serde_json::{Value, json};

use crate::render::{Rendered, render_in_parent};
use crate::support::api::{items, text};

fn global() -> Value {
    json!({
        "image": {"registry": "global.test"},
        "commonLabels": {"team": "gpu", "audited": true},
        "nodeSelector": {"pool": "system"},
        "priorityClassName": "operators",
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    })
}

fn tolerated(rendered: &Rendered) -> Vec<&str> {
    items(&rendered.pod()["spec"]["tolerations"]).iter().map(|entry| text(&entry["key"])).collect()
}

#[test]
fn a_parents_values_are_followed() {
    let (rendered, plain) =
        (render_in_parent(json!({}), global()), render_in_parent(json!({}), json!({})));

    let follow_up = &rendered.only("CronJob")["spec"]["jobTemplate"]["spec"]["template"];
    for pod in [rendered.pod(), follow_up] {
        assert_eq!(
            pod["spec"]["nodeSelector"],
            json!({"kubernetes.io/os": "linux", "pool": "system"})
        );
        assert_eq!(pod["spec"]["priorityClassName"], "operators");
        assert!(
            text(&pod["spec"]["containers"][0]["image"]).starts_with("global.test/upgrade-sweep:")
        );
    }
    assert_eq!(tolerated(&rendered), [tolerated(&plain), vec!["dedicated"]].concat());
    for object in rendered.0.iter().chain([rendered.pod()]) {
        let labels = &object["metadata"]["labels"];
        assert_eq!((&labels["team"], &labels["audited"]), (&json!("gpu"), &json!("true")));
    }
}

#[test]
fn the_charts_own_values_win() {
    for (image, tolerations) in [
        (json!({"registry": "own.test"}), json!([{"key": "own", "operator": "Exists"}])),
        (json!({"repository": "own.test/sweep"}), json!([])),
    ] {
        let own = json!({
            "image": image, "tolerations": tolerations,
            "commonLabels": {"own": "yes"}, "nodeSelector": {"own": "yes"}, "priorityClassName": "own",
        });
        assert_eq!(render_in_parent(own.clone(), global()), render_in_parent(own, json!({})));
    }
}

#[test]
fn the_selector_and_the_class_apply_only_once_the_release_is_there() {
    for event in ["pre-install", "pre-upgrade", "post-rollback", "pre-delete", "post-delete"] {
        let rendered = render_in_parent(json!({"hook": event}), global());
        let spec = &rendered.pod()["spec"];
        assert_eq!(spec["nodeSelector"], json!({"kubernetes.io/os": "linux"}), "{event}");
        assert_eq!(spec["priorityClassName"], Value::Null, "{event}");
        assert!(tolerated(&rendered).contains(&"dedicated"), "{event}");
    }
}

#[test]
fn a_value_of_another_shape_is_ignored() {
    let global = json!({
        "image": "operator:1",
        "commonLabels": {"release": "{{ .Release.Name }}"},
        "nodeSelector": "pool: system",
        "priorityClassName": {"worker": "high"},
        "tolerations": {"worker": []},
    });
    assert_eq!(render_in_parent(json!({}), global), render_in_parent(json!({}), json!({})));
}
