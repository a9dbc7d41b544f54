//! An orphan that stays keeps what makes it work, and a webhook that no longer works goes first.

use crate::scenario::*;

const WEBHOOKS: &str = "validatingwebhookconfigurations.admissionregistration.k8s.io";

/// It is called only for the deletes of ConfigMaps that are `guarded`.
fn webhook_at(service: &str) -> Value {
    json!({
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "shop"},
        "webhooks": [{
            "name": "maps.shop.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "objectSelector": {"matchLabels": {"guarded": "true"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["DELETE"]}],
            "clientConfig": {"service": {"namespace": "shop", "name": service}},
        }],
    })
}

/// An old Service, and the old Deployment that it picks.
fn served_by_a_deployment(cluster: &Cluster) -> (Id, Id) {
    let mut service = retired(app("Service", "shop", "hooks", json!({})));
    service["spec"]["selector"] = json!({"app": "a"});
    (cluster.create(service), cluster.create(retired(app("Deployment", "shop", "old", json!({})))))
}

fn services_and_deployments() -> String {
    retired_phases("shop", &["deployments.apps", "services"])
}

#[test]
fn a_service_that_a_live_webhook_holds_keeps_its_only_deployment() {
    let cluster = Cluster::lease();
    let (service, deployment) = served_by_a_deployment(&cluster);
    cluster.create(webhook_at(&service.name));
    let plan = version_2(&services_and_deployments());

    let run = cluster.preview_and_run(&plan);

    run.assert_outcome("residue").assert_stays(&service, "residue", "in-use");
    run.assert_stays(&deployment, "residue", "in-use").assert_no_writes();

    cluster.create(app("Deployment", "shop", "new", json!({})));
    let run = cluster.preview_and_run(&plan);

    run.assert_stays(&service, "residue", "in-use").assert_deleted_in_order(&[&deployment]);
}

#[test]
fn a_service_that_is_kept_on_purpose_keeps_no_backend() {
    let cluster = Cluster::lease();
    let (service, deployment) = served_by_a_deployment(&cluster);
    cluster.keep(&service);

    let run = cluster.preview_and_run(&version_2(&services_and_deployments()));

    run.assert_outcome("clean").assert_deleted_in_order(&[&deployment]);
}

#[test]
fn a_service_account_that_a_live_deployment_holds_keeps_its_binding_and_role() {
    let cluster = Cluster::lease();
    let old =
        |kind| retired(json!({"kind": kind, "metadata": {"namespace": "shop", "name": "old"}}));
    let mut binding = old("RoleBinding");
    binding["roleRef"] = json!({"kind": "Role", "name": "old"});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "namespace": "shop", "name": "old"}]);
    let all = cluster.create_all([old("ServiceAccount"), old("Role"), binding]);
    let mut live = app("Deployment", "shop", "live", json!({}));
    live["spec"]["template"]["spec"]["serviceAccountName"] = json!("old");
    let live = cluster.create(live);
    let [bindings, roles] =
        ["rolebindings", "roles"].map(|plural| format!("{plural}.rbac.authorization.k8s.io"));
    let plan = version_2(&retired_phases("shop", &[&bindings, &roles, "serviceaccounts"]));

    let run = cluster.preview_and_run(&plan);

    run.assert_outcome("residue").assert_no_writes();
    all.iter().for_each(|id| _ = run.assert_stays(id, "residue", "in-use"));

    cluster.delete(&live);
    cluster.preview_and_run(&plan).assert_outcome("clean");
    assert!(!all.iter().any(|id| cluster.exists(id)));
}

#[test]
fn one_run_removes_a_dead_webhook_and_what_it_refused() {
    let cluster = Cluster::lease();
    let mut guarded = retired(config_map("shop", "old"));
    guarded["metadata"]["labels"]["guarded"] = json!("true");
    let guarded = cluster.create(guarded);
    let webhook = cluster.create(retired(webhook_at("gone")));
    let trial = format!("{}?dryRun=All", cluster.path(&guarded));
    cluster.wait_until("the webhook refuses", |cluster| {
        cluster.request(http::Method::DELETE, &trial, None).is_err()
    });
    let last = format!("  - {{resource: {WEBHOOKS}, labels: retired=true}}");

    let run =
        cluster.preview_and_run(&version_2(&(retired_phases("shop", &["configmaps"]) + &last)));

    run.assert_outcome("clean").assert_deleted_in_order(&[&webhook, &guarded]);
    run.assert_says("the webhook maps.shop.example.com does not answer");
}
