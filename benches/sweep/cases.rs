//! What is measured, and the target of each.

use std::sync::OnceLock;

use crate::contenders::{self, floor, plain_list, script, script_path};
use crate::figures::{
    BINARY, Sample, at_least, at_most, beside_a_tenth, compare_with_a_tenth, repeat, runs,
    summarize,
};
use crate::fill::{self, sweep_orphans};
use crate::support::kueue::real_manager;
use crate::support::{Cluster, Request};

/// The time for 5,030 orphans, which the target for 50,000 refers to.
static MEDIUM: OnceLock<Sample> = OnceLock::new();

pub fn small() {
    println!("530 orphans: 10 pools, 50 namespaces");
    let cluster = fill::cluster();
    let (ours, floor) = beside_the_floor(&cluster, 50);
    at_most("times the floor", ours.seconds / floor.seconds, 1.15);
    beside_the_script(ours, 40.0, || repeat("script", || sweep_orphans(&cluster, 50, script)));
}

pub fn medium() {
    println!("5,030 orphans: 10 pools, 500 namespaces");
    let (ours, floor) = beside_the_floor(&fill::cluster(), 500);
    MEDIUM.get_or_init(|| ours);
    at_most("times the floor", ours.seconds / floor.seconds, 1.05);
    at_most("requests", ours.requests as f64, (5030.0 * 1.05_f64).floor() + 200.0);
    at_most("MiB", ours.mebibytes.unwrap(), 25.0);
}

pub fn large() {
    println!("50,000 orphans: 10 pools, 4,997 namespaces");
    let cluster = fill::cluster();
    let medium =
        MEDIUM.get_or_init(|| repeat("5,030 orphans", || sweep_orphans(&cluster, 500, binary)));
    let ours = repeat(BINARY, || sweep_orphans(&cluster, 4997, binary));
    compare_with_a_tenth(ours, *medium);
    at_most("MiB", ours.mebibytes.unwrap(), 64.0);
}

pub fn crowded() {
    println!("530 orphans beside 20,000 unrelated Workloads and 2,000 nodes");
    let (mut lists, mut list) = (0, Sample::default());
    let mut counting = |cluster: &Cluster| {
        let (sample, run) = contenders::measure(cluster, cluster.sweep(), &[], 0);
        let starts_a_list = |request: &&Request| {
            request.is("list", "workloads")
                && !request.uri.contains("continue=")
                && !request.uri.ends_with("limit=1")
        };
        // The full size comes last. At a tenth of it, lists are quick and are repeated.
        lists = run.requests.iter().filter(starts_a_list).count();
        sample
    };
    let ours = beside_a_tenth(|label, divisor| {
        let cluster = fill::cluster();
        fill::unrelated_workloads(&cluster, 20_000 / divisor);
        fill::nodes(&cluster, 2000 / divisor);
        let ours = repeat(label, || sweep_orphans(&cluster, 50 / divisor, &mut counting));
        list = repeat("one plain list", || plain_list(&cluster, "Workload"));
        ours
    });
    at_most("lists of Workloads", lists as f64, 1.0);
    at_most("times one plain list", ours.seconds / list.seconds, 1.5);
    at_most("MiB", ours.mebibytes.unwrap(), 48.0);
}

pub fn nothing_to_do() {
    println!("Nothing to do: one current pool, 50 namespaces");
    let cluster = fill::cluster();
    cluster.current_pool().namespaces(50).create();
    let ours = repeat(BINARY, || binary(&cluster));
    at_most("writes", ours.writes as f64, 0.0);
    beside_the_script(ours, 20.0, || repeat("script", || script(&cluster)));
}

pub fn handover() {
    println!("100 running Jobs in an old queue, with the real Kueue");
    if real_manager().is_none() {
        return println!("  NOT RUN: this case needs KUEUE_BIN and KUEUE_CRDS");
    }
    let cluster = fill::cluster();
    let measure = |busy, jobs| {
        cluster.reset();
        cluster.upgraded_worker();
        cluster.start_kueue();
        let pool = cluster.old_pool(0).create();
        cluster.successor_pool().create();
        cluster.running_jobs(&pool, &Vec::from_iter((0..jobs).map(|n| format!("job-{n}"))));
        cluster.wait_for_kueue();
        contenders::binary(&cluster, &[("SWEEP_BUSY", busy)], 0)
    };
    let one = summarize("handover of 1 Job, once", vec![measure("handover", 1)]);
    let ours = repeat("handover", || measure("handover", 100));
    let moved = summarize("move, once", vec![measure("move", 100)]);
    at_least("times as fast as move", moved.seconds / ours.seconds, 20.0);
    at_most("times the requests for 1 Job", ours.requests as f64 / one.requests as f64, 1.2);
}

pub fn running_job() {
    println!("One running Job in an old queue, with the real Kueue");
    if real_manager().is_none() {
        return println!("  NOT RUN: this case needs KUEUE_BIN and KUEUE_CRDS");
    }
    let cluster = fill::cluster();
    let measure = |contender: fn(&Cluster) -> Sample| {
        cluster.reset();
        cluster.upgraded_worker();
        cluster.start_kueue();
        let pool = cluster.old_pool(0).create();
        cluster.running_job(&pool, "train");
        let sample = contender(&cluster);
        cluster.wait_until("the pool is gone", |cluster| cluster.left_of(&pool).is_empty());
        sample
    };
    let evicting = |cluster: &Cluster| contenders::binary(cluster, &[("SWEEP_BUSY", "evict")], 0);
    let ours = repeat(BINARY, || measure(evicting));
    // Once is enough: the script spends four minutes in fixed waits.
    beside_the_script(ours, 100.0, || summarize("script, once", vec![measure(script)]));
}

pub fn concurrency() {
    println!("5,030 orphans at each SWEEP_CONCURRENCY");
    let cluster = fill::cluster();
    let mut levels = ["4", "8", "16", "32", "64"].map(|level| (level, Vec::new()));
    // In turns, so that a server which warms up or slows down favours none.
    for _ in 0..runs() {
        for (level, samples) in &mut levels {
            let contender =
                |cluster: &Cluster| contenders::binary(cluster, &[("SWEEP_CONCURRENCY", level)], 0);
            samples.push(sweep_orphans(&cluster, 500, contender));
        }
    }
    for (level, samples) in levels {
        summarize(level, samples);
    }
}

pub fn past_the_limit() {
    println!("Refusing 260,000 orphans: 52 pools, 4,997 namespaces");
    let cluster = fill::cluster();
    fill::orphans(&cluster, 52, 4997);
    let ours = repeat(BINARY, || contenders::binary(&cluster, &[], 3));
    at_most("writes", ours.writes as f64, 0.0);
}

fn binary(cluster: &Cluster) -> Sample {
    contenders::binary(cluster, &[], 0)
}

/// The two take turns, so that a server which warms up or slows down favours neither.
fn beside_the_floor(cluster: &Cluster, namespaces: usize) -> (Sample, Sample) {
    let turn =
        |_| (sweep_orphans(cluster, namespaces, binary), sweep_orphans(cluster, namespaces, floor));
    let (ours, floors) = (0..runs()).map(turn).unzip();
    (summarize(BINARY, ours), summarize("floor", floors))
}

fn beside_the_script(ours: Sample, target: f64, measure: impl FnOnce() -> Sample) {
    match script_path() {
        Some(_) => {
            at_least("times as fast as the script", measure().seconds / ours.seconds, target)
        }
        None => println!("  NOT RUN: the comparison with the script needs BASELINE_SCRIPT"),
    }
}
