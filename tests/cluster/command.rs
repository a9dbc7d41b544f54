//! Flags, bad settings, and the way to the cluster.

use crate::{
    scenario::*,
    support::{faults::closed_url, product::BINARY},
};

#[test]
fn a_bad_setting_or_flag_makes_no_request() {
    let cluster = upgraded();
    cluster.old_pool(0).create();

    for (name, value, expected) in [
        ("SWEEP_DRYRUN", "true", "did you mean SWEEP_DRY_RUN?"),
        ("SWEEP_TIMEOUT", "soon", "SWEEP_TIMEOUT=soon: expected a duration"),
        ("SWEEP_MATCH", ".*", "SWEEP_MATCH=.*: this pattern accepts the empty string"),
        ("SWEEP_PLAN", "nowhere.yaml", "SWEEP_PLAN=nowhere.yaml: No such file"),
    ] {
        let run = cluster.sweep().env(name, value).run();
        run.assert_outcome("invalid").assert_says(expected);
        assert!(run.requests.is_empty());
    }
    let run = cluster.sweep().arg("--dryrun").run();
    run.assert_exit(2).assert_says("--dry-run");
    assert!(run.requests.is_empty());
}

#[test]
fn help_and_version_need_no_sound_settings() {
    let cluster = Cluster::lease();
    let with_flag = |flag| cluster.sweep().env("SWEEP_NONSENSE", "1").arg(flag).run();

    with_flag("--help").assert_exit(0).assert_says("SWEEP_TIMEOUT           4m30s");
    with_flag("--version")
        .assert_exit(0)
        .assert_says(concat!("upgrade-sweep ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn no_cluster_is_a_failure() {
    let cluster = Cluster::lease();

    cluster
        .sweep()
        .env_remove("KUBECONFIG")
        .run()
        .assert_outcome("failed")
        .assert_says("there is no kubeconfig");
    cluster
        .sweep()
        .env("KUBECONFIG", "missing")
        .run()
        .assert_outcome("failed")
        .assert_says("missing");
    let unreachable = cluster.sweep().server(&closed_url()).env("SWEEP_TIMEOUT", "4s").run();
    unreachable.assert_outcome("failed").assert_says("Connection refused");
    assert!(unreachable.report["seconds"].as_f64().unwrap() > 0.0, "{unreachable}");
}

#[test]
fn the_proxy_variables_work_as_in_kubectl() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let proxy = cluster.connect_proxy();

    cluster
        .sweep()
        .env("HTTPS_PROXY", proxy.url())
        .arg("--dry-run")
        .run()
        .assert_outcome("dry-run");
    assert_eq!(proxy.targets(), [""; 0], "loopback is never proxied");

    let without_scheme = proxy.url().replace("http://", "");
    let run = cluster
        .sweep()
        .server(&cluster.url_behind_proxy())
        .env("https_proxy", without_scheme)
        .env("NO_PROXY", ".other.test,,")
        .run();

    run.assert_outcome("clean");
    assert!(cluster.url_behind_proxy().ends_with(&proxy.targets()[0]));
    cluster.assert_gone(&pool);
}

#[test]
fn the_plan_comes_from_the_flag_or_from_standard_input() {
    let cluster = Cluster::lease();
    let plan = version_2(&retired_phases("shop", &["configmaps"]));
    let shell = |script| {
        let sweep =
            cluster.sweep().env("BINARY", BINARY).env("PLAN", &plan).env("SWEEP_PLAN", "other");
        sweep.program("/bin/sh").arg("-c").arg(script).run()
    };

    for script in [
        r#"printf %s "$PLAN" >own.yaml && $BINARY --plan own.yaml"#,
        r#"printf %s "$PLAN" | $BINARY --plan -"#,
    ] {
        let orphan = cluster.create(retired(config_map("shop", "old")));
        shell(script).assert_outcome("clean");
        assert!(!cluster.exists(&orphan));
    }
    shell("$BINARY --plan none.yaml").assert_exit(2).assert_says("--plan none.yaml: No such file");
    shell("$BINARY move --plan none.yaml").assert_exit(2).assert_says("--plan none.yaml: No such");
    shell("$BINARY --plan - </dev/null").assert_exit(2).assert_says("--plan -: the file is empty");
    shell("$BINARY --plan - --check - </dev/null").assert_exit(2).assert_says("remove --plan");
}

#[test]
fn a_failed_post_delete_run_ends_with_a_command_that_has_its_plan_and_settings() {
    let cluster = Cluster::lease();
    let [orphan, spared] =
        ["old", "old-spared"].map(|name| cluster.create(config_map("shop", name)));
    let plan = version_2(
        "phases:\n- resource: configmaps\n  namespaces: [shop]\n  # For a shell to trip over.\n  \
         match: ^old(-\\w+)?$|^it's \"$(false)\" `false` !é\u{202e}%s",
    );
    let hook = || {
        let sweep = cluster.sweep().plan(&plan).env("HOOK_EVENT", "post-delete");
        sweep.env("SWEEP_PROTECT", "spared$|a b")
    };

    let failed = hook().server(&closed_url()).env("SWEEP_TIMEOUT", "2s").run();

    failed.assert_exit(3).assert_says("failed: could not list");
    let command = failed.stdout.lines().last().unwrap().replace("SWEEP_TIMEOUT=2s", "");
    let folder = std::path::Path::new(BINARY).parent().unwrap();
    let finished =
        cluster.sweep().env("PATH", folder).program("/bin/sh").arg("-c").arg(command).run();
    assert_eq!(finished.assert_outcome("clean").report["plan"], failed.report["plan"]);
    assert!(!cluster.exists(&orphan) && cluster.exists(&spared));
    assert!(!hook().run().assert_outcome("clean").stdout.contains("--plan"));
}
