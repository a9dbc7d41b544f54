//! The backup, and the commands of docs/backup.md.

use crate::scenario::*;

/// Runs the first command under a heading of the page.
pub fn follow_docs(cluster: &Cluster, heading: &str, run: &str) -> Outcome {
    let page = project_file("docs/backup.md");
    let section = page.split_once(&format!("\n## {heading}\n")).unwrap().1;
    let command = section.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let command = command.replace("upgrade-sweep restore", "\"$BINARY\" restore");
    let variables = [("BINARY", product::BINARY), ("NAMESPACE", "default"), ("RUN", run)];
    let outcome = cluster.shell(&command, &variables);
    outcome.assert_exit(0);
    outcome
}

/// The older first.
fn runs(cluster: &Cluster) -> Vec<String> {
    let table = follow_docs(cluster, "Find a backup", "").stdout;
    table.lines().skip(1).map(|row| row.split(' ').next().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_restores(cluster: &Cluster, mut before: State) {
    cluster
        .backed_up_runs()
        .iter()
        .rev()
        .for_each(|run| drop(follow_docs(cluster, "Restore", run)));
    cluster.wait_for_garbage_collector();
    for object in before.0.values_mut().filter_map(Value::as_object_mut) {
        object.retain(|key, _| !["finalizers", "terminating"].contains(&key.as_str()));
    }
    cluster.state().assert_same_as(&before);
}

#[test]
fn a_restore_brings_back_equal_objects() {
    let cluster = upgraded();
    let (pool, held) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let tricky = json!({"a": "yes", "b": "1_000", "c": "on", "d": "010", "e": "1e3", "f": "null"});
    cluster.patch(
        &pool.flavor,
        json!({"metadata": {"labels": tricky}, "spec": {"nodeLabels": tricky}}),
    );
    cluster.annotate(&pool.queue, "note", "a\n---\nb: \"c\" \\ \t é 🙂 \u{2028} </x>");
    cluster.set_stop_policy(&held.queue, "Hold");
    cluster.set_finalizers(&held.flavor, &[IN_USE]);
    cluster.delete(&held.flavor);
    let before = cluster.state();

    let run = cluster.sweep().env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("clean");
    assert_eq!(
        run.report["backup"]["selector"],
        format!("upgrade-sweep/run={}", runs(&cluster)[0])
    );
    assert_restores(&cluster, before);
    follow_docs(&cluster, "Remove a backup", &runs(&cluster)[0]);
    assert!(cluster.backups().is_empty());
}

#[test]
fn plain_kubectl_apply_takes_even_the_characters_that_yaml_forbids() {
    let cluster = upgraded();
    let flavor = cluster.old_pool(0).create().flavor;
    let note = "\u{1}\u{7f}\u{85}\u{9f}\u{2028}\u{feff}\u{ffff}";
    cluster.annotate(&flavor, "note", note);

    cluster.sweep().run().assert_outcome("clean");

    let objects = follow_docs(&cluster, "Format", &runs(&cluster)[0]).stdout;
    cluster.kubectl(&["apply", "-f", "-"], objects);
    assert_eq!(cluster.get(&flavor)["metadata"]["annotations"]["note"], note);
}

#[test]
fn a_large_backup_is_split() {
    let cluster = upgraded();
    let mut rng = fastrand::Rng::with_seed(1);
    for local_queue in &cluster.old_pool(0).namespaces(12).create().local_queues {
        cluster.annotate(
            local_queue,
            "noise",
            &(0..200_000).map(|_| rng.alphanumeric()).collect::<String>(),
        );
    }
    let before = cluster.state();

    cluster.sweep().run().assert_outcome("clean");

    assert!(cluster.backups().len() >= 2);
    assert_restores(&cluster, before);
}

#[test]
fn a_run_after_a_kill_adds_a_backup_with_the_policy_from_before_the_stop() {
    let cluster = upgraded();
    cluster.old_pool(0).create();
    let before = cluster.state();
    let proxy = cluster
        .proxy_once(|seen| seen.verb == "delete", |seen, _| seen.pass_then_signal(Signal::KILL));
    assert!(cluster.sweep().via(&proxy).env("SWEEP_CONCURRENCY", "1").run().killed);
    let first = cluster.backups().remove(0);

    cluster.sweep().run().assert_outcome("clean");

    assert!(cluster.backups().contains(&first));
    assert_eq!(runs(&cluster).len(), 2);
    assert_restores(&cluster, before);
}

#[test]
fn an_object_that_changes_after_the_backup_is_saved_again() {
    let cluster = upgraded();
    let flavor = cluster.old_pool(0).create().flavor;
    let same = flavor.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.is("delete", "resourceflavors"),
        move |_, cluster| {
            cluster.annotate(&same, "edited", "late");
            Action::Pass
        },
    );

    cluster.sweep().via(&proxy).run().assert_outcome("clean");

    follow_docs(&cluster, "Restore", &runs(&cluster)[0]);
    assert_eq!(cluster.get(&flavor)["metadata"]["annotations"]["edited"], "late");
}

#[test]
fn without_a_backup_nothing_is_changed_unless_it_is_turned_off() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let from_nowhere = || cluster.evicting().namespace("no-such-namespace");

    let run = from_nowhere().run();
    run.assert_outcome("failed").assert_untouched(&pool.ids()).assert_says("the backup failed");

    from_nowhere().env("SWEEP_BACKUP", "false").run().assert_outcome("clean");
    cluster.assert_gone(&pool);
    assert!(cluster.backups().is_empty());
}

