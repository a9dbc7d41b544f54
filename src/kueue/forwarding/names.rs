//! The record of names: what each removed pool called its LocalQueues, and which successor it got.
//!
//! Work can name such a LocalQueue long after the upgrade, as the next Job of a CronJob does.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde::{Deserialize, Serialize};

use super::stored::RecordData;
use crate::{
    kueue::{
        objects::KueueKind,
        pools::{Pool, Queues, successor},
    },
    model::{Key, Uid},
};

/// By the name of the ClusterQueue.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct PoolNames(BTreeMap<Rc<str>, OwnedNames>);

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnedNames {
    cluster_queue_uid: Uid,
    local_queues: BTreeSet<Rc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    successor: Option<Rc<str>>,
}

impl RecordData for PoolNames {
    const COMPONENT: &str = "names";
    const DATA_KEY: &str = "pools.v1.json.gz";

    fn to_json(&self) -> impl Serialize {
        self
    }

    fn from_json(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }
}

impl PoolNames {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, pool: &Pool) {
        let Some(queue) = &pool.queue else { return };
        let owned = pool.local_queues.iter().filter(|record| {
            record
                .local_queue()
                .is_some_and(|own| !own.details.as_ref().is_some_and(|all| all.hand_made))
        });
        let new = || OwnedNames {
            cluster_queue_uid: queue.uid.clone(),
            local_queues: BTreeSet::new(),
            successor: None,
        };
        let known = self.0.entry(pool.name.clone()).or_insert_with(new);
        known.cluster_queue_uid = queue.uid.clone();
        known.local_queues.extend(owned.map(|local_queue| local_queue.key.name.clone()));
    }

    /// Notes the successor of each pool that has one now.
    pub fn note_successors(&mut self, queues: Queues<'_>) {
        for (pool, known) in &mut self.0 {
            if let Ok(queue) = successor(queues, pool) {
                known.successor = Some(queue.key.name.clone());
            }
        }
    }

    /// Each old ClusterQueue that has had a successor, with its successor.
    pub fn successors(&self) -> impl Iterator<Item = (Rc<str>, Rc<str>)> {
        self.0.iter().filter_map(|(pool, known)| Some((pool.clone(), known.successor.clone()?)))
    }

    /// If this LocalQueue is missing: the deleted ClusterQueue that had LocalQueues of that name.
    pub fn pool_of(&self, queues: Queues<'_>, local_queue: &Key) -> Option<&Rc<str>> {
        let is_deleted = |pool: &str| {
            queues.named(KueueKind::ClusterQueue, pool).is_none_or(|queue| queue.is_terminating)
        };
        let mut pools =
            self.0.iter().filter(|(_, owned)| owned.local_queues.contains(&local_queue.name));
        let (pool, _) = pools.find(|(pool, _)| is_deleted(pool))?;
        queues.local_queue(local_queue).is_none().then_some(pool)
    }

    /// The pools whose ClusterQueue has been made again.
    pub fn restored(&self, queues: Queues<'_>) -> Vec<Rc<str>> {
        let restored = self.0.iter().filter(|(pool, known)| {
            queues
                .named(KueueKind::ClusterQueue, pool)
                .is_some_and(|queue| queue.uid != known.cluster_queue_uid)
        });
        restored.map(|(pool, _)| pool.clone()).collect()
    }

    pub fn forget(&mut self, pools: &[Rc<str>]) {
        self.0.retain(|pool, _| !pools.contains(pool));
    }
}
