//! The forwarding record: a ConfigMap that lists the removed LocalQueues which work still needs.
//!
//! It is written before they are deleted, so a later run can forward what a killed one could not.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    rc::Rc,
    time::Duration,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    budget::{Backoff, RetryWindow},
    cluster::{self, Cause, Change, Target},
    config::plan::Propagation,
    engine::Context,
    model::{COMPONENT_LABEL, Key, OWN_LABEL, Resource, Uid, is_dns_name, kueue::Details},
};

/// The key names the format's version. Later releases must be able to read this one.
const DATA_KEY: &str = "local-queues.v1.json.gz";
/// Far more than a real record unzips to.
const MOST_JSON_BYTES: u64 = 128 << 20;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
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

pub type Entries = BTreeMap<Key, Entry>;

#[derive(Deserialize, Serialize)]
struct Stored {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    entry: Entry,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] cluster::Error),
    #[error(
        "ConfigMap {0} is no forwarding record that this release can read; delete it if it is damaged"
    )]
    Unreadable(Key),
    #[error("ConfigMap {0} changed under every write")]
    KeepsChanging(Key),
}

#[derive(Clone, Default)]
pub struct ForwardingRecord {
    pub entries: Entries,
    /// The ConfigMap's UID and resourceVersion, if it exists.
    stored_as: Option<(String, String)>,
}

impl ForwardingRecord {
    pub async fn read(context: Context<'_>) -> Result<Self, Error> {
        let key = key(context);
        let Some(found) = context.cluster.config_map(&key).await? else {
            return Ok(Self::default());
        };
        let data = found.binary_data.as_ref().and_then(|data| data.get(DATA_KEY));
        let entries = data.and_then(|data| decode(&data.0)).ok_or(Error::Unreadable(key))?;
        Ok(Self { entries, stored_as: found.metadata.uid.zip(found.metadata.resource_version) })
    }

    /// Writes until a read shows that `change` changes nothing more. That merges the changes of
    /// two runs at once. A record with no entry is deleted.
    pub async fn update(
        &mut self,
        context: Context<'_>,
        change: impl Fn(&mut Entries),
    ) -> Result<(), Error> {
        let window = context.budget.retry_window(context.settings.drain_timeout);
        let (mut backoff, mut last_error, mut is_first) = (Backoff::default(), None, true);
        loop {
            let mut wanted = self.entries.clone();
            change(&mut wanted);
            if wanted == self.entries {
                return Ok(());
            }
            if !std::mem::take(&mut is_first) {
                backoff.pause(Duration::ZERO, window.until).await;
                if window.is_over() {
                    return Err(
                        last_error.map_or(Error::KeepsChanging(key(context)), Error::Request)
                    );
                }
            }
            last_error = self.write(context, &wanted, window).await.err();
            if let Some(error) = last_error.take_if(|error| {
                !error.is_transient()
                    && !matches!(error.cause, Cause::Conflict | Cause::AlreadyExists)
            }) {
                return Err(error.into());
            }
            *self = Self::read(context).await?;
        }
    }

    async fn write(
        &self,
        context: Context<'_>,
        entries: &Entries,
        window: RetryWindow,
    ) -> Result<(), cluster::Error> {
        let (cluster, resource, key) =
            (context.cluster, &Resource::built_in::<ConfigMap>(), &key(context));
        let mut object = json!({"binaryData": {DATA_KEY: ByteString(encode(entries))}});
        let Some((uid, version)) = &self.stored_as else {
            let labels = json!({OWN_LABEL.0: OWN_LABEL.1, COMPONENT_LABEL: "forwarding"});
            let annotations = json!({"upgrade-sweep/plan": context.plan.name});
            object["metadata"] =
                json!({"name": key.name, "labels": labels, "annotations": annotations});
            return cluster.create(resource, cluster.own_namespace(), &object, window).await;
        };
        let change = if entries.is_empty() {
            Change::Delete(Propagation::Background)
        } else {
            Change::Patch(object)
        };
        cluster.write(Target { resource, key, uid, version }, change, window).await.map(drop)
    }
}

fn key(context: Context<'_>) -> Key {
    Key::new(Some(context.cluster.own_namespace()), &context.plan.forwarding_record())
}

fn encode(entries: &Entries) -> Vec<u8> {
    let stored = entries.clone().into_iter().map(|(key, entry)| Stored { key, entry });
    let json = serde_json::to_vec(&Vec::from_iter(stored)).expect("entries have string keys");
    let mut zipped = GzEncoder::new(Vec::new(), Compression::default());
    zipped.write_all(&json).and_then(|()| zipped.finish()).expect("writing to memory cannot fail")
}

fn decode(zipped: &[u8]) -> Option<Entries> {
    let mut json = Vec::new();
    GzDecoder::new(zipped).take(MOST_JSON_BYTES).read_to_end(&mut json).ok()?;
    let stored: Vec<Stored> = serde_json::from_slice(&json).ok()?;
    // A namespace becomes a part of a request's path.
    let entry = |Stored { key, entry }| is_dns_name(key.namespace()?).then_some((key, entry));
    stored.into_iter().map(entry).collect()
}
