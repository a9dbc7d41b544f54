//! The Helm events, and how long the hook's ServiceAccount, RBAC and plan exist.

use serde_json::{Value, json};

use crate::render::{Rendered, assert_refused, inline, render, with};
use crate::support::api::{Id, text};

fn annotation<'a>(object: &'a Value, name: &str) -> &'a str {
    text(&object["metadata"]["annotations"][format!("helm.sh/{name}")])
}

/// Everything but the Jobs.
fn helpers(rendered: &Rendered) -> Vec<&Value> {
    let helpers: Vec<_> = rendered.0.iter().filter(|object| object["kind"] != "Job").collect();
    assert!(!helpers.is_empty());
    helpers
}

#[test]
fn the_event_decides_the_gate_and_the_lifetime() {
    for (event, gate, helpers_are_hooks) in [
        ("pre-install", false, true),
        ("post-install", true, false),
        ("pre-upgrade", false, true),
        ("post-upgrade", true, false),
        ("pre-rollback", false, true),
        ("post-rollback", false, false),
        ("pre-delete", false, true),
        ("post-delete", false, true),
    ] {
        let rendered = render(json!({"hook": event, "busy": "evict", "forward": "none"}));
        let job = rendered.only("Job");
        assert_eq!(annotation(job, "hook"), event);
        assert_eq!(job["metadata"]["name"], "demo-upgrade-sweep");
        assert_eq!(rendered.env()["SWEEP_WAIT_FOR_WORKER"], gate.to_string(), "{event}");

        for helper in helpers(&rendered) {
            assert_eq!(annotation(helper, "hook"), if helpers_are_hooks { event } else { "" });
        }
    }
}

#[test]
fn a_list_of_one_event_is_that_event() {
    assert_eq!(render(json!({"hook": ["pre-delete"]})), render(json!({"hook": "pre-delete"})));
}

#[test]
fn post_install_and_post_upgrade_share_a_job_and_other_events_have_their_own() {
    let events = ["pre-upgrade", "post-upgrade", "post-install", "pre-upgrade"];
    let rendered = render(json!({"hook": events}));
    assert_eq!(rendered.all("Job").len(), 2);
    for (event, name, gate) in [
        ("pre-upgrade", "demo-upgrade-sweep-pre-upgrade", "false"),
        ("post-upgrade,post-install", "demo-upgrade-sweep", "true"),
    ] {
        let hook = rendered.hook(name);
        assert_eq!(annotation(hook.only("Job"), "hook"), event);
        assert_eq!(hook.env()["SWEEP_WAIT_FOR_WORKER"], gate);
        assert!(hook.plan().contains("gpustack-v0.5"));
    }
    assert_eq!(rendered.rules(), render(json!({})).rules());
    for helper in helpers(&rendered) {
        assert_eq!(annotation(helper, "hook"), "pre-upgrade,post-upgrade,post-install");
    }
}

#[test]
fn a_pre_delete_job_has_rights_of_its_own_and_the_other_events_keep_theirs() {
    let account = json!({"serviceAccount": {"name": "sweeper"}});
    let alone = |hook| render(with(&account, json!({"hook": hook})));
    let both = render(with(&account, json!({"hook": ["pre-delete", "post-upgrade"]})));

    let (uninstall, others): (Vec<_>, Vec<_>) =
        both.0.into_iter().partition(|object| annotation(object, "hook") == "pre-delete");

    let (uninstall, others) = (Rendered(uninstall), Rendered(others));
    assert_eq!(others, alone("post-upgrade"));
    assert_eq!(uninstall.rules(), alone("pre-delete").rules());
    assert_eq!(uninstall.plan(), others.plan());
    assert_eq!(uninstall.pod()["spec"]["serviceAccountName"], "sweeper-pre-delete");
    assert_eq!(uninstall.only("ClusterRoleBinding")["subjects"][0]["name"], "sweeper-pre-delete");
    // A hook would delete an ordinary resource of its name.
    for object in &uninstall.0 {
        assert!(others.0.iter().all(|other| Id::of(other) != Id::of(object)), "{object}");
    }
}

