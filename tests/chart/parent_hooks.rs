//! The named template `upgrade-sweep.hook`, as a parent chart uses it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::helm::{chart, write_parent};
use crate::render::{RELEASE, Rendered, assert_refused, assert_refused_by, render, render_with};
use crate::support::api::Id;
use crate::support::plane::process::Scratch;

/// Makes a hook from each entry of the parent's value `hooks`, which holds the template's arguments.
const TEMPLATE: &str = r#"
{{- range .Values.hooks }}
{{- include "upgrade-sweep.hook" (merge . (dict "chart" (index $.Subcharts "cleanup"))) }}
{{- end }}
"#;

const PLAN: &str = "\
apiVersion: upgrade-sweep/v2
allow: [in-use, contents, data]
phases:
  - resource: services
    match: '^{{ not a template }}'
";

fn parent() -> Scratch {
    let parent = Scratch::new();
    write_parent(&parent, &["cleanup"]);
    parent.write("templates/hooks.yaml", TEMPLATE);
    parent
}

fn hook(name: &str, values: Value) -> Value {
    json!({"name": name, "values": values, "plan": PLAN})
}

#[track_caller]
fn render_hooks(dependency: Value, hooks: &[Value]) -> Rendered {
    let values = json!({"cleanup": dependency, "hooks": hooks, "global": {"hub": "hub.test/a"}});
    render_with(parent().path(), &RELEASE, values)
}

#[test]
fn plan_none_turns_the_default_hook_off_but_an_inline_plan_still_wins() {
    assert_eq!(render(json!({"plan": "none"})).0, [] as [Value; 0]);
    let plan = PLAN.replace("{{ not a template }}", "old");
    assert_eq!(render(json!({"plan": "none", "inlinePlan": plan})).plan(), plan);
}

#[test]
fn the_plan_reaches_the_pod_as_finished_text() {
    let rendered = render_hooks(json!({"plan": "none"}), &[json!({"name": "old", "plan": PLAN})]);
    assert_eq!(rendered.plan(), PLAN);
    assert_eq!(rendered.env()["SWEEP_PLAN"], "/etc/upgrade-sweep/old.yaml");
    assert_eq!(rendered.only("Job")["metadata"]["name"], "demo-cleanup-old");
    assert!(rendered.container()["image"].as_str().unwrap().starts_with("hub.test/a/"));
    assert!(rendered.rules().contains("cluster: delete,list services"));
    for object in &rendered.0 {
        assert_eq!(object["metadata"]["labels"]["app.kubernetes.io/name"], "upgrade-sweep");
    }
}

