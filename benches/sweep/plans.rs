//! Cases with plans of their own: the cost should follow the orphans, not what is around them.

use std::cell::Cell;

use crate::contenders::{self, plain_list};
use crate::figures::{BINARY, Sample, at_least, at_most, beside_a_tenth, repeat, summarize};
use crate::fill::{self, config_map, noise};
use crate::relay::Relay;
use crate::support::fixtures::team;
use crate::support::plane::tools::project_root;
use crate::support::*;

const NAMESPACE: &str = "shop";
/// Near the most that a ConfigMap can hold.
const LARGE: usize = 900 << 10;
const MEBIBYTE: f64 = (1 << 20) as f64;

pub fn labelled() {
    println!("5 labelled orphans, and then none, beside 3,000 ConfigMaps of 4 KB");
    let live = |n| {
        config_map(NAMESPACE, &format!("live-{n}"), json!({"data": {"text": "x".repeat(4000)}}))
    };
    let retired = |mut orphan: Value| {
        orphan["metadata"]["labels"] = json!({"retired": "true"});
        orphan
    };
    let plan = plan(json!([{"resource": "configmaps", "labels": "retired=true"}]));
    for (count, target) in [(5, 5.0), (0, 0.1)] {
        let ours = beside_a_tenth(|label, divisor| {
            let cluster = fill::cluster();
            cluster.create_all((0..3000 / divisor).map(live));
            repeat(label, || sweep(&cluster, &plan, small_orphans(count).map(retired)))
        });
        at_most(&format!("MB read for {count} orphans"), ours.megabytes_read.unwrap(), target);
    }
}

pub fn large_neighbours() {
    println!("2 small orphans beside 60 live ConfigMaps of 900 KiB");
    let live = |n| config_map(NAMESPACE, &format!("live-{n}"), noise(LARGE));
    let ours = beside_a_tenth(|label, divisor| {
        let cluster = fill::cluster();
        cluster.create_all((0..60 / divisor).map(live));
        repeat(label, || sweep(&cluster, &plan(json!([by_name()])), small_orphans(2)))
    });
    at_most("MiB", ours.mebibytes.unwrap(), 32.0);
}

pub fn large_orphans() {
    println!("50 orphans of 900 KiB that do not compress");
    let cluster = fill::cluster();
    let ours = beside_a_tenth(|label, divisor| {
        repeat(label, || sweep(&cluster, &plan(json!([by_name()])), ballast(50 / divisor)))
    });
    at_most("MiB", ours.mebibytes.unwrap(), 112.0);
}

pub fn phases() {
    println!("100 phases, one for each namespace");
    let cluster = fill::cluster();
    let phase = |n| json!({"resource": "configmaps", "match": "^old-", "namespaces": [team(n)]});
    let orphan = |n| config_map(&team(n), "old-0", json!({}));
    let ours = beside_a_tenth(|label, divisor| {
        let plan = plan((0..100 / divisor).map(phase).collect());
        repeat(label, || sweep(&cluster, &plan, (0..100 / divisor).map(orphan)))
    });
    // Most are the guards' lists in each phase's namespace.
    at_most("requests", ours.requests as f64, 2500.0);
    patch_phases(&cluster);
    secret_phases(&cluster);
}

fn patch_phases(cluster: &Cluster) {
    println!("100 patch phases, one for each namespace");
    cluster.create_all((0..100).map(|n| config_map(&team(n), "patched", json!({}))));
    let runs = Cell::new(0);
    let ours = beside_a_tenth(|label, divisor| {
        repeat(label, || {
            let patch = json!({"data": {"run": runs.replace(runs.get() + 1).to_string()}});
            let phase = |n| json!({"resource": "configmaps", "match": "^patched", "namespaces": [team(n)], "patch": patch});
            let plan = plan((0..100 / divisor).map(phase).collect());
            let sweep = cluster.sweep().plan(plan.to_string());
            let (sample, run) = contenders::measure(cluster, sweep, &[], 0);
            let patches = run.writes().into_iter().filter(|write| write.verb == "patch");
            assert_eq!(patches.count(), 100 / divisor);
            sample
        })
    });
    at_most("requests", ours.requests as f64, 2000.0);
}

fn secret_phases(cluster: &Cluster) {
    println!("100 phases of one Secret each, under the guards");
    let name = |n| format!("old-{n}");
    let phase = |n| json!({"resource": "secrets", "namespaces": [NAMESPACE], "names": [name(n)], "backup": false});
    let orphan =
        |n| json!({"kind": "Secret", "metadata": {"namespace": NAMESPACE, "name": name(n)}});
    let ours = beside_a_tenth(|label, divisor| {
        let mut plan = plan((0..100 / divisor).map(phase).collect());
        plan["apiVersion"] = json!("upgrade-sweep/v2");
        repeat(label, || sweep(cluster, &plan, (0..100 / divisor).map(orphan)))
    });
    at_most("requests", ours.requests as f64, 2000.0);
}

