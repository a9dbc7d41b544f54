//! What a run reads follows its orphans, and not the cluster around them.

use crate::scenario::*;

fn lists<'a>(run: &'a Outcome, resource: &str) -> Vec<&'a Request> {
    run.requests.iter().filter(|request| request.is("list", resource)).collect()
}

/// Each uses the next one.
fn chain(cluster: &Cluster, length: usize) -> Vec<Id> {
    cluster.create_all((0..length).map(|n| {
        let mut link = config_map("shop", &format!("old-{n}"));
        link["data"] = json!({"next": format!("old-{}", n + 1)});
        link
    }))
}

const CHAIN: &str = "apiVersion: upgrade-sweep/v1\nphases: [{resource: configmaps, match: ^old-}]\n\
    references: [{from: configmaps, to: configmaps, paths: [data.next]}]";

#[test]
fn with_nothing_to_do_the_server_is_only_asked_for_the_labels() {
    let cluster = Cluster::lease();
    cluster.create(config_map("shop", "live"));
    let plan =
        "apiVersion: upgrade-sweep/v2\nphases: [{resource: configmaps, labels: retired=true}]";

    let run = cluster.sweep().plan(plan).run();

    run.assert_outcome("clean");
    let all: Vec<_> = run.requests.iter().filter(|request| request.verb == "list").collect();
    assert!(all.len() == 1 && all[0].uri.contains("labelSelector=retired"), "{all:?}");
}

#[test]
fn a_phase_reads_again_only_the_namespace_of_its_orphans() {
    let cluster = Cluster::lease();
    let namespaces: Vec<_> = (0..12).map(|n| format!("team-{n}")).collect();
    cluster.create_all(namespaces.iter().map(|namespace| config_map(namespace, "old")));
    let phase = |name| json!({"resource": "configmaps", "match": "^old$", "namespaces": [name]});
    let plan = json!({"apiVersion": "upgrade-sweep/v1", "phases": Vec::from_iter(namespaces.iter().map(phase))});

    let run = cluster.sweep().plan(plan.to_string()).run();

    run.assert_outcome("clean");
    assert_eq!(run.deletes().len(), 12);
    assert!(lists(&run, "configmaps").len() <= 12 * 7, "{run}");
}

#[test]
fn one_read_serves_a_whole_chain() {
    let cluster = Cluster::lease();
    let links = chain(&cluster, 30);

    let run = cluster.sweep().plan(CHAIN).run();

    run.assert_outcome("clean").assert_deleted_in_order(&Vec::from_iter(&links));
    assert!(lists(&run, "configmaps").len() < 10, "{run}");
}

#[test]
fn a_chain_stops_at_a_link_that_changes_or_does_not_go() {
    let cluster = Cluster::lease();
    let links = chain(&cluster, 6);
    let (admin, marked) = (cluster.clone(), links[4].clone());
    let proxy = cluster.proxy_once(
        |seen| seen.is("delete", "configmaps"),
        move |_, _| {
            admin.keep(&marked);
            Action::Pass
        },
    );
    let sweep = || cluster.impatient().plan(CHAIN).env("SWEEP_FINALIZER_GRACE", "0");

    cluster.set_finalizers(&links[1], &[FOREIGN]);
    sweep().run().assert_outcome("residue").assert_untouched(&links[2..]);
    cluster.set_finalizers(&links[1], &[]);
    sweep().via(&proxy).run().assert_outcome("clean").assert_untouched(&links[5..]);

    assert_eq!(
        Vec::from_iter(links.iter().filter(|id| cluster.exists(id))),
        [&links[4], &links[5]]
    );
}

#[test]
fn the_workloads_are_not_read_for_cohorts_or_flavors() {
    let cluster = upgraded();
    cluster.old_pool(0).create();

    let run = cluster.sweep().run();

    run.assert_outcome("clean");
    let after_the_queue = (run.requests.iter())
        .skip_while(|request| !request.is("delete", "clusterqueues"))
        .take_while(|request| !request.is("delete", "resourceflavors"));
    assert_eq!(
        after_the_queue
            .filter(|request| request.is("list", "workloads") && !request.uri.contains("label"))
            .count(),
        0
    );
}
