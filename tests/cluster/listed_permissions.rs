//! A plan runs with the permissions that `--check` lists for it, and no others.

use std::collections::BTreeMap;

use crate::scenario::*;

/// Lines such as `list secrets in shop named old`.
fn listed_by_check(cluster: &Cluster, plan: &str) -> Vec<String> {
    let check = cluster.sweep().plan(plan).arg("--check").run();
    check.assert_exit(0);
    let lines = check.stdout.lines().filter_map(|line| line.strip_prefix("  "));
    lines
        .map(|line| line.replace("<own namespace>", "default").replace(" (optional)", ""))
        .collect()
}

fn user_with(cluster: &Cluster, permissions: &[String]) -> User {
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    for line in permissions {
        let (line, name) = line.split_once(" named ").unwrap_or((line, ""));
        let (line, namespace) = line.split_once(" in ").unwrap_or((line, ""));
        let (verb, resource) = line.split_once(' ').unwrap();
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        let mut rule = rule(group, &[plural], &[verb]);
        if !name.is_empty() {
            rule["resourceNames"] = json!([name]);
        }
        by_namespace.entry(namespace).or_default().push(rule);
    }
    let user = cluster.user(&[]);
    by_namespace.iter().for_each(|(namespace, rules)| user.grant_in(namespace, rules));
    user
}

fn secret(cluster: &Cluster, name: &str) -> Id {
    cluster.create(json!({"kind": "Secret", "metadata": {"namespace": "shop", "name": name}}))
}

#[test]
fn the_guards_and_a_patch_need_nothing_more() {
    let cluster = Cluster::lease();
    let [used, unused] =
        ["used", "unused"].map(|name| cluster.create(retired(config_map("shop", name))));
    let live = cluster.create(mounting(cluster.pod_manifest("shop", "live"), &used));
    let controlled = cluster.create_controlled_by(&live, retired(config_map("shop", "controlled")));
    let service = cluster.create(retired(app("Service", "shop", "web", json!({}))));
    let paused = cluster.create(app("Deployment", "shop", "web", json!({})));
    let plan = version_2(&retired_phases("shop", &["configmaps", "services"]))
        + "  - {resource: deployments.apps, namespaces: [shop], names: [web], patch: {spec: {paused: true}}}
references: [{from: podgroups.scheduling.run.ai, to: configmaps, paths: [spec.queue]}]";
    let mut permissions = listed_by_check(&cluster, &plan);
    // This server does not have the kind.
    permissions.retain(|permission| !permission.contains("mutatingadmissionpolicybindings"));

    let run = cluster.sweep().plan(&plan).as_user(&user_with(&cluster, &permissions)).run();

    run.assert_outcome("residue").assert_deleted_in_order(&[&unused, &service]);
    run.assert_stays(&used, "residue", "in-use").assert_stays(&controlled, "kept", "controlled");
    assert_eq!(run.reported(&paused)["result"], "patched");
    assert!(run.requests.iter().all(|request| request.code != 403), "{run}");
    for permission in &permissions {
        let words: Vec<_> = permission.split([' ', '.']).collect();
        let is_used = run.requests.iter().any(|request| request.is(words[0], words[1]));
        assert!(is_used, "the run did not need {permission}");
    }
}

#[test]
fn users_that_may_not_be_read_stop_the_run_before_any_write() {
    let cluster = Cluster::lease();
    cluster.create(retired(config_map("shop", "old")));
    let plan = version_2(&retired_phases("shop", &["configmaps"]));
    let mut permissions = listed_by_check(&cluster, &plan);
    permissions.retain(|permission| permission != "list pods in shop");

    let run = cluster.sweep().plan(&plan).as_user(&user_with(&cluster, &permissions)).run();

    run.assert_outcome("failed")
        .assert_no_writes()
        .assert_says("list pods in shop (or `allow: [contents, data, in-use]`)");
}

#[test]
fn secrets_with_names_are_read_by_name_only() {
    let cluster = Cluster::lease();
    let [old, used, other] = ["old", "used", "other"].map(|name| secret(&cluster, name));
    let mut pod = cluster.pod_manifest("shop", "live");
    pod["spec"]["imagePullSecrets"] = json!([{"name": used.name}]);
    cluster.create(pod);
    let plan = version_2(
        "phases: [{resource: secrets, namespaces: [shop], names: [gone, old, used], backup: false}]",
    );
    let permissions = listed_by_check(&cluster, &plan);
    let user = user_with(&cluster, &permissions);

    let preview = cluster.sweep().plan(&plan).as_user(&user).arg("--dry-run").run();
    let run = cluster.sweep().plan(&plan).as_user(&user).run();

    let reads = permissions.into_iter().filter(|line| line.starts_with("list secrets"));
    assert_eq!(
        reads.collect::<Vec<_>>(),
        ["gone", "old", "used"].map(|name| format!("list secrets in shop named {name}"))
    );
    run.assert_outcome("residue").assert_foretold_by(&preview);
    run.assert_stays(&used, "residue", "in-use");
    assert_eq!([old, used, other].map(|id| cluster.exists(&id)), [false, true, true]);
}
