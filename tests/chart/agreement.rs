//! The chart grants exactly the permissions that the binary says it needs, and `--check` finds
//! what the chart lets through.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helm::chart;
use crate::render::{RELEASE, Rendered, inline, render, render_with, with};
use crate::support::api::{items, text};
use crate::support::product::BINARY;

/// The verb, the resource, the namespace and the name. An empty one means any.
type Grants = BTreeSet<[String; 4]>;

/// The exit code and the output of `--check -`.
pub fn check(input: &str) -> (i32, String) {
    let mut command = Command::new(BINARY);
    command.args(["--check", "-"]).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

pub fn as_yaml(rendered: &Rendered) -> String {
    rendered
        .0
        .iter()
        .map(|object| format!("---\n{}", serde_yaml::to_string(object).unwrap()))
        .collect()
}

fn needed(rendered: &Rendered) -> Grants {
    let (code, output) = check(&as_yaml(rendered));
    assert_eq!(code, 0, "{output}");
    let line = regex::Regex::new(r"(?m)^  (\S+) (\S+)(?: in (\S+))?(?: named (\S+))?").unwrap();
    let grant = |found: regex::Captures| {
        [1, 2, 3, 4].map(|n| found.get(n).map_or("", |group| group.as_str()).to_owned())
    };
    widest(line.captures_iter(&output).map(grant).collect())
}

fn granted(rendered: &Rendered) -> Grants {
    let mut grants = Grants::new();
    for role in [rendered.all("ClusterRole"), rendered.all("Role")].concat() {
        for rule in items(&role["rules"]) {
            let resource =
                format!("{}.{}", text(&rule["resources"][0]), text(&rule["apiGroups"][0]));
            let names = rule["resourceNames"].as_array().cloned().unwrap_or(vec![Value::Null]);
            for (verb, name) in
                items(&rule["verbs"]).iter().flat_map(|a| names.iter().map(move |b| (a, b)))
            {
                let namespace = text(&role["metadata"]["namespace"]);
                grants.insert(
                    [text(verb), resource.trim_end_matches('.'), namespace, text(name)]
                        .map(str::to_owned),
                );
            }
        }
    }
    widest(grants)
}

/// Leaves out each grant that another one covers.
fn widest(grants: Grants) -> Grants {
    let covers = |wide: &[String; 4], grant: &[String; 4]| {
        wide != grant && wide.iter().zip(grant).all(|(a, b)| a.is_empty() || a == b)
    };
    grants.iter().filter(|grant| !grants.iter().any(|wide| covers(wide, grant))).cloned().collect()
}

#[track_caller]
fn assert_agrees(values: Value) {
    let rendered = render_with(&chart(), &RELEASE, values.clone());
    let (needed, granted) = (needed(&rendered), granted(&rendered));
    assert!(!needed.is_empty());
    assert!(
        needed == granted,
        "{values}\nlacks {:?}\nhas too much: {:?}",
        &needed - &granted,
        &granted - &needed
    );
}

#[test]
fn for_every_shipped_plan() {
    for file in std::fs::read_dir(chart().join("plans")).unwrap() {
        let plan = json!({"plan": file.unwrap().path().file_stem().unwrap().to_str()});
        for values in [
            json!({}),
            json!({"dryRun": true}),
            json!({"busy": "move", "stripFinalizers": false}),
            json!({"busy": "evict", "forward": "none"}),
        ] {
            assert_agrees(with(&plan, values));
        }
    }
}

#[test]
fn for_what_goes_along_with_a_namespace_or_a_crd() {
    let crds = "customresourcedefinitions.apiextensions.k8s.io";
    for phase in [
        json!({"resource": "namespaces", "names": ["a"]}),
        json!({"resource": crds, "names": ["carts.shop.example.com", "a.networking.k8s.io"]}),
        json!({"resource": crds, "match": "shop", "allow": ["contents", "data"]}),
        json!({"resource": "persistentvolumeclaims", "namespaces": ["a"], "names": ["b"]}),
        json!({"resource": "volumesnapshots.snapshot.storage.k8s.io", "names": ["b"], "propagation": "Orphan"}),
    ] {
        let [services, secrets] = ["services", "secrets"]
            .map(|resource| json!({"resource": resource, "namespaces": ["b"], "names": ["c"], "backup": false}));
        assert_agrees(inline(json!({
            "apiVersion": "upgrade-sweep/v2",
            "allow": ["namespaces", "customresourcedefinitions"],
            "phases": [services, secrets, phase],
        })));
    }
}

#[test]
fn for_generated_plans() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let mut values = random_plan(rng);
        for (key, value) in [
            ("dryRun", json!(true)),
            ("backup", json!(false)),
            ("stripFinalizers", json!(false)),
            ("waitForWorker", json!(false)),
            ("busy", json!("move")),
            ("forward", json!("all")),
        ] {
            sometimes(rng, &mut values, key, value);
        }
        assert_agrees(values);
    }
}

fn sometimes(rng: &mut Rng, map: &mut Value, key: &str, value: Value) {
    if rng.u8(..3) == 0 {
        map[key] = value;
    }
}

