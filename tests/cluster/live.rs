//! What is live, or kept on purpose, stays with all that it needs.

use crate::scenario::*;

#[test]
fn what_a_users_queue_needs_stays_and_the_rest_goes() {
    let cluster = upgraded_with_kueue();
    let [flavored, joined, lender, free] = [0, 1, 2, 3].map(|n| cluster.old_pool(n).create());
    cluster.user_queue("on-old-flavor").flavor_of(&flavored).create();
    cluster.user_queue("in-old-cohort").cohort_of(&joined).create();
    let borrower = cluster.user_queue("borrower").borrowing_from(&lender).create();
    let job = cluster.running_job(&borrower, "train");

    let run = cluster.evicting().run();

    run.assert_outcome("residue").assert_untouched(&lender.ids()).assert_untouched(&borrower.ids());
    assert_eq!(cluster.left_of(&flavored), std::slice::from_ref(&flavored.flavor));
    assert_eq!(cluster.left_of(&joined), [joined.cohort.clone().unwrap()]);
    cluster.assert_gone(&free);
    assert!(cluster.is_running(&job));
    run.assert_stays(&flavored.flavor, "residue", "in-use").assert_stays(
        &lender.local_queues[0],
        "residue",
        "lends-quota",
    );
    run.assert_says(&format!(
        "ResourceFlavor {}: held by ClusterQueue on-old-flavor",
        flavored.flavor.name
    ));
    run.assert_says("kubectl edit clusterqueues.kueue.x-k8s.io/in-old-cohort");

    let lenient = cluster.evicting().env("SWEEP_FAIL_ON_RESIDUE", "false").run();
    lenient.assert_exit(0).assert_no_writes();
    assert_eq!(lenient.report["outcome"], "residue");
}

#[test]
fn borrowing_reaches_through_the_cohort_tree() {
    let cluster = upgraded();
    let lender = cluster.old_pool(0).create();
    let stranger = cluster.old_pool(1).flavor_of(&lender).create();
    let borrower =
        cluster.user_queue("borrower").flavor_of(&lender).cohort("leaf").quota(0).create();
    for cohort in [&lender.cohort, &borrower.cohort] {
        cluster.patch(cohort.as_ref().unwrap(), json!({"spec": {"parentName": "root"}}));
    }

    let run = cluster.sweep().run();

    run.assert_outcome("residue").assert_untouched(&lender.ids());
    assert_eq!(cluster.left_of(&stranger), [lender.flavor]);
}

#[test]
fn cohorts_in_a_loop_are_one_tree_and_go_together() {
    let cluster = upgraded();
    let [a, b] = [0, 1].map(|n| cluster.old_pool(n).create());
    for (child, parent) in [(&a, &b), (&b, &a)] {
        cluster.patch(
            child.cohort.as_ref().unwrap(),
            json!({"spec": {"parentName": parent.cohort.as_ref().unwrap().name}}),
        );
    }
    let borrower = cluster.user_queue("borrower").flavor_of(&a).cohort_of(&b).create();
    cluster.sweep().run().assert_outcome("residue").assert_untouched(&a.ids());

    cluster.delete(&borrower.queue);
    cluster.sweep().run().assert_outcome("clean");

    [a, b].iter().for_each(|pool| cluster.assert_gone(pool));
}

