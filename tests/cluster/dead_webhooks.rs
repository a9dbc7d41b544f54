//! A leftover webhook configuration that fails closed on every kind.

use http::Method;

use crate::scenario::*;
use crate::support::faults::{closed_url, webhook};

const PLAN: &str = "phases: [{resource: validatingwebhookconfigurations.admissionregistration.k8s.io, names: [leftover]}]";

fn with_a_dead_webhook() -> (Cluster, Id) {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let all = json!(["*"]);
    let rule = json!({"apiGroups": all, "apiVersions": all, "resources": all, "operations": all});
    let webhooks = [webhook(&cluster, "dead.example.com", &closed_url(), rule)];
    let id = cluster.create(json!({"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "leftover"}, "webhooks": webhooks}));
    wait_until("the webhook refuses writes", || {
        let path = "/api/v1/namespaces/default/configmaps?dryRun=All";
        cluster.request(Method::POST, path, Some(&json!({"metadata": {"name": "probe"}}))).is_err()
    });
    (cluster, id)
}

#[test]
fn it_is_removed_although_it_refuses_the_permission_check() {
    let (cluster, configuration) = with_a_dead_webhook();

    let run = cluster.sweep().plan(version_2(PLAN)).env("SWEEP_BACKUP", "false").run();

    run.assert_outcome("clean");
    assert!(!cluster.exists(&configuration));
    let checks =
        run.requests.iter().filter(|request| request.resource == "selfsubjectaccessreviews");
    assert!(checks.count() <= 1, "{run}");
}

#[test]
fn if_it_refuses_the_backup_the_run_does_not_wait_out_its_time_and_says_the_way_on() {
    let (cluster, configuration) = with_a_dead_webhook();

    // The test would give up long before either limit.
    let sweep = cluster.sweep().env("SWEEP_TIMEOUT", "2h").env("SWEEP_DRAIN_TIMEOUT", "1h");
    let run = sweep.plan(version_2(PLAN)).run();

    run.assert_outcome("failed").assert_says("dead.example.com").assert_says("SWEEP_BACKUP=false");
    assert!(cluster.exists(&configuration));
}
