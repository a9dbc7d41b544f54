//! One `helm upgrade` under `busy=handover` and its follow-up, with the chart's own RBAC.

use crate::helm::Helm;
use crate::node::images::REGISTRY;
use crate::node::on_a_node;
use crate::release::{NAME, Release, operator, operator_with_hook};
use crate::support::{Id, Value, json, wait_for, wait_until};

#[test]
fn the_same_pod_runs_on_and_later_work_is_forwarded() {
    on_a_node(|cluster| {
        let release = Release::new(cluster, Helm::V4);
        cluster.start_kueue();
        release.install(operator().path(), &["--set=tag=v0.5.4"]);
        let (old, new) = (cluster.old_pool(0).quota(1).create(), cluster.successor_pool().create());
        let work = |namespace: usize, name| {
            let work = cluster.work(&old.local_queues[namespace], name);
            let tolerations = json!([{"operator": "Exists"}]);
            let spec = json!({"terminationGracePeriodSeconds": 0, "tolerations": tolerations});
            work.image(&format!("{REGISTRY}/idle:v0.7.0")).pod_spec_with(spec)
        };
        let training = work(0, "training").job();
        let running_pods = || Some(cluster.running_pods(&training)).filter(|pods| !pods.is_empty());
        let pods = wait_for("the training runs", running_pods);
        let (pending, nightly) = (work(0, "pending").job(), work(1, "nightly").cron_job());
        cluster.delete(&old.flavor);

        let flags = ["--set=tag=v0.7.0", "--set=upgrade-sweep.busy=handover"];
        release
            .upgrade(operator_with_hook().path(), &flags)
            .succeeded()
            .printed("1 Workload left running");

        cluster.wait_until_runs_in(&pending, &new);
        cluster.delete(&pending.id);
        let tonight = cluster.run_cron_job(&nightly, "nightly-1");
        let follow_up = |name: &str| {
            let (namespace, from) =
                (&release.namespace, format!("--from=cronjob/{NAME}-upgrade-sweep-follow-up"));
            cluster.kubectl(&["create", "job", "--namespace", namespace, &from, name], "");
            let job = Id::namespaced("Job", namespace, name);
            let status = || Some(cluster.get(&job)["status"].take());
            let has_ended = |status: &Value| status["succeeded"] == 1 || status["failed"] == 1;
            wait_for("the follow-up ends", || status().filter(has_ended));
            let log =
                cluster.kubectl(&["logs", "--namespace", namespace, &format!("job/{name}")], "");
            cluster.delete(&job);
            assert!(log.contains("clean:") && !log.contains("forbidden"), "{log}");
            log
        };
        assert!(follow_up("first").contains("1 LocalQueue forwarded"));
        cluster.wait_until_runs_in(&tonight, &new);
        assert_eq!(running_pods(), Some(pods));

        [&training, &tonight].iter().for_each(|work| cluster.delete(&work.id));
        wait_until("the old pool goes by itself", || cluster.left_of(&old) == old.local_queues);
        assert!(follow_up("last").contains("nothing is left to follow"));
    });
}
