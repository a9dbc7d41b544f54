//! Puts a LocalQueue in the place of a removed LocalQueue: a forwarder, or else a placeholder.
//!
//! GPUStack's worker recreates missing LocalQueues, and drains a ClusterQueue that is Terminating.
//! That drain evicts old work through any LocalQueue that points at the old queue. So the run
//! occupies each name that running work uses before it deletes the queue.
//!
//! A placeholder leads to no queue. It is deleted when the run ends or, for a hand-made LocalQueue,
//! once the old queue is gone. The forwarder of a hand-made LocalQueue keeps its labels and
//! annotations.

use std::rc::Rc;

use serde_json::{Value, json};

use super::record::RemovedQueue;
use crate::{
    cluster::{Cause, Change, Error, RetryWindow, Target},
    config::plan::Propagation,
    kueue::{
        Engine,
        objects::{Details, FORWARDED_FROM_ANNOTATION, PLACEHOLDER_LABEL},
        pools::Queues,
    },
    model::{FORWARDED_LABEL, Key, KindId, Record, Resource},
};

/// What a placeholder points at. No such ClusterQueue exists.
const NO_QUEUE: &str = "upgrade-sweep-no-successor";

pub struct Replacement {
    pub key: Key,
    pub entry: RemovedQueue,
    /// `None` for a placeholder.
    pub successor: Option<Rc<str>>,
}

/// Whether a replacement can have this name, if need be after a delete.
pub fn is_free(queues: Queues<'_>, key: &Key) -> bool {
    queues.local_queue(key).is_none_or(|queue| queues.is_recreated(queue))
}

impl Replacement {
    /// Returns false if another object keeps the name, such as another run's forwarder.
    /// `AlreadyExists` means that the old LocalQueue came back every time.
    pub async fn create(
        &self,
        engine: &Engine<'_>,
        kind: KindId,
        window: RetryWindow,
    ) -> Result<bool, Error> {
        let (cluster, key) = (engine.context.cluster, &self.key);
        let resource = &engine.context.catalog.kinds[kind].resource;
        let (object, mut occupant) =
            (self.object(resource), engine.store.last_seen().get(kind, key).cloned());
        loop {
            if let Some(record) = occupant {
                if !self.may_replace(engine.queues(), &record) {
                    return Ok(false);
                }
                let target = Target { resource, key, uid: &record.uid, version: &record.version };
                match cluster.write(target, Change::Delete(Propagation::Background), window).await {
                    Err(error) if error.cause != Cause::Conflict && !error.is_transient() => {
                        return Err(error);
                    }
                    _ => {}
                }
            }
            match cluster
                .create(resource, key.namespace().unwrap_or_default(), &object, window)
                .await
            {
                Err(error) if error.cause == Cause::AlreadyExists && !window.is_over() => {}
                created => return created.map(|()| true),
            }
            occupant = engine.store.read_by_name(kind, key).await?.map(Rc::new);
        }
    }

    fn may_replace(&self, queues: Queues<'_>, occupant: &Record) -> bool {
        !occupant.is_terminating
            && (queues.is_recreated(occupant)
                || (occupant.placeholder().is_some() && self.successor.is_some()))
    }

    fn object(&self, resource: &Resource) -> Value {
        let mut details = Details::default();
        if self.successor.is_none() {
            let original = if self.entry.is_hand_made() { "hand-made" } else { "generated" };
            details.labels.insert(PLACEHOLDER_LABEL.to_owned(), original.to_owned());
        } else if let Some(own) = self.entry.details.clone() {
            details = *own;
        }
        details.spec.insert(
            "clusterQueue".to_owned(),
            self.successor.as_deref().unwrap_or(NO_QUEUE).into(),
        );
        details.labels.insert(FORWARDED_LABEL.to_owned(), "true".to_owned());
        details
            .annotations
            .insert(FORWARDED_FROM_ANNOTATION.to_owned(), self.entry.cluster_queue.to_string());
        json!({
            "apiVersion": resource.api_version(),
            "kind": resource.kind,
            "metadata": {"name": self.key.name, "labels": details.labels, "annotations": details.annotations},
            "spec": details.spec,
        })
    }
}
