//! A mistake in a reference or a phase must not make it protect or select nothing in silence.

use crate::scenario::*;

const PATH: &str = "paths: ['spec.volumes[].configMap.name']";
const MISSPELT_PATH: &str = "from: pods, paths: ['spec.volumes[].configmap.name']";

fn with_reference(keys: &str) -> String {
    format!("{}references: [{{to: configmaps, {keys}}}]", retired_phases("shop", &["configmaps"]))
}

/// Each mistake, with its right spelling.
fn mistakes() -> [(String, &'static str); 2] {
    [
        (with_reference(MISSPELT_PATH), "configMap"),
        (with_reference(&format!("from: deployments.app, {PATH}")), "deployments.apps"),
    ]
}

#[test]
fn either_version_refuses_the_plan_and_gives_the_right_spelling() {
    let cluster = Cluster::lease();
    cluster.create(retired(config_map("shop", "old")));
    for (body, right) in mistakes() {
        for (plan, dry_run) in [(version_2(&body), "true"), (version_1(&body), "false")] {
            let run = cluster.sweep().plan(plan).env("SWEEP_DRY_RUN", dry_run).run();

            run.assert_outcome("invalid").assert_no_writes().assert_says(right);
        }
    }
}

#[test]
fn users_of_a_group_that_is_not_served_need_optional() {
    let cluster = Cluster::lease();
    let old = cluster.create(retired(config_map("shop", "old")));
    let unserved = format!("from: carts.shop.example.com, {PATH}");

    let required = cluster.sweep().plan(version_2(&with_reference(&unserved))).run();
    let optional = cluster
        .preview_and_run(&version_2(&with_reference(&format!("{unserved}, optional: true"))));

    required.assert_outcome("invalid").assert_no_writes().assert_says("optional");
    optional.assert_outcome("clean").assert_deleted_in_order(&[&old]);
}

#[test]
fn any_path_is_taken_where_a_schema_takes_any_field() {
    let cluster = Cluster::lease();
    let used = cluster.create(retired(config_map("shop", "used")));
    let metadata = json!({"namespace": "shop", "name": "orders"});
    cluster.create(json!({"kind": "PodGroup", "metadata": metadata, "spec": {"queue": "used"}}));
    let body = with_reference("from: podgroups.scheduling.run.ai, paths: [spec.queue]");

    let run = cluster.preview_and_run(&version_2(&body));

    run.assert_outcome("residue").assert_stays(&used, "residue", "in-use");
}

#[test]
fn a_schema_that_cannot_be_read_is_a_warning() {
    let cluster = Cluster::lease();
    let old = cluster.create(retired(config_map("shop", "old")));
    let proxy = cluster.proxy(|seen, _| match seen.path.starts_with("/openapi") {
        true => Action::status(404, "not found"),
        false => Action::Pass,
    });
    let plan = version_2(&with_reference(&format!("from: pods, {PATH}")));

    let run = cluster.sweep().via(&proxy).plan(plan).run();

    run.assert_outcome("clean").assert_warns("path").assert_deleted_in_order(&[&old]);
}

/// Phases that select nothing, each with its right spelling.
const MISSPELT_PHASES: [(&str, &str); 9] = [
    ("resource: deployments.app", "did you mean deployments.apps?"),
    ("resource: deployment.app", "did you mean deployments.apps?"),
    ("resource: configmaps.core", "did you mean configmaps?"),
    ("resource: roles.rbac.authorization", "did you mean roles.rbac.authorization.k8s.io?"),
    ("resource: localqueues.kueue.k8s.io", "did you mean localqueues.kueue.x-k8s.io?"),
    ("resource: queues.scheduling.run.ia", "did you mean queues.scheduling.run.ai?"),
    (
        "resource: deployments.apps, fields: {spec.tempalte.spec.hostname: a}",
        "did you mean spec.template.spec.hostname?",
    ),
    (
        "resource: deployments.apps, fields: {spec.replica: '1', spec.replicas: '1'}",
        "did you mean spec.replicas?",
    ),
    (
        "resource: deployments.apps, nameFrom: metadata.lables.app",
        "did you mean metadata.labels.app?",
    ),
];

#[test]
fn a_misspelt_phase_is_refused_in_either_version() {
    let cluster = Cluster::lease();
    cluster.create(retired(app("Deployment", "shop", "old", json!({}))));
    for (keys, right) in MISSPELT_PHASES {
        let body = format!("phases: [{{{keys}, labels: retired=true}}]");

        for version in [version_1, version_2] {
            let run = cluster.sweep().plan(version(&body)).run();

            run.assert_outcome("invalid").assert_no_writes().assert_says(right);
        }
    }
}

#[test]
fn a_group_that_is_merely_not_installed_is_still_skipped() {
    let cluster = Cluster::lease();
    for resource in [
        "carts.shop.example.com",
        "queues.scheduling.volcano.sh",
        "services.serving.knative.dev",
        "jobs.batch.volcano.sh",
        "ingresses.extensions",
        "ingresses.networking.x-k8s.io",
        "deployments.app, optional: true",
    ] {
        let plan = version_2(&format!("phases: [{{resource: {resource}, labels: retired=true}}]"));

        let run = cluster.sweep().plan(plan).run();

        run.assert_outcome("clean").assert_warns("does not serve the API group");
    }
}
