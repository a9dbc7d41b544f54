//! Makes the forwarders that the records ask for.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Forwarding, entries, record::RemovedQueue};
use crate::{
    cluster::Cause,
    config::Forward,
    engine::{Context, Engine, Halt},
    model::{
        Key, Resource,
        kueue::{FORWARDED_FROM_ANNOTATION, FORWARDED_LABEL, KueueKind},
    },
    pools::{self, Queues},
    text,
};

pub struct Forwarder {
    pub key: Key,
    pub entry: RemovedQueue,
    pub successor: Rc<str>,
}

impl Forwarding {
    /// The forwarders that the settings ask for, whose name is free and whose successor is ready.
    pub fn due_forwarders(&self, queues: Queues<'_>) -> Vec<Forwarder> {
        let forward = queues.settings.forward();
        let entries = self.record.iter().filter(|_| forward != Forward::None);
        let mut entries = entries.flat_map(|record| &record.entries).peekable();
        let named = entries.peek().map(|_| queues.named_by_work()).unwrap_or_default();
        let mut successors = HashMap::new();
        let due = entries.filter(|&(key, entry)| {
            entries::covers(forward, entry.used || named.contains(key))
                && queues.local_queue(key).is_none()
                && !entries::is_settled(queues, key, entry)
                && !self.without_namespace.contains(key)
        });
        let forwarder = |(key, entry): (&Key, &RemovedQueue)| {
            let old = entry.cluster_queue.clone();
            let successor =
                successors.entry(old).or_insert_with_key(|old| pools::successor(queues, old).ok());
            Some(Forwarder {
                key: key.clone(),
                entry: entry.clone(),
                successor: (*successor)?.key.name.clone(),
            })
        };
        let mut forwarders: Vec<_> = due.filter_map(forwarder).collect();
        forwarders.extend(self.on_demand(queues));
        forwarders
    }

    /// For work that waits for a LocalQueue which nothing used when its pool went.
    ///
    /// The namespace must have a LocalQueue of the successor, or this would let it into that queue.
    fn on_demand(&self, queues: Queues<'_>) -> impl Iterator<Item = Forwarder> {
        let waiting = queues.work().filter(|work| work.reserved_in().is_none());
        let mut keys: BTreeSet<_> = waiting.filter_map(|work| work.queue_key()).collect();
        let entries = self.record.as_ref().map(|record| &record.entries);
        keys.retain(|key| {
            entries.is_none_or(|all| !all.contains_key(key))
                && !self.without_namespace.contains(key)
        });
        keys.into_iter().filter_map(move |key| {
            let cluster_queue = self.pool_names()?.pool_of(queues, &key)?.clone();
            let successor = &pools::successor(queues, &cluster_queue).ok()?.key.name;
            queues.local_queues_on(successor, &key).next()?;
            let entry = RemovedQueue {
                cluster_queue,
                cluster_queue_uid: None,
                used: true,
                wanted: true,
                details: None,
            };
            Some(Forwarder { key, entry, successor: successor.clone() })
        })
    }

    /// What fails here is tried again by the next call, and reported by [`Self::check_none_missing`].
    pub async fn make_forwarders(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        let Context { settings, budget, cluster, catalog, .. } = engine.context;
        let Some(kind) = catalog.find_kueue(KueueKind::LocalQueue) else { return Ok(()) };
        if settings.forward() == Forward::None
            || (self.listed.is_empty() && self.due_forwarders(engine.queues()).is_empty())
        {
            return Ok(());
        }
        engine
            .read(&catalog.kueue_scopes(&[KueueKind::LocalQueue, KueueKind::ClusterQueue]))
            .await?;
        let due = self.due_forwarders(engine.queues());
        if due.is_empty() {
            return Ok(());
        }
        engine.check_worker().await?;
        tracing::info!("forwarding {}", text::count(due.len(), "LocalQueue"));
        let resource = &catalog.kinds[kind].resource;
        let window = budget.retry_window(settings.drain_timeout);
        let creates = due.into_iter().map(async |forwarder| {
            let (namespace, object) =
                (forwarder.key.namespace().unwrap_or_default(), forwarder.object(resource));
            let created = cluster.create(resource, namespace, &object, window).await;
            (forwarder, created)
        });
        let mut creates = stream::iter(creates).buffer_unordered(settings.concurrency);
        while let Some((Forwarder { key, entry, successor }, created)) = creates.next().await {
            self.listed.entry(key.clone()).or_insert(entry.cluster_queue.clone());
            match created {
                Ok(()) => {
                    tracing::debug!("forwarded LocalQueue {key} to {successor}");
                    self.made.insert(key, entry.is_hand_made());
                }
                // The next read tells whether that is a forwarder, or the old LocalQueue again.
                Err(error) if error.cause == Cause::AlreadyExists => {}
                Err(error) if error.cause == Cause::NoNamespace => {
                    _ = self.without_namespace.insert(key)
                }
                Err(error) if error.cause == Cause::Denied => return Err(error.into()),
                Err(error) => _ = self.refused.insert(key, error.to_string()),
            }
        }
        Ok(())
    }

    /// Fails if the last read lacks a forwarder that this run should have made.
    pub fn check_none_missing(&self, engine: &Engine<'_>) -> Result<(), Halt> {
        let mut missing = self.due_forwarders(engine.queues());
        // Work that has come since is for the next run.
        missing.retain(|forwarder| self.listed.contains_key(&forwarder.key));
        let Some(first) = missing.first() else {
            return Ok(());
        };
        let why = self.refused.get(&first.key).cloned();
        Err(Halt::NotForwarded(format!(
            "{} could not be forwarded, such as {}; run it again: {}",
            text::count(missing.len(), "LocalQueue"),
            first.key,
            why.as_deref().unwrap_or("the final read did not show it"),
        )))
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
