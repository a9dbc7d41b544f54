//! No output has a value from the cluster. Every free string of many kinds holds a marker.

use base64::prelude::*;
use http::Method;

use crate::scenario::*;

const MARKER: &str = "hunter2hunter2";
const LOUD: &str = "loud";

/// Each with its resource, and a patch that the server refuses by itself.
fn objects(cluster: &Cluster) -> Vec<(&'static str, Value, &'static str)> {
    let container = json!({"name": "a", "image": MARKER, "args": [MARKER], "env": [{"name": "A", "value": MARKER}]});
    let workload = |kind| {
        let mut object = app(kind, "shop", "old", json!({}));
        object["spec"]["template"]["spec"]["containers"] = json!([container]);
        object
    };
    let mut pod = cluster.pod_manifest("shop", "old");
    pod["spec"]["containers"] = json!([container]);
    let other_selector = "{spec: {selector: {matchLabels: {other: x}}}}";
    let mut all = vec![
        ("pods", pod, "{spec: {containers: [{name: a, image: b}]}}"),
        ("deployments.apps", workload("Deployment"), other_selector),
        ("statefulsets.apps", workload("StatefulSet"), other_selector),
        ("configmaps", json!({"kind": "ConfigMap", "data": {"a": MARKER}}), "{data: {a: 5}}"),
        ("secrets", json!({"kind": "Secret", "stringData": {"a": MARKER}}), "{type: other}"),
        (
            "services",
            json!({"kind": "Service", "spec": {"ports": [{"port": 80}], "selector": {"a": MARKER}}}),
            "{spec: {ports: 5}}",
        ),
        (
            "persistentvolumeclaims",
            crate::contents::claim("old"),
            "{spec: {accessModes: [ReadOnlyMany]}}",
        ),
        (
            "podgroups.scheduling.run.ai",
            json!({"kind": "PodGroup", "spec": {"a": MARKER}}),
            "{metadata: {finalizers: ['not valid']}}",
        ),
    ];
    all[6].1["spec"]["storageClassName"] = json!(MARKER);
    for (_, object, _) in &mut all {
        let labels = json!({"retired": "true", "team": MARKER});
        let annotations =
            json!({"note": MARKER, "kubectl.kubernetes.io/last-applied-configuration": MARKER});
        object["metadata"] = json!({"namespace": "shop", "name": "old", "labels": labels, "annotations": annotations});
    }
    all
}

/// A policy that refuses these operations in `shop`, and quotes the object.
fn refuse_loudly(cluster: &Cluster, operations: Value) {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": operations});
    let message = "'quota \"' + (object == null ? oldObject : object).metadata.annotations.note + '\" not found'";
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"retired": "true"}}},
        "validations": [{"expression": "false", "messageExpression": message}],
    });
    let binding = json!({"policyName": LOUD, "validationActions": ["Deny"]});
    for (kind, spec) in
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        cluster.create(json!({"kind": kind, "metadata": {"name": LOUD}, "spec": spec}));
    }
    let probe = json!({"metadata": {"name": "probe", "labels": {"retired": "true"}, "annotations": {"note": MARKER}}});
    wait_until("the policy quotes objects", || {
        let reply = cluster.request(
            Method::POST,
            "/api/v1/namespaces/shop/configmaps?dryRun=All",
            Some(&probe),
        );
        reply.is_err_and(|refusal| refusal.message.contains(MARKER))
    });
}

/// A plan with a phase for each of the objects, which has these further keys.
fn sweep<'a>(cluster: &'a Cluster, keys: impl Fn(&str) -> String) -> product::Sweep<'a> {
    let phase = |(resource, _, refused): (_, _, _)| {
        format!(
            "  - {{resource: {resource}, namespaces: [shop], names: [old], backup: true, {}}}\n",
            keys(refused)
        )
    };
    let phases: String = objects(cluster).into_iter().map(phase).collect();
    let plan = format!(
        "allow: [unfinished-phase]\nfinalizers: [kubernetes.io/pvc-protection]\nphases:\n{phases}"
    );
    cluster
        .sweep()
        .plan(version_2(&plan))
        .env("SWEEP_LOG", "trace")
        .env("SWEEP_FINALIZER_GRACE", "0")
}

fn filled() -> Cluster {
    let cluster = Cluster::dedicated(Crds::Default);
    cluster.create_all(objects(&cluster).into_iter().map(|(_, object, _)| object));
    cluster
}

#[track_caller]
fn assert_discreet(cluster: &Cluster, run: &Outcome) {
    let saved = json!(cluster.left_by_runs("report"));
    let output = format!("{}{}{}{saved}", run.stdout, run.stderr, run.report);
    for value in [MARKER.to_owned(), BASE64_STANDARD.encode(&MARKER[..12])] {
        assert!(!output.contains(&value), "{value} in {output}");
    }
}

#[track_caller]
fn assert_all_are_refused(cluster: &Cluster, run: &Outcome) {
    let refused = items(&run.report["holds"]).iter().filter(|hold| hold["cause"] == "write-failed");
    let commands: Vec<_> = refused.map(|hold| text(&hold["command"])).collect();
    assert_eq!(commands.len(), objects(cluster).len(), "{run}");
    assert!(commands.iter().all(|command| command.ends_with("--dry-run=server")), "{run}");
    assert_discreet(cluster, run);
}

#[test]
fn not_in_a_preview_and_not_where_the_server_refuses_a_patch() {
    let cluster = filled();
    for patch in [
        "patch: {metadata: {annotations: null, labels: {team: new}}}",
        "remove: {annotations: ^(note|kubectl)}",
    ] {
        let preview = sweep(&cluster, |_| patch.to_owned()).arg("--dry-run").run();

        assert_discreet(
            &cluster,
            preview.assert_outcome("dry-run").assert_says("would be removed"),
        );
    }

    let run = sweep(&cluster, |refused| format!("patch: {refused}")).run();

    assert_all_are_refused(&cluster, run.assert_says("pod updates may not change fields"));
    let of_the_pod =
        items(&run.report["holds"]).iter().find(|hold| hold["holder"]["resource"] == "pods");
    cluster.shell(text(&of_the_pod.unwrap()["command"]), &[]).assert_says(MARKER);
}

#[test]
fn not_where_a_policy_refuses_a_patch_or_a_delete() {
    let cluster = filled();
    refuse_loudly(&cluster, json!(["*"]));
    for keys in ["patch: {metadata: {labels: {team: new}}}", "optional: false"] {
        let run = sweep(&cluster, |_| keys.to_owned()).run();

        assert_all_are_refused(&cluster, run.assert_says("ValidatingAdmissionPolicy 'loud'"));
    }
}

#[test]
fn not_where_a_restore_is_refused() {
    let cluster = filled();
    assert_discreet(
        &cluster,
        sweep(&cluster, |_| "optional: false".to_owned()).run().assert_outcome("clean"),
    );
    refuse_loudly(&cluster, json!(["CREATE"]));

    let restore = cluster.restore(&cluster.backed_up_runs()[0]).env("SWEEP_LOG", "trace").run();

    assert_discreet(&cluster, restore.assert_exit(1).assert_says("8 not restored"));
    let command = restore
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("To see the server's whole answers: "));
    cluster.shell(command.unwrap(), &[]).assert_says(MARKER);
}
