//! A kind that cannot be read is named, and never counts as empty.

use super::*;
use crate::starting::{starting, without_kueue};

#[test]
fn a_forbidden_kind_is_named_by_both_commands_and_the_rest_is_still_printed() {
    let cluster = Cluster::lease();
    let owner = cluster.create(object("Secret", "shop", "expected"));
    let whole = cluster.snapshot();
    let user = cluster.user(&[rule("", &["configmaps", "namespaces"], &["list"])]);

    let partial = cluster.sweep().as_user(&user).arg("snapshot").run();
    cluster.create(config_map("shop", "new"));
    cluster.create_controlled_by(&owner, config_map("shop", "owned"));
    let with_few_rights = cluster.leftovers_with(cluster.sweep().as_user(&user), whole);
    let from_the_partial = cluster.leftovers(&partial.stdout);

    partial.assert_exit(3).assert_says("could not list secrets");
    for found in [with_few_rights, from_the_partial] {
        found.assert_exit(3).assert_says("# Not compared: \"secrets\"");
        assert_eq!(
            found.phases(),
            [json!({"resource": "configmaps", "namespaces": ["shop"], "names": ["new"]})]
        );
    }
}

#[test]
fn a_dead_api_service_and_a_dead_conversion_webhook_do_not_use_up_the_time() {
    let cluster = Cluster::dedicated(Crds::Kueue018);
    cluster.admitted_workload(&cluster.old_pool(0).create(), "train");
    let snapshot = cluster.snapshot();
    cluster.break_aggregated_api();
    cluster.break_conversion("Workload");

    // The harness gives up on a run long before this.
    let found = cluster.leftovers_with(cluster.sweep().env("SWEEP_TIMEOUT", "1h"), snapshot);

    found.assert_exit(3).assert_says("# Not compared: \"*.visibility.kueue.x-k8s.io\"");
    found.assert_says("# Not compared: \"workloads.kueue.x-k8s.io\"");
    assert_eq!(found.left(), ["APIService v1beta2.visibility.kueue.x-k8s.io"]);
}

#[test]
fn a_passing_fault_is_retried() {
    let cluster = Cluster::lease();
    cluster.create(config_map("shop", "expected"));
    let snapshot = cluster.snapshot();
    cluster.create(config_map("shop", "new"));
    let failed = std::sync::Mutex::new(std::collections::HashSet::new());
    let proxy =
        cluster.proxy(move |seen, _| match failed.lock().unwrap().insert(seen.path.clone()) {
            true => Action::status(500, "a passing fault"),
            false => Action::Pass,
        });

    let found = cluster.leftovers_with(cluster.sweep().via(&proxy), snapshot);

    assert_eq!(found.assert_exit(1).left(), ["ConfigMap shop/new"]);
}

#[test]
fn a_group_that_a_starting_server_does_not_serve_yet_is_not_passed_over() {
    let cluster = Cluster::lease();
    let snapshot = cluster.snapshot();
    cluster.create(json!({"kind": "ResourceFlavor", "metadata": {"name": "new"}}));
    let is_discovery =
        |seen: &Seen| seen.path.starts_with("/apis/kueue.x-k8s.io/") && seen.resource.is_empty();
    let proxy = cluster.proxy(starting(is_discovery, Duration::from_secs(1), without_kueue));

    let found = cluster.leftovers_with(cluster.sweep().via(&proxy), snapshot);

    assert_eq!(found.assert_exit(1).left(), ["ResourceFlavor new"]);
}
