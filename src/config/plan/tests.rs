use serde_json::{Value, json};

use super::*;
use crate::config::Settings;

const CLEAN: &str = "\
apiVersion: upgrade-sweep/v1
name: shop
phases:
  - resource: deployments.apps
    namespaces: [shop]
    match: '^old-'
  - resource: services
    namespaces: [shop]
    match: '^old-'
";

fn load_with(
    content: impl AsRef<[u8]>,
    variables: &[(&str, &str)],
) -> Result<Plan, load::PlanError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into()));
    Plan::load(&Settings::read(variables.chain([("SWEEP_PLAN".into(), file.path().into())])).0)
}

fn load(content: impl AsRef<[u8]>) -> Result<Plan, load::PlanError> {
    load_with(content, &[])
}

fn with_phase(phase: &str) -> String {
    format!("apiVersion: upgrade-sweep/v1\nphases:\n  - {{{phase}}}\n")
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, expected: &str) {
    let message = load(content).expect_err(expected).to_string();
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let as_json =
        serde_json::to_string_pretty(&serde_yaml::from_str::<Value>(CLEAN).unwrap()).unwrap();
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let anchored = "apiVersion: upgrade-sweep/v1\nname: shop\nphases:\n\
        - &first {resource: deployments.apps, namespaces: [shop], match: '^old-'}\n\
        - {<<: {<<: *first}, resource: services}\n";
    let variants: [Vec<u8>; 13] = [
        CLEAN.replace("]\n", "]# a note\n").replace("'\n", "'# a note\n").into(),
        CLEAN.replace("[shop]", "[\n\t\tshop,\n\t]").into(),
        format!("{CLEAN}\u{feff}# Another file\n").into(),
        CLEAN.replace('\n', "\r\n").into(),
        format!("\u{feff}{CLEAN}").into(),
        format!("\u{feff}# Ours\r\n---\r\n{CLEAN}---\n").into(),
        CLEAN.replace('\n', "  # a note\n\n").into(),
        CLEAN.replace("'^old-'", "|\n      ^old-").into(),
        [b"# caf\xe9\n", CLEAN.as_bytes()].concat(),
        anchored.into(),
        as_json.replace("  ", "\t").into(),
        as_json.into(),
        utf16,
    ];
    let meaning = |plan: Plan| format!("{:?}", Plan { source: String::new(), ..plan });
    let clean = meaning(load(CLEAN).unwrap());
    for variant in variants {
        assert_eq!(
            meaning(load(&variant).unwrap()),
            clean,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn a_mistake_is_given_with_its_place_and_its_fix() {
    let last = |replacement: &str| {
        format!("{}    {replacement}\n", CLEAN.strip_suffix("    match: '^old-'\n").unwrap())
    };
    assert_refused(
        last("mtach: a"),
        "line 9, phases[1].mtach: `mtach` is unknown; did you mean `match`?",
    );
    assert_refused(
        last("match: '(a'"),
        "line 9, phases[1].match: `(a` is not a valid regex: unclosed group",
    );
    assert_refused(last("match: '*-old'"), "for any text, write .*");
    assert_refused(
        last("nameFrom: spec..a"),
        "line 9, phases[1].nameFrom: `spec..a` is not a field path",
    );
    assert_refused(last("names: web"), "write a list");
    assert_refused(last("names: [old-*]"), "use `match` for a pattern");
    assert_refused(last("names: ['web ']"), "takes exact names, not `web `");
    assert_refused(last("labels: 'a: b'"), "is not a label selector");
    assert_refused(last("labels: !keep"), "needs quotes");
    assert_refused(last("labels: ! keep"), "needs quotes");
    assert_refused(
        CLEAN.replace("/v1", "/v9"),
        "line 1, apiVersion: `upgrade-sweep/v9` is unknown; did you mean `upgrade-sweep/v",
    );
    assert_refused(CLEAN.replace("apiVersion: upgrade-sweep/v1\n", ""), "missing key `apiVersion`");
    assert_refused(
        CLEAN.replace("services", "Service"),
        "line 7, phases[1].resource: `Service` is not a resource",
    );
    assert_refused(CLEAN.replace("deployments.apps", "deployments.v1.apps"), "with no version");
    assert_refused(
        format!("{CLEAN}references: [{{from: pods, to: service, paths: [a]}}]"),
        "did you mean services?",
    );
    assert_refused(format!("{CLEAN}gate: {{namespace: shop}}"), "either `deployment` or `labels`");
    assert_refused(format!("{CLEAN}phases: []"), "the key `phases` twice");
    assert_refused("a: &a [*a]", "inside its own anchor");
    assert_refused(format!("{CLEAN}names: [a, b]"), "expected a map with old and current");
    assert_refused(format!("{CLEAN}---\n{CLEAN}"), "several documents");
    assert_refused(CLEAN.replace("name: ", "name:\u{a0}"), "line 2: a no-break space");
    assert_refused("# nothing\n", "the file is empty");
    assert_refused(
        [last("fields: {spec.a: caf").as_bytes(), b"      \xe9}"].concat(),
        "save the file as UTF-8",
    );
}

#[test]
fn a_selector_that_rendered_to_nothing_is_refused() {
    for empty in [
        "namespaces: []",
        "namespaces: ",
        "names: []",
        "labels: {}",
        "labels: ",
        "fields: {}",
        "names: [a, null]",
    ] {
        assert_refused(
            with_phase(&format!("resource: services, match: old, {empty}")),
            "this is empty",
        );
    }
}

#[test]
fn selecting_everything_must_be_said_in_so_many_words() {
    for selector in [
        "optional: true",
        "namespaces: [a]",
        "match: ''",
        "match: .+",
        "match: '^[a-z]'",
        "labels: '!keep,a!=b'",
        "fields: {metadata.name: .*}",
    ] {
        assert_refused(
            with_phase(&format!("resource: services, {selector}")),
            "would select all services",
        );
        load(with_phase(&format!("resource: services, {selector}, allow: [every-object]")))
            .unwrap();
    }
}

#[test]
fn namespaces_nodes_and_crds_must_be_allowed_by_name() {
    for resource in ["namespaces", "nodes", "customresourcedefinitions.apiextensions.k8s.io"] {
        let plural = resource.split('.').next().unwrap();
        assert_refused(
            with_phase(&format!("resource: {resource}, names: [a], allow: [every-object]")),
            &format!("allow: [{plural}]"),
        );
        load(with_phase(&format!("resource: {resource}, names: [a], allow: [{plural}]"))).unwrap();
    }
}

#[test]
fn secrets_of_every_namespace_need_a_word_on_their_backup() {
    let plan = with_phase("resource: secrets, names: [a]");
    assert_refused(&plan, "add `backup: true` or `backup: false`");
    load_with(&plan, &[("SWEEP_BACKUP", "false")]).unwrap();
    load(with_phase("resource: secrets, names: [a], backup: false")).unwrap();
}

#[test]
fn cluster_queues_and_the_drain_go_together() {
    assert_refused(
        with_phase("resource: clusterqueues.kueue.x-k8s.io, names: [a]"),
        "add `drain: kueue`",
    );
    assert_refused(
        with_phase("resource: services, names: [a], drain: kueue"),
        "belongs on clusterqueues",
    );
}

#[test]
fn a_match_that_would_be_ignored_is_refused() {
    assert!(
        load_with(CLEAN, &[("SWEEP_MATCH", "^a")])
            .unwrap_err()
            .to_string()
            .contains("SWEEP_MATCH replaces names.old")
    );
}

#[test]
fn a_tab_in_the_indentation_is_named() {
    let lines: Vec<_> = CLEAN.lines().collect();
    for (index, line) in lines.iter().enumerate().skip(3) {
        let text = line.trim_start();
        for tabs in ["\t", "\t\t", "\t  ", "    \t"] {
            let mut lines = lines.clone();
            let line = format!("{tabs}{text}");
            lines[index] = &line;
            assert_refused(lines.join("\n"), &format!("line {}: a tab cannot indent", index + 1));
        }
    }
}

#[test]
fn json_may_escape_an_emoji() {
    let plan = r#"{"apiVersion": "upgrade-sweep\/v1", "name": "\ud83e\uddf9 caf\u00e9",
        "phases": [{"resource": "pods", "names": ["a"]}]}"#;
    assert_eq!(load(plan).unwrap().name, "🧹 café");
}

#[test]
fn a_name_that_only_looks_like_a_number_or_a_boolean_is_text() {
    let names = ["no", "on", "y", "007", "1_000", "12e4567", "inf", "nan", "2024-01-01", "1:30"];
    let mut names = [&names[..], &["99999999999999999999999"]].concat();
    names.sort_unstable();
    let plan = load(with_phase(&format!("resource: pods, names: [{}]", names.join(", "))));
    assert_eq!(plan.unwrap().phases[0].names.as_ref().unwrap(), &names);
}

#[test]
fn a_block_ends_in_a_line_break_only_if_the_file_does() {
    for (block, text) in [
        ("|\n  b\n", "b\n"),
        ("|\n  b", "b"),
        (">+ # a | note\r\n\r\n  b\r\n  c", "\nb c"),
        ("|2\n   b", " b"),
        ("|-\n  b", "b"),
    ] {
        assert_eq!(source::parse::<Value>(&format!("a: {block}")).unwrap()["a"], text, "{block}");
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let text = "a: &a {<<: {w: a}, x: a, y: a}\nb: &b {<<: {v: b}, w: b, y: b, z: b}\n\
                c: {<<: [*a, *b], x: c}";
    assert_eq!(
        source::parse::<Value>(text).unwrap()["c"],
        json!({"v": "b", "w": "a", "x": "c", "y": "a", "z": "b"})
    );
}

#[test]
fn an_alias_is_the_last_anchor_of_its_name() {
    let text = "a: &old x\nb: &old y\nc: &live z\nd: *old";
    assert_eq!(source::parse::<Value>(text).unwrap()["d"], "y");
}

#[test]
fn a_patch_may_hold_empty_values_but_not_be_one() {
    let parse = |patch| source::parse::<Value>(&format!("phases: [{{patch: {patch}}}]"));
    let plan = parse("{a: null, b: {c: [], d: [{}]}}").unwrap();
    assert_eq!(plan["phases"][0]["patch"], json!({"a": null, "b": {"c": [], "d": [{}]}}));
    for empty in ["{}", "null", "[]"] {
        let message = parse(empty).unwrap_err().to_string();
        assert!(message.starts_with("phases[0].patch: this is empty"), "{message}");
    }
}

#[test]
fn remove_and_expect_are_refused_where_they_cannot_mean_what_they_say() {
    for (keys, words) in [
        ("names: [a], remove: {taints: ^a/}", "only nodes have `taints`"),
        ("names: [a], remove: {finalizers: '.*'}", "would remove all finalizers"),
        ("names: [a], remove: {labels: '^a/|'}", "would remove all labels"),
        ("names: [a], remove: {values: ^a$}", "`values` needs a pattern"),
        ("names: [a], remove: {finalizers: ^a/, values: ^a$}", "finalizers have no `values`"),
        ("names: [a], remove: {labels: '.*', values: '.*'}", "would remove all labels"),
        ("names: [a], remove: {label: a}", "did you mean `labels`?"),
        ("names: [a], remove: {}", "this is empty"),
        ("remove: {labels: ^a/}", "this would select all pods"),
        ("names: [a], remove: {labels: ^a/}, patch: {spec: {a: 1}}", "need a phase each"),
        ("expect: none, remove: {labels: ^a/}", "need a phase each"),
        ("expect: none, propagation: Orphan", "`expect` replaces the delete"),
        ("expect: some", "expected `none`"),
    ] {
        assert_refused(with_phase(&format!("resource: pods, {keys}")), words);
    }
    let queues = "  - {resource: clusterqueues.kueue.x-k8s.io, names: [a], drain: kueue}\n";
    let first = with_phase("resource: localqueues.kueue.x-k8s.io, names: [a]");
    let expect = "  - {resource: secrets, expect: none}\n";
    assert_refused(format!("{first}{expect}{queues}"), "before or after their phases");
    assert_eq!(load(format!("{first}{queues}{expect}")).unwrap().phases.len(), 3);
}

#[test]
fn the_built_in_plan_tells_old_names_from_current_ones() {
    let plan = Plan::load(&Settings::read([]).0).unwrap();
    let Names { old: Some(old), current: Some(current) } = &plan.names else { panic!("{plan:?}") };
    let is_orphan = |name| old.is_match(name) && !current.is_match(name);
    for old in [
        "gpustack--generic-ln-x64-1c-2g",
        "gpustack--generic-ln-x64-12c-46g--nvidia-tesla-t4-1d",
        "gpustack--a-4c-16g-98g--t4-1d-2s",
    ] {
        assert!(is_orphan(old), "{old}");
    }
    for live in [
        "gpustack--generic-linux-amd64-4c",
        "gpustack--generic--ascend-910c-64g-linux-arm64",
        "gpustack--generic--ascend-910c-64g-linux-arm64-8d-fnv64-0123456789abcdef",
        "team-4c-16g",
    ] {
        assert!(!is_orphan(live), "{live}");
    }
}

/// `UPDATE_SCHEMA=1 cargo test --lib schema` writes it anew.
#[test]
fn the_published_schema_is_that_of_the_types() {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let schema =
        serde_json::to_string_pretty(&generator.into_root_schema_for::<Plan>()).unwrap() + "\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/chart-hook/plan.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == schema, "plan.schema.json is out of date");
}
