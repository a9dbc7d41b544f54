//! `upgrade-sweep move`: listing old work, and moving it when its owner is ready.

use super::busy_pool;
use crate::scenario::*;

fn evictions(run: &Outcome) -> usize {
    run.requests
        .iter()
        .filter(|request| request.subresource == "eviction" && request.code < 300)
        .count()
}

#[test]
fn it_lists_old_work_and_the_users_of_each_forwarder() {
    let cluster = upgraded_with_kueue();
    let (old, new, _) = busy_pool(&cluster);
    cluster.work(&old.local_queues[1], "nightly").cron_job();
    cluster.local_queue("research", "unused", &old.queue.name);
    cluster.wait_until_runs_in(&cluster.work(&old.local_queues[0], "notebook").pod(), &old);
    cluster.sweep().run().assert_outcome("clean");

    let all = cluster.move_command("").run();
    let one = cluster.move_command("-n team-1").run();

    all.assert_exit(0).assert_no_writes().assert_says("2 Workloads in old queues, 3 forwarders");
    all.assert_says("- Job team-0/train (running)\n    upgrade-sweep move job/train -n team-0\n");
    all.assert_says(
        "- Pod team-0/notebook (running)\n    cannot be moved, since it runs Pod notebook",
    );
    all.assert_says(&format!(
        "to {}, is named by:\n- Job team-0/train\n- Pod team-0/notebook\n",
        new.queue.name
    ));
    all.assert_says("kubectl delete -n research localqueues.kueue.x-k8s.io/unused");
    one.assert_exit(0)
        .assert_says("- CronJob team-1/nightly\n")
        .assert_says("0 Workloads in old queues, 1 forwarder");
}

#[test]
fn it_refuses_what_would_not_come_back_and_changes_nothing() {
    let cluster = upgraded_with_kueue();
    let (old, new, job) = busy_pool(&cluster);
    cluster.wait_until_runs_in(&cluster.work(&old.local_queues[0], "notebook").pod(), &old);
    let refuses = |args: &str, code, words: &str| {
        cluster.move_command(args).run().assert_exit(code).assert_no_writes().assert_says(words);
    };

    refuses("job/train -n team-0", 1, "its LocalQueue does not point at a new queue");
    cluster.sweep().run().assert_outcome("clean");
    refuses("pod/notebook -n team-0", 1, "which no ReplicaSet or StatefulSet would make again");
    refuses("pod/notebook -n team-0 --dry-run", 1, "not moved");
    refuses("job/train", 2, "job/train has no unfinished Workload in the namespace default");
    refuses("train -n team-0", 2, "write KIND/NAME");
    refuses(
        "jobs.batch/train -n team-0 --dry-run",
        0,
        "all of its Pods restart; nothing was changed",
    );
    cluster.set_stop_policy(&new.queue, "Hold");
    refuses("job/train -n team-0", 1, "is stopped");
    assert!(cluster.is_running(&job));
}

#[test]
fn it_succeeds_only_once_kueue_has_admitted_the_work() {
    let cluster = upgraded_with_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().quota(1).create());
    let (job, in_the_way) =
        (cluster.running_job(&old, "train"), cluster.running_job(&new, "other"));
    cluster.sweep().run().assert_outcome("clean");

    let running = cluster.move_command("job/train -n team-0").spawn();
    wait_until("it waits in the new queue", || {
        let workload = cluster.get(&job.workload);
        !holds_reservation(&workload) && workload["spec"]["active"] == true
    });
    running.signal(Signal::TERM);
    running.wait().assert_exit(143);
    let again = cluster.move_command("job/train -n team-0").env("SWEEP_DRAIN_TIMEOUT", "1s").run();
    again
        .assert_exit(1)
        .assert_no_writes()
        .assert_says("has left its old queue, and waits to be admitted");

    cluster.finish(&in_the_way);
    let run = cluster.move_command("job/train -n team-0").run();
    run.assert_exit(0).assert_says(&format!("moved: job/train is admitted in {}", new.queue.name));
}

#[test]
fn it_moves_a_kind_that_only_kueue_knows_and_never_leaves_it_inactive() {
    let cluster = upgraded();
    cluster.start_stand_in(StandIn::default());
    let (old, new) = (
        cluster.old_pool(0).covering(GPU).create(),
        cluster.successor_pool().covering(GPU).create(),
    );
    let ray = cluster.work(&old.local_queues[0], "ray").head_and_gpu_workers(2);
    cluster.wait_until_runs_in(&ray, &old);
    let command = text(&cluster.sweep().run().work("ray")["command"]).to_owned();
    assert_eq!(command, "upgrade-sweep move raycluster/ray -n team-0");

    cluster.stop_kueue();
    let run =
        cluster.move_command("raycluster/ray -n team-0").env("SWEEP_DRAIN_TIMEOUT", "2s").run();
    run.assert_exit(1).assert_says("check that Kueue runs");
    assert_eq!(cluster.workloads_of(&ray)[0]["spec"]["active"], true);

    cluster.start_stand_in(StandIn::default());
    cluster.shell(&command, &[]).assert_exit(0).assert_says("all of its Pods restart");
    assert_eq!(cluster.runs_in(&ray), Some(new.queue.name));
}

#[test]
fn a_deployment_on_full_nodes_goes_pod_by_pod_and_stops_at_one_that_is_not_replaced() {
    let (cluster, old, new) = before_the_upgrade();
    let room = json!({GPU: "2"});
    cluster.patch_status(&Id::new("Node", "gpu-1"), json!({"capacity": room, "allocatable": room}));
    let web = cluster.work(&old.local_queues[0], "web").request(GPU, 1).replicas(2).deployment();
    let pods = cluster.wait_for_pods_in(&web, &old);
    cluster.start_new_worker();
    cluster.sweep().run().assert_outcome("clean");
    let impatient =
        || cluster.move_command("deploy/web -n team-0").env("SWEEP_DRAIN_TIMEOUT", "3s").run();

    let spec = json!({"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}});
    let budget = cluster.create(json!({"kind": "PodDisruptionBudget", "metadata": {"namespace": "team-0", "name": "web"}, "spec": spec}));
    impatient().assert_exit(1).assert_says("disruption budget");
    assert_eq!(cluster.running_pods(&web), pods);
    cluster.delete(&budget);

    cluster.cordon("gpu-1", true);
    assert_eq!(evictions(impatient().assert_exit(1)), 1);
    cluster.wait_for_waiting_pod(&web);
    assert_eq!(evictions(impatient().assert_exit(1).assert_says("is not ready")), 0);
    assert_eq!(cluster.running_pods(&web).len(), 1);

    let deployment = web.clone();
    let proxy = cluster.proxy(move |seen, cluster| {
        assert!(
            seen.subresource != "eviction" || cluster.running_pods(&deployment).len() == 2,
            "the last Pod was evicted"
        );
        Action::Pass
    });
    let running = cluster.move_command("deploy/web -n team-0").via(&proxy).spawn();
    running.wait_for_log("is not ready");
    cluster.cordon("gpu-1", false);

    assert_eq!(evictions(running.wait().assert_exit(0)), 1);
    assert_eq!(cluster.runs_in(&web), Some(new.queue.name));
    assert!(cluster.running_pods(&web).keys().all(|pod| !pods.contains_key(pod)));
}
