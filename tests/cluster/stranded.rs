//! Work whose LocalQueue is gone, and what the admin is told about it.

use crate::scenario::*;

#[test]
fn every_later_run_names_stranded_work_until_one_forwards_it() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    let job = cluster.running_job(&old, "train");

    let first = cluster.evicting().run();
    first.assert_outcome("clean").assert_says("1 Workload evicted, 1 Workload stranded");
    first.assert_says("Once its pool has a successor");
    let too_early = cluster.moving().run();
    too_early.assert_outcome("clean").assert_no_writes().assert_says("1 Workload stranded");

    let new = cluster.successor_pool().create();
    let later = cluster.evicting().run();
    later.assert_outcome("clean").assert_no_writes().assert_work(&job, "pending");
    later.assert_says("needs attention: no orphans found, 1 Workload stranded");
    assert!(text(&later.work("train")["remedy"]).starts_with("Run again with SWEEP_FORWARD=used"));
    assert_eq!(
        (&later.work("train")["state"], &later.work("train")["movedTo"]),
        (&json!("stranded"), &Value::Null)
    );

    let forwarding = || cluster.evicting().env("SWEEP_FORWARD", "used");
    forwarding()
        .arg("--dry-run")
        .run()
        .assert_no_writes()
        .assert_says("1 LocalQueue would be forwarded");
    cluster.worker("v0.5.3", Rollout::Complete);
    forwarding().run().assert_outcome("not-upgraded").assert_no_writes();
    cluster.upgraded_worker();
    forwarding().run().assert_outcome("clean").assert_says("1 Workload moved");
    cluster.wait_until_runs_in(&Work::from(&job), &new);
    cluster.evicting().run().assert_no_writes().assert_says("clean: no orphans found\n");
}

#[test]
fn work_that_arrives_just_before_its_local_queue_goes_is_forwarded_too() {
    let cluster = upgraded_with_kueue();
    let (old, new) =
        (cluster.old_pool(0).namespaces(1).create(), cluster.successor_pool().create());
    let local_queue = old.local_queues[0].clone();
    let proxy = cluster.proxy_once(
        |seen| seen.is("delete", "localqueues"),
        move |_, cluster| {
            cluster.submit_job(&local_queue, "late");
            Action::Pass
        },
    );

    cluster.moving().via(&proxy).env("SWEEP_TIMEOUT", "5m").run().assert_outcome("clean");

    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
}

#[test]
fn the_summary_puts_the_worst_first_and_fits_a_terminal() {
    let cluster = upgraded_with_kueue();
    let (moved, kept) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let stranded = cluster.old_pool(2).named("gpustack--generic-ln-x64-1c-2g").create();
    cluster.successor_pool().create();
    cluster.running_job(&moved, "moves");
    cluster.running_job(&stranded, "waits");
    cluster.running_job(&kept, "healthy");
    cluster.keep(&kept.queue);
    cluster.wait_until_runs_in(&cluster.work(&moved.local_queues[0], "solo").pod(), &moved);

    let run = cluster.evicting().env("SWEEP_FORWARD", "used").run();

    run.assert_outcome("clean");
    let places = [
        "Deleted permanently (1)",
        "of Pod solo",
        "Stranded",
        "of Job waits",
        "Moved (1)",
        "of Job moves",
        "POOL",
    ];
    assert!(places.map(|words| run.stdout.find(words).expect(words)).is_sorted(), "{run}");
    assert_eq!(run.work("solo")["state"], "deleted");
    assert!(
        !run.stdout.contains("healthy")
            && !run.stderr.lines().any(|line| line.contains("WARN") && line.contains("healthy"))
    );
    // Commands and the verdict stay on one line, to be copied and searched for.
    let mut prose = run
        .stdout
        .lines()
        .filter(|line| !line.contains("kubectl ") && !line.starts_with("needs attention: "));
    assert!(prose.all(|line| line.chars().count() <= 100), "{}", run.stdout);
}

