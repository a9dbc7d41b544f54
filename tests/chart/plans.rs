//! How a plan reaches the Pod, and which plans fail the render.

use serde_json::{Value, json};

use crate::agreement::{as_yaml, check};
use crate::helm::chart;
use crate::render::{assert_refused, inline, render, render_in_parent};

const PLAN: &str = "\
apiVersion: upgrade-sweep/v1
phases:
  - resource: services
    names: [old]
";

#[test]
fn each_shipped_plan_reaches_the_pod_as_it_is() {
    for name in ["gpustack-v0.5", "inventory", "kai-queues", "karmada"] {
        let file = std::fs::read_to_string(chart().join(format!("plans/{name}.yaml"))).unwrap();
        assert_eq!(render(json!({"plan": name})).plan(), file);
    }
}

#[test]
fn an_inline_string_wins_over_the_shipped_plan_and_goes_through_tpl() {
    let plan = PLAN.replace("old", "{{ .Release.Name }}-{{ .Values.global.suffix }}");
    let values = json!({"plan": "karmada", "inlinePlan": plan});
    let rendered = render_in_parent(values, json!({"suffix": "v1"}));
    assert_eq!(rendered.plan(), PLAN.replace("old", "demo-v1"));
}

#[test]
fn each_string_of_an_inline_map_goes_through_tpl() {
    let words = "word ".repeat(30);
    let phase = |name: &str, key: &str, pattern: &str| {
        json!({"phases": [{
            "resource": "services", "names": [name, "123", "no"], "labels": {key: "yes"},
            "match": pattern, "optional": false,
        }]})
    };
    let long_action = format!(r#"{{{{ print "it's {words}" }}}}"#);
    let rendered =
        render(inline(phase("{{ .Release.Name }}", "{{ .Release.Namespace }}/old", &long_action)));
    assert_eq!(
        serde_yaml::from_str::<Value>(rendered.plan()).unwrap(),
        inline(phase("demo", "ops/old", &format!("it's {words}")))["inlinePlan"]
    );
}

#[test]
fn any_spelling_of_a_plan_gives_the_same_rules() {
    let clean = render(json!({"inlinePlan": PLAN})).rules();
    for spelling in [
        format!("\u{feff}---\n# A comment\n{PLAN}").replace('\n', "\r\n"),
        serde_yaml::from_str::<Value>(PLAN).unwrap().to_string(),
    ] {
        assert_eq!(render(json!({"inlinePlan": spelling})).rules(), clean);
    }
}

#[test]
fn another_plan_gets_another_config_map() {
    let [first, second] = [PLAN, &PLAN.replace("old", "older")].map(|plan| {
        render(json!({"inlinePlan": plan})).only("ConfigMap")["metadata"]["name"].clone()
    });
    assert_ne!(first, second);
}

#[test]
fn a_missing_plan_fails_the_render() {
    assert_refused(json!({"plan": "karmda"}), "gpustack-v0.5, inventory, kai-queues, karmada");
    assert_refused(json!({"plan": "karmda"}), "or set inlinePlan");
    assert_refused(json!({"inlinePlan": "{{ .Values.protect }}"}), "inlinePlan is empty");
}

#[test]
fn a_mistake_that_would_widen_the_rbac_fails_the_render_and_names_the_place() {
    for (plan, complaint) in [
        ("phases: [".into(), "inlinePlan is not a YAML map"),
        ("plans/mine.yaml".into(), "inlinePlan is not a YAML map"),
        ("apiVersion: upgrade-sweep/v1".into(), "inlinePlan needs the key phases"),
        (PLAN.replace("services", "'*'"), "phases[0].resource is \"*\""),
        (PLAN.replace("resource: services", "optional: true"), "phases[0] needs the key resource"),
        (PLAN.replace("names", "namespace"), "phases[0] has the unknown key \"namespace\""),
        (PLAN.replace("[old]", "[]"), "phases[0].names is []"),
        (PLAN.replace("[old]", "['']"), "phases[0].names[0] is \"\""),
        (PLAN.replace("[old]", "old"), "phases[0].names is \"old\""),
        (PLAN.replace("old", "no"), "phases[0].names[0] is false"),
        (format!("{PLAN}    namespaces:\n"), "phases[0].namespaces is null"),
        (format!("{PLAN}    namespaces: [A]\n"), "phases[0].namespaces[0] is \"A\""),
        (format!("{PLAN}references: [{{from: '*', to: a, paths: [b]}}]"), "references[0].from is"),
        (format!("{PLAN}inventory: {{namespace: '', name: b}}"), "inventory.namespace is \"\""),
    ] {
        // The check must not depend on RBAC being rendered.
        assert_refused(json!({"inlinePlan": plan, "rbac": {"create": false}}), complaint);
    }
}

#[test]
fn a_plan_that_no_config_map_can_hold_fails_the_render() {
    let plan = format!("{PLAN}#{}", "x".repeat(1 << 20));
    assert_refused(json!({"inlinePlan": plan}), "larger than 1 MiB");
}

#[test]
fn any_other_mistake_is_found_by_check() {
    let inline = |plan: String| json!({"inlinePlan": plan});
    for (values, complaint) in [
        (inline(PLAN.replace("/v1", "/v0")), "upgrade-sweep/v0"),
        (inline(format!("{PLAN}    backup: [false]\n")), "backup"),
        (inline(format!("{PLAN}    drain: other\n")), "kueue"),
        (inline(format!("{PLAN}gate: {{label: a}}\n")), "label"),
        (inline(format!("{PLAN}inventory: {{namespace: a, name: b, policy: lax}}\n")), "lax"),
        (json!({"inlinePlan": PLAN, "match": "^old-"}), "names.old"),
    ] {
        let (code, output) = check(&as_yaml(&render(values)));
        assert!(code == 2 && output.contains(complaint), "expected {complaint:?} in {output}");
    }
}

#[test]
fn a_plan_whose_phases_are_all_switched_off_renders_no_hook() {
    let plan = "\
apiVersion: upgrade-sweep/v1
phases:
{{- if .Values.global.services }}
  - {resource: services, names: [old]}
{{- end }}
finalizers:
{{- if .Values.global.services }}
  - example.com/hold
{{- end }}
";
    let values = |plan, on| json!({"inlinePlan": plan, "global": {"services": on}});
    assert_eq!(render(values(plan, true)).all("Job").len(), 1);
    assert_eq!(render(values(plan, false)).0, [] as [Value; 0]);
    assert_eq!(render(inline(json!({"phases": []}))).0, [] as [Value; 0]);
    let misindented = format!("{plan}resource: pods");
    assert_refused(values(&misindented, false), "inlinePlan has the unknown key \"resource\"");
}

#[test]
fn gpustacks_plan_is_the_default_only_by_itself_or_under_its_operator() {
    let under = |name: &str, values: serde_json::Value| {
        let parent = crate::support::plane::process::Scratch::new();
        crate::helm::write_parent(&parent, &["cleanup"]);
        let metadata = std::fs::read_to_string(parent.join("Chart.yaml")).unwrap();
        parent.write("Chart.yaml", metadata.replace("gpustack-operator", name));
        crate::render::render_with(
            parent.path(),
            &crate::render::RELEASE,
            json!({"cleanup": values}),
        )
    };
    let gpustacks = render(json!({})).plan().to_owned();

    assert!(gpustacks.contains("name: gpustack-v0.5"));
    assert_eq!(under("gpustack-operator", json!({})).plan(), gpustacks);
    assert!(under("my-gpustack-operator", json!({})).0.is_empty());
    assert_eq!(under("shop", json!({"plan": "gpustack-v0.5"})).plan(), gpustacks);
}
