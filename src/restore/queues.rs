//! What a run leaves in the way among Kueue's objects.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Restore, entry::Contents, fields, saved::Saved};
use crate::{
    budget::Backoff,
    cluster::{Cause, Error, Query},
    model::{
        Key, Metadata,
        kueue::{
            DEACTIVATED_LABEL, FORWARDED_LABEL, Facts, IN_USE_FINALIZER, KueueKind, STOP_ANNOTATION,
        },
    },
};

pub const GROUP: &str = "kueue.x-k8s.io";

/// A Terminating queue or flavor without Kueue's finalizer, if nothing else keeps it.
/// Its work runs on, and Kueue counts it again when the queue is back.
pub fn released(saved: &Saved, live: &Value) -> Option<Value> {
    let is_held =
        ["ClusterQueue", "ResourceFlavor"].iter().any(|kind| saved.type_name.is(GROUP, kind));
    (is_held && live["metadata"]["finalizers"] == json!([IN_USE_FINALIZER])).then(|| {
        let mut object = live.clone();
        fields::remove(&mut object, "/metadata/finalizers");
        object
    })
}

pub fn is_forwarder_for(saved: &Saved, live: &Value) -> bool {
    live["metadata"]["labels"][FORWARDED_LABEL] == "true"
        && saved
            .cluster_queue
            .as_ref()
            .is_some_and(|queue| live["spec"]["clusterQueue"] != *queue.name)
}

/// Takes a run's stop off a ClusterQueue.
pub fn resume(saved: &Saved, live: &mut Value) {
    if saved.type_name.is(GROUP, "ClusterQueue") && is_stopped(live) {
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

/// For the copy of a queue that was Terminating. An operator may have drained it for that reason
/// alone, and made again like that, it would evict its work.
pub fn undo_drain(copy: &mut Value, earlier: Option<Value>) {
    if copy["spec"]["stopPolicy"] == "HoldAndDrain" {
        let policy = earlier.and_then(|earlier| earlier["spec"].get("stopPolicy").cloned());
        fields::set(copy, &["spec", "stopPolicy"], policy);
    }
}

/// Whether a LocalQueue may point at this ClusterQueue. A drain reaches work through its LocalQueue.
pub fn is_back(queue: &Value) -> bool {
    queue["metadata"]["deletionTimestamp"].is_null() && !is_stopped(queue)
}

/// Activates the Workloads that a killed run left deactivated. Returns what has failed.
pub async fn reactivate_workloads(
    restore: Restore<'_>,
    contents: &Contents,
) -> Result<Vec<String>, Error> {
    let Restore { cluster, settings, budget, options } = restore;
    let queue = contents.entries().find(|entry| entry.saved.type_name.is(GROUP, "ClusterQueue"));
    let Some(queue) = queue.filter(|_| !options.dry_run) else { return Ok(Vec::new()) };
    let Some(resource) = cluster.find_kind(&queue.saved.type_name.api_version, "Workload").await?
    else {
        return Ok(Vec::new());
    };
    let (namespace, labels) = (options.only_namespace.as_deref(), Some(DEACTIVATED_LABEL));
    let (window, mut backoff) = (budget.retry_window(settings.drain_timeout), Backoff::default());
    let activate = async |mut workload: Value| {
        let name = |key: &str| workload["metadata"][key].as_str();
        let key = Key::new(name("namespace"), name("name").unwrap_or_default());
        fields::set(&mut workload, &["metadata", "labels", DEACTIVATED_LABEL], None);
        fields::set(&mut workload, &["spec", "active"], Some(true.into()));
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