#[test]
fn every_printed_command_works_as_printed() {
    let cluster = upgraded_with_controllers();
    let (old, new) = (cluster.old_pool(0).quota(10).create(), cluster.successor_pool().create());
    let work = |name| cluster.work(&old.local_queues[0], name);
    let (group, running) = (
        work("mpi").pod_group(),
        [work("job").job(), work("web").deployment(), work("db").stateful_set()],
    );
    running.iter().chain([&group]).for_each(|work| cluster.wait_until_runs_in(work, &old));
    let big = |name| work(name).request("cpu", 11);
    let pending = [
        big("big-job").job(),
        big("big-pod").pod(),
        big("big-group").pod_group(),
        big("big-web").deployment(),
    ];
    cluster.evicting().run().assert_outcome("clean");
    wait_until("the new Pod waits", || !cluster.workloads_of(&running[1]).is_empty());

    let run = cluster.evicting().run();
    let commands: Vec<_> = items(&run.report["workloads"])
        .iter()
        .filter_map(|entry| entry["command"].as_str())
        .collect();
    assert_eq!(commands.len(), 8, "{run}");
    cluster.shell(&commands.join("\n"), &[]).assert_exit(0);

    running.iter().chain(&pending).for_each(|work| cluster.wait_until_runs_in(work, &new));
    wait_until("the evicted group is gone", || cluster.pods_of(&group).is_empty());
}

#[test]
fn an_elastic_job_that_is_reported_as_evicted_has_stopped() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).quota(1).create(), cluster.successor_pool().create());
    let job = cluster.elastic_job(&old, "elastic");

    let run = cluster.evicting().env("SWEEP_FORWARD", "used").run();

    run.assert_outcome("clean").assert_says("1 Workload evicted, 1 Workload stranded");
    wait_until("the Job is suspended", || cluster.is_stopped(&job));
    cluster.shell(text(&run.work("elastic")["command"]), &[]).assert_exit(0);
    cluster.wait_until_runs_in(&job, &new);
}

#[test]
fn an_elastic_job_that_does_not_stop_keeps_its_pool() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).quota(1).create();
    cluster.elastic_job(&old, "elastic");
    let proxy = cluster.proxy(|seen, _| {
        if seen.is("patch", "workloads") { Action::status(422, "no") } else { Action::Pass }
    });

    let run = cluster.evicting().via(&proxy).run();

    run.assert_outcome("residue");
    assert!(!run.stdout.lines().last().unwrap().contains("evicted"), "{run}");
    cluster.assert_given_back(&old, "None");
}

#[test]
fn a_pool_that_stays_is_a_warning_if_its_flavor_matches_no_node() {
    let cluster = upgraded();
    let [placed, unplaced] = [0, 1].map(|n| cluster.old_pool(n).create());
    for (pool, label) in [(&placed, "example.com/here"), (&unplaced, "example.com/gone")] {
        cluster.patch(&pool.flavor, json!({"spec": {"nodeLabels": {label: "true"}}}));
        cluster.keep(&pool.queue);
    }
    cluster.node("gpu-0", &["example.com/here"]);

    let run = cluster.evicting().run();

    run.assert_outcome("clean");
    let [warning] = items(&run.report["warnings"]) else { panic!("{run}") };
    assert!(
        text(warning).ends_with(&format!("can never start: {}", unplaced.queue.name)),
        "{warning}"
    );
}

#[test]
fn node_labels_are_not_called_stale_under_an_old_worker() {
    let cluster = Cluster::lease();
    cluster.node("gpu-0", &["feature.gpustack.ai/generic.z-queue"]);
    for (tag, rollout, are_stale) in [
        ("v0.5.3", Rollout::Complete, false),
        ("v0.7.0", Rollout::OldReplicaServing, false),
        ("v0.7.0", Rollout::Complete, true),
    ] {
        cluster.worker(tag, rollout);
        for dry_run in ["true", "false"] {
            let run = cluster.evicting().env("SWEEP_DRY_RUN", dry_run).run();
            assert_eq!(
                run.assert_exit(0).stdout.contains("stale node labels"),
                are_stale,
                "{tag}: {run}"
            );
        }
    }
}
