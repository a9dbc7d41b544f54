//! The wrong answers of an API server that is starting, injected at chosen requests. The real
//! server of `restarts` gives them for too short a time to be hit in every run.

use std::{
    collections::HashSet,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use crate::scenario::*;

const KUEUE: &str = "/apis/kueue.x-k8s.io/v1beta2";
/// Longer than a run waits for discovery to catch up with a deleted CRD.
const SLOW_START: Duration = Duration::from_secs(4);

/// A proxy hook for a server that starts at the first request to each path that `begins_at`
/// matches. While it starts, `answer` replies to every request.
pub fn starting(
    begins_at: fn(&Seen) -> bool,
    lasts: Duration,
    answer: fn(&Seen) -> Action,
) -> impl Fn(&Seen, &Cluster) -> Action {
    let state = Mutex::new((HashSet::new(), Instant::now()));
    move |seen, _| {
        let (paths, ready_at) = &mut *state.lock().unwrap();
        if begins_at(seen) && paths.insert(seen.path.clone()) {
            *ready_at = Instant::now() + lasts;
        }
        if Instant::now() < *ready_at { answer(seen) } else { Action::Pass }
    }
}

pub fn without_kueue(seen: &Seen) -> Action {
    match &*seen.path {
        "/readyz" => Action::status(500, "poststarthook/start-apiextensions-controllers failed"),
        path if path.starts_with("/apis/kueue.x-k8s.io/") => {
            Action::status(404, "404 page not found")
        }
        _ => Action::Pass,
    }
}

#[test]
fn a_404_is_not_believed_until_the_server_is_ready() {
    let cluster = upgraded();
    let moments: [fn(&Seen) -> bool; 4] = [
        |seen| seen.path == KUEUE,
        |seen| seen.is("list", "localqueues"),
        |seen| seen.sets("Hold"),
        |seen| seen.is("delete", "cohorts"),
    ];
    for (round, moment) in moments.into_iter().enumerate() {
        let pool = cluster.old_pool(round).create();
        let proxy = cluster.proxy(starting(moment, SLOW_START, without_kueue));

        let run = cluster.sweep().via(&proxy).env("SWEEP_TIMEOUT", "4m").run();

        run.assert_outcome("clean").assert_says("may not be ready");
        cluster.assert_gone(&pool);
    }
}

#[test]
fn an_outage_does_not_use_up_the_wait_for_discovery() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let outage = starting(|seen| seen.path == "/apis", SLOW_START, |_| Action::Drop);
    let asked = AtomicUsize::new(0);
    let proxy = cluster.proxy(move |seen, cluster| {
        match seen.path == KUEUE && asked.fetch_add(1, Ordering::Relaxed) < 2 {
            true => Action::status(404, "404 page not found"),
            false => outage(seen, cluster),
        }
    });

    let run = cluster.sweep().via(&proxy).env("SWEEP_TIMEOUT", "4m").run();

    run.assert_outcome("clean").assert_says("trying again");
    cluster.assert_gone(&pool);
}

#[test]
fn the_denials_of_two_starts_do_not_add_up_to_a_real_one() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    let starts = starting(
        |seen| seen.is("delete", "localqueues") || seen.is("delete", "resourceflavors"),
        Duration::from_secs(1),
        |_| Action::status(403, "forbidden"),
    );
    let proxy = cluster.proxy(move |seen, cluster| match seen.is("delete", "clusterqueues") {
        true => Action::then(|| std::thread::sleep(Duration::from_secs(6))),
        false => starts(seen, cluster),
    });

    let run = cluster.sweep().via(&proxy).env("SWEEP_TIMEOUT", "8m").run();

    run.assert_outcome("clean").assert_says("may not be ready");
    cluster.assert_gone(&pool);
}

#[test]
fn a_cluster_that_always_denies_readyz_is_believed_after_a_wait() {
    let cluster = upgraded();
    cluster.old_pool(0).create();
    let proxy =
        cluster.proxy(|seen, _| match seen.path == "/readyz" || seen.resource == "workloads" {
            true => Action::status(403, "forbidden"),
            false => Action::Pass,
        });

    let run = cluster.sweep().via(&proxy).env("SWEEP_TIMEOUT", "1h").run();

    run.assert_outcome("failed").assert_no_writes().assert_says("could not list workloads");
}
