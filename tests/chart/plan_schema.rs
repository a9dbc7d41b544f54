//! The chart takes a plan's keys from `plan.schema.json`, and from nowhere else.

use std::process::Command;

use serde_json::{Value, json};

use crate::helm::{chart, copy_chart};
use crate::render::{RELEASE, assert_refused, assert_refused_by, inline, render, render_with};
use crate::support::plane::process::Scratch;
use crate::support::plane::tools::project_root;

fn schema() -> Value {
    serde_json::from_slice(&std::fs::read(chart().join("plan.schema.json")).unwrap()).unwrap()
}

#[test]
fn an_unknown_key_is_answered_with_the_schemas_keys() {
    let schema = schema();
    let defined = &schema["definitions"];
    let reference = json!({"from": "pods", "to": "secrets", "paths": ["a"], "wrong": 1});
    for (definition, plan) in [
        (&schema, json!({"wrong": 1})),
        (&defined["Phase"], json!({"phases": [{"resource": "pods", "wrong": 1}]})),
        (&defined["Reference"], json!({"phases": [], "references": [reference]})),
    ] {
        let mut keys: Vec<_> =
            definition["properties"].as_object().unwrap().keys().cloned().collect();
        keys.sort();
        assert_refused(inline(plan), &format!("its keys are {}\n", keys.join(", ")));
    }
}

#[test]
fn spellings_that_only_the_binary_knows_still_render() {
    let plan = inline(json!({"phases": [{
        "resource": "services", "propagation": "foreground", "fields": {"spec.ports[].port": 80},
        "labels": {"tier": "", "layout": 1},
    }]}));
    let rendered: Value = serde_yaml::from_str(render(plan.clone()).plan()).unwrap();
    assert_eq!(rendered, plan["inlinePlan"]);
}

#[test]
fn a_key_that_the_schema_gains_needs_no_change_to_the_templates() {
    let mut schema = schema();
    schema["definitions"]["Phase"]["properties"]["added"] = json!({"type": "object"});
    let folder = Scratch::new();
    let chart = folder.join("chart");
    copy_chart(&chart);
    folder.write("chart/plan.schema.json", schema.to_string());

    let added = json!({"metadata": {"finalizers": null}, "spec": {"a": [], "b": {}, "c": [""]}});
    let phase = json!({"resource": "pods", "added": added});
    let plan = json!({"apiVersion": "upgrade-sweep/v9", "phases": [phase]}).to_string();
    assert_eq!(render_with(&chart, &RELEASE, json!({"inlinePlan": plan})).plan(), plan);
}

#[test]
fn the_packaged_chart_has_the_schema() {
    let folder = Scratch::new();
    let mut package = Command::new(project_root().join("scripts/package-chart.sh"));
    package.arg(folder.path()).env("HOME", folder.path()).env_remove("KUBECONFIG");
    assert!(package.output().unwrap().status.success());
    let archive = folder.join(concat!("upgrade-sweep-", env!("CARGO_PKG_VERSION"), ".tgz"));
    assert_refused_by(&archive, inline(json!({"phase": 1})), "unknown key \"phase\"");
}
