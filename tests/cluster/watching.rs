//! After a slow list of the Workloads a watch takes its place, but only if it has caught up.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::scenario::*;

fn whole_lists(run: &Outcome) -> usize {
    let lists = run.requests.iter().filter(|request| request.is("list", "workloads"));
    lists.filter(|list| !list.uri.ends_with("limit=1") && !list.uri.contains("continue=")).count()
}

/// The first list of Workloads is long and slow. While the queue is stopped, one more Workload is admitted
/// and another is deleted. Each watch gets `on_watch`.
fn assert_late_changes_are_seen(on_watch: fn() -> Action) -> Outcome {
    let cluster = upgraded();
    let old = cluster.old_pool(0).create();
    let (late, deleted) =
        (cluster.pending_workload(&old, "late"), cluster.pending_workload(&old, "deleted"));
    let pod_sets = cluster.get(&late.workload)["spec"]["podSets"].take();
    cluster.create_all((0..500).map(|n| {
        let metadata = json!({"namespace": "default", "name": format!("unrelated-{n}")});
        json!({"kind": "Workload", "metadata": metadata, "spec": {"queueName": "other", "podSets": pod_sets}})
    }));
    cluster.set_finalizers(&old.queue, &[IN_USE]);
    cluster.write_queue_status(&cluster.successor_pool().create().queue, 0);
    let (pool, is_first) = (old.clone(), AtomicBool::new(true));
    let proxy = cluster.proxy(move |seen, cluster| {
        if seen.is("list", "workloads") && is_first.swap(false, Ordering::SeqCst) {
            std::thread::sleep(Duration::from_secs(20));
        } else if seen.sets("Hold") {
            cluster.admit(&late, &pool);
            cluster.delete(&deleted.workload);
        } else if seen.verb == "watch" {
            return on_watch();
        }
        Action::Pass
    });

    let run = cluster.sweep().via(&proxy).env("SWEEP_TIMEOUT", "10m").run();

    run.assert_outcome("clean").assert_stays(&old.queue, "kept", "finishing");
    assert_eq!(
        Vec::from_iter(items(&run.report["workloads"]).iter().map(|work| &work["name"])),
        ["late"],
        "{run}"
    );
    run
}

#[test]
fn one_list_and_a_watch_see_every_change() {
    let run = assert_late_changes_are_seen(|| Action::Pass);
    // The slow attempt is given up, and the list is sent again.
    assert!(whole_lists(&run) <= 2, "{:#?}", run.requests);
}

#[test]
fn a_watch_that_lags_or_is_denied_is_no_read() {
    let ends_with_no_event = || Action::Reply { code: 200, body: json!({}), retry_after: None };
    for on_watch in [ends_with_no_event, || Action::status(403, "forbidden")] {
        assert_late_changes_are_seen(on_watch).assert_says("listing the Workloads again");
    }
}
