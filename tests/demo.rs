//! `make demo`: the hook on a throwaway cluster that was just upgraded from v0.5.x.

mod support;

use support::*;

fn main() {
    heading("Starting etcd, kube-apiserver and the garbage collector");
    let cluster = Cluster::dedicated(Crds::Default);
    cluster.start_kueue();

    heading("Filling the cluster: three v0.5.x pools, one of them busy, and their successor");
    let old: Vec<_> = (0..3).map(|n| cluster.old_pool(n).create()).collect();
    let current = cluster.successor_pool().create();
    let old_job = cluster.running_job(&old[0], "on-an-old-queue");
    let current_job = cluster.running_job(&current, "on-the-current-queue");
    cluster.upgraded_worker();
    // The new worker deletes the old flavors itself. The old queues keep them Terminating.
    old.iter().for_each(|pool| cluster.delete(&pool.flavor));

    heading("Before");
    show(&cluster);

    heading("SWEEP_BUSY=move upgrade-sweep");
    let run = cluster.sweep().env("SWEEP_BUSY", "move").run();
    println!("{}\n{}", run.stderr.trim_end(), run.stdout.trim_end());
    println!("(exit {} after {:.1?} and {} requests)", run.code, run.elapsed, run.requests.len());

    run.assert_exit(0);
    cluster.wait_until_runs_in(&Work::from(&old_job), &current);
    heading("After");
    show(&cluster);

    assert_eq!(
        Vec::from_iter(old.iter().flat_map(|pool| cluster.left_of(pool))),
        old[0].local_queues[..1]
    );
    cluster.assert_whole(&current);
    assert!(cluster.is_running(&current_job));
    heading("The old pools are gone, and their Job runs in the new queue. No Job was edited.");
}

fn heading(text: &str) {
    println!("\n{}", console::style(format!("== {text}")).bold());
}

fn show(cluster: &Cluster) {
    for (id, object) in cluster.state().0 {
        let note = match id.kind.as_str() {
            "Deployment" | "Workload" => continue,
            "Job" if object["spec"]["suspend"] == true => "(suspended)".into(),
            "Job" => {
                let work = Work::from(&Job { job: id.clone(), workload: id.clone() });
                format!("(running in {})", cluster.runs_in(&work).unwrap_or_default())
            }
            "LocalQueue" => format!("-> {}", text(&object["spec"]["clusterQueue"])),
            _ if object["terminating"] == true => "(Terminating)".into(),
            _ => String::new(),
        };
        println!("{}", format!("{id} {note}").trim_end());
    }
}
