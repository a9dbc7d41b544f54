//! What a person, or a log collector, gets to read.

use crate::scenario::*;

#[test]
fn the_summary_fits_a_screen_and_the_log_names_every_object() {
    let cluster = upgraded();
    let pools: Vec<_> = (0..40).map(|n| cluster.old_pool(n).namespaces(50).create()).collect();
    for (n, pool) in pools.iter().enumerate() {
        match n % 3 {
            0 => cluster.keep(&pool.queue),
            1 => drop(cluster.user_queue(&format!("borrower-{n}")).borrowing_from(pool).create()),
            _ => drop(cluster.admitted_workload(pool, &format!("train-{n}"))),
        }
    }

    let run = cluster.evicting().arg("--dry-run").run();

    run.assert_outcome("dry-run");
    assert_eq!(items(&run.report["objects"]).len(), 2120);
    assert!(run.stdout.lines().count() <= 50, "{}", run.stdout);
    assert!(pools.iter().flat_map(Pool::ids).all(|id| run.stderr.contains(&id.to_string())));
}

#[test]
fn text_from_the_cluster_stays_text() {
    let cluster = upgraded();
    let (pool, refused) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let job = cluster.pending_workload(&pool, "train");
    let name = "a'; echo $(id) \"b\"\x1b[2J\nclean: forged";
    let owner = json!({"apiVersion": "example.com/v1", "kind": "--Odd", "name": name, "uid": "0"});
    cluster.patch(&job.workload, json!({"metadata": {"ownerReferences": [owner]}}));
    let proxy = cluster.proxy(move |seen, _| {
        if seen.is_write() && seen.is_about(&refused.queue) {
            Action::status(422, name)
        } else {
            Action::Pass
        }
    });

    let run = cluster.evicting().via(&proxy).run();

    run.assert_outcome("residue");
    for output in [&run.stdout, &run.stderr] {
        assert!(!output.contains('\x1b') && !output.contains("\nclean"), "{output}");
    }
    assert_eq!(run.report["workloads"][0]["owner"]["name"], name);
    let command = run.stdout.lines().find(|line| line.contains("kubectl label")).unwrap();
    let words = cluster
        .shell(&format!("kubectl() {{ printf '%s\\n' \"$@\"; }}\n{command}"), &[("QUEUE", "new")])
        .stdout;
    let shown = r#"odd.example.com/a'; echo $(id) "b"\u{1b}[2J\nclean: forged"#;
    assert_eq!(
        words.lines().take(6).collect::<Vec<_>>(),
        ["label", "--overwrite", "-n", "team-0", shown, "kueue.x-k8s.io/queue-name=new"]
    );
}

#[test]
fn in_json_every_line_is_one_object() {
    let cluster = upgraded();
    cluster.user_queue("mine").flavor_of(&cluster.old_pool(0).create()).create();

    for (busy, code, outcome) in [("evict", 1, "residue"), ("nonsense", 2, "invalid")] {
        let run = cluster.evicting().env("SWEEP_LOG_FORMAT", "json").env("SWEEP_BUSY", busy).run();

        run.assert_exit(code);
        let lines: Vec<Value> = run
            .stderr
            .lines()
            .chain(run.stdout.lines())
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert!(lines.len() > 1 && lines.iter().all(|line| line["message"].is_string()));
        assert_eq!(lines.last().unwrap()["outcome"], outcome);
    }
}

#[test]
fn in_the_charts_pod_the_log_comes_before_the_summary_on_stdout() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.user_queue("borrower").borrowing_from(&pool).create();
    let in_the_pod = || cluster.sweep().env("UPGRADE_SWEEP_LOG_STREAM", "stdout");

    let run = in_the_pod().run();
    let snapshot = in_the_pod().arg("snapshot").run();

    run.assert_outcome("residue");
    let (log, summary) = run.stdout.split_once("\nupgrade-sweep, plan").unwrap();
    assert!(log.contains("WARN residue:") && !summary.contains("WARN"), "{run}");
    assert_eq!(run.stderr, "");
    // Its stdout is a file that must hold nothing else.
    assert!(serde_json::from_str::<Value>(&snapshot.stdout).is_ok(), "{snapshot}");
}

