//! Makes the forwarders that the records ask for.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, stream};

use super::{
    Forwarding, entries,
    record::RemovedQueue,
    replace::{Replacement, is_free},
};
use crate::{
    cluster::Cause,
    config::Forward,
    engine::{Context, Halt},
    kueue::{Engine, objects::KueueKind, pools, pools::Queues},
    model::{Key, StayReason},
    output::text,
};

impl Forwarding {
    /// The forwarders that the settings ask for, whose name is free and whose successor is ready.
    pub fn missing_forwarders(&self, queues: Queues<'_>) -> Vec<Replacement> {
        let forward = queues.settings.forward;
        let entries = self.record.iter().filter(|_| forward != Forward::None);
        let mut entries = entries.flat_map(|record| &record.entries).peekable();
        let named = entries.peek().map(|_| queues.named_by_work()).unwrap_or_default();
        let mut successors = HashMap::new();
        let missing = entries.filter(|&(key, entry)| {
            entries::covers(forward, entry.used || named.contains(key))
                && is_free(queues, key)
                && !entries::is_settled(queues, key, entry)
                && !self.without_namespace.contains(key)
        });
        let forwarder = |(key, entry): (&Key, &RemovedQueue)| {
            let old = entry.cluster_queue.clone();
            let successor =
                successors.entry(old).or_insert_with_key(|old| pools::successor(queues, old).ok());
            Some(Replacement {
                key: key.clone(),
                entry: entry.clone(),
                successor: Some((*successor)?.key.name.clone()),
            })
        };
        let mut forwarders: Vec<_> = missing.filter_map(forwarder).collect();
        forwarders.extend(self.on_demand(queues));
        forwarders
    }

    /// For work or a template that needs a LocalQueue which was unused when its pool was removed,
    /// or whose forwarder has been deleted.
    ///
    /// The namespace must already have a LocalQueue of the successor. Otherwise the forwarder would
    /// give the namespace access to that queue.
    fn on_demand(&self, queues: Queues<'_>) -> impl Iterator<Item = Replacement> {
        let mut keys =
            queues.named_by(queues.work().filter(|work| !queues.runs_in_live_queue(work)));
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
            Some(Replacement { key, entry, successor: Some(successor.clone()) })
        })
    }

    /// For the running work of a queue that is about to be deleted, where there will be no
    /// forwarder.
    fn missing_placeholders(
        &self,
        queues: Queues<'_>,
        forwarders: &[Replacement],
    ) -> Vec<Replacement> {
        let pools = queues.pools();
        let about_to_go = pools.iter().filter(|pool| {
            pool.is_handed_over
                && queues.state.pass.cleared_pools.contains(&pool.name)
                && pool.queue.as_ref().is_some_and(|queue| !queue.is_terminating)
        });
        let mut keys: BTreeSet<_> = about_to_go
            .flat_map(|pool| pool.reservations())
            .filter_map(|work| work.queue_key())
            .collect();
        forwarders.iter().for_each(|forwarder| _ = keys.remove(&forwarder.key));
        let placeholder = |key: Key| {
            let entry =
                self.record.as_ref()?.entries.get(&key).filter(|_| is_free(queues, &key))?.clone();
            Some(Replacement { key, entry, successor: None })
        };
        keys.into_iter().filter_map(placeholder).collect()
    }

    /// What fails here is tried again by the next call, and reported by [`Self::check_none_missing`].
    pub async fn make_forwarders(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        let Context { settings, budget, catalog, .. } = engine.context;
        let Some(kind) = catalog.find_kueue(KueueKind::LocalQueue) else { return Ok(()) };
        if !settings.forwards()
            || (self.listed.is_empty() && self.missing_forwarders(engine.queues()).is_empty())
        {
            return Ok(());
        }
        engine
            .store
            .read(&catalog.kueue_scopes(&[KueueKind::LocalQueue, KueueKind::ClusterQueue]))
            .await?;
        let forwarders = self.missing_forwarders(engine.queues());
        let placeholders = self.missing_placeholders(engine.queues(), &forwarders);
        if forwarders.is_empty() && placeholders.is_empty() {
            return Ok(());
        }
        engine.check_worker().await?;
        if !forwarders.is_empty() {
            tracing::info!("forwarding {}", text::count(forwarders.len(), "LocalQueue"));
        }
        self.has_made_placeholders |= !placeholders.is_empty();
        let (window, mut contested) = (budget.retry_window(settings.drain_timeout), Vec::new());
        let creates = forwarders.into_iter().chain(placeholders).map(async |replacement| {
            let created = replacement.create(engine, kind, window).await;
            (replacement, created)
        });
        let mut creates = stream::iter(creates).buffer_unordered(settings.concurrency);
        while let Some((Replacement { key, entry, successor }, created)) = creates.next().await {
            self.listed.entry(key.clone()).or_insert(entry.cluster_queue.clone());
            match (created, successor) {
                (Ok(true), Some(successor)) => {
                    tracing::debug!("forwarded LocalQueue {key} to {successor}");
                    self.made.insert(key, entry.pool_if_hand_made());
                }
                (Ok(_), _) => {}
                (Err(error), _) => match error.cause {
                    Cause::NoNamespace => _ = self.without_namespace.insert(key),
                    Cause::Denied => return Err(error.into()),
                    cause => {
                        contested
                            .extend((cause == Cause::AlreadyExists).then_some(entry.cluster_queue));
                        self.refused.insert(key, error.to_string());
                    }
                },
            }
        }
        drop(creates);
        let queues = contested
            .iter()
            .filter_map(|name| engine.queues().named(KueueKind::ClusterQueue, name));
        engine.give_up(Vec::from_iter(
            queues.map(|queue| (queue.clone(), StayReason::KeepsChanging)),
        ));
        Ok(())
    }

    /// Fails if the last read lacks a forwarder that this run should have made.
    pub fn check_none_missing(&self, queues: Queues<'_>) -> Result<(), Halt> {
        let mut missing = self.missing_forwarders(queues);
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
