//! `SWEEP_BUSY=move`: work goes on in the new queue, or its pool is not touched.

mod misfits;
mod reports;

use crate::scenario::*;

#[test]
fn running_and_pending_work_of_each_kind_comes_back_unedited() {
    let cluster = upgraded_with_controllers();
    let (old, new) = (cluster.old_pool(0).quota(10).create(), cluster.successor_pool().create());
    let work = |name| cluster.work(&old.local_queues[0], name);
    let running = [work("job").job(), work("web").deployment(), work("db").stateful_set()];
    running.iter().for_each(|work| cluster.wait_until_runs_in(work, &old));
    let big = |name| work(name).request("cpu", 11);
    let pending = [
        big("big-job").job(),
        big("big-pod").pod(),
        big("big-group").pod_group(),
        big("big-web").deployment(),
        big("big-db").stateful_set(),
    ];
    let paused = big("paused").job();
    let deactivated = Id::of(&cluster.workloads_of(&paused)[0]);
    cluster.patch(&deactivated, json!({"spec": {"active": false}}));

    let preview = cluster.moving().arg("--dry-run").run();
    let run = cluster.moving().run();

    preview
        .assert_outcome("dry-run")
        .assert_no_writes()
        .assert_says(&format!("successor: {}", new.queue.name));
    run.assert_outcome("clean").assert_untouched(std::slice::from_ref(&deactivated));
    for work in running.iter().chain(&pending) {
        cluster.wait_until_runs_in(work, &new);
        for outcome in [&preview, &run] {
            assert_eq!(outcome.work(&work.id.name)["movedTo"], new.queue.name, "{outcome}");
        }
    }
    assert_eq!(run.work("web")["controller"]["kind"], "Deployment");
    assert_eq!(
        (cluster.runs_in(&paused), &run.work("paused")["reason"]),
        (None, &json!("it is deactivated"))
    );
    assert!(
        run.writes()
            .iter()
            .all(|write| !["jobs", "pods", "deployments", "statefulsets"]
                .contains(&&*write.resource))
    );
    assert!(!run.stdout.contains("stranded") && !run.stdout.contains("permanently"), "{run}");
    assert_eq!(run.report["pools"][0]["successor"], new.queue.name);
    cluster.assert_forwarded(&old.local_queues[0], &old, &new);
    assert_eq!(cluster.left_of(&old), old.local_queues[..1]);
    assert_eq!(cluster.left_by_runs("forwarding").len(), 0);
    cluster.moving().run().assert_outcome("clean").assert_no_writes();
}

#[test]
fn the_next_job_of_a_cron_job_runs_and_work_that_does_not_fit_is_queued() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.finish(&cluster.running_job(&old, "nightly-1"));
    cluster.work(&old.local_queues[1], "huge").too_big().job();

    let run = cluster.moving().run();

    run.assert_outcome("clean");
    assert_eq!(
        (&run.work("huge")["state"], &run.work("huge")["movedTo"]),
        (&json!("queued"), &json!(new.queue.name))
    );
    cluster.wait_until_runs_in(&cluster.work(&old.local_queues[0], "nightly-2").job(), &new);
}

/// The busy pool stays untouched for `cause`, and an idle one goes.
#[track_caller]
fn assert_held_back(cluster: &Cluster, busy: &Pool, cause: &str, why: &str) {
    let idle = cluster.old_pool(9).create();
    let preview = cluster.moving().arg("--dry-run").run();
    let run = cluster.moving().env("SWEEP_DRAIN_TIMEOUT", "3s").run();

    preview.assert_outcome("dry-run").assert_stays(&busy.queue, "residue", cause);
    run.assert_outcome("residue")
        .assert_untouched(&busy.ids())
        .assert_stays(&busy.queue, "residue", cause)
        .assert_says(why);
    cluster.assert_gone(&idle);
}

#[test]
fn a_pool_with_no_fitting_successor_is_untouched() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    let job = cluster.running_job(&old, "train");
    cluster.successor_pool().named("other-device").device(Some("nvidia-a10g")).create();
    assert_held_back(&cluster, &old, "no-successor", "no live ClusterQueue has the labels");

    cluster.successor_pool().no_resource_groups().create();
    assert_held_back(&cluster, &old, "no-successor", "has no quota");

    let second = cluster.successor_pool().named("second").create();
    assert_held_back(&cluster, &old, "no-successor", "several ClusterQueues fit");

    let named = format!("{}=second", old.queue.name);
    cluster.moving().env("SWEEP_SUCCESSORS", named).run().assert_outcome("clean");
    cluster.wait_until_runs_in(&Work::from(&job), &second);
}

#[test]
fn a_sliced_pool_has_no_successor_to_wait_for() {
    let cluster = upgraded_with_kueue();
    let sliced = cluster
        .old_pool(0)
        .named("gpustack--generic-ln-x64-4c-16g--nvidia-tesla-t4-1d-4s")
        .create();
    cluster.running_job(&sliced, "train");
    cluster.successor_pool().create();

    let run = cluster.moving().run();

    run.assert_outcome("residue")
        .assert_untouched(&sliced.ids())
        .assert_says("no rule of the plan matches");
    assert!(!run.stderr.contains("waiting for a successor"), "{run}");
    cluster.moving().run().assert_outcome("residue").assert_no_writes();
}

