//! Makes the forwarders that the record asks for.

use std::{collections::HashMap, rc::Rc};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{entries, record::Entry};
use crate::{
    cluster::Cause,
    config::Forward,
    engine::{Context, Engine, Halt},
    kueue::Kueue,
    model::{Key, Resource},
    store::Snapshot,
    text,
};

pub const FORWARDED_LABEL: &str = "upgrade-sweep/forwarded";
const FORWARDED_FROM_ANNOTATION: &str = "upgrade-sweep/forwarded-from";

pub struct Forwarder {
    pub key: Key,
    pub entry: Entry,
    pub successor: Rc<str>,
}

impl Kueue<'_> {
    /// The forwarders that the settings ask for, whose name is free and whose successor is ready.
    pub(in crate::kueue) fn due_forwarders(&self, snapshot: &Snapshot) -> Vec<Forwarder> {
        let (forwarding, forward) = (self.forwarding.borrow(), self.settings.forward());
        let entries = forwarding.record.iter().filter(|_| forward != Forward::None);
        let mut entries = entries.flat_map(|record| &record.entries).peekable();
        let named = entries.peek().map(|_| self.named_queues(snapshot)).unwrap_or_default();
        let mut successors = HashMap::new();
        let due = entries.filter(|&(key, entry)| {
            entries::covers(forward, entry.used || named.contains(key))
                && snapshot.get(self.kinds.local_queues, key).is_none()
                && !self.is_settled(snapshot, key, entry)
                && !forwarding.homeless.contains(key)
        });
        let forwarder = |(key, entry): (&Key, &Entry)| {
            let old = entry.cluster_queue.clone();
            let successor =
                successors.entry(old).or_insert_with_key(|old| self.successor(snapshot, old).ok());
            Some(Forwarder {
                key: key.clone(),
                entry: entry.clone(),
                successor: (*successor)?.key.name.clone(),
            })
        };
        due.filter_map(forwarder).collect()
    }

    /// What fails here is tried again by the next call, and reported by [`Self::missing_forwarders`].
    pub(in crate::kueue) async fn make_forwarders(
        &self,
        engine: &mut Engine<'_>,
    ) -> Result<(), Halt> {
        let Context { settings, budget, cluster, .. } = engine.context();
        let is_listed = !self.forwarding.borrow().listed.is_empty();
        if !engine.is_past_the_gate() || settings.forward() == Forward::None || !is_listed {
            return Ok(());
        }
        let queues = [self.kinds.local_queues, self.kinds.cluster_queues];
        engine.read(&self.catalog.scopes(|kind| queues.contains(&kind))).await?;
        let due = self.due_forwarders(engine.last_seen());
        if due.is_empty() {
            return Ok(());
        }
        engine.check_worker().await?;
        tracing::info!("forwarding {}", text::count(due.len(), "LocalQueue"));
        let resource = &self.catalog.kinds[self.kinds.local_queues].resource;
        let window = budget.retry_window(settings.drain_timeout);
        let creates = due.into_iter().map(async |forwarder| {
            let (namespace, object) =
                (forwarder.key.namespace().unwrap_or_default(), forwarder.object(resource));
            let created = cluster.create(resource, namespace, &object, window).await;
            (forwarder, created)
        });
        let mut creates = stream::iter(creates).buffer_unordered(settings.concurrency);
        while let Some((Forwarder { key, entry, successor }, created)) = creates.next().await {
            let forwarding = &mut *self.forwarding.borrow_mut();
            match created {
                Ok(()) => {
                    tracing::debug!("forwarded LocalQueue {key} to {successor}");
                    forwarding.made.insert(key, entry.is_hand_made());
                }
                // The next read tells whether that is a forwarder, or the old LocalQueue again.
                Err(error) if error.cause == Cause::AlreadyExists => {}
                Err(error) if error.cause == Cause::NoNamespace => {
                    _ = forwarding.homeless.insert(key)
                }
                Err(error) if error.cause == Cause::Denied => return Err(error.into()),
                Err(error) => _ = forwarding.refused.insert(key, error.to_string()),
            }
        }
        Ok(())
    }

    /// Fails if the last read lacks a forwarder that this run should have made.
    pub(super) fn missing_forwarders(&self, engine: &Engine<'_>) -> Result<(), Halt> {
        let missing = self.due_forwarders(engine.last_seen());
        let Some(first) = missing.first().filter(|_| engine.is_past_the_gate()) else {
            return Ok(());
        };
        let why = self.forwarding.borrow().refused.get(&first.key).cloned();
        Err(Halt::Unfinished(format!(
            "{} could not be forwarded, such as {}; run it again: {}",
            text::count(missing.len(), "LocalQueue"),
            first.key,
            why.as_deref().unwrap_or("the final read did not show it"),
        )))
    }

    /// The forwarders that this run has made, and whether each replaces a hand-made LocalQueue.
    pub(in crate::kueue) fn made_forwarders(&self) -> Vec<(Key, bool)> {
        self.forwarding.borrow().made.clone().into_iter().collect()
    }
}

impl Forwarder {
    fn object(&self, resource: &Resource) -> Value {
        let mut details = self.entry.details.clone().unwrap_or_default();
        details.spec.insert("clusterQueue".to_owned(), (*self.successor).into());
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
