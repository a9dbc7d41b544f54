//! The README's upgrade of a busy cluster and its follow-up, with the chart's own RBAC.

use crate::helm::Helm;
use crate::node::images::REGISTRY;
use crate::node::{ADDRESS, on_a_node};
use crate::release::{NAME, Release, on_a_node_with_each_helm, operator, operator_with_hook};
use crate::support::{
    GPU, Id, NEW_NODE_LABEL, OLD_NODE_LABEL, Value, items, json, wait_for, wait_until,
};

#[test]
fn the_same_pod_runs_on_and_later_work_is_forwarded() {
    on_a_node(|cluster| {
        let (release, node) = (Release::new(cluster, Helm::V4), Id::new("Node", ADDRESS));
        cluster.start_kueue();
        release.install(operator().path(), &["--set=tag=v0.5.4"]);
        cluster.patch(
            &node,
            json!({"metadata": {"labels": {OLD_NODE_LABEL: "true", NEW_NODE_LABEL: "true"}}}),
        );
        // The node has few CPUs, so the queues count a resource that it only claims to have.
        cluster.patch_status(&node, json!({"capacity": {GPU: "8"}}));
        let old = cluster.old_pool(0).covering_only(GPU).on_nodes(OLD_NODE_LABEL).quota(2).create();
        let new = cluster.successor_pool().covering_only(GPU).on_nodes(NEW_NODE_LABEL).create();
        let work = |namespace: usize, name| {
            let work = cluster.work(&old.local_queues[namespace], name).no_cpu().request(GPU, 1);
            let tolerations = json!([{"operator": "Exists"}]);
            let spec = json!({"terminationGracePeriodSeconds": 0, "tolerations": tolerations});
            work.image(&format!("{REGISTRY}/idle:v0.7.0")).pod_spec_with(spec)
        };
        let training = work(0, "training").indexed_job(2, 2);
        let both_ranks = || Some(cluster.running_pods(&training)).filter(|pods| pods.len() == 2);
        let pods = wait_for("the training runs", both_ranks);
        let (pending, nightly) = (work(0, "pending").job(), work(1, "nightly").cron_job());
        cluster.remove_old_flavors_and_labels();

        let upgrade =
            release.upgrade_as_in_the_readme(operator_with_hook().path(), &["--set=tag=v0.7.0"]);

        upgrade.succeeded().printed("1 Workload left running");
        assert!(!release.hook_log().contains("No CronJob"), "{}", release.hook_log());
        assert_eq!(both_ranks().as_ref(), Some(&pods));
        cluster.wait_until_runs_in(&pending, &new);
        let tonight = cluster.run_cron_job(&nightly, "nightly-1");
        cluster.wait_until_runs_in(&tonight, &new);

        cluster.delete_pod(&training);
        let recovered = wait_for("the lost rank runs again", both_ranks);
        assert_eq!(recovered.iter().filter(|&(pod, _)| pods.contains_key(pod)).count(), 1);
        assert_eq!(cluster.runs_in(&training), Some(old.queue.name.clone()));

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
        assert!(follow_up("first").contains("1 Workload left running"));
        assert_eq!(both_ranks(), Some(recovered));

        cluster.delete(&training.id);
        wait_until("the old pool goes by itself", || cluster.left_of(&old) == old.local_queues);
        assert!(follow_up("last").contains("nothing is left to follow"));
        let metadata = cluster.get(&node)["metadata"].take();
        let marks = json!([metadata["labels"], metadata["annotations"]]).to_string();
        assert!(!marks.contains(OLD_NODE_LABEL) && !marks.contains("upgrade-sweep"), "{marks}");
    });
}

#[test]
fn the_rollback_after_a_failed_hook_leaves_the_adopted_crds() {
    on_a_node_with_each_helm(|cluster, release| {
        let (plural, kind, flags) = match release.helm {
            Helm::V3 => ("topologies", "Topology", &["--atomic"][..]),
            Helm::V4 => (
                "multikueueconfigs",
                "MultiKueueConfig",
                &["--rollback-on-failure", "--force-conflicts"][..],
            ),
        };
        let version = json!({"name": "v1beta2", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let manifest = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.kueue.x-k8s.io")},
            "spec": {"group": "kueue.x-k8s.io", "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [version]},
        });
        let (crd, chart) = (cluster.create(manifest.clone()), operator_with_hook());
        chart.write("templates/crd.yaml", manifest.to_string());
        release.install(operator().path(), &["--set=tag=v0.5.4"]);
        let flavor = format!("gpustack--generic-ln-x64-1c-{}g", plural.len());
        cluster.user_queue(plural).flavor(&flavor).create();

        let upgrade = release
            .upgrade(chart.path(), &[&["--set=tag=v0.7.0", "--take-ownership"], flags].concat());

        upgrade.failed().printed("rolled back");
        assert!(
            items(&cluster.get(&crd)["metadata"]["finalizers"]).is_empty(),
            "the CRD is being deleted"
        );
    });
}
