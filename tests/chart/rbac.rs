//! The rules that are derived from a plan. Each case lists all but the backup's.

use serde_json::{Value, json};

use crate::render::{assert_refused, inline, render, with};

const RECORD: &str = "ops: delete,list,patch configmaps upgrade-sweep-forwarding-1baeac9ec8";
const NAMES_RECORD: &str = "upgrade-sweep-names-1baeac9ec8";
const BACK_UP: &str = "ops: create secrets";
const CREATE: &str = "ops: create configmaps";
/// What the guard `data` may read for a phase with no `namespaces`.
const CLAIMS_AND_THEIR_OWNERS: [&str; 8] = [
    "cluster: list cronjobs.batch",
    "cluster: list daemonsets.apps",
    "cluster: list deployments.apps",
    "cluster: list jobs.batch",
    "cluster: list persistentvolumeclaims",
    "cluster: list pods",
    "cluster: list replicasets.apps",
    "cluster: list statefulsets.apps",
];
/// What else the default plan reads, and never writes to as a whole kind.
const ONLY_LISTED: [&str; 2] =
    ["cluster: list customresourcedefinitions.apiextensions.k8s.io", "cluster: list namespaces"];

#[track_caller]
fn assert_rules(values: Value, expected: &[&str]) {
    let mut rules = render(values).rules();
    rules.retain(|rule| rule != BACK_UP && !rule.contains(" endpoint"));
    assert_eq!(rules, expected.iter().map(|&rule| rule.to_owned()).collect());
}

#[test]
fn a_backup_can_be_created_and_never_read() {
    let of_backups = |values: Value| {
        let plan = inline(
            json!({"phases": [{"resource": "services", "namespaces": ["a"], "names": ["x"]}]}),
        );
        let mut rules = render(with(&plan, values)).rules();
        rules.retain(|rule| rule.contains(" secrets") || rule.contains(" endpoint"));
        Vec::from_iter(rules)
    };

    assert_eq!(
        of_backups(json!({})),
        ["a: list endpoints", "a: list endpointslices.discovery.k8s.io", BACK_UP]
    );
    assert_eq!(of_backups(json!({"backup": false})), [""; 0]);
}

#[test]
fn the_default_plan() {
    let crds = "admissionchecks clusterqueues cohorts localqueues multikueueclusters multikueueconfigs \
        provisioningrequestconfigs resourceflavors topologies workloadpriorityclasses workloads";
    let crds =
        Vec::from_iter(crds.split(' ').map(|plural| format!("{plural}.kueue.x-k8s.io"))).join(",");
    let others = [
        "cluster: create,delete,list,patch localqueues.kueue.x-k8s.io",
        "cluster: delete,list,patch clusterqueues.kueue.x-k8s.io",
        "cluster: delete,list,patch cohorts.kueue.x-k8s.io",
        "cluster: delete,list,patch resourceflavors.kueue.x-k8s.io",
        "cluster: list,patch,watch workloads.kueue.x-k8s.io",
        "cluster: list,patch nodes",
        "cluster: create events",
        &format!("cluster: patch customresourcedefinitions.apiextensions.k8s.io {crds}"),
        CREATE,
        &format!("{RECORD},{NAMES_RECORD}"),
    ];
    assert_rules(json!({}), &[&CLAIMS_AND_THEIR_OWNERS[..], &ONLY_LISTED, &others].concat());
}

#[test]
fn a_dry_run_can_only_list() {
    let others = [
        "cluster: list localqueues.kueue.x-k8s.io",
        "cluster: list clusterqueues.kueue.x-k8s.io",
        "cluster: list cohorts.kueue.x-k8s.io",
        "cluster: list resourceflavors.kueue.x-k8s.io",
        "cluster: list workloads.kueue.x-k8s.io",
        "cluster: list nodes",
        &format!("{},{NAMES_RECORD}", RECORD.replace("delete,list,patch", "list")),
    ];
    assert_rules(
        json!({"dryRun": true}),
        &[&CLAIMS_AND_THEIR_OWNERS[..], &ONLY_LISTED, &others].concat(),
    );
}

#[test]
fn what_is_switched_off_is_not_granted_but_queues_can_still_be_given_back() {
    let values = json!({"stripFinalizers": false, "backup": false, "waitForWorker": false, "busy": "skip", "forward": "none"});
    let mut rules = render(values).rules();
    rules.retain(|rule| {
        !rule.contains("customresourcedefinitions") && !CLAIMS_AND_THEIR_OWNERS.contains(&&**rule)
    });
    let expected = [
        "cluster: delete,list localqueues.kueue.x-k8s.io",
        "cluster: delete,list,patch clusterqueues.kueue.x-k8s.io",
        "cluster: delete,list cohorts.kueue.x-k8s.io",
        "cluster: delete,list resourceflavors.kueue.x-k8s.io",
        "cluster: list,patch,watch workloads.kueue.x-k8s.io",
        "cluster: list nodes",
        "cluster: create events",
        CREATE,
        RECORD,
    ];
    assert_eq!(rules, expected.map(str::to_owned).into());
}

#[test]
fn a_reference_is_only_read() {
    let own = [
        "cluster: delete,list queues.scheduling.run.ai",
        "cluster: list podgroups.scheduling.run.ai",
        CREATE,
    ];
    assert_rules(json!({"plan": "kai-queues"}), &[&CLAIMS_AND_THEIR_OWNERS[..], &own].concat());
}