#[test]
fn the_log_level_does_not_silence_the_summary() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster
        .sweep()
        .env("SWEEP_LOG", "DEBUG")
        .run()
        .assert_says(&format!("deleted {}", pool.flavor));

    cluster.old_pool(0).create();
    let quiet = cluster.sweep().env("SWEEP_LOG", "warning").run();

    quiet.assert_outcome("clean");
    assert_eq!(quiet.stderr, "");
}

#[test]
fn a_terminal_gets_a_bar_and_colour_unless_no_color_is_set() {
    let cluster = Cluster::lease();
    cluster.old_pool(0).create();
    let on_terminal = |no_color: &str| {
        let command = format!(
            "'{}' -qec \"stty cols 120 rows 40; exec '{}'\" /dev/null",
            plane::tools::utility("script").display(),
            product::BINARY
        );
        let run = cluster
            .shell(&command, &[("TERM", "xterm"), ("NO_COLOR", no_color), ("SWEEP_TIMEOUT", "6s")]);
        run.assert_exit(3).assert_says("█").assert_says("left for the worker");
        regex::Regex::new("\x1b\\[[0-9;]*m").unwrap().is_match(&run.stdout)
    };

    assert!(on_terminal(""));
    assert!(!on_terminal("1"));
}

#[test]
fn a_report_that_cannot_be_written_is_no_success() {
    let cluster = upgraded();
    cluster.old_pool(0).create();

    let early = cluster.sweep().env("SWEEP_REPORT", "missing/report.json").run();
    let late = cluster.sweep().env("SWEEP_REPORT", "/dev/full").run();

    early.assert_exit(2).assert_no_writes().assert_says("SWEEP_REPORT=missing/report.json");
    late.assert_exit(3).assert_says("could not be written");
}

#[test]
fn json_escapes_what_could_act_on_a_terminal() {
    let cluster = upgraded();
    let job = cluster.pending_workload(&cluster.old_pool(0).create(), "train");
    let name = "a\u{9b}2J\u{7f}\u{202e}b\u{2028}";
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Odd", "name": name, "uid": "0"});
    cluster.patch(&job.workload, json!({"metadata": {"ownerReferences": [owner]}}));
    cluster.start_kueue();

    let sweep = cluster.evicting().env("SWEEP_LOG_FORMAT", "json");
    let run = sweep.env("SWEEP_REPORT", "/dev/stderr").run();

    run.assert_exit(0).assert_says(r"a\u009b2J\u007f\u202eb");

    assert!(
        [run.stdout, run.stderr]
            .concat()
            .chars()
            .all(|c| c == '\n' || matches!(c, ' '..='~' | '\0'))
    );
}

#[test]
fn a_run_whose_output_nobody_reads_ends_and_gives_its_queues_back() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    cluster.admitted_workload(&pool, "train");
    // The shell fills a named pipe that it holds open, and then becomes the binary.
    let script = r#"mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe oflag=nonblock bs=1 2>/dev/null; exec "$0" >pipe 2>&1"#;
    let start = |timeout| {
        let shell =
            cluster.evicting().program("/bin/sh").arg("-c").arg(script).arg(product::BINARY);
        shell
            .env("PATH", "/usr/bin:/bin")
            .env("SWEEP_BUSY", "wait")
            .env("SWEEP_TIMEOUT", timeout)
            .spawn()
    };

    start("10s").wait_at_most(Duration::from_secs(60)).assert_exit(1);
    cluster.assert_given_back(&pool, "None");

    let running = start("1h");
    wait_until("the queue is stopped", || cluster.get(&pool.queue)["spec"]["stopPolicy"] == "Hold");
    running.signal(Signal::TERM);
    running.wait_at_most(Duration::from_secs(60)).assert_exit(143);
    cluster.assert_given_back(&pool, "None");
}

#[test]
fn a_full_disk_under_stdout_is_exit_3_for_every_command() {
    let cluster = upgraded();
    cluster.old_pool(0).create();

    for args in ["--help", "--check", "--dry-run", "", "restore", "move", "snapshot"] {
        let run = cluster
            .shell(&format!("\"$BINARY\" {args} >/dev/full"), &[("BINARY", product::BINARY)]);

        run.assert_exit(3).assert_says("could not write the output");
    }
}
