//! Kueue's part of a restore: stopped queues, Terminating queues, forwarders and deactivated work.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};

use super::objects::{
    DEACTIVATED_LABEL, Facts, GROUP, IN_USE_FINALIZER, KueueKind, STOP_ANNOTATION,
};
use crate::{
    cluster::{Backoff, Cause, Cluster, Error, Query, RetryWindow},
    model::{FORWARDED_LABEL, Key, Metadata, TypeName, json, shared},
};

/// The order in which Kueue's kinds are restored.
pub const ORDER: &[&str] = &["ResourceFlavor", "Cohort", QUEUE_KIND, "LocalQueue"];
/// The kind that must be restored before the objects that point at it.
pub const QUEUE_KIND: &str = "ClusterQueue";
pub const QUEUE_WARNING: &str = "restored queues admit work, which cannot start until the old worker has put its node labels back";

pub fn is_queue(type_name: &TypeName) -> bool {
    type_name.is(GROUP, QUEUE_KIND)
}

/// For a LocalQueue, its ClusterQueue.
pub fn queue_of(type_name: &TypeName, object: &Value) -> Option<Key> {
    let name =
        object["spec"]["clusterQueue"].as_str().filter(|_| type_name.is(GROUP, "LocalQueue"))?;
    Some(Key { namespace: None, name: shared(name) })
}

/// A Terminating queue or flavor with Kueue's finalizer removed, if it has no other finalizer. Its
/// work keeps running, and Kueue counts that work again once the queue is recreated.
pub fn released(type_name: &TypeName, live: &Value) -> Option<Value> {
    let is_held = is_queue(type_name) || type_name.is(GROUP, "ResourceFlavor");
    (is_held && live["metadata"]["finalizers"] == json!([IN_USE_FINALIZER])).then(|| {
        let mut object = live.clone();
        json::remove(&mut object, "/metadata/finalizers");
        object
    })
}

/// Whether `live` is a forwarder that has taken the place of a LocalQueue of `queue`.
pub fn is_forwarder_from(queue: &Key, live: &Value) -> bool {
    live["metadata"]["labels"][FORWARDED_LABEL] == "true"
        && live["spec"]["clusterQueue"] != *queue.name
}

/// Takes a run's stop off a ClusterQueue.
pub fn resume(type_name: &TypeName, live: &mut Value) {
    if is_queue(type_name) && is_stopped(live) {
        let json = live.to_string();
        let facts = Metadata::of(&json)
            .and_then(|metadata| Facts::parse(KueueKind::ClusterQueue, &metadata, &json, false));
        if let Ok(Facts::ClusterQueue(queue)) = facts {
            queue.undo_own_stop(live);
        }
    }
}

fn is_stopped(queue: &Value) -> bool {
    queue["metadata"]["annotations"][STOP_ANNOTATION].is_string()
}

/// For the saved copy of a Terminating queue. An operator may have drained the queue only because
/// it was Terminating. Recreated with that policy, the queue would evict its work.
pub fn undo_drain(copy: &mut Value, earlier: Option<Value>) {
    if copy["spec"]["stopPolicy"] == "HoldAndDrain" {
        let policy = earlier.and_then(|earlier| earlier["spec"].get("stopPolicy").cloned());
        json::set(copy, &["spec", "stopPolicy"], policy);
    }
}

/// Whether a LocalQueue may point at this ClusterQueue. A drain reaches work through its LocalQueue.
pub fn is_back(queue: &Value) -> bool {
    queue["metadata"]["deletionTimestamp"].is_null() && !is_stopped(queue)
}

/// Activates the Workloads that a killed run left deactivated. Returns what has failed.
pub async fn reactivate_workloads(
    cluster: &Cluster,
    queues: &TypeName,
    namespace: Option<&str>,
    window: RetryWindow,
) -> Result<Vec<String>, Error> {
    let Some(resource) = cluster.find_kind(&queues.api_version, "Workload").await? else {
        return Ok(Vec::new());
    };
    let (labels, mut backoff) = (Some(DEACTIVATED_LABEL), Backoff::default());

    let activate = async |mut workload: Value| {
        let name = |key: &str| workload["metadata"][key].as_str();
        let key = Key::new(name("namespace"), name("name").unwrap_or_default());
        json::set(&mut workload, &["metadata", "labels", DEACTIVATED_LABEL], None);
        json::set(&mut workload, &["spec", "active"], Some(true.into()));
        cluster.put(&resource, &key, workload, window).await.err()
    };
    loop {
        let workloads =
            match cluster.list(Query { namespace, labels, ..Query::all(&resource) }).await {
                Err(error) if !error.is_transient() => return Ok(vec![error.to_string()]),
                workloads => workloads?,
            };
        if workloads.is_empty() {
            return Ok(Vec::new());
        }
        if window.is_over() {
            return Ok(vec![format!(
                "some Workloads still have the label {DEACTIVATED_LABEL}, and are inactive"
            )]);
        }
        let errors = join_all(workloads.into_iter().map(activate)).await.into_iter().flatten();
        let lasting = errors.filter(|error| matches!(error.cause, Cause::Denied | Cause::Refused));
        let lasting: Vec<_> = lasting.map(|error| error.to_string()).collect();
        if !lasting.is_empty() {
            return Ok(lasting);
        }
        backoff.pause(Duration::ZERO, window.until).await;
    }
}