#[test]
fn successors_that_appear_during_the_run_are_waited_for() {
    let cluster = upgraded_with_kueue();
    let devices = ["a", "b", "c", "d"];
    // Each has a Cohort of its own, since pools that lend to each other can only go together.
    let old = [0, 1, 2, 3].map(|n| {
        let name = format!("gpustack--generic-ln-x64-4c-16g--{}-1d", devices[n]);
        cluster.old_pool(n).named(&name).create()
    });
    let jobs = [0, 1, 2, 3].map(|n| cluster.running_job(&old[n], devices[n]));
    // Nothing of its pool is left to wait for, but its next run will need the name.
    cluster.finish(&jobs[3]);

    let running =
        cluster.moving().env("SWEEP_TIMEOUT", "10m").env("SWEEP_DRAIN_TIMEOUT", "3m").spawn();
    running.wait_for_log("waiting for a successor");
    let successor = |device| {
        cluster.successor_pool().named(&format!("new-{device}")).device(Some(device)).create()
    };
    for (old, device) in old.iter().zip(devices).take(3) {
        cluster.assert_given_back(old, "None");
        let new = successor(device);
        wait_until("the pool is gone, and its LocalQueue is back", || {
            !cluster.exists(&old.queue) && cluster.exists(&old.local_queues[0])
        });
        cluster.assert_forwarded(&old.local_queues[0], old, &new);
    }

    running.wait().assert_outcome("clean");
    let late = successor(devices[3]);
    cluster.following_up().run().assert_outcome("clean");
    cluster.assert_forwarded(&old[3].local_queues[0], &old[3], &late);
}

#[test]
fn each_reason_that_work_cannot_move_keeps_its_pool() {
    type Prepare = fn(&Cluster, &Pool);
    let cases: [(Prepare, &str); 7] = [
        (
            |cluster, old| {
                cluster.wait_until_runs_in(&cluster.work(&old.local_queues[0], "solo").pod(), old)
            },
            "runs Pod solo",
        ),
        (
            |cluster, old| {
                cluster
                    .wait_until_runs_in(&cluster.work(&old.local_queues[0], "mpi").pod_group(), old)
            },
            "runs Pod mpi-",
        ),
        (
            |cluster, old| drop(cluster.work(&old.local_queues[1], "outsider").job()),
            "in a namespace that",
        ),
        (
            |cluster, old| {
                cluster.pending_job(old, "held");
                cluster.set_stop_policy(&old.local_queues[0], "Hold");
            },
            "is on the stopped LocalQueue",
        ),
        (
            |cluster, old| {
                drop(
                    cluster
                        .work(&old.local_queues[0], "pinned")
                        .node_selector("a.z-queue", "x")
                        .job(),
                )
            },
            "the stale label a.z-queue",
        ),
        (
            |cluster, old| {
                drop(
                    cluster
                        .work(&old.local_queues[0], "slice")
                        .request("nvidia.com/gpu.sliced", 1)
                        .job(),
                )
            },
            "whose meaning has changed",
        ),
        (|cluster, old| drop(cluster.elastic_job(old, "elastic")), "has scaled up"),
    ];
    let cluster = Cluster::lease();
    for (prepare, why) in cases {
        cluster.reset();
        cluster.upgraded_worker();
        cluster.start_kueue();
        let old = cluster.old_pool(0).quota(2).create();
        let only_team_0 = json!({"matchLabels": {"kubernetes.io/metadata.name": "team-0"}});
        cluster.successor_pool().namespace_selector(only_team_0).create();
        prepare(&cluster, &old);

        assert_held_back(&cluster, &old, "cannot-move", why);
    }
}

#[test]
fn a_pod_that_is_terminating_already_is_waited_for() {
    let cluster = upgraded();
    let old = cluster.old_pool(0).create();
    cluster.write_queue_status(&cluster.successor_pool().create().queue, 0);
    cluster.ensure_service_account("team-0");
    let metadata = json!({"namespace": "team-0", "name": "instance", "finalizers": [FOREIGN]});
    let pod = cluster.create(
        json!({"kind": "Pod", "metadata": metadata, "spec": fixtures::pod_template(1)["spec"]}),
    );
    let job = cluster.admitted_workload(&old, "instance");
    cluster.patch(
        &job.workload,
        json!({"metadata": {"ownerReferences": [cluster.owner_reference(&pod)]}}),
    );
    cluster.delete(&pod);

    let running = cluster.moving().spawn();
    running.wait_for_log("1 Workload to leave");
    cluster.set_finalizers(&pod, &[]);

    running.wait().assert_outcome("clean");
}

#[test]
fn a_plain_pod_that_is_admitted_with_the_stop_is_not_evicted() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    cluster.successor_pool().create();
    let job = cluster.running_job(&old, "train");
    let same = old.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.sets("Hold"),
        move |_, cluster| {
            cluster.wait_until_runs_in(&cluster.work(&same.local_queues[0], "late").pod(), &same);
            Action::Pass
        },
    );

    let run = cluster.moving().via(&proxy).env("SWEEP_TIMEOUT", "5m").run();

    run.assert_outcome("residue").assert_stays(&old.queue, "residue", "cannot-move");
    assert!(
        !run.policies_set(&old.queue).contains(&"HoldAndDrain") && cluster.is_running(&job),
        "{run}"
    );
    cluster.assert_given_back(&old, "None");
}
