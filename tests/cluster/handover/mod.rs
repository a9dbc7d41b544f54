//! `SWEEP_BUSY=handover`: running work stays where it is, and all other work goes to the successor.

mod follow_up;
mod forecasts;
mod interrupted;
mod loans;
mod move_command;
mod on_demand;
mod stalled;
mod successors;
mod worker;

use crate::scenario::*;

/// An old pool with one running Job, and its successor.
fn busy_pool(cluster: &Cluster) -> (Pool, Pool, Job) {
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    let job = cluster.running_job(&old, "train");
    (old, new, job)
}

impl Cluster {
    /// The reason and the message of each Warning that a run has put on this object.
    fn warnings_on(&self, id: &Id) -> Vec<(String, String)> {
        let uid = self.get(id)["metadata"]["uid"].take();
        let mut events = self.list("Event");
        events.retain(|event| {
            event["involvedObject"]["uid"] == uid
                && event["source"]["component"] == "upgrade-sweep"
                && event["type"] == "Warning"
        });
        events
            .iter()
            .map(|event| (text(&event["reason"]).into(), text(&event["message"]).into()))
            .collect()
    }

    /// No more Pods are scheduled, as on a Node that is being drained.
    fn cordon(&self, node: &str, is_cordoned: bool) {
        self.patch(&Id::new("Node", node), json!({"spec": {"unschedulable": is_cordoned}}));
    }
}

impl Outcome {
    fn verdict(&self) -> &str {
        text(&self.report["verdict"])
    }
    #[track_caller]
    fn assert_finishing(&self, pool: &Pool) -> &Self {
        self.assert_stays(&pool.queue, "kept", "finishing").assert_stays(
            &pool.flavor,
            "kept",
            "finishing",
        )
    }
}

#[test]
fn every_pod_runs_on_and_the_old_queue_goes_by_itself_after_the_last() {
    let (cluster, old, new) = before_the_upgrade();
    let work = |name| cluster.work(&old.local_queues[0], name);
    let finite = [
        work("job").job(),
        work("indexed").indexed_job(2, 2),
        work("pod").pod(),
        work("group").pod_group(),
    ];
    let endless = [work("web").replicas(2).deployment(), work("db").stateful_set()];
    let running = [&finite[..], &endless].concat();
    let pods = Vec::from_iter(running.iter().map(|work| cluster.wait_for_pods_in(work, &old)));
    let pending = work("pending").request("cpu", OLD_QUOTA + 1).job();
    cluster.start_new_worker();

    let preview = cluster.sweep().arg("--dry-run").run();
    let run = cluster.sweep().run();

    run.assert_outcome("clean").assert_finishing(&old).assert_foretold_by(&preview);
    assert!(run.writes().iter().all(|write| write.resource != "workloads"), "{run}");
    for outcome in [&preview, &run] {
        assert_eq!(outcome.report["pools"][0]["result"], "kept", "{outcome}");
        assert_eq!(outcome.work("pending")["movedTo"], new.queue.name, "{outcome}");
        assert_eq!(outcome.report["forwarders"].as_array().unwrap().len(), 1, "{outcome}");
        assert!(!outcome.stdout.contains("evicted"), "{outcome}");
        assert!(!outcome.stdout.contains("of StatefulSet db of StatefulSet"), "{outcome}");
    }
    cluster.wait_for_pods_in(&pending, &new);
    cluster.wait_for_pods_in(&work("later").job(), &new);
    wait_until("the worker drains the old queue", || {
        cluster.get(&old.queue)["spec"]["stopPolicy"] == "HoldAndDrain"
    });
    assert!(!cluster.exists(old.cohort.as_ref().unwrap()));
    cluster.sweep().run().assert_outcome("clean").assert_finishing(&old).assert_no_writes();
    assert_eq!(Vec::from_iter(running.iter().map(|work| cluster.running_pods(work))), pods);

    finite.iter().for_each(|work| cluster.run_to_the_end(work));
    for work in &endless {
        assert!(cluster.exists(&old.queue));
        let command = text(&run.work(&work.id.name)["command"]);
        assert_eq!(run.stdout.matches(command).count(), 1, "{run}");
        cluster.run_command(command);
        cluster.wait_for_pods_in(work, &new);
    }
    wait_until("the old pool goes", || cluster.left_of(&old) == old.local_queues[..1]);
    let last = || cluster.following_up().run();
    last().assert_outcome("clean").assert_says("nothing is left to follow");
    last().assert_outcome("clean").assert_no_writes();
}

