//! The list, the flags and the output.

use super::*;

#[test]
fn the_list_shows_the_backups_of_one_namespace_and_no_other_is_restored() {
    let cluster = Cluster::lease();
    let orphan = cluster.create(config_map("shop", "old-1"));
    let plan = version_2(&format!("name: shop-v1\nphases: [{OLD_CONFIG_MAPS}]"));
    let swept = cluster.sweep().namespace("shop").plan(plan).run();
    let run = &cluster.backed_up_runs()[0];

    let list = cluster.sweep().arg("restore").arg("-n").arg("shop").run();

    list.assert_exit(0).assert_no_writes();
    let rows: Vec<Vec<_>> =
        list.stdout.lines().map(|row| row.split_whitespace().collect()).collect();
    let time = rows[1][1];
    assert_eq!(
        (&rows[0][..5], &rows[1][..3]),
        (&["RUN", "TIME", "PLAN", "AGE", "SIZE"][..], &[run, time, "shop-v1"][..])
    );
    let [age, size] = [rows[1][3], rows[1][4]];
    assert!(
        humantime::parse_duration(age).is_ok()
            && size.parse::<u64>().ok() > swept.report["backupBytes"].as_u64(),
        "{list}"
    );
    assert!(list.stdout.ends_with(&format!(
        "kubectl delete secrets,configmaps -n shop -l upgrade-sweep/run={run}\n"
    )));

    assert!(humantime::parse_rfc3339(time).unwrap().elapsed().unwrap() < Duration::from_secs(600));
    cluster.sweep().arg("restore").run().assert_exit(0).assert_says("default has no backup");
    cluster
        .restore(run)
        .run()
        .assert_exit(2)
        .assert_no_writes()
        .assert_says("default has no backup of");
    cluster.restore(run).namespace("shop").run().assert_exit(0).assert_says("1 restored");
    assert!(cluster.exists(&orphan));
}

#[test]
fn bad_input_is_exit_2_and_no_cluster_is_exit_3() {
    let cluster = Cluster::lease();
    for (arguments, words) in [
        (&["a,b=c"][..], "a,b=c"),
        (&["-n", "../secrets"], "../secrets"),
        (&["--overwrite"], "<RUN>"),
        (&["run", "--only-namespace", ""], "--only-namespace"),
    ] {
        let restore =
            arguments.iter().fold(cluster.sweep().arg("restore"), |all, next| all.arg(next));
        assert!(restore.run().assert_exit(2).assert_says(words).requests.is_empty());
    }
    cluster
        .restore("run")
        .env("SWEEP_DRYRUN", "true")
        .run()
        .assert_exit(2)
        .assert_says("SWEEP_DRYRUN");
    cluster
        .restore("run")
        .env("KUBECONFIG", "missing")
        .run()
        .assert_exit(3)
        .assert_says("no cluster");
}

#[test]
fn a_dry_run_only_reads_and_both_warn() {
    let cluster = upgraded();
    cluster.old_pool(0).create();
    cluster.sweep().run().assert_outcome("clean");
    let restore = || cluster.restore(&cluster.backed_up_runs()[0]);

    let previews = [restore().arg("--dry-run").run(), restore().env("SWEEP_DRY_RUN", "true").run()];
    let real = restore().run();

    previews[0].assert_says("would create LocalQueue team-0/");
    for preview in &previews {
        preview
            .assert_exit(0)
            .assert_no_writes()
            .assert_says("dry-run: 5 to restore, 0 already there;");
    }
    for outcome in [&previews[0], real.assert_exit(0).assert_says("5 restored")] {
        outcome.assert_says("remove these objects again when it next runs");
        outcome.assert_says("until the old worker has put its node labels back");
    }
    assert_eq!(real.writes().len(), 5, "{real}");
    let again = restore().env("SWEEP_LOG_FORMAT", "json").run();
    let line: Value =
        serde_json::from_str(&again.assert_exit(0).assert_no_writes().stdout).unwrap();
    assert!(text(&line["message"]).ends_with("0 restored, 5 already there"), "{again}");
}

#[test]
fn only_namespace_restores_that_namespace_and_what_is_cluster_wide() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.sweep().run().assert_outcome("clean");
    let only = |namespace: &str| {
        cluster.restore(&cluster.backed_up_runs()[0]).arg("--only-namespace").arg(namespace).run()
    };

    only("team-9").assert_exit(2).assert_no_writes().assert_says("nothing of that namespace");
    only("team-1").assert_exit(0);

    assert_eq!(cluster.left_of(&pool), pool.ids()[1..]);
}

#[test]
fn another_object_with_the_name_is_left_alone_unless_it_is_to_be_overwritten() {
    let cluster = Cluster::lease();
    let named = |name: &str| with_data("shop", name, json!({"mode": "old"}));
    cluster.create_all(["old-1", "old-2", "old-3", "old-4"].map(named));
    let before = cluster.state();
    let run = sweep(&cluster, OLD_CONFIG_MAPS);
    let others = cluster.create_all([
        named("old-1"),
        with_data("shop", "old-2", json!({"mode": "new"})),
        with_data("shop", "old-3", json!({"mode": "old", "more": "new"})),
    ]);

    let careful = cluster.restore(&run).run();
    let forced = cluster.restore(&run).arg("--overwrite").run();

    careful.assert_exit(1).assert_untouched(&others);
    careful.assert_says("shop/old-2: the object that has its name differs in data.mode");
    careful.assert_says("1 restored, 1 already there, 2 not restored");
    forced.assert_exit(0).assert_untouched(&others[..1]);
    assert!(forced.unguarded_writes().is_empty(), "{forced}");
    cluster.state().assert_same_as(&before);
}

#[test]
fn a_terminal_gets_a_bar() {
    let cluster = Cluster::lease();
    cluster.create_all((0..3).map(|n| config_map("shop", &format!("old-{n}"))));
    let run = sweep(&cluster, OLD_CONFIG_MAPS);
    let command = format!(
        "'{}' -qec \"stty cols 120 rows 40; exec '{}' restore {run}\" /dev/null",
        plane::tools::utility("script").display(),
        product::BINARY
    );

    cluster
        .shell(&command, &[("TERM", "xterm")])
        .assert_exit(0)
        .assert_says("█")
        .assert_says("1/3");
}
