//! Forwarders, and the record that lets a later run make them.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::scenario::*;

#[test]
fn used_local_queues_are_forwarded_and_the_others_just_go() {
    for (forward, unused_is_forwarded) in [("used", false), ("all", true)] {
        let cluster = upgraded_with_kueue();
        let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
        let [by_hand, default] = ["by-hand", "default"]
            .map(|name| cluster.local_queue("research", name, &old.queue.name));
        cluster.patch(
            &default,
            json!({"metadata": {"ownerReferences": [cluster.owner_reference(&old.queue)]}}),
        );
        let own = json!({"metadata": {"labels": {"team": "a"}, "annotations": {"note": "yes"}}, "spec": {"stopPolicy": "Hold"}});
        cluster.patch(&by_hand, own);

        let preview = cluster.evicting().env("SWEEP_FORWARD", forward).arg("--dry-run").run();
        let run = cluster.evicting().env("SWEEP_FORWARD", forward).run();

        run.assert_outcome("clean").assert_says("forwarders replace: research/by-hand");
        run.assert_warns(&format!("set `clusterQueue: {}` in the source", new.queue.name));
        assert_eq!(items(&run.report["warnings"]).len(), 1, "{run}");
        assert_eq!(preview.report["forwarders"], run.report["forwarders"]);
        [&by_hand, &default].iter().for_each(|queue| cluster.assert_forwarded(queue, &old, &new));
        let kept = cluster.get(&by_hand);
        let kept = [
            &kept["metadata"]["labels"]["team"],
            &kept["metadata"]["annotations"]["note"],
            &kept["spec"]["stopPolicy"],
        ];
        assert_eq!(kept, ["a", "yes", "Hold"]);
        assert_eq!(cluster.exists(&old.local_queues[0]), unused_is_forwarded);
    }
}

fn fill(cluster: &Cluster) -> (Pool, Pool, Work) {
    cluster.reset();
    cluster.upgraded_worker();
    cluster.start_kueue();
    let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
    cluster.local_queue("team-1", "by-hand", &old.queue.name);
    let job = Work::from(&cluster.running_job(&old, "train"));
    (old, new, job)
}

/// After an undisturbed run: the state, and the number of its writes.
fn undisturbed(cluster: &Cluster) -> (State, usize) {
    let (_, new, job) = fill(cluster);
    let run = cluster.moving().run();
    run.assert_outcome("clean");
    cluster.wait_until_runs_in(&job, &new);
    (cluster.state(), run.writes().iter().filter(|write| write.code < 300).count())
}

#[track_caller]
fn assert_ends_in(cluster: &Cluster, job: &Work, new: &Pool, expected: &State) {
    cluster.wait_until_runs_in(job, new);
    cluster.state().assert_same_as(expected);
    assert_eq!(cluster.left_by_runs("forwarding").len(), 0);
}

#[test]
fn a_move_can_be_killed_after_each_of_its_writes() {
    let cluster = Cluster::lease();
    let (expected, writes) = undisturbed(&cluster);
    for nth in 1..=writes {
        let (_, new, job) = fill(&cluster);
        let count = AtomicUsize::new(0);
        let proxy = cluster.proxy(move |seen, _| {
            match seen.is_write() && count.fetch_add(1, Ordering::SeqCst) + 1 == nth {
                true => seen.pass_then_signal(Signal::KILL),
                false => Action::Pass,
            }
        });

        let first = cluster.moving().via(&proxy).env("SWEEP_CONCURRENCY", "1").run();
        assert!(first.killed, "write {nth}: {first}");
        cluster.moving().run().assert_outcome("clean");

        assert_ends_in(&cluster, &job, &new, &expected);
    }
}

#[test]
fn two_moves_at_once_end_like_one() {
    let cluster = Cluster::lease();
    let (expected, _) = undisturbed(&cluster);
    for _ in 0..3 {
        let (_, new, job) = fill(&cluster);

        for run in [cluster.moving().spawn(), cluster.moving().spawn()] {
            run.wait().assert_outcome("clean");
        }

        assert_ends_in(&cluster, &job, &new, &expected);
    }
}

#[test]
fn an_old_local_queue_that_is_made_again_before_its_forwarder_changes_nothing() {
    let cluster = Cluster::lease();
    let (expected, _) = undisturbed(&cluster);
    let (old, new, job) = fill(&cluster);
    let (id, queue) = (old.local_queues[0].clone(), old.queue.name.clone());
    let name = id.name.clone();
    let proxy = cluster.proxy_once(
        move |seen| seen.is("create", "localqueues") && seen.body["metadata"]["name"] == name,
        move |_, cluster| {
            cluster.local_queue(&id.namespace, &id.name, &queue);
            Action::Pass
        },
    );

    cluster.moving().via(&proxy).run().assert_outcome("clean");

    assert_ends_in(&cluster, &job, &new, &expected);
}