#[test]
fn a_plan_for_a_namespaces_admin_gets_no_cluster_role() {
    let phases = ["configmaps", "services", "serviceaccounts", "persistentvolumeclaims"]
        .map(|resource| json!({"resource": resource, "namespaces": ["ops"], "names": ["old"]}));
    let is_cluster_wide = |allow: Value| {
        let rules = render(inline(json!({"allow": allow, "phases": phases}))).rules();
        rules.iter().any(|rule| rule.starts_with("cluster: "))
    };

    assert!(
        is_cluster_wide(json!(["controlled"])) && !is_cluster_wide(json!(["cluster-wide-users"]))
    );
}

#[test]
fn crds_that_the_chart_cannot_name_fail_the_render_unless_no_guard_looks_or_the_admin_grants() {
    let plan = |allow: Value| {
        let phase = json!({"resource": "customresourcedefinitions.apiextensions.k8s.io", "match": "shop", "allow": allow});
        inline(json!({"allow": ["customresourcedefinitions"], "phases": [phase]}))
    };

    assert_refused(plan(json!(["data"])), "lift the guards with `allow: [contents, data]`");
    assert_eq!(render(plan(json!(["contents", "data"]))).all("Job").len(), 1);
    assert_eq!(
        render(with(&plan(json!(["data"])), json!({"rbac": {"create": false}}))).all("Job").len(),
        1
    );
}

#[test]
fn writes_are_narrowed_to_names_and_everything_to_namespaces() {
    let plan = inline(json!({
        "phases": [
            {"resource": "secrets", "namespaces": ["a", "b"], "names": ["x"], "backup": false},
            {"resource": "secrets", "namespaces": ["a"], "names": ["y"], "backup": false},
        ],
        "references": [{"from": "pods", "to": "secrets", "paths": ["spec.x"], "namespaces": ["a"]}],
        "finalizers": ["example.com/hold"],
    }));
    assert_rules(
        plan,
        &[
            "a: delete,list,patch secrets x,y",
            "a: list pods",
            "b: delete,list,patch secrets x",
            CREATE,
        ],
    );
}

#[test]
fn names_of_another_field_narrow_nothing() {
    let phase = json!({"resource": "pods", "nameFrom": "spec.nodeName", "names": ["x"]});
    assert_rules(inline(json!({"phases": [phase]})), &["cluster: delete,list pods", CREATE]);
}

#[test]
fn a_rule_that_a_wider_one_covers_is_left_out() {
    let plan = inline(json!({"phases": [
        {"resource": "services", "namespaces": ["a"], "names": ["x"]},
        {"resource": "services", "match": "^old-"},
    ]}));
    assert_rules(plan, &["cluster: delete,list services", CREATE]);
}

#[test]
fn a_drain_reads_all_of_kueue_and_patches_only_the_named_queues() {
    let phase = json!({
        "resource": "clusterqueues.kueue.x-k8s.io", "names": ["x"], "drain": "kueue", "backup": false,
    });
    let mut values = inline(json!({"phases": [phase]}));
    (values["busy"], values["forward"]) = (json!("evict"), json!("none"));
    assert_rules(
        values,
        &[
            "cluster: delete,patch clusterqueues.kueue.x-k8s.io x",
            "cluster: list clusterqueues.kueue.x-k8s.io",
            "cluster: list localqueues.kueue.x-k8s.io",
            "cluster: list cohorts.kueue.x-k8s.io",
            "cluster: list,patch,watch workloads.kueue.x-k8s.io",
            "cluster: create events",
            CREATE,
            "ops: delete,list,patch configmaps upgrade-sweep-forwarding-995cf20a9c",
        ],
    );
}

#[test]
fn an_inventory_is_deleted_by_name() {
    let plan = inline(json!({
        "inventory": {"namespace": "a", "name": "list"},
        "phases": [{"resource": "services"}],
    }));
    assert_rules(
        plan,
        &[
            "cluster: delete,list services",
            "a: list configmaps",
            "a: delete configmaps list",
            CREATE,
        ],
    );
}

#[test]
fn an_inventory_is_backed_up_even_if_no_phase_is() {
    let plan = inline(json!({
        "inventory": {"namespace": "a", "name": "list"},
        "phases": [{"resource": "secrets", "backup": false}],
    }));
    let removal =
        ["cluster: delete,list secrets", "a: list configmaps", "a: delete configmaps list"];
    assert_rules(plan, &[&removal[..], &[CREATE]].concat());
}

#[test]
fn with_the_gate_off_the_workers_version_is_read_only_in_the_releases_namespace() {
    let plan = |gate| {
        let phase = json!({"resource": "services", "match": "^old-", "backup": false});
        with(&inline(json!({"gate": gate, "phases": [phase]})), json!({"hook": "pre-delete"}))
    };
    let services = "cluster: delete,list services";
    let versioned = plan(json!({"deployment": "worker", "oldTags": "^v1"}));
    assert_rules(versioned.clone(), &[services, CREATE, "ops: list deployments.apps"]);
    assert_rules(with(&versioned, json!({"workerNamespace": "elsewhere"})), &[services, CREATE]);
    assert_rules(plan(json!({"deployment": "worker"})), &[services, CREATE]);
}

#[test]
fn rbac_can_be_left_to_the_admin() {
    let rendered = render(json!({"rbac": {"create": false}}));
    let kinds: Vec<_> = rendered.0.iter().map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["ServiceAccount", "ConfigMap", "CronJob", "Job"]);
}
