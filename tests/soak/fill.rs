//! Makes the cluster that a scenario describes, and the rights that its run needs.

use std::collections::BTreeMap;

use crate::scenario::{FINALIZER, JobState, Object, Scenario};
use crate::support::*;

/// Objects as the API server has them.
pub type Objects = BTreeMap<Id, Value>;

pub fn fill(cluster: &Cluster, scenario: &Scenario) {
    for object in &scenario.objects {
        cluster.create(manifest(cluster, object));
    }
    if scenario.plan.is_none() {
        cluster.upgraded_worker();
        let never_release_finalizers = scenario.kueue_keeps_finalizers;
        cluster.start_stand_in(StandIn { never_release_finalizers, ..StandIn::default() });
        submit_jobs(cluster, scenario);
    }
    // These come last, because a stopped queue would not have admitted the Jobs.
    for object in &scenario.objects {
        if let Some(policy) = object.stop_policy {
            cluster.patch(&object.id, json!({"spec": {"stopPolicy": policy}}));
        }
        if object.is_terminating {
            cluster.delete(&object.id);
        }
    }
    cluster.wait_for_kueue();
}

fn submit_jobs(cluster: &Cluster, scenario: &Scenario) {
    for job in &scenario.jobs {
        let queue = scenario.queue_of(&job.local_queue);
        let pool = Pool {
            flavor: queue.references[0].clone(),
            cohort: None,
            queue: queue.id.clone(),
            local_queues: vec![job.local_queue.clone()],
        };
        match job.state {
            JobState::Running => _ = cluster.running_job(&pool, &job.name),
            JobState::Pending => _ = cluster.pending_job(&pool, &job.name),
            JobState::Finished => cluster.finish(&cluster.running_job(&pool, &job.name)),
        }
    }
}

fn manifest(cluster: &Cluster, object: &Object) -> Value {
    let Id { kind, namespace, name } = &object.id;
    let named = |kind| object.reference(kind).map(|id| &id.name);
    let quota = named("ResourceFlavor").map(|flavor| {
        let cpus =
            json!({"name": "cpu", "nominalQuota": if object.has_quota { "100" } else { "0" }});
        json!([{"coveredResources": ["cpu"], "flavors": [{"name": flavor, "resources": [cpus]}]}])
    });
    let mut content = match kind.as_str() {
        "Cohort" => json!({"parentName": named("Cohort"), "resourceGroups": quota}),
        "ClusterQueue" => {
            json!({"cohortName": named("Cohort"), "resourceGroups": quota, "namespaceSelector": {}})
        }
        "LocalQueue" => json!({"clusterQueue": named("ClusterQueue")}),
        "ConfigMap" | "PodGroup" => json!({"config": named("ConfigMap"), "queue": named("Queue")}),
        "Queue" => {
            let config = object.reference("ConfigMap");
            let config = config.map(|id| json!({"namespace": id.namespace, "name": id.name}));
            json!({"config": config, "parentQueue": named("Queue")})
        }
        "PersistentVolumeClaim" => {
            json!({"volumeName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
        }
        _ => json!({}),
    };
    content.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let metadata = json!({
        "namespace": namespace,
        "name": name,
        "labels": labels(object),
        "annotations": object.keep_marker.map(|(key, value)| json!({key: value})),
        "finalizers": object.has_finalizer.then_some([FINALIZER]),
        "ownerReferences": object.owner.as_ref().map(|owner| [cluster.owner_reference(owner)]),
    });
    let field = if object.is("ConfigMap") { "data" } else { "spec" };
    json!({"kind": kind, "metadata": metadata, field: content})
}

fn labels(object: &Object) -> Value {
    match object.device {
        Some(device) if !object.is_orphan => json!({
            "resource.gpustack.ai/type": "instancetypes",
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "feature.gpustack.ai/acceleratable": "true",
            format!("acceleratable.feature.gpustack.ai/{device}"): "true",
        }),
        _ if object.is("Queue") => json!({"retired": object.is_orphan.to_string()}),
        _ => Value::Null,
    }
}

pub fn rules(scenario: &Scenario) -> Vec<Value> {
    const KUEUE: &str = "kueue.x-k8s.io";
    const KAI: &str = "scheduling.run.ai";
    let remove = ["list", "patch", "delete"];
    let mut rules = vec![
        rule("", &["configmaps"], &["list", "patch", "delete", "create"]),
        rule("", &["secrets"], &["create"]),
    ];
    if scenario.plan.is_some() {
        rules.extend([rule(KAI, &["queues"], &remove), rule("*", &["*"], &["list"])]);
    } else {
        rules.extend([
            rule(KUEUE, &["localqueues", "clusterqueues", "cohorts", "resourceflavors"], &remove),
            rule(KUEUE, &["localqueues"], &["create"]),
            rule(KUEUE, &["workloads"], &["list", "patch"]),
            rule("apps", &["deployments", "statefulsets"], &["list"]),
            rule("batch", &["cronjobs"], &["list"]),
            rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["list"]),
            rule("", &["nodes"], &["patch"]),
            rule("", &["events"], &["create"]),
            rule("", &["nodes", "pods", "namespaces", "persistentvolumeclaims"], &["list"]),
        ]);
    }
    rules
}

/// All objects of the scenario's kinds, with the Workloads and the runs' own ConfigMaps.
pub fn read(cluster: &Cluster, scenario: &Scenario) -> Objects {
    let kinds: &[&str] = match scenario.plan {
        Some(_) => &["ConfigMap", "Queue", "PodGroup", "PersistentVolumeClaim"],
        None => {
            &["ConfigMap", "ResourceFlavor", "Cohort", "ClusterQueue", "LocalQueue", "Workload"]
        }
    };
    let objects = kinds.iter().flat_map(|kind| cluster.list(kind));
    objects.map(|object| (Id::of(&object), object)).collect()
}
