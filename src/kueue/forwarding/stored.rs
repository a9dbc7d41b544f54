//! A record that runs keep for each other: gzipped JSON in a ConfigMap, one for each plan.
//!
//! The ConfigMap is beside the backup. Its name ends in the first ten hex digits of the SHA-256 of
//! the plan's name.

use std::{
    io::{Read, Write},
    time::Duration,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use serde::Serialize;
use serde_json::json;

use crate::{
    cluster,
    cluster::{Backoff, Cause, Change, RetryWindow, Target},
    config::plan::Propagation,
    engine::Context,
    model::{COMPONENT_LABEL, Key, OWN_LABEL, Resource},
};

/// More than the entries of a full ConfigMap unzip to.
const MOST_JSON_BYTES: u64 = 80 << 20;

pub trait RecordData: Clone + Default + PartialEq {
    /// In the ConfigMap's name and label.
    const COMPONENT: &str;
    /// The key names the format's version. Later releases must be able to read this version.
    const DATA_KEY: &str;

    fn to_json(&self) -> impl Serialize;

    fn from_json(json: &[u8]) -> Option<Self>;
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error(transparent)]
    Request(#[from] cluster::Error),
    #[error(
        "ConfigMap {0} is no {1} record that this release can read; delete it if it is damaged"
    )]
    Unreadable(Key, &'static str),
    #[error("ConfigMap {0} unzips to more than 80 MiB, which no record does; delete it")]
    TooLarge(Key),
    #[error("ConfigMap {0} changed under every write")]
    KeepsChanging(Key),
}

#[derive(Default)]
pub struct Stored<T> {
    pub entries: T,
    /// The ConfigMap's UID and resourceVersion, if it exists.
    stored_as: Option<(String, String)>,
}

impl<T: RecordData> Stored<T> {
    pub async fn read(context: Context<'_>) -> Result<Self, RecordError> {
        let key = Self::key(context);
        let Some(found) = context.cluster.config_map(&key).await? else {
            return Ok(Self::default());
        };
        let data = found.binary_data.as_ref().and_then(|data| data.get(T::DATA_KEY));
        let mut json = Vec::new();
        let unzipped = data.and_then(|data| {
            GzDecoder::new(&*data.0).take(MOST_JSON_BYTES).read_to_end(&mut json).ok()
        });
        if json.len() as u64 == MOST_JSON_BYTES {
            return Err(RecordError::TooLarge(key));
        }
        let entries = unzipped.and_then(|_| T::from_json(&json));
        let entries = entries.ok_or(RecordError::Unreadable(key, T::COMPONENT))?;
        Ok(Self { entries, stored_as: found.metadata.uid.zip(found.metadata.resource_version) })
    }

    /// Writes until a read shows that `change` changes nothing more. That merges the changes of
    /// two runs at once. A record with no entry is deleted.
    pub async fn update(
        &mut self,
        context: Context<'_>,
        change: impl Fn(&mut T),
    ) -> Result<(), RecordError> {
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
                    return Err(last_error.map_or(
                        RecordError::KeepsChanging(Self::key(context)),
                        RecordError::Request,
                    ));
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
        entries: &T,
        window: RetryWindow,
    ) -> Result<(), cluster::Error> {
        let (cluster, resource, key) =
            (context.cluster, &Resource::built_in::<ConfigMap>(), &Self::key(context));
        let mut object = json!({"binaryData": {T::DATA_KEY: ByteString(encode(entries))}});
        let Some((uid, version)) = &self.stored_as else {
            let labels = json!({OWN_LABEL.0: OWN_LABEL.1, COMPONENT_LABEL: T::COMPONENT});
            let annotations = json!({"upgrade-sweep/plan": context.plan.name});
            object["metadata"] =
                json!({"name": key.name, "labels": labels, "annotations": annotations});
            return cluster.create(resource, cluster.own_namespace(), &object, window).await;
        };
        let change = if *entries == T::default() {
            Change::Delete(Propagation::Background)
        } else {
            Change::Patch(object)
        };
        cluster.write(Target { resource, key, uid, version }, change, window).await.map(drop)
    }

    fn key(context: Context<'_>) -> Key {
        Key::new(Some(context.cluster.own_namespace()), &context.plan.record_name(T::COMPONENT))
    }
}

fn encode(entries: &impl RecordData) -> Vec<u8> {
    let json = serde_json::to_vec(&entries.to_json()).expect("entries have string keys");
    let mut zipped = GzEncoder::new(Vec::new(), Compression::default());
    zipped.write_all(&json).and_then(|()| zipped.finish()).expect("writing to memory cannot fail")
}