#[test]
fn a_pre_delete_job_keeps_the_account_to_which_the_user_has_bound_rights() {
    let rendered =
        render(json!({"hook": ["pre-delete", "post-upgrade"], "rbac": {"create": false}}));
    let job = rendered.hook("demo-upgrade-sweep-pre-delete");
    let account = &rendered.only("ServiceAccount")["metadata"]["name"];
    assert_eq!(job.pod()["spec"]["serviceAccountName"], *account);
}

#[test]
fn the_jobs_of_a_long_name_stay_apart() {
    let values = json!({"hook": ["pre-delete", "post-delete"], "fullnameOverride": "a".repeat(63)});
    let rendered = render(values);
    let [first, second] = [0, 1].map(|index| Id::of(rendered.all("Job")[index]).name);
    assert!(first != second && first.len() <= 63 && second.len() <= 63, "{first} {second}");
}

#[test]
fn anything_but_an_event_is_refused() {
    for hook in [json!("test"), json!([]), json!(["post-install", "test"]), json!("pre-delete,")] {
        assert_refused(json!({"hook": hook}), "hook");
    }
    assert_refused(json!({"rbac": {"lifetime": "job"}}), "lifetime");
}

#[test]
fn short_lived_helpers_come_before_the_job_with_the_bindings_last_and_never_stay() {
    let rendered = render(json!({
        "rbac": {"lifetime": "hook"},
        "jobAnnotations": {"helm.sh/hook-weight": "-10"},
        "serviceAccount": {"annotations": {"team": "a"}},
    }));
    for helper in helpers(&rendered) {
        let is_binding = text(&helper["kind"]).ends_with("Binding");
        assert_eq!(annotation(helper, "hook"), "post-upgrade");
        assert_eq!(annotation(helper, "hook-weight"), if is_binding { "-11" } else { "-12" });
        assert_eq!(
            annotation(helper, "hook-delete-policy"),
            "before-hook-creation,hook-succeeded,hook-failed"
        );
    }
    assert_eq!(rendered.only("ServiceAccount")["metadata"]["annotations"]["team"], "a");
    assert_eq!(annotation(rendered.only("Job"), "hook-delete-policy"), "before-hook-creation");
}

#[test]
fn no_successful_job_of_a_post_delete_hook_stays() {
    let rendered = render(json!({"hook": ["post-upgrade", "post-delete"]}));
    let policies: Vec<_> =
        rendered.all("Job").iter().map(|job| annotation(job, "hook-delete-policy")).collect();
    assert_eq!(policies, ["before-hook-creation,hook-succeeded"; 2]);
}

#[test]
fn the_defaults_that_reuse_values_froze_give_the_same_objects_as_before() {
    let plan = inline(
        json!({"apiVersion": "upgrade-sweep/v1", "phases": [{"resource": "services", "names": ["old"]}]}),
    );
    // null removes a key, so the templates see the values of the first release.
    let absent = json!({"hostNetwork": null, "extraEnv": null, "rbac": {"lifetime": null}});
    let rendered = render(with(&plan, absent));
    assert_eq!(rendered, render(plan));
    assert_eq!(
        rendered.0.iter().map(|object| Id::of(object).to_string()).collect::<Vec<_>>(),
        [
            "ServiceAccount ops/demo-upgrade-sweep",
            "ConfigMap ops/demo-upgrade-sweep-plan-abef7dd0",
            "ClusterRole ops:demo-upgrade-sweep",
            "ClusterRoleBinding ops:demo-upgrade-sweep",
            "Role ops/ops:demo-upgrade-sweep",
            "RoleBinding ops/ops:demo-upgrade-sweep",
            "Job ops/demo-upgrade-sweep",
        ]
    );
}
