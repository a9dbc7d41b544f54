//! No value of a Secret reaches any output.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;

use crate::scenario::*;

const VALUES: [&str; 2] = ["hunter2hunter2", "swordfishswordfish"];

fn secret(cluster: &Cluster) -> Id {
    let metadata = json!({"namespace": "shop", "name": "db", "annotations": {"copy": VALUES[0]}});
    cluster.create(json!({"kind": "Secret", "metadata": metadata, "stringData": {"a": VALUES[0]}}))
}

fn sweep<'a>(cluster: &'a Cluster, patch: &str) -> product::Sweep<'a> {
    let plan = version_2(&format!(
        "phases:
  - {{resource: configmaps, names: [old]}}
  - {{resource: secrets, namespaces: [shop], names: [db], backup: false, patch: {patch}}}"
    ));
    // A run saves its report only if it has changed something.
    cluster.create(json!({"kind": "ConfigMap", "metadata": {"namespace": "shop", "name": "old"}}));
    cluster.sweep().plan(plan).env("SWEEP_LOG", "trace,kube_client=trace")
}

#[track_caller]
fn assert_discreet(cluster: &Cluster, run: &Outcome) {
    let saved = json!(cluster.list("ConfigMap"));
    let output = format!("{}{}{}{saved}", run.stdout, run.stderr, run.report);
    for value in VALUES.iter().flat_map(|value| [value.to_string(), BASE64_STANDARD.encode(value)])
    {
        assert!(!output.contains(&value), "{value} in {output}");
    }
}

#[test]
fn a_refusal_names_the_field_and_quotes_nothing() {
    let cluster = Cluster::lease();
    let secret = secret(&cluster);
    for (patch, words) in [
        ("{immutable: sure}", "Secret.immutable"),
        ("{imutable: true}", r#"unknown field "imutable""#),
        ("{type: other}", "type: Invalid value: field is immutable"),
        ("{stringData: {a: 5}}", "stringData"),
    ] {
        let run = sweep(&cluster, patch).run();

        run.assert_outcome("residue").assert_stays(&secret, "residue", "write-failed");
        assert_discreet(&cluster, run.assert_says(words).assert_says("TRACE"));
        assert!(!run.report["savedAs"].is_null(), "{run}");
    }
}

#[test]
fn a_policy_that_quotes_the_data_is_only_named() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let secret = secret(&cluster);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["UPDATE"]});
    let validation = json!({"expression": "false", "messageExpression": "string(object.data.a)"});
    let policy =
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    let binding = json!({"policyName": "loud", "validationActions": ["Deny"]});
    for (kind, spec) in
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        cluster.create(json!({"kind": kind, "metadata": {"name": "loud"}, "spec": spec}));
    }
    let path = format!("{}?dryRun=All", cluster.path(&secret));
    wait_until("the policy quotes the data", || {
        let reply = cluster.request(Method::PATCH, &path, Some(&json!({"immutable": true})));
        reply.is_err_and(|refusal| refusal.message.contains(&BASE64_STANDARD.encode(VALUES[0])))
    });

    let run = sweep(&cluster, "{immutable: true}").run();

    run.assert_outcome("residue").assert_says("ValidatingAdmissionPolicy 'loud'");
    assert_discreet(&cluster, &run);
}

#[test]
fn string_data_is_previewed_without_its_values_and_patched_once() {
    let cluster = Cluster::lease();
    let secret = secret(&cluster);
    let patch = format!("{{stringData: {{a: {}}}, metadata: {{annotations: null}}}}", VALUES[1]);

    let preview = sweep(&cluster, &patch).arg("--dry-run").run();
    cluster.delete(&Id::namespaced("ConfigMap", "shop", "old"));
    let [first, second] = [(); 2].map(|()| sweep(&cluster, &patch).run());

    preview.assert_says("Secret shop/db: data.a would change");
    first.assert_outcome("clean").assert_foretold_by(&preview);
    assert_eq!(cluster.get(&secret)["data"]["a"], BASE64_STANDARD.encode(VALUES[1]));
    assert!(!second.assert_outcome("clean").requests.iter().any(|request| request.verb == "patch"));
    [preview, first, second].iter().for_each(|run| assert_discreet(&cluster, run));
}
