//! The forwarding record: the removed LocalQueues that work still needs.
//!
//! The record is written before the deletes, so a later run can forward what a killed run could
//! not.

use std::{collections::BTreeMap, rc::Rc};

use serde::{Deserialize, Serialize};

use super::stored::RecordData;
use crate::{
    kueue::objects::Details,
    model::{Key, Uid, is_dns_name},
};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RemovedQueue {
    pub cluster_queue: Rc<str>,
    /// `None` if the ClusterQueue was gone already.
    pub cluster_queue_uid: Option<Uid>,
    /// The LocalQueue was in use when it was recorded, so `forward=used` covers it.
    pub used: bool,
    /// The recording run meant to forward it, so the entry is kept even while no work names it.
    pub wanted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Details>>,
}

pub type Entries = BTreeMap<Key, RemovedQueue>;

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    key: &'a Key,
    #[serde(flatten)]
    entry: &'a RemovedQueue,
}

impl RecordData for Entries {
    const COMPONENT: &str = "forwarding";
    const DATA_KEY: &str = "local-queues.v1.json.gz";

    fn to_json(&self) -> impl Serialize {
        Vec::from_iter(self.iter().map(|(key, entry)| Row { key, entry }))
    }

    /// Parses the list twice, since serde's `flatten` would keep every unknown field in memory.
    fn from_json(json: &[u8]) -> Option<Self> {
        let keys: Vec<Key> = serde_json::from_slice(json).ok()?;
        let entries: Vec<RemovedQueue> = serde_json::from_slice(json).ok()?;
        // A namespace becomes a part of a request's path.
        let are_safe = keys.iter().all(|key| key.namespace().is_some_and(is_dns_name));
        are_safe.then(|| keys.into_iter().zip(entries).collect())
    }
}
