//! The backup: Secrets that hold the manifests of what a run deletes.
//!
//! A run saves each object before it deletes or patches it, and each orphan that is Terminating
//! already. The hook may create these Secrets, but cannot read them back. Their total size has a
//! limit, since a full etcd stops the cluster.
//!
//! # Format 3
//!
//! Each part is an immutable Secret, `upgrade-sweep-backup-<run>-<part>`, with the one key
//! `objects.v3.yaml.gz`. Each object is three lines: `---`, a comment with its [`Extras`] as JSON,
//! and its own JSON. An object that changed during the run is saved again in a later part. An
//! object of over 1 MiB when compressed fails the run.
//!
//! The seal is the Secret `upgrade-sweep-backup-<run>-seal`. Its key `seal.v3.json` has the SHA-256
//! of the `parts` in Base64, that of a last part whose save is `unconfirmed`, and in `wentAlong`
//! the counts of deleted children and contents. A killed run leaves no seal, so its last parts may
//! be missing unnoticed.
//!
//! # Formats 1 and 2
//!
//! The parts are ConfigMaps, and only the run's report tells which is the last. The key
//! `objects.yaml.gz` has a line of JSON after each `---`. Format 2 has the extras in
//! `extras.v2.jsonl.gz`, a line for each object. Format 1 has none.
//!
//! # Limits of a restore
//!
//! It keeps an index of the objects in memory, and about 16 MiB of their text at a time. It refuses
//! a part that unzips past 128 MiB, and an object that is larger than etcd holds. The index may
//! take 512 MiB, or eight times `SWEEP_MAX_BACKUP` if that is more. The index holds the values that
//! patches changed, so a run that patched hundreds of megabytes can need a higher setting.

mod archive;
mod extras;
mod manifest;
mod parts;
mod reading;
pub mod stored;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::SystemTime,
};

use base64::prelude::*;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{
    archive::Archive,
    extras::{Extras, managers, pickable},
    manifest::{manifest, strip},
    parts::weight,
    reading::SavedCopy,
};
use crate::{
    cluster,
    cluster::{Cluster, RetryWindow},
    model::{COMPONENT_LABEL, FieldChange, OWN_LABEL, Resource},
    output::text,
};

/// The label on a run's backup parts, seal and report.
pub const RUN_LABEL: &str = "upgrade-sweep/run";
const DATA_KEY: &str = "objects.v3.yaml.gz";
const SEAL_KEY: &str = "seal.v3.json";
/// In the name of each run whose backup is in Secrets, so that a ConfigMap cannot pose as a part.
const FORMAT_3_MARK: &str = "-v3-";
const PLAN_ANNOTATION: &str = "upgrade-sweep/plan";
/// How many parts the backup has at least, so that a missing part is noticed. Not in format 1.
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
    #[error("{0} is too large for a backup; save it by hand and set `backup: false` on its phase")]
    ObjectTooLarge(String),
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
    pub secrets: Vec<String>,
    /// Always empty. The field is part of the report's format.
    config_maps: [String; 0],
}

/// Lists the parts of a finished backup. Later releases must be able to read this.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Seal {
    /// The checksum of each part, in order.
    parts: Vec<String>,
    /// The checksum of a last part whose save got no reply. None of that part's objects was
    /// deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    unconfirmed: Option<String>,
    /// By kind, how many objects were deleted with an orphan and are not in the backup.
    #[serde(rename = "wentAlong")]
    pub also_deleted: BTreeMap<String, usize>,
}