pub fn chain() {
    println!("A chain of references 500 deep");
    let cluster = fill::cluster();
    let mut plan = plan(json!([by_name()]));
    plan["references"] =
        json!([{"from": "configmaps", "to": "configmaps", "paths": ["data.next"]}]);
    let link = |n: usize| {
        config_map(
            NAMESPACE,
            &format!("old-{n}"),
            json!({"data": {"next": format!("old-{}", n + 1)}}),
        )
    };
    let ours = beside_a_tenth(|label, divisor| {
        repeat(label, || sweep(&cluster, &plan, (0..500 / divisor).map(link)))
    });
    at_most("requests", ours.requests as f64, 600.0);
}

pub fn guards() {
    println!("The guards: 10 orphans beside 5,000 Pods in their namespace");
    let mut plan = plan(json!([by_name()]));
    plan["apiVersion"] = json!("upgrade-sweep/v2");
    let mut list = Sample::default();
    let ours = beside_a_tenth(|label, divisor| {
        let cluster = fill::cluster();
        fill::pods(&cluster, NAMESPACE, 5000 / divisor);
        let ours = repeat(label, || {
            cluster.create_all(small_orphans(10));
            // Without the relay, since the plain list has none either.
            let (sample, run) =
                contenders::measure(&cluster, cluster.sweep().plan(plan.to_string()), &[], 0);
            assert_eq!(deletes(&run), 10);
            sample
        });
        list = repeat("one plain list", || plain_list(&cluster, "Pod"));
        ours
    });
    at_most("times one plain list", ours.seconds / list.seconds, 3.0);
    at_most("MiB", ours.mebibytes.unwrap(), 32.0);
}

/// The chart's memory limit comes from this case. It runs once, whatever `BENCH_RUNS` says.
pub fn both_limits() {
    println!("250,000 orphans, whose backup is just under 64 MiB and mostly does not compress");
    const POOLS: usize = 50;
    const NAMESPACES: usize = 4997;
    let cluster = fill::cluster();
    let shipped = std::fs::read(project_root().join("chart-hook/plans/gpustack-v0.5.yaml"));
    let mut plan: Value = serde_yaml::from_slice(&shipped.unwrap()).unwrap();
    plan["phases"].as_array_mut().unwrap().push(by_name());
    // The limit is raised so that a slight overshoot is shown, and does not waste the long filling.
    let settings = [("SWEEP_TIMEOUT", "50m"), ("SWEEP_MAX_BACKUP", "80Mi")];
    let sweep =
        || contenders::measure(&cluster, cluster.sweep().plan(plan.to_string()), &settings, 0);

    // One pool shows how much room the pools leave in the backup.
    fill::orphans(&cluster, 1, NAMESPACES);
    sweep();
    let one_pool = fill::backup_bytes(&cluster);
    // gzip does not quite undo base64, hence the margin.
    let large = ((62 << 20) - one_pool * POOLS) / LARGE;
    cluster.create_all(ballast(large));
    fill::orphans(&cluster, POOLS - 1, NAMESPACES);
    cluster.old_pool(POOLS - 1).namespaces(NAMESPACES - large).create();

    let (sample, run) = sweep();
    assert_eq!(deletes(&run), 250_000);
    let ours = summarize(BINARY, vec![sample]);
    let backup = (fill::backup_bytes(&cluster) - one_pool) as f64 / MEBIBYTE;
    at_least("MiB of backup", backup, 60.0);
    at_most("MiB of backup", backup, 64.0);
    at_most("MiB", ours.mebibytes.unwrap(), charts_memory_limit());
}

fn charts_memory_limit() -> f64 {
    let values = std::fs::read(project_root().join("chart-hook/values.yaml")).unwrap();
    let values: Value = serde_yaml::from_slice(&values).unwrap();
    parse_size::parse_size(text(&values["resources"]["limits"]["memory"])).unwrap() as f64
        / MEBIBYTE
}

fn plan(phases: Value) -> Value {
    json!({"apiVersion": "upgrade-sweep/v2", "phases": phases})
}

/// A server cannot select by a pattern, so the run has to look at every ConfigMap.
fn by_name() -> Value {
    json!({"resource": "configmaps", "match": "^old-"})
}

fn small_orphans(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| config_map(NAMESPACE, &format!("old-{n}"), json!({})))
}

fn ballast(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| config_map(NAMESPACE, &format!("old-{n}"), noise(LARGE)))
}

/// Makes the orphans, measures, and checks that as many objects were deleted.
fn sweep(cluster: &Cluster, plan: &Value, orphans: impl Iterator<Item = Value>) -> Sample {
    let count = cluster.create_all(orphans).len();
    let relay = Relay::to(cluster.plane().address);
    let sweep = cluster.sweep().plan(plan.to_string()).server(&relay.url);
    let (sample, run) = contenders::measure(cluster, sweep, &[], 0);
    assert_eq!(deletes(&run), count);
    Sample { megabytes_read: Some(relay.megabytes()), ..sample }
}

fn deletes(run: &Outcome) -> usize {
    run.requests.iter().filter(|request| request.verb == "delete" && request.code < 300).count()
}
