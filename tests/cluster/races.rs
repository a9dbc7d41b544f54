//! The cluster changes between a read and a write.

use crate::scenario::*;

/// Makes a change just before the first such request reaches the API server.
fn before(
    cluster: &Cluster,
    verb: &'static str,
    id: &Id,
    change: impl FnOnce(&Cluster, &Id) + Send + 'static,
) -> FaultProxy {
    let (id, same) = (id.clone(), id.clone());
    cluster.proxy_once(
        move |seen| seen.verb == verb && seen.is_about(&id),
        move |_, cluster| {
            change(cluster, &same);
            Action::Pass
        },
    )
}

#[test]
fn a_marker_set_just_before_the_stop_keeps_the_pool() {
    for on_queue in [true, false] {
        let cluster = upgraded();
        let (pool, free) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
        let marked = if on_queue { pool.queue.clone() } else { pool.local_queues[1].clone() };
        let proxy = before(&cluster, "patch", &pool.queue, move |cluster, _| cluster.keep(&marked));

        cluster.sweep().via(&proxy).run().assert_outcome("clean");

        cluster.assert_given_back(&pool, "None");
        cluster.assert_gone(&free);
    }
}

#[test]
fn a_marker_set_after_the_first_delete_halts_the_pool() {
    let cluster = upgraded();
    let (pool, free) = (cluster.old_pool(0).namespaces(4).create(), cluster.old_pool(1).create());
    let proxy = before(&cluster, "delete", &pool.local_queues[1], Cluster::keep);

    let run = cluster.sweep().via(&proxy).env("SWEEP_CONCURRENCY", "1").run();

    run.assert_outcome("clean").assert_says("partly removed");
    assert_eq!(cluster.left_of(&pool), pool.ids()[1..]);
    assert_eq!(cluster.get(&pool.queue)["spec"]["stopPolicy"], "None");
    cluster.assert_gone(&free);
}

#[test]
fn an_object_that_is_made_again_as_a_live_one_survives() {
    let cluster = upgraded();
    let (pool, current) = (cluster.old_pool(0).create(), cluster.current_pool().create());
    let proxy = before(&cluster, "delete", &pool.local_queues[0], move |cluster, id| {
        cluster.delete(id);
        cluster.local_queue(&id.namespace, &id.name, &current.queue.name);
    });

    cluster.evicting().via(&proxy).run().assert_outcome("clean");

    assert_eq!(cluster.left_of(&pool), pool.local_queues[..1]);
}

#[test]
fn a_queue_that_is_made_again_is_not_stopped_on_the_old_judgement() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).namespaces(0).create();
    let proxy = before(&cluster, "patch", &pool.queue, |cluster, id| {
        cluster.delete(id);
        cluster.create(json!({"kind": "ClusterQueue", "metadata": {"name": id.name, "annotations": {KEEP.0: KEEP.1}}, "spec": {}}));
    });

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("clean");
    assert_eq!(run.policies_set(&pool.queue), [""; 0]);
    assert_eq!(cluster.left_of(&pool), std::slice::from_ref(&pool.queue));
}

#[test]
fn a_status_update_costs_one_more_try() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let proxy = before(&cluster, "delete", &pool.local_queues[0], |cluster, id| {
        cluster.patch_status(id, json!({"pendingWorkloads": 7}));
    });

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("clean");
    assert_eq!(
        run.writes_to(&pool.local_queues[0]).iter().map(|write| write.code).collect::<Vec<_>>(),
        [409, 200]
    );
    assert_eq!(cluster.backups().len(), 1);
}

#[test]
fn a_user_that_appears_between_phases_holds_the_flavor() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let same = pool.clone();
    let proxy = before(&cluster, "delete", pool.cohort.as_ref().unwrap(), move |cluster, _| {
        cluster.user_queue("newcomer").flavor_of(&same).create();
    });

    let run = cluster.sweep().via(&proxy).run();

    run.assert_outcome("residue")
        .assert_untouched(std::slice::from_ref(&pool.flavor))
        .assert_says("newcomer");
}

#[test]
fn a_local_queue_that_comes_back_goes_in_the_next_pass() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let queue = pool.queue.name.clone();
    let proxy = before(&cluster, "delete", &pool.local_queues[1], move |cluster, id| {
        cluster.local_queue("new-team", &id.name, &queue);
    });

    let run = cluster.evicting().via(&proxy).run();

    let returned = Id::namespaced("LocalQueue", "new-team", &pool.local_queues[0].name);
    run.assert_outcome("clean").assert_deleted_in_order(&[&returned, &pool.queue]);
    assert_eq!(cluster.backups().len(), 2);
}

#[test]
fn one_that_always_comes_back_is_residue_after_three_passes() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).namespaces(1).create();
    let (queue, id) = (pool.queue.name.clone(), pool.local_queues[0].clone());
    let proxy = cluster.proxy(move |seen, cluster| {
        let (cluster, queue, id) = (cluster.clone(), queue.clone(), id.clone());
        match seen.is("delete", "localqueues") {
            true => {
                Action::then(move || drop(cluster.local_queue(&id.namespace, &id.name, &queue)))
            }
            false => Action::Pass,
        }
    });

    let run = cluster.evicting().via(&proxy).run();

    run.assert_outcome("residue").assert_stays(&pool.local_queues[0], "residue", "keeps-changing");
    let tries = run.requests.iter().filter(|request| request.is("delete", "localqueues"));
    assert_eq!(tries.count(), 3);
}

#[test]
fn one_that_changes_under_every_write_is_residue() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let flavor = pool.flavor.clone();
    let proxy = cluster.proxy(move |seen, cluster| {
        if seen.is("delete", "resourceflavors") {
            cluster.annotate(&flavor, "seen", text(&seen.body["preconditions"]["resourceVersion"]));
        }
        Action::Pass
    });

    cluster.sweep().via(&proxy).run().assert_outcome("residue").assert_stays(
        &pool.flavor,
        "residue",
        "keeps-changing",
    );
}