#[test]
fn a_pool_whose_local_queues_cannot_be_recorded_stays() {
    let cluster = Cluster::lease();
    let (old, _, job) = fill(&cluster);
    let idle = cluster.old_pool(1).create();
    let proxy = cluster.proxy(|seen, _| {
        match text(&seen.body["metadata"]["name"]).contains("-forwarding-") {
            true => Action::status(422, "ValidatingAdmissionPolicy 'strict'"),
            false => Action::Pass,
        }
    });

    let run = cluster.moving().via(&proxy).run();

    run.assert_outcome("residue").assert_untouched(&old.ids()).assert_says("could not be recorded");
    assert_eq!(cluster.runs_in(&job), Some(old.queue.name));
    cluster.assert_gone(&idle);
}

#[test]
fn a_forwarder_that_cannot_be_made_is_no_success_and_the_next_run_makes_it() {
    let cluster = Cluster::lease();
    let (_, new, job) = fill(&cluster);
    let proxy = cluster.proxy(|seen, _| match seen.is("create", "localqueues") {
        true => Action::status(422, "ValidatingAdmissionPolicy 'strict'"),
        false => Action::Pass,
    });

    let run = cluster.moving().via(&proxy).run();
    run.assert_outcome("failed")
        .assert_says("2 LocalQueues could not be forwarded")
        .assert_says("ValidatingAdmissionPolicy 'strict'");
    assert_eq!(run.work("train")["state"], "stranded");

    cluster.moving().run().assert_outcome("clean");
    cluster.wait_until_runs_in(&job, &new);
}

#[test]
fn missing_permissions_for_forwarding_are_named_before_any_write() {
    let cluster = Cluster::lease();
    fill(&cluster);
    let user = cluster.user(&[
        rule(KUEUE, &["*"], &["list", "delete", "patch"]),
        rule("", &["*"], &["list", "create"]),
        rule("apps", &["*"], &["list"]),
        rule("batch", &["*"], &["list"]),
    ]);

    let run = cluster.moving().as_user(&user).run();

    run.assert_outcome("failed").assert_no_writes().assert_says(
        "create localqueues.kueue.x-k8s.io; delete configmaps in default; patch configmaps in default",
    );
}

#[test]
fn an_entry_is_dropped_once_its_name_is_taken_or_its_namespace_is_going() {
    let cluster = upgraded_with_kueue();
    let old = cluster.old_pool(0).create();
    let going = format!("going-{:x}", fastrand::u32(..));
    let [taken, without_namespace] = ["team-0", &going]
        .map(|namespace| cluster.local_queue(namespace, "by-hand", &old.queue.name));
    let forwarding = || cluster.evicting().env("SWEEP_FORWARD", "used").run();
    forwarding().assert_outcome("clean");
    assert_eq!(cluster.left_by_runs("forwarding").len(), 1);
    forwarding().assert_outcome("clean").assert_no_writes();

    cluster.local_queue(
        &taken.namespace,
        &taken.name,
        &cluster.user_queue("mine").create().queue.name,
    );
    cluster.delete(&Id::new("Namespace", &going));
    cluster.successor_pool().create();

    forwarding().assert_outcome("clean").assert_untouched(std::slice::from_ref(&taken));
    assert!(!cluster.exists(&without_namespace) && cluster.left_by_runs("forwarding").is_empty());
}

#[test]
fn the_restore_replaces_forwarders_and_nothing_is_forwarded_after_it() {
    let cluster = Cluster::lease();
    let (old, ..) = fill(&cluster);
    let other = cluster.old_pool(1).named("gpustack--generic-ln-x64-1c-2g").create();
    let waiting = cluster.pending_job(&other, "waiting");
    let run = cluster.evicting().env("SWEEP_FORWARD", "used").run();
    run.assert_outcome("clean").assert_work(&waiting, "pending");

    cluster.worker("v0.5.3", Rollout::Complete);
    let selector = text(&run.report["backup"]["selector"]);
    crate::backup::follow_docs(&cluster, "Restore", selector.split_once('=').unwrap().1);

    for pool in [&old, &other] {
        cluster.assert_given_back(pool, "None");
        assert_eq!(cluster.get(&pool.local_queues[0])["spec"]["clusterQueue"], pool.queue.name);
    }
    cluster.moving().run().assert_outcome("not-upgraded");
    assert_eq!(cluster.left_by_runs("forwarding").len(), 0);
}