#[test]
fn each_keep_marker_on_any_part_keeps_the_pool_whole() {
    let cluster = upgraded();
    let markers = [
        ("helm.sh/resource-policy", " Keep"),
        ("cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("client.lifecycle.config.k8s.io/deletion", "detach"),
        ("kapp.k14s.io/delete-strategy", "orphan"),
    ];
    let kept = [0, 1, 2, 3].map(|n| cluster.old_pool(n).create());
    for (n, (pool, (key, value))) in kept.iter().zip(markers).enumerate() {
        cluster.annotate(if n % 2 == 0 { &pool.queue } else { &pool.local_queues[1] }, key, value);
    }
    // Its Cohort owns a kept queue too, and deleting it would cascade.
    let sibling = cluster.old_pool(4).cohort_of(&kept[1]).create();
    cluster.annotate(&sibling.queue, KEEP.0, "delete");

    let run = cluster.sweep().run();

    run.assert_outcome("clean");
    cluster.wait_for_garbage_collector();
    for pool in &kept {
        cluster.assert_given_back(pool, "None");
        run.assert_untouched(&pool.ids()).assert_stays(&pool.flavor, "kept", "keep-marker");
    }
    assert_eq!(cluster.left_of(&sibling), [sibling.cohort.clone().unwrap()]);
}

#[test]
fn a_marker_outside_a_pool_keeps_only_that_object_and_what_it_uses() {
    let cluster = upgraded();
    let (pool, named) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    cluster.keep(&pool.flavor);
    cluster.user_queue("holds-it-too").flavor_of(&pool).create();
    cluster.keep(&cluster.user_queue("marked").flavor_of(&named).create().queue);

    let run = cluster.sweep().run();

    run.assert_outcome("clean").assert_stays(&pool.flavor, "kept", "keep-marker").assert_stays(
        &named.flavor,
        "kept",
        "keep-marker",
    );
    assert_eq!(cluster.left_of(&pool), std::slice::from_ref(&pool.flavor));
}

#[test]
fn protect_matches_a_queues_name_or_a_local_queues() {
    let cluster = upgraded();
    let [by_queue, by_local_queue, free] = [0, 1, 2].map(|n| cluster.old_pool(n).create());
    cluster.local_queue("team-0", "precious", &by_local_queue.queue.name);
    let by_field = cluster.local_queue("team-0", "dangling", "gpustack--gone-1c-2g");

    let run = cluster
        .evicting()
        .env("SWEEP_PROTECT", format!("^({}|precious|gpustack--gone.*)$", by_queue.queue.name))
        .run();

    run.assert_outcome("clean")
        .assert_untouched(&by_queue.ids())
        .assert_untouched(&by_local_queue.ids());
    run.assert_stays(&by_field, "kept", "protected");
    cluster.assert_gone(&free);
}

#[test]
fn names_that_only_look_old_are_never_written_to() {
    let cluster = upgraded();
    let name = "gpustack--generic--ascend-910c-64g-linux-arm64";
    let lookalike = cluster.current_pool().named(name).flavor(&format!("{name}-8d")).create();
    let users = cluster.local_queue("team-0", "gpustack--generic-ln-x64-1c-2g", name);
    let old = cluster.old_pool(0).create();

    cluster
        .evicting()
        .run()
        .assert_outcome("clean")
        .assert_untouched(&lookalike.ids())
        .assert_untouched(&[users]);

    cluster.assert_gone(&old);
}

#[test]
fn an_orphan_that_owns_a_live_object_stays() {
    let cluster = upgraded();
    let (old, current) = (cluster.old_pool(0).create(), cluster.current_pool().create());
    let cohort = old.cohort.clone().unwrap();
    cluster.patch(
        &current.queue,
        json!({"metadata": {"ownerReferences": [cluster.owner_reference(&cohort)]}}),
    );

    cluster.sweep().run().assert_outcome("residue").assert_stays(
        &cohort,
        "residue",
        "owns-live-object",
    );

    cluster.wait_for_garbage_collector();
    cluster.assert_whole(&current);
}

#[test]
fn a_reservation_elsewhere_holds_its_old_flavor_until_it_finishes() {
    let cluster = upgraded();
    let (old, current) = (cluster.old_pool(0).create(), cluster.current_pool().create());
    let job = cluster.admitted_workload(&Pool { flavor: old.flavor.clone(), ..current }, "train");

    let run = cluster.evicting().run();
    run.assert_outcome("residue")
        .assert_stays(&old.flavor, "residue", "reservation")
        .assert_work(&job, "holding");
    run.assert_untouched(std::slice::from_ref(&job.workload));

    cluster.finish(&job);
    cluster.evicting().run().assert_outcome("clean");
    cluster.assert_gone(&old);
}

#[test]
fn a_cohort_that_lends_its_own_quota_stays() {
    let cluster = upgraded();
    let borrower = cluster.user_queue("borrower").cohort("org").quota(0).create();
    let cohort = |name: &str, flavor: &str| {
        let flavors = json!([{"name": flavor, "resources": [{"name": "cpu", "nominalQuota": 8}]}]);
        let spec = json!({"parentName": "org", "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]});
        cluster.create(json!({"kind": "Cohort", "metadata": {"name": name}, "spec": spec}))
    };
    let (lender, other) =
        (cohort("gpustack--a-1c-2g", &borrower.flavor.name), cohort("gpustack--b-1c-2g", "other"));

    cluster.sweep().run().assert_outcome("residue").assert_stays(&lender, "residue", "lends-quota");

    assert!(cluster.exists(&lender) && !cluster.exists(&other));
}