#[test]
fn a_hooks_values_override_the_dependencys_for_that_hook_alone() {
    let own = json!({
        "hook": "pre-delete", "backup": false, "maxDeletes": 0, "protect": "", "nodeSelector": null,
        "resources": {"limits": {"memory": "1Gi"}}, "tolerations": [],
    });
    let dependency = json!({"protect": "^live-", "maxDeletes": 1_000_000});
    let rendered = render_hooks(dependency, &[hook("a", own), hook("b", json!({}))]);

    let changed = rendered.hook("demo-cleanup-a");
    assert_eq!(changed.only("Job")["metadata"]["annotations"]["helm.sh/hook"], "pre-delete");
    assert_eq!((changed.env()["SWEEP_BACKUP"], changed.env()["SWEEP_MAX_DELETES"]), ("false", "0"));
    assert_eq!(changed.env().get("SWEEP_PROTECT"), None);
    assert_eq!(changed.pod()["spec"].get("nodeSelector"), None);
    assert_eq!(changed.pod()["spec"].get("tolerations"), None);
    assert_eq!(
        changed.container()["resources"],
        json!({"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}})
    );
    for unchanged in ["demo-cleanup", "demo-cleanup-b"].map(|name| rendered.hook(name)) {
        assert_eq!(unchanged.env()["SWEEP_PROTECT"], "^live-");
        assert_eq!(unchanged.env()["SWEEP_MAX_DELETES"], "1000000");
        assert_eq!(unchanged.container()["resources"]["limits"]["memory"], "640Mi");
    }
}

#[test]
fn hooks_share_no_object_even_if_the_dependency_names_them() {
    let dependency = json!({"fullnameOverride": "x".repeat(63), "serviceAccount": {"name": "sa"}});
    let named = json!({"fullnameOverride": "mine", "serviceAccount": {"name": "own"}});
    let borrowed = json!({"serviceAccount": {"create": false}});
    let hooks = [hook("a", json!({})), hook("b", named), hook("c", borrowed)];
    let rendered = render_hooks(dependency, &hooks);

    assert_eq!(rendered.0.iter().map(Id::of).collect::<BTreeSet<_>>().len(), rendered.0.len());
    assert!(rendered.all("Job").into_iter().all(|job| Id::of(job).name.len() <= 63));
    let accounts = rendered.all("Job").into_iter();
    let accounts =
        accounts.map(|job| job["spec"]["template"]["spec"]["serviceAccountName"].as_str());
    assert!(accounts.flatten().collect::<BTreeSet<_>>().into_iter().eq(["own", "sa", "sa-a"]));
    assert_eq!(rendered.hook("mine").pod()["spec"]["serviceAccountName"], "own");
}

#[test]
fn a_hook_that_is_off_or_has_no_phases_renders_nothing() {
    let no_phases = json!({"name": "b", "plan": "apiVersion: upgrade-sweep/v1\nphases:\n"});
    let hooks = [hook("a", json!({"enabled": false})), no_phases];
    assert_eq!(render_hooks(json!({"plan": "none"}), &hooks).0, [] as [Value; 0]);
    assert_eq!(
        render_hooks(json!({"enabled": false}), &[hook("a", json!({}))]).0,
        [] as [Value; 0]
    );
}

#[test]
fn a_wrong_argument_or_value_fails_the_render() {
    let parent = parent();
    for (hook, complaint) in [
        (hook("a", json!({"dryrun": true})), "a.values has the unknown key \"dryrun\""),
        (hook("a", json!({"rbac": {"life": "hook"}})), "a.values.rbac has the unknown key"),
        (hook("a", json!({"dryRun": "false"})), "a.values.dryRun is \"false\", but"),
        (hook("a", json!({"dryRun": null})), "a.values needs the key dryRun"),
        (hook("a", json!({"hook": "test"})), "a.values.hook is \"test\", but"),
        (hook("a", json!({"hook": ["test"]})), "a.values.hook[0] is \"test\", but"),
        (hook("a", json!({"hook": []})), "a.values.hook is [], but"),
        (hook("a", json!({"plan": "karmada"})), "a.values.plan has no effect"),
        (hook("a", json!("dryRun: true")), "a.values must be a map"),
        (hook("Old_Things", json!({})), "needs a name"),
        (json!({"name": "a", "plan": PLAN, "value": {}}), "unknown argument \"value\""),
        (json!({"name": "a"}), "a.plan must be the plan's text"),
        (json!({"name": "a", "plan": ""}), "a.plan is empty"),
        (json!({"name": "a", "plan": PLAN.replace("match", "mach")}), "a.plan.phases[0] has"),
    ] {
        assert_refused_by(parent.path(), json!({"hooks": [hook]}), complaint);
    }
    parent.write("templates/hooks.yaml", TEMPLATE.replace("cleanup", "upgrade-sweep"));
    assert_refused_by(
        parent.path(),
        json!({"hooks": [hook("a", json!({}))]}),
        "dependency's alias",
    );
}

#[test]
fn a_hook_is_refused_the_values_that_helm_refuses() {
    let parent = parent();
    for (key, value) in [
        ("concurrency", json!(0)),
        ("concurrency", json!(513)),
        ("concurrency", json!(1.5)),
        ("qps", json!(-1)),
        ("busy", json!("drain")),
        ("workerNamespace", json!("n".repeat(64))),
        ("image", json!({"repository": ""})),
        ("successors", json!({"a,b": "c"})),
        ("successors", json!({"a": "b,c=d"})),
        ("podLabels", json!({"replicas": 1})),
        ("extraEnv", json!([{"value": "no name"}])),
    ] {
        let values = json!({key: value});
        assert_refused(values.clone(), if key == "successors" { "schema" } else { key });
        let hooks = json!({"hooks": [hook("a", values)]});
        assert_refused_by(parent.path(), hooks, &format!("a.values.{key}"));
    }
}

/// A keyword that the templates do not know would hold for the chart's own hook, but not for a parent's.
#[test]
fn the_schema_has_only_keywords_that_the_templates_check() {
    fn check(schema: &Value) {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                "properties" | "definitions" => value.as_object().unwrap().values().for_each(check),
                "items" | "additionalProperties" | "propertyNames" => check(value),
                "type" | "enum" | "pattern" | "required" | "minimum" | "maximum" | "minItems" => {}
                "$ref" | "$schema" | "title" => {}
                _ => panic!("_schema.tpl does not check {keyword}"),
            }
        }
    }
    let schema = std::fs::read(chart().join("values.schema.json")).unwrap();
    check(&serde_json::from_slice(&schema).unwrap());
}

#[test]
fn the_templates_read_the_same_schema_as_helm() {
    let read = |name| std::fs::read_to_string(chart().join(name)).unwrap();
    assert!(
        read("values.schema.json") == read("values.schema.copy.json"),
        "run: cp chart-hook/values.schema.json chart-hook/values.schema.copy.json"
    );
}
