//! `make demo`: the hook on a throwaway cluster that was just upgraded from v0.5.x.

mod support;

use support::*;

fn main() {
    heading("Starting etcd, kube-apiserver, the controllers and the scheduler");
    let cluster = Cluster::with_scheduler();
    cluster.start_kueue();

    heading("Filling the cluster: a busy v0.5.x pool, two idle ones, and their successor");
    let (busy, current) = cluster.pools_on_a_node();
    let idle = [1, 2].map(|n| cluster.old_pool(n).create());
    let training = cluster.work(&busy.local_queues[0], "training").job();
    let pods = cluster.wait_for_pods_in(&training, &busy);
    let pending = cluster.work(&busy.local_queues[0], "pending").request("cpu", OLD_QUOTA).job();
    cluster.start_new_worker();

    heading("Before");
    show(&cluster);

    heading("upgrade-sweep, with no setting changed");
    let run = cluster.sweep().run();
    println!("{}\n{}", run.stderr.trim_end(), run.stdout.trim_end());
    println!("(exit {} after {:.1?} and {} requests)", run.code, run.elapsed, run.requests.len());

    run.assert_exit(0);
    cluster.wait_for_pods_in(&pending, &current);
    heading("After");
    show(&cluster);

    idle.iter().for_each(|pool| cluster.assert_gone(pool));
    cluster.assert_whole(&current);
    assert_eq!(cluster.running_pods(&training), pods);
    let (pod, uid) = pods.first_key_value().unwrap();
    heading(&format!("The same Pod is still running: {} (UID {uid})", pod.name));
    println!("The pending Job runs in the new queue. The old queue goes when the training ends.");
}

fn heading(text: &str) {
    println!("\n{}", console::style(format!("== {text}")).bold());
}

fn show(cluster: &Cluster) {
    for pod in cluster.list("Pod").iter().filter(|pod| pod["metadata"]["namespace"] == "team-0") {
        println!("{} ({})", Id::of(pod), text(&pod["status"]["phase"]));
    }
    for (id, object) in cluster.state().0 {
        let note = match id.kind.as_str() {
            "Deployment" | "ReplicaSet" | "Workload" | "Pod" | "Node" => continue,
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
