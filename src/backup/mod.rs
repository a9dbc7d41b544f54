//! The backup: ConfigMaps that hold the manifests of what a run deletes.

mod archive;
mod extras;
mod manifest;
mod parts;
pub mod stored;

use std::{
    collections::{HashMap, HashSet},
    time::SystemTime,
};

use k8s_openapi::ByteString;
use serde::Serialize;
use serde_json::json;

pub use self::{
    archive::Archive,
    extras::{Extras, managers},
    manifest::{manifest, strip},
};
use crate::{
    budget::RetryWindow,
    cluster::{self, Cluster},
    model::{COMPONENT_LABEL, FieldChange, OWN_LABEL},
    text,
};

/// Only a backup's parts may carry it, because the restore applies whatever has it.
const RUN_LABEL: &str = "upgrade-sweep/run";
const DATA_KEY: &str = "objects.yaml.gz";
/// The key that format 2 adds.
const EXTRAS_KEY: &str = "extras.v2.jsonl.gz";
const PLAN_ANNOTATION: &str = "upgrade-sweep/plan";
/// Since format 2: how many parts the backup has at least, so that a missing one is noticed.
const PARTS_ANNOTATION: &str = "upgrade-sweep/parts";
const IN_MEMORY: &str = "writing to memory, and reading it back, cannot fail";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(cluster::Error),
    #[error(
        "{0}. The plan would delete that webhook. Delete its configuration with kubectl, or set \
         SWEEP_BACKUP=false (the chart's backup), and run again"
    )]
    DeadWebhook(cluster::Error),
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
    /// The name of the run's plan, for the list of backups.
    pub plan: String,
    config_maps: Vec<String>,
    saved: HashSet<u64>,
    patches: HashMap<u64, Vec<FieldChange>>,
    pub saved_bytes: u64,
    limit: u64,
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error.cause {
            cluster::Cause::DeadWebhook => Self::DeadWebhook(error),
            _ => Self::Request(error),
        }
    }
}

impl<'a> Backup<'a> {
    pub fn new(cluster: &'a Cluster, limit: u64) -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let time = time.replace(['-', ':', 'Z'], "").replace('T', "-");
        let run = format!("{time}-{:08x}", fastrand::u32(..));
        Self {
            cluster,
            run,
            plan: String::new(),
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
        self.measure(archive, digests).map(|(size, _)| size)
    }

    /// That size, and the number of parts.
    fn measure(&self, archive: &Archive, digests: &HashSet<u64>) -> Result<(u64, usize), Error> {
        let mut size = self.saved_bytes + archive.dropped_bytes(digests);
        let mut count = self.config_maps.len();
        for part in parts::of(with_patches(archive, digests, &self.patches)) {
            if part.bytes() > parts::MOST_BYTES {
                return Err(Error::ObjectTooLarge);
            }
            (size, count) = (size + part.bytes() as u64, count + 1);
        }
        if size > self.limit {
            return Err(Error::OverLimit { size, limit: self.limit });
        }
        Ok((size, count))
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
        let (_, count) = self.measure(archive, &digests)?;
        let annotations = json!({PLAN_ANNOTATION: self.plan, PARTS_ANNOTATION: count.to_string()});
        for part in parts::of(with_patches(archive, &digests, &self.patches)) {
            self.saved_bytes += part.bytes() as u64;
            let name = part_name(run, self.config_maps.len() + 1);
            let labels =
                json!({OWN_LABEL.0: OWN_LABEL.1, COMPONENT_LABEL: "backup", RUN_LABEL: run});
            let config_map = json!({
                "metadata": {"name": name, "labels": labels, "annotations": annotations},
                "binaryData": {DATA_KEY: ByteString(part.objects), EXTRAS_KEY: ByteString(part.extras)},
                "immutable": true,
            });
            self.cluster.create_own_config_map(&config_map, window()).await?;
            self.config_maps.push(name);
        }
        let objects = text::count(digests.len(), "object");
        tracing::info!("backed up {objects} in {namespace}, labelled {RUN_LABEL}={run}");
        self.patches.retain(|digest, _| !digests.contains(digest));
        self.saved.extend(digests);
        Ok(())
    }
}

fn part_name(run: &str, number: usize) -> String {
    format!("upgrade-sweep-backup-{run}-{number:03}")
}

fn with_patches(
    archive: &Archive,
    digests: &HashSet<u64>,
    patches: &HashMap<u64, Vec<FieldChange>>,
) -> impl Iterator<Item = String> {
    archive.manifests(digests).map(|(digest, manifest)| match patches.get(&digest) {
        Some(changes) => manifest::with_patch(&manifest, changes),
        None => manifest,
    })
}
