//! The forwarding record: the removed LocalQueues that work still needs.
//!
//! It is written before they are deleted, so a later run can forward what a killed one could not.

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
    /// It was used when it was recorded, so `forward=used` covers it.
    pub used: bool,
    /// The run that recorded it meant to forward it, so it is kept even while no work names it.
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

    /// Reads the list twice, since `flatten` would keep all that it does not know in memory.
    fn from_json(json: &[u8]) -> Option<Self> {
        let keys: Vec<Key> = serde_json::from_slice(json).ok()?;
        let entries: Vec<RemovedQueue> = serde_json::from_slice(json).ok()?;
        // A namespace becomes a part of a request's path.
        let are_safe = keys.iter().all(|key| key.namespace().is_some_and(is_dns_name));
        are_safe.then(|| keys.into_iter().zip(entries).collect())
    }
}