#[test]
fn the_queue_is_held_and_has_no_local_queue_when_it_is_deleted() {
    let cluster = upgraded_with_kueue();
    let (old, new, job) = busy_pool(&cluster);
    let idle = cluster.old_pool(1).create();

    let run = cluster.sweep().env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("clean").assert_finishing(&old).assert_work(&job, "holding");
    run.assert_deleted_in_order(&[&old.local_queues[1], &old.queue, old.cohort.as_ref().unwrap()]);
    assert_eq!(run.policies_set(&old.queue), ["Hold"]);
    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
    cluster.assert_gone(&idle);
    assert!(cluster.is_running(&job) && cluster.exists(&old.queue));
    let saved = &cluster.left_by_runs("report")[0]["data"]["summary.txt"];
    assert_eq!(text(saved), run.stdout);
    let name = text(&run.report["backup"]["selector"]).trim_start_matches("upgrade-sweep/run=");
    run.assert_says("\n    SWEEP_FINALIZER_GRACE=0 SWEEP_FOLLOW_UP=true upgrade-sweep\n");
    run.assert_says(&format!("To undo: upgrade-sweep restore {name} -n default"));

    // The flavor was not Terminating, so it is left for a later run.
    cluster.finish(&job);
    wait_until("the queue goes", || !cluster.exists(&old.queue));
    cluster
        .following_up()
        .run()
        .assert_exit(0)
        .assert_stays(&old.flavor, "residue", "not-started")
        .assert_no_writes();
    cluster.sweep().run().assert_outcome("clean");
    assert!(!cluster.exists(&old.flavor));
}

#[test]
fn a_reservation_that_waits_for_a_check_goes_to_the_successor() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).admission_check("capacity").create();
    let new = cluster.successor_pool().create();
    let [admitted, unchecked] =
        ["admitted", "unchecked"].map(|name| cluster.work(&old.local_queues[0], name).job());
    cluster.pass_admission_checks(&admitted);
    cluster.wait_until_runs_in(&admitted, &old);
    wait_until("it has a reservation", || holds_reservation(&cluster.workloads_of(&unchecked)[0]));

    cluster.sweep().run().assert_outcome("clean").assert_finishing(&old);

    cluster.wait_until_runs_in(&unchecked, &new);
    assert_eq!(cluster.runs_in(&admitted), Some(old.queue.name));
}

#[test]
fn a_busy_pool_with_no_finalizer_is_untouched() {
    let cluster = upgraded();
    let old = cluster.old_pool(0).create();
    cluster.admitted_workload(&old, "train");
    cluster.write_queue_status(&cluster.successor_pool().create().queue, 0);

    let run = cluster.sweep().run();

    run.assert_outcome("residue")
        .assert_stays(&old.queue, "residue", "no-finalizer")
        .assert_no_writes();
}

#[test]
fn what_else_holds_a_flavor_still_makes_it_residue() {
    let cluster = upgraded_with_kueue();
    let (old, ..) = busy_pool(&cluster);
    cluster.user_queue("research").flavor_of(&old).create();

    let run = cluster.sweep().run();

    run.assert_outcome("residue").assert_stays(&old.queue, "kept", "finishing");
    run.assert_stays(&old.flavor, "residue", "in-use");
}

#[test]
fn work_that_ends_during_the_last_reads_does_not_fail_the_run() {
    let cluster = upgraded_with_kueue();
    let (old, _, job) = busy_pool(&cluster);
    let (admin, queue) = (cluster.clone(), old.queue.clone());
    let proxy = cluster.proxy_once(
        move |seen| {
            seen.is("list", "nodes")
                && admin.get(&queue)["metadata"]["deletionTimestamp"].is_string()
        },
        move |_, cluster| {
            cluster.finish(&job);
            // Longer than a read stays fresh.
            std::thread::sleep(Duration::from_millis(2500));
            Action::Pass
        },
    );

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("clean").assert_stays(&old.flavor, "kept", "finishing");
}

#[test]
fn a_later_run_under_move_takes_the_work_over() {
    let cluster = upgraded_with_kueue();
    let (old, new, job) = busy_pool(&cluster);
    cluster.sweep().run().assert_outcome("clean");

    cluster.moving().run().assert_outcome("clean").assert_work(&job, "evicted");

    cluster.wait_until_runs_in(&Work::from(&job), &new);
    assert_eq!(cluster.left_of(&old), old.local_queues[..1]);
}

#[test]
fn it_warns_of_preemption_and_of_scaling_up_an_elastic_job() {
    let cluster = upgraded_with_kueue();
    let (old, _) = (cluster.old_pool(0).quota(2).create(), cluster.successor_pool().create());
    let job = cluster.running_job(&old, "train");
    cluster.annotate(&job.workload, "kueue.x-k8s.io/elastic-job", "true");
    let template = fixtures::pod_template(3);
    let spec = json!({"queueName": old.local_queues[0].name, "priority": 100, "podSets": [{"name": "main", "count": 1, "template": template}]});
    cluster.create(json!({"kind": "Workload", "metadata": {"namespace": "team-0", "name": "urgent"}, "spec": spec}));

    let preview = cluster.sweep().arg("--dry-run").run();

    preview.assert_warns("Pod priority is higher: team-0/urgent");
    preview.assert_warns(&format!("could never start: team-0/{}", job.workload.name));
}

#[test]
fn its_requests_do_not_grow_with_the_running_work() {
    let cluster = upgraded_with_kueue();
    let (old, _) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    let jobs = cluster.running_jobs(&old, &Vec::from_iter((0..30).map(|n| format!("job-{n}"))));

    let run = cluster.sweep().run();

    run.assert_outcome("clean").assert_says("30 Workloads left running");
    assert!(
        jobs.iter().all(|job| !run
            .requests
            .iter()
            .any(|request| request.uri.contains(&job.workload.name)))
    );
    assert!(run.writes().len() < 15 && run.stdout.lines().count() < 50, "{run}");
}