pub struct Backup<'a> {
    cluster: &'a Cluster,
    /// The time and a random suffix, so that runs sort by time and never share a name.
    pub run: String,
    /// The name of the run's plan, for the list of backups.
    pub plan: String,
    /// The checksums of the saved parts.
    parts: Vec<String>,
    /// The checksum of the part that is being saved.
    unconfirmed: Option<String>,
    /// Manifests to save with the next objects, such as the Endpoints of a Service.
    pub companions: Vec<String>,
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
        let run = format!("{time}{FORMAT_3_MARK}{:08x}", fastrand::u32(..));
        Self {
            cluster,
            run,
            plan: String::new(),
            parts: Vec::new(),
            unconfirmed: None,
            companions: Vec::new(),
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

    /// Notes the run's own change to a saved object, so that the object is not saved again.
    pub fn note_change(&mut self, before: u64, after: u64) {
        self.saved.extend(self.has(before).then_some(after));
    }

    /// The backup's size with these manifests added. Fails if that is over the limit.
    pub fn check_size(&self, archive: &Archive, digests: &HashSet<u64>) -> Result<u64, Error> {
        self.measure(archive, digests).map(|(size, _)| size)
    }

    /// The backup's size with these manifests added, and its number of parts.
    fn measure(&self, archive: &Archive, digests: &HashSet<u64>) -> Result<(u64, usize), Error> {
        let mut size = self.saved_bytes + archive.dropped_bytes(digests);
        let mut count = self.parts.len();
        for part in
            parts::of(with_patches(archive, digests, &self.patches).chain(self.companions.clone()))
        {
            (size, count) = (size + part?.len() as u64, count + 1);
        }

        if size > self.limit {
            return Err(Error::OverLimit { size, limit: self.limit });
        }
        Ok((size, count))
    }

    /// `None` until a part has been saved.
    pub fn location(&self) -> Option<Location> {
        (!self.parts.is_empty()).then(|| Location {
            namespace: self.cluster.own_namespace().to_owned(),
            selector: format!("{RUN_LABEL}={}", self.run),
            secrets: (1..=self.parts.len()).map(|number| part_name(&self.run, number)).collect(),
            config_maps: [],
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
        let companions = std::mem::take(&mut self.companions);
        for part in parts::of(with_patches(archive, &digests, &self.patches).chain(companions)) {
            let (part, name) = (part?, part_name(run, self.parts.len() + 1));
            self.saved_bytes += part.len() as u64;
            self.unconfirmed = Some(checksum(&part));
            self.create(&name, "backup", &annotations, (DATA_KEY, part), window()).await?;
            self.parts.extend(self.unconfirmed.take());
        }

        let objects = text::count(digests.len(), "object");
        tracing::info!("backed up {objects} in {namespace}, labelled {RUN_LABEL}={run}");
        self.patches.retain(|digest, _| !digests.contains(digest));
        self.saved.extend(digests);
        Ok(())
    }

    /// Writes the seal, if there are any parts. Nothing may be saved afterwards.
    pub async fn seal(
        &self,
        also_deleted: BTreeMap<String, usize>,
        window: RetryWindow,
    ) -> Result<(), cluster::Error> {
        if self.parts.is_empty() {
            return Ok(());
        }
        let seal = serde_json::to_vec(&Seal {
            parts: self.parts.clone(),
            unconfirmed: self.unconfirmed.clone(),
            also_deleted,
        })
        .expect(IN_MEMORY);
        let annotations = json!({PLAN_ANNOTATION: self.plan});
        self.create(&seal_name(&self.run), "seal", &annotations, (SEAL_KEY, seal), window).await
    }

    async fn create(
        &self,
        name: &str,
        component: &str,
        annotations: &Value,
        (key, content): (&str, Vec<u8>),
        window: RetryWindow,
    ) -> Result<(), cluster::Error> {
        let labels =
            json!({OWN_LABEL.0: OWN_LABEL.1, COMPONENT_LABEL: component, RUN_LABEL: self.run});
        let secret = json!({
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "type": "upgrade-sweep/backup.v3",
            "data": {key: ByteString(content)},
            "immutable": true,
        });
        self.cluster.create_own(&Resource::built_in::<Secret>(), &secret, window).await
    }
}

fn part_name(run: &str, number: usize) -> String {
    format!("upgrade-sweep-backup-{run}-{number:03}")
}

fn seal_name(run: &str) -> String {
    format!("upgrade-sweep-backup-{run}-seal")
}

fn checksum(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(digest(&SHA256, bytes))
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
