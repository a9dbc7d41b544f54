//! `SWEEP_BUSY=move`: a pool is drained only if all of its unfinished work can come back.

use std::{collections::HashMap, rc::Rc};

use k8s_openapi::api::core::v1::Namespace;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    budget::Backoff,
    cluster::{Cluster, Error},
    config::Busy,
    engine::{Context, Engine, Halt},
    kueue::{
        Kueue,
        facts::{Labels, StopPolicy},
        pools::{Pool, Pools},
        words,
    },
    model::{Explanation, Metadata, Record, Resource},
    store::Snapshot,
    terminal::Waiting,
    text,
};

/// The labels of each namespace.
pub type Namespaces = HashMap<Rc<str>, Labels>;

impl Kueue<'_> {
    /// Gives up on the pools whose work cannot move. When nothing else is left to remove, it waits
    /// for missing successors. Returns whether a pool was released by that wait.
    pub(in crate::kueue) async fn hold_back_what_cannot_move(
        &self,
        engine: &mut Engine<'_>,
    ) -> Result<bool, Halt> {
        let Context { settings, budget, .. } = engine.context();
        let end_of_wait = || budget.end_of_wait(settings.drain_timeout);
        let until = *self.forwarding.borrow_mut().wait_ends.get_or_insert_with(end_of_wait);
        let mut has_waited = false;
        loop {
            let awaited = self.review(engine, !settings.dry_run && Instant::now() < until).await?;
            let has_more_to_remove = engine.decisions().to_remove().next().is_some();
            if awaited.is_empty() || has_more_to_remove {
                let had_awaited =
                    std::mem::replace(&mut self.forwarding.borrow_mut().awaited, awaited.len());
                return Ok(has_waited || awaited.len() < had_awaited);
            }
            self.wait_for_a_successor(engine, &awaited, until).await?;
            engine.survey().await?;
            has_waited = true;
        }
    }

    /// Decides anew which pools cannot move. Returns those whose successor is worth waiting for.
    async fn review(&self, engine: &mut Engine<'_>, may_wait: bool) -> Result<Vec<Rc<str>>, Halt> {
        for part in Pools::of(engine.last_seen(), self.kinds).iter().flat_map(Pool::parts) {
            engine.try_again(part, &[words::NO_SUCCESSOR, words::CANNOT_MOVE]);
        }
        let pools = self.pools(engine, &engine.decisions());
        let going: Vec<_> = pools.going().collect();
        self.give_up_on_unmovable(engine, &going).await?;
        let (snapshot, named) = (engine.last_seen(), self.named_queues(engine.last_seen()));
        // An idle pool waits too, if it has a LocalQueue to forward, such as a CronJob's.
        let awaited = going.iter().filter(|_| may_wait).filter_map(|pool| {
            let why = self.successor(snapshot, &pool.name).err().filter(|why| why.may_appear())?;
            let part = pool.parts().next()?.clone();
            (!self.entries_of(snapshot, pool, &named).is_empty())
                .then(|| (pool.name.clone(), (part, words::no_successor(why).into())))
        });
        let (names, reasons): (Vec<_>, Vec<_>) = awaited.unzip();
        engine.give_up(reasons);
        Ok(names)
    }

    async fn wait_for_a_successor(
        &self,
        engine: &mut Engine<'_>,
        pools: &[Rc<str>],
        until: Instant,
    ) -> Result<(), Halt> {
        let (mut backoff, mut waiting) = (Backoff::default(), Waiting::new());
        let queues = self.catalog.scopes(|kind| kind == self.kinds.cluster_queues);
        while Instant::now() < until
            && pools.iter().all(|old| self.successor(engine.last_seen(), old).is_err())
        {
            waiting.say(&format!("a successor of {}", text::some_of(pools, 2)), until);
            engine.pause(&mut backoff, until).await;
            engine.read(&queues).await?;
        }
        Ok(())
    }

    /// Returns whether it gave up on any pool.
    pub(in crate::kueue) async fn give_up_on_unmovable(
        &self,
        engine: &mut Engine<'_>,
        pools: &[&Pool],
    ) -> Result<bool, Halt> {
        let (cluster, snapshot) = (engine.context().cluster, engine.last_seen());
        let busy = || pools.iter().filter(|pool| pool.work().next().is_some());
        self.read_pods(cluster, &Vec::from_iter(pools.iter().flat_map(|pool| &pool.running)))
            .await?;
        let mut successors = busy().filter_map(|pool| self.successor(snapshot, &pool.name).ok());
        let is_choosy =
            successors.any(|one| namespace_selector(one).is_some_and(|one| !one.selects_all()));
        let namespaces =
            if is_choosy { read_namespaces(cluster).await? } else { Namespaces::new() };
        let unmovable = busy().filter_map(|pool| {
            Some((pool.parts().next()?.clone(), self.obstacle(snapshot, pool, &namespaces)?.into()))
        });
        let unmovable: Vec<_> = unmovable.collect();
        let is_any = !unmovable.is_empty();
        engine.give_up(unmovable);
        Ok(is_any)
    }

    pub(super) fn obstacle(
        &self,
        snapshot: &Snapshot,
        pool: &Pool,
        namespaces: &Namespaces,
    ) -> Option<Explanation> {
        let successor = match self.successor(snapshot, &pool.name) {
            Ok(successor) => successor,
            Err(why) => return Some(words::no_successor(why)),
        };
        let selector = namespace_selector(successor);
        let obstacle = |record: &Rc<Record>| {
            let workload = record.workload()?;
            let labels = record.key.namespace().and_then(|name| namespaces.get(name));
            let local_queue = snapshot.get(self.kinds.local_queues, &record.queue_key()?);
            let pods =
                if workload.reserved_in.is_some() { self.pods_of(record) } else { Vec::new() };
            if !pods.is_empty() && pods.iter().all(|pod| pod.is_leaving) {
                None
            } else if let Some(pod) =
                pods.iter().find(|pod| !pod.is_leaving && !pod.is_made_again())
            {
                Some(format!(
                    "runs Pod {}, which no ReplicaSet or StatefulSet would make again",
                    pod.name
                ))
            } else if !selector
                .as_ref()
                .is_some_and(|one| one.matches(labels.unwrap_or(&Labels::new())))
            {
                Some(format!("is in a namespace that {} does not admit", successor.key))
            } else if local_queue
                .and_then(|one| one.local_queue())
                .is_some_and(|one| one.stop_policy != StopPolicy::None)
            {
                Some(format!("is on the stopped LocalQueue {}", workload.local_queue))
            } else if workload.replaces.is_some() {
                Some("is of an elastic Job that has scaled up, which Kueue cannot start in another queue".to_owned())
            } else {
                workload.obstacle.as_deref().map(str::to_owned)
            }
        };
        pool.work().find_map(|record| Some(words::cannot_move(&record.key, &obstacle(record)?)))
    }

    /// What in a Workload's own spec ties it to the old version. Only `move` needs to know.
    pub(in crate::kueue) fn obstacle_in_spec(
        &self,
        json: &str,
    ) -> serde_json::Result<Option<Rc<str>>> {
        if self.settings.busy != Busy::Move {
            return Ok(None);
        }
        let workload: Value = serde_json::from_str(json)?;
        let pods = || items(&workload["spec"]["podSets"]).map(|set| &set["template"]["spec"]);
        let is_stale = |key: &&str| {
            self.plan.stale_node_labels.iter().any(|stale| stale.pattern.is_match(key))
        };
        if let Some(key) = pods().flat_map(required_node_labels).find(is_stale) {
            return Ok(Some(format!("selects nodes by the stale label {key}").into()));
        }
        let containers =
            pods().flat_map(|pod| items(&pod["containers"]).chain(items(&pod["initContainers"])));
        let mut resources = containers.flat_map(|one| {
            keys(&one["resources"]["requests"]).chain(keys(&one["resources"]["limits"]))
        });
        let patterns = || self.plan.drain_phases().flat_map(|phase| &phase.changed_resources);
        let changed = resources.find(|name| patterns().any(|pattern| pattern.is_match(name)));
        Ok(changed.map(|name| format!("requests {name}, whose meaning has changed").into()))
    }
}

/// `None` admits no namespace.
fn namespace_selector(queue: &Record) -> Option<Selector> {
    queue.cluster_queue()?.namespace_selector.clone()?.try_into().ok()
}

async fn read_namespaces(cluster: &Cluster) -> Result<Namespaces, Error> {
    let resource = Resource::built_in::<Namespace>();
    let labels = |namespace: Metadata| Some((namespace.name, namespace.labels));
    cluster.search_metadata(&resource, None, labels).await.map(Namespaces::from_iter)
}

/// The keys of a Pod's node selector, and those that its required node affinity needs to be set.
fn required_node_labels(pod: &Value) -> impl Iterator<Item = &str> {
    let required =
        &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let expressions =
        items(&required["nodeSelectorTerms"]).flat_map(|term| items(&term["matchExpressions"]));
    let positive =
        expressions.filter(|one| one["operator"] != "NotIn" && one["operator"] != "DoesNotExist");
    keys(&pod["nodeSelector"]).chain(positive.filter_map(|one| one["key"].as_str()))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flat_map(|map| map.keys()).map(String::as_str)
}
