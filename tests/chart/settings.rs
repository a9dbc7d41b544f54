//! From values to `SWEEP_*` variables.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::helm::chart;
use crate::render::{RELEASE, assert_refused, inline, render, render_in_parent, render_with, with};
use crate::support::product::BINARY;

#[test]
fn each_value_reaches_its_variable() {
    let settings = [
        ("dryRun", json!(true), "SWEEP_DRY_RUN", "true"),
        ("timeout", json!(90), "SWEEP_TIMEOUT", "90"),
        ("waitForWorker", json!(false), "SWEEP_WAIT_FOR_WORKER", "false"),
        ("workerNamespace", json!("no"), "SWEEP_WORKER_NAMESPACE", "no"),
        ("workerDeployment", json!("worker"), "SWEEP_WORKER_DEPLOYMENT", "worker"),
        ("busy", json!("skip"), "SWEEP_BUSY", "skip"),
        ("forward", json!("all"), "SWEEP_FORWARD", "all"),
        ("successors", json!({"a": "b", "c.d": "e"}), "SWEEP_SUCCESSORS", "a=b,c.d=e"),
        ("drainTimeout", json!("1.5m"), "SWEEP_DRAIN_TIMEOUT", "1.5m"),
        ("finalizerGrace", json!(0), "SWEEP_FINALIZER_GRACE", "0"),
        ("stripFinalizers", json!(false), "SWEEP_STRIP_FINALIZERS", "false"),
        ("failOnResidue", json!(false), "SWEEP_FAIL_ON_RESIDUE", "false"),
        ("match", json!(r#"^a\d: "{{ b }}" #"#), "SWEEP_MATCH", r#"^a\d: "{{ b }}" #"#),
        ("protect", json!("$(HOME)|x$"), "SWEEP_PROTECT", "$$(HOME)|x$$"),
        ("maxDeletes", json!(1_000_000), "SWEEP_MAX_DELETES", "1000000"),
        ("concurrency", json!(3), "SWEEP_CONCURRENCY", "3"),
        ("qps", json!(2.5), "SWEEP_QPS", "2.5"),
        ("burst", json!(0), "SWEEP_BURST", "0"),
        ("backup", json!(false), "SWEEP_BACKUP", "false"),
        ("maxBackup", json!(100_000_000), "SWEEP_MAX_BACKUP", "100000000"),
        ("report", json!("/dev/stdout"), "SWEEP_REPORT", "/dev/stdout"),
        ("pushgateway", json!("gateway:9091"), "SWEEP_PUSHGATEWAY", "gateway:9091"),
        ("log", json!("off"), "SWEEP_LOG", "off"),
        ("logFormat", json!("json"), "SWEEP_LOG_FORMAT", "json"),
        ("plan", json!("gpustack-v0.5"), "SWEEP_PLAN", "/etc/upgrade-sweep/gpustack-v0.5.yaml"),
    ];
    let rendered = render(settings.iter().map(|(key, value, ..)| (*key, value.clone())).collect());
    assert_eq!(rendered.settings(), settings.map(|(.., variable, text)| (variable, text)).into());
}

#[test]
fn the_pod_writes_one_stream() {
    assert_eq!(render(json!({})).env()["UPGRADE_SWEEP_LOG_STREAM"], "stdout");
}

#[test]
fn numbers_from_the_command_line_survive_too() {
    let set = "--set=maxDeletes=1000000,qps=2.5,finalizerGrace=0,timeout=90";
    let values = json!({"maxDeletes": 1_000_000, "qps": 2.5, "finalizerGrace": 0, "timeout": 90});
    let from_flags = render_with(&chart(), &[&RELEASE[..], &[set]].concat(), json!({}));
    assert_eq!(from_flags, render(values));
}

#[test]
fn a_misspelt_or_mistyped_value_is_refused() {
    for (values, complaint) in [
        (json!({"dryrun": true}), "dryrun"),
        (json!({"image": {"tags": "1"}}), "tags"),
        (json!({"enabled": "false"}), "enabled"),
        (json!({"dryRun": "true"}), "dryRun"),
        (json!({"backup": null}), "backup"),
        (json!({"busy": "drain"}), "busy"),
        (json!({"busy": "move", "forward": "none"}), "set busy to evict, wait or skip"),
        (json!({"successors": {"a": "b,c=d"}}), "successors"),
        (json!({"hook": "upgrade"}), "hook"),
        (json!({"drainTimeout": "soon"}), "drainTimeout"),
        (json!({"maxBackup": "lots"}), "maxBackup"),
        (json!({"concurrency": 0}), "concurrency"),
    ] {
        assert_refused(values, complaint);
    }
}

#[test]
fn the_schema_has_exactly_the_values_and_each_is_explained() {
    let read = |path| std::fs::read_to_string(chart().join(path)).unwrap();
    let values: Value = serde_yaml::from_str(&read("values.yaml")).unwrap();
    let mut schema: Value = serde_json::from_str(&read("values.schema.json")).unwrap();
    let properties = schema["properties"].as_object_mut().unwrap();
    properties.remove("global");
    let mut names: Vec<_> = values.as_object().unwrap().keys().collect();
    let mut described: Vec<_> = properties.keys().collect();
    names.sort();
    described.sort();
    assert_eq!(names, described);

    let file = read("values.yaml");
    for name in names {
        let above = file.split_once(&format!("\n{name}:")).unwrap().0.lines().last().unwrap();
        assert!(above.starts_with("# "), "values.yaml does not explain {name}");
    }
}

#[test]
fn the_workers_namespace_is_the_most_specific_one_known() {
    let phases = json!([{"resource": "services", "names": ["old"]}]);
    let gated = |gate| inline(json!({"gate": gate, "phases": phases}));
    let own = gated(json!({"namespace": "planned", "deployment": "worker"}));
    let ungated = inline(json!({"phases": phases}));
    for (values, alone, as_dependency) in [
        (json!({}), Some("gpustack-system"), Some("ops")),
        (with(&own, json!({"workerNamespace": "given"})), Some("given"), Some("given")),
        (own, Some("planned"), Some("planned")),
        (gated(json!({"deployment": "worker"})), Some("ops"), Some("ops")),
        (with(&ungated, json!({"workerDeployment": "worker"})), Some("ops"), Some("ops")),
        (with(&ungated, json!({"workerNamespace": "given"})), None, None),
    ] {
        let variable = "SWEEP_WORKER_NAMESPACE";
        assert_eq!(render(values.clone()).env().get(variable).copied(), alone, "{values}");
        let dependency = render_in_parent(values.clone(), json!({}));
        assert_eq!(dependency.env().get(variable).copied(), as_dependency, "{values}");
    }
}

#[test]
fn the_chart_has_each_of_the_binarys_settings_with_the_same_default() {
    let help = std::process::Command::new(BINARY).arg("--help").env_clear().output().unwrap();
    let help = String::from_utf8(help.stdout).unwrap();
    let mut defaults: BTreeMap<_, _> = help
        .lines()
        .filter_map(|line| {
            let mut words = line.strip_prefix("  ")?.split_whitespace();
            Some((words.next().filter(|word| word.starts_with("SWEEP_"))?, words.next()?))
        })
        .collect();
    // Only the CronJob sets it.
    assert_eq!(defaults.remove("SWEEP_FOLLOW_UP"), Some("false"));
    let every_setting = json!({"workerDeployment": "x", "match": "x", "protect": "x", "report": "x", "pushgateway": "x", "forward": "all", "successors": {"a": "b"}});
    assert!(render(every_setting).settings().keys().eq(defaults.keys()), "--help has {defaults:?}");

    defaults.retain(|_, default| *default != "none");
    let rendered = render(json!({}));
    let mut env = rendered.settings();
    // These two come from the plan.
    env.retain(|name, _| !["SWEEP_PLAN", "SWEEP_WORKER_NAMESPACE"].contains(name));
    assert_eq!(env, defaults);
}