#[test]
fn a_terminating_flavor_that_stays_is_saved_too() {
    let cluster = upgraded_with_kueue();
    let pool = cluster.old_pool(0).create();
    let users = cluster.user_queue("mine").flavor_of(&pool).create();
    cluster.delete(&pool.flavor);

    cluster.sweep().run().assert_outcome("residue");
    cluster.delete(&users.queue);
    wait_until("the flavor goes by itself", || !cluster.exists(&pool.flavor));
    follow_docs(&cluster, "Restore", &runs(&cluster)[0]);

    cluster.assert_whole(&pool);
}

#[test]
fn a_run_that_changed_something_saves_its_report_and_the_restore_leaves_that_alone() {
    let cluster = upgraded();
    cluster.old_pool(0).create();

    let run = cluster.sweep().run();
    cluster.sweep().run().assert_outcome("clean").assert_no_writes();

    let [saved] = &cluster.left_by_runs("report")[..] else { panic!("{run}") };
    let mut report: Value = serde_json::from_str(text(&saved["data"]["report.json"])).unwrap();
    assert_eq!(report.as_object_mut().unwrap().remove("objectsCut"), Some(0.into()));
    assert_eq!(
        (report["objects"].take(), report["verdict"].take()),
        (run.report["objects"].clone(), run.report["verdict"].clone())
    );
    assert_eq!(saved["metadata"]["labels"]["upgrade-sweep/run"], runs(&cluster)[0]);
    cluster.restore_all().assert_says("complete: 5 restored");
    let command = run.stdout.lines().find_map(|line| line.strip_prefix("Report: ")).unwrap();
    cluster.shell(command, &[]).assert_exit(0).assert_says("clean: 5 deleted");
    follow_docs(&cluster, "Remove a backup", &runs(&cluster)[0]);
    assert!(["report", "backup", "seal"].iter().all(|own| cluster.left_by_runs(own).is_empty()));
}

fn secret(namespace: &str) -> Value {
    json!({"kind": "Secret", "metadata": {"namespace": namespace, "name": "old"}, "stringData": {"key": "hunter2"}})
}

#[test]
fn a_secret_of_the_own_namespace_is_saved_and_any_other_only_if_the_plan_says_so() {
    let cluster = Cluster::lease();
    let [own, other] = ["default", "shop"].map(|namespace| cluster.create(secret(namespace)));
    let before = cluster.state();
    let sweep = |keys: &str| {
        cluster
            .sweep()
            .plan(version_2(&format!("phases: [{{resource: secrets, names: [old], {keys}}}]")))
            .run()
    };

    for unasked in ["namespaces: [shop]", "namespaces: [default, shop]", "optional: false"] {
        sweep(unasked).assert_outcome("invalid").assert_no_writes().assert_says("`backup: true`");
    }
    sweep("namespaces: [default]").assert_outcome("clean").assert_deleted_in_order(&[&own]);
    sweep("namespaces: [shop], backup: true")
        .assert_outcome("clean")
        .assert_deleted_in_order(&[&other]);

    assert!(cluster.list("ConfigMap").iter().all(|map| map["binaryData"].is_null()));
    assert_restores(&cluster, before);
}
