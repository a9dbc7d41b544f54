//! The clusters that the cases run on.

use base64::prelude::*;
use http::Method;

use crate::contenders::KINDS;
use crate::figures::Sample;
use crate::support::fixtures::{pod_template, team};
use crate::support::kueue::admission;
use crate::support::*;

/// A fresh control plane with no controllers, on which the gate is open.
pub fn cluster() -> Cluster {
    let cluster = Cluster::dedicated_with(Setup { garbage_collector: false, ..Setup::default() });
    cluster.upgraded_worker();
    cluster
}

/// Each pool is three objects, and a LocalQueue in each namespace.
pub fn orphans(cluster: &Cluster, pools: usize, namespaces: usize) {
    // A pool would make its namespaces one at a time.
    const AT_ONCE: usize = 16;
    std::thread::scope(|scope| {
        for first in 0..AT_ONCE {
            let share = (first..namespaces).step_by(AT_ONCE);
            scope.spawn(move || share.for_each(|n| cluster.ensure_namespace(&team(n))));
        }
    });
    for n in 0..pools {
        cluster.old_pool(n).namespaces(namespaces).create();
    }
}

/// Makes ten old pools, measures, and checks that exactly as many objects are left as before.
pub fn sweep_orphans(
    cluster: &Cluster,
    namespaces: usize,
    contender: impl FnOnce(&Cluster) -> Sample,
) -> Sample {
    let count = || KINDS.map(|kind| cluster.list(kind).len());
    let before = count();
    orphans(cluster, 10, namespaces);
    let sample = contender(cluster);
    assert_eq!(count(), before, "the orphans, and nothing else, should be gone: {KINDS:?}");
    sample
}

/// Admitted Workloads in a current pool, of about 5 KB each as they are served.
pub fn unrelated_workloads(cluster: &Cluster, count: usize) {
    const NAMESPACES: usize = 50;
    let pool = cluster.current_pool().namespaces(NAMESPACES).create();
    let mut template = pod_template(1);
    let variable = |n| json!({"name": format!("TRAINING_OPTION_{n}"), "value": format!("/mnt/datasets/imagenet/shards/train-{n:05}-of-01024.tfrecord")});
    template["spec"]["containers"][0]["env"] = (0..30).map(variable).collect();
    let workload = |n| {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": format!("train-{n}"), "uid": format!("{n:036}")});
        json!({
            "kind": "Workload",
            "metadata": {"namespace": team(n % NAMESPACES), "name": format!("job-train-{n}"), "ownerReferences": [owner]},
            "spec": {"queueName": pool.local_queues[0].name, "podSets": [{"name": "main", "count": 1, "template": template}]},
        })
    };
    let ids = cluster.create_all((0..count).map(workload));
    let admitted =
        json!({"status": admission(&cluster.get(&ids[0]), &pool.queue.name, &pool.flavor.name)});
    for batch in ids.chunks(1000) {
        let admit =
            |id| (Method::PATCH, format!("{}/status", cluster.path(id)), Some(admitted.clone()));
        for reply in cluster.request_all(batch.iter().map(admit)) {
            reply.expect("the Workload is admitted");
        }
    }
}

/// Nodes with the 100 labels that Node Feature Discovery gives, and the 50 images that a kubelet lists.
pub fn nodes(cluster: &Cluster, count: usize) {
    let labels: Value = (0..100)
        .map(|n| (format!("feature.node.kubernetes.io/cpu-cpuid.FEATURE{n}"), "true"))
        .collect();
    let image = |n: u64| json!({"names": [format!("team/trainer-{n}@sha256:{n:064x}"), format!("team/trainer-{n}:v1.2.3")], "sizeBytes": n << 28});
    let images: Value = (1..=50).map(image).collect();
    cluster.create_all((0..count).map(|n| {
        json!({"kind": "Node", "metadata": {"name": format!("gpu-{n}"), "labels": labels}, "status": {"images": images}})
    }));
}

/// `content` has its `data` or `binaryData`.
pub fn config_map(namespace: &str, name: &str, mut content: Value) -> Value {
    content["kind"] = json!("ConfigMap");
    content["metadata"] = json!({"namespace": namespace, "name": name});
    content
}

/// Content for a ConfigMap that does not compress.
pub fn noise(length: usize) -> Value {
    let mut bytes = vec![0; length];
    fastrand::fill(&mut bytes);
    json!({"binaryData": {"noise": BASE64_STANDARD.encode(bytes)}})
}

/// Pending Pods, each of which uses a ConfigMap that is no orphan.
pub fn pods(cluster: &Cluster, namespace: &str, count: usize) {
    cluster.ensure_service_account(namespace);
    let mut spec = pod_template(1)["spec"].take();
    spec["volumes"] = json!([{"name": "settings", "configMap": {"name": "live"}}]);
    cluster.create_all((0..count).map(|n| {
        json!({"kind": "Pod", "metadata": {"namespace": namespace, "name": format!("web-{n}")}, "spec": spec})
    }));
}

/// The size of all backups together, as they are stored.
pub fn backup_bytes(cluster: &Cluster) -> usize {
    let path = "/api/v1/secrets?labelSelector=app.kubernetes.io/component%3Dbackup";
    let list = cluster.request(Method::GET, path, None).unwrap();
    let parts = items(&list["items"]).iter().filter_map(|part| part["data"].as_object());
    parts.flatten().map(|(_, part)| BASE64_STANDARD.decode(text(part)).unwrap().len()).sum()
}
