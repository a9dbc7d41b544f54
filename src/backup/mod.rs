//! The backup: ConfigMaps that hold the manifests of what a run deletes.

mod archive;
mod manifest;
mod parts;

use std::{
    collections::{HashMap, HashSet},
    time::SystemTime,
};

use k8s_openapi::ByteString;
use serde::Serialize;
use serde_json::json;

pub use self::{archive::Archive, manifest::manifest};
use crate::{
    budget::RetryWindow,
    cluster::{self, Cluster},
    model::{COMPONENT_LABEL, FieldChange, OWN_LABEL},
    text,
};

/// Only a backup's parts may carry it, because the restore applies whatever has it.
const RUN_LABEL: &str = "upgrade-sweep/run";
const DATA_KEY: &str = "objects.yaml.gz";
const IN_MEMORY: &str = "writing to memory, and reading it back, cannot fail";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] cluster::Error),
    #[error(
        "one object is too large for a ConfigMap even when compressed; \
         save it by hand and set `backup: false` on its phase"
    )]
    ObjectTooLarge,
    #[error(
        "it would take {}, and SWEEP_MAX_BACKUP is {}; raise that if etcd has the room, remove \
         fewer objects in one run, or save them by hand and set `backup: false` on their phase",
        text::bytes(*size), text::bytes(*limit)
    )]
    OverLimit { size: u64, limit: u64 },
}

/// Where a run's backup is, as the report gives it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Location {
    pub namespace: String,
    pub selector: String,
    pub config_maps: Vec<String>,
}

pub struct Backup<'a> {
    cluster: &'a Cluster,
    /// The time and a random suffix, so that runs sort by time and never share a name.
    pub run: String,
    config_maps: Vec<String>,
    saved: HashSet<u64>,
    patches: HashMap<u64, Vec<FieldChange>>,
    pub saved_bytes: u64,
    limit: u64,
}

impl<'a> Backup<'a> {
    pub fn new(cluster: &'a Cluster, limit: u64) -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let time = time.replace(['-', ':', 'Z'], "").replace('T', "-");
        let run = format!("{time}-{:08x}", fastrand::u32(..));
        Self {
            cluster,
            run,
            config_maps: Vec::new(),
            saved: HashSet::new(),
            patches: HashMap::new(),
            saved_bytes: 0,
            limit,
        }
    }

    pub fn has(&self, digest: u64) -> bool {
        self.saved.contains(&digest)
    }

    /// Notes what a patch is about to change. The object then needs to be saved, even if it has been.
    pub fn note_patch(&mut self, digest: u64, changes: Vec<FieldChange>) {
        self.saved.remove(&digest);
        self.patches.insert(digest, changes);
    }

    /// For an object that the run has saved and then changed itself.
    pub fn note_change(&mut self, before: u64, after: u64) {
        self.saved.extend(self.has(before).then_some(after));
    }

    /// The size that the backup would have with these manifests too, if it can hold them.
    pub fn check_size(&self, archive: &Archive, digests: &HashSet<u64>) -> Result<u64, Error> {
        let mut size = self.saved_bytes + archive.dropped_bytes(digests);
        for part in parts::of(archive.manifests(digests)) {
            if part.len() > parts::MOST_BYTES {
                return Err(Error::ObjectTooLarge);
            }
            size += part.len() as u64;
        }
        if size > self.limit { Err(Error::OverLimit { size, limit: self.limit }) } else { Ok(size) }
    }

    /// `None` until a part has been saved.
    pub fn location(&self) -> Option<Location> {
        (!self.config_maps.is_empty()).then(|| Location {
            namespace: self.cluster.own_namespace().to_owned(),
            selector: format!("{RUN_LABEL}={}", self.run),
            config_maps: self.config_maps.clone(),
        })
    }

    pub async fn save(
        &mut self,
        archive: &Archive,
        digests: HashSet<u64>,
        window: impl Fn() -> RetryWindow,
    ) -> Result<(), Error> {
        let (namespace, run) = (self.cluster.own_namespace(), &self.run);
        self.check_size(archive, &digests)?;
        for part in parts::of(archive.manifests(&digests)) {
            self.saved_bytes += part.len() as u64;
            let name = format!("upgrade-sweep-backup-{run}-{:03}", self.config_maps.len() + 1);
            let labels =
                json!({OWN_LABEL.0: OWN_LABEL.1, COMPONENT_LABEL: "backup", RUN_LABEL: run});
            let config_map = json!({
                "metadata": {"name": name, "labels": labels},
                "binaryData": {DATA_KEY: ByteString(part)},
                "immutable": true,
            });
            self.cluster.create_own_config_map(&config_map, window()).await?;
            self.config_maps.push(name);
        }
        let objects = text::count(digests.len(), "object");
        tracing::info!("backed up {objects} in {namespace}, labelled {RUN_LABEL}={run}");
        self.saved.extend(digests);
        Ok(())
    }
}