fn random_plan(rng: &mut Rng) -> Value {
    let has_inventory = rng.u8(..5) == 0;
    let phases: Vec<_> = (0..rng.usize(1..4)).map(|_| random_phase(rng, has_inventory)).collect();
    let mut reference =
        json!({"from": "pods", "to": phases[0]["resource"], "paths": ["spec.nodeName"]});
    sometimes(rng, &mut reference, "sameNamespace", json!(true));
    let deletes_first = ["patch", "remove", "expect"].iter().all(|key| phases[0][key].is_null());
    sometimes(rng, &mut reference, "namespaces", json!(["a", "c"]));
    let mut plan = json!({"phases": phases});
    if has_inventory {
        plan["inventory"] = json!({"namespace": "a", "name": "list"});
    }
    sometimes(rng, &mut plan, "name", json!("Shop v1"));
    if deletes_first {
        sometimes(rng, &mut plan, "references", json!([reference]));
    }
    if rng.u8(..3) > 0 {
        plan["apiVersion"] = json!("upgrade-sweep/v2");
    }
    if rng.u8(..6) == 0 {
        plan["allow"] = json!([rng.choice(["in-use", "contents", "data"])]);
    }
    sometimes(rng, &mut plan, "allow", json!(["cluster-wide-users"]));
    sometimes(rng, &mut plan, "finalizers", json!(["example.com/hold"]));
    sometimes(rng, &mut plan, "gate", json!({"deployment": "worker"}));
    sometimes(rng, &mut plan, "gate", json!({"deployment": "worker", "oldTags": "^v1"}));
    sometimes(rng, &mut plan, "staleNodeLabels", json!({"match": "^old"}));
    inline(plan)
}

fn random_phase(rng: &mut Rng, has_inventory: bool) -> Value {
    const QUEUES: &str = "clusterqueues.kueue.x-k8s.io";
    const NAMESPACED: [&str; 9] = [
        "configmaps",
        "secrets",
        "services",
        "serviceaccounts",
        "persistentvolumeclaims",
        "deployments.apps",
        "statefulsets.apps",
        "cronjobs.batch",
        "widgets.example.com",
    ];
    const CLUSTER_WIDE: [&str; 3] =
        [QUEUES, "storageclasses.storage.k8s.io", "clusterroles.rbac.authorization.k8s.io"];
    let resource = rng.choice([&NAMESPACED[..], &CLUSTER_WIDE].concat()).unwrap();
    let mut phase = json!({"resource": resource, "backup": resource != "secrets" && rng.bool()});
    if NAMESPACED.contains(&resource) && rng.bool() {
        phase["namespaces"] =
            rng.choice([json!(["a"]), json!(["a", "b"]), json!(["ops"])]).unwrap();
    }
    if resource == QUEUES {
        phase["drain"] = json!("kueue");
    } else if rng.u8(..3) == 0 {
        let effects = [
            ("patch", json!({"metadata": {"finalizers": [], "labels": {"old": null}}})),
            ("remove", json!({"labels": "^old/"})),
            ("expect", json!("none")),
        ];
        let (key, value) = rng.choice(effects).unwrap();
        phase[key] = value;
    } else {
        sometimes(rng, &mut phase, "propagation", json!("Orphan"));
    }
    let allow = json!([rng.choice(["in-use", "contents"])]);
    sometimes(rng, &mut phase, "allow", allow);
    if !has_inventory {
        let (key, value) =
            rng.choice([("match", json!("^old-")), ("names", json!(["x", "y"]))]).unwrap();
        phase[key] = value;
        sometimes(rng, &mut phase, "nameFrom", json!("metadata.labels.app"));
    }
    phase
}

#[test]
fn check_finds_a_mistake_that_the_chart_lets_through_in_any_hook() {
    let plan = inline(json!({"phases": [{"resource": "services", "match": "^old-("}]}));
    let rendered = render(with(&plan, json!({"hook": ["pre-delete", "post-upgrade"]})));

    let (code, output) = check(&as_yaml(&rendered));

    assert_eq!((code, output.matches("is not a valid regex").count()), (2, 2), "{output}");
    assert!(output.contains("invalid: Job demo-upgrade-sweep-pre-delete: "), "{output}");
}

#[test]
fn check_reads_values_as_the_kubelet_hands_them_over() {
    assert_eq!(check(&as_yaml(&render(json!({"protect": "a$"})))).0, 0);
    let (code, output) = check(&as_yaml(&render(json!({"protect": "$("}))));
    assert!(code == 2 && output.contains("SWEEP_PROTECT=$(:"), "{output}");
}

#[test]
fn check_fails_on_input_with_no_hook() {
    for input in ["", "kind: ConfigMap", "a: ["] {
        assert_eq!(check(input).0, 2, "{input}");
    }
}

#[test]
fn input_that_nests_without_end_is_refused() {
    for piece in [r#"{"a":"#, r#"["]","#, "- "] {
        let (code, output) = check(&piece.repeat(150_000));
        assert!(code == 2 && output.contains("nests too deeply"), "{piece}: {output:.500}");
    }
}

#[test]
fn a_parents_own_objects_need_not_fit_the_limits_of_a_plan() {
    let large = format!("kind: Large\nitems: [{}]\n", "a,".repeat(200_000));
    let hook = as_yaml(&render(json!({})));
    assert_eq!(check(&(large + &hook)), check(&hook));
}
