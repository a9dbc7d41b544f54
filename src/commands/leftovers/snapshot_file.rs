//! The file that `snapshot` writes. Later releases must read it, and may only add fields to it.
//!
//! It names every object that can be listed and deleted. Of Nodes and Namespaces it also has the
//! finalizers, the keys of labels, annotations and taints, the cordons, and a short hash of each
//! label's value.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
};

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    marks::{ByName, Keys, Marked},
    scan::{ANY_KIND, scan},
};
use crate::{
    cluster::{Cluster, Error},
    model::{Key, Metadata, ResourceName, shared},
};

const VERSION: &str = "upgrade-sweep/v1";
const KIND: &str = "Snapshot";
const TAKE_ONE: &str = "take one with `upgrade-sweep snapshot`";

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("the file is not valid {0}; save it as UTF-8")]
    NotText(&'static str),
    #[error("the file is empty, so it is no snapshot; {TAKE_ONE}")]
    Empty,
    #[error("the snapshot is cut off at line {0}; {TAKE_ONE}")]
    CutOff(usize),
    #[error("not a snapshot, which is JSON ({0}); {TAKE_ONE}")]
    NotJson(serde_json::Error),
    #[error(
        "the snapshot's apiVersion is {0}, from a later release; this one reads {VERSION}. Use that release, or {TAKE_ONE}"
    )]
    Later(String),
    #[error("not a snapshot, which has the apiVersion {VERSION} and the kind {KIND}; {TAKE_ONE}")]
    OtherFile,
    #[error("the snapshot is damaged ({0}); {TAKE_ONE}")]
    Damaged(serde_json::Error),
}

/// By namespace, which is "" for a cluster-scoped kind.
type NamesByNamespace = BTreeMap<Rc<str>, BTreeSet<Rc<str>>>;

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotFile {
    api_version: String,
    kind: String,
    /// The resources that could not be read, and why. `*.<group>` is the rest of a group.
    pub unread: BTreeMap<String, String>,
    /// Every resource that was read, even if it had no object.
    objects: BTreeMap<String, NamesByNamespace>,
    /// For `nodes` and `namespaces`.
    pub(super) keys: BTreeMap<String, ByName<Keys>>,
    /// For `nodes` and `namespaces`, by object and label. This and `cordoned` are optional in the
    /// file.
    label_digests: Option<BTreeMap<String, ByName<ByName<Rc<str>>>>>,
    /// The names of Nodes.
    cordoned: Option<BTreeSet<Rc<str>>>,
}

/// The part that identifies a file as a snapshot, in any version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    api_version: String,
    kind: String,
    phases: Option<IgnoredAny>,
}

impl SnapshotFile {
    pub async fn take(cluster: &Cluster, concurrency: usize) -> Result<Self, Error> {
        let scanning = scan(cluster, concurrency, |listed, _, object, marked| {
            let (names, all_marked): &mut (NamesByNamespace, ByName<Marked>) = listed;
            all_marked.extend(marked.map(|marked| (object.name.clone(), marked)));
            let namespace = shared(object.namespace.as_deref().unwrap_or_default());
            names.entry(namespace).or_default().insert(object.name);
        });
        let scan = scanning.await?;
        let mut file = Self {
            api_version: VERSION.to_owned(),
            kind: KIND.to_owned(),
            unread: scan.unread.into_iter().map(|(name, why)| (name.to_string(), why)).collect(),
            ..Self::default()
        };
        let (digests, cordoned) =
            (file.label_digests.get_or_insert_default(), file.cordoned.get_or_insert_default());
        for (resource, (names, marked)) in scan.kinds {
            let resource = resource.name.to_string();
            file.objects.insert(resource.clone(), names);
            for (name, object) in marked {
                file.keys.entry(resource.clone()).or_default().insert(name.clone(), object.keys());
                digests
                    .entry(resource.clone())
                    .or_default()
                    .insert(name.clone(), object.label_digests());
                cordoned.extend(object.is_cordoned.then_some(name));
            }
        }
        Ok(file)
    }

    /// In ASCII, since a shell that changed the encoding of a name would make it a leftover.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string_pretty(self).expect("every key is text");
        let mut ascii = String::with_capacity(json.len() + 1);
        for unit in json.encode_utf16() {
            match unit {
                ..0x7f => ascii.push(char::from(unit as u8)),
                _ => ascii += &format!("\\u{unit:04x}"),
            }
        }
        ascii + "\n"
    }

    pub fn read(path: &Path) -> Result<Self, SnapshotError> {
        match encoding_rs::UTF_8.decode(&std::fs::read(path)?) {
            // A damaged name would make a leftover of its object.
            (_, encoding, true) => Err(SnapshotError::NotText(encoding.name())),
            (json, ..) => Self::parse(&json),
        }
    }

    fn parse(json: &str) -> Result<Self, SnapshotError> {
        let header = match serde_json::from_str::<Header>(json) {
            Ok(header) => header,
            Err(_) if json.trim().is_empty() => return Err(SnapshotError::Empty),
            Err(error) if error.is_eof() => return Err(SnapshotError::CutOff(error.line())),
            Err(error) if error.is_data() => Header::default(),
            Err(error) => return Err(SnapshotError::NotJson(error)),
        };
        let version = header.api_version;
        if version != VERSION && version.starts_with("upgrade-sweep/") && header.phases.is_none() {
            return Err(SnapshotError::Later(version));
        }
        if version != VERSION || header.kind != KIND {
            return Err(SnapshotError::OtherFile);
        }
        serde_json::from_str(json).map_err(SnapshotError::Damaged)
    }

    pub(super) fn has(&self, resource: &ResourceName, object: &Metadata) -> bool {
        let namespace = object.namespace.as_deref().unwrap_or_default();
        let names = self.objects.get(&resource.to_string()).and_then(|all| all.get(namespace));
        names.is_some_and(|names| names.contains(&object.name))
    }

    /// Every object, by its resource.
    pub(super) fn objects(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = Key>)> {
        self.objects.iter().map(|(resource, by_namespace)| {
            let keys = by_namespace.iter().flat_map(|(namespace, names)| {
                let namespace = Some(namespace.clone()).filter(|name| !name.is_empty());
                names
                    .iter()
                    .map(move |name| Key { namespace: namespace.clone(), name: name.clone() })
            });
            (&**resource, keys)
        })
    }

    pub(super) fn has_values(&self) -> bool {
        self.label_digests.is_some()
    }

    pub(super) fn label_digest(
        &self,
        resource: &ResourceName,
        name: &str,
        label: &str,
    ) -> Option<&Rc<str>> {
        self.label_digests.as_ref()?.get(&resource.to_string())?.get(name)?.get(label)
    }

    /// `None` if the snapshot does not say.
    pub(super) fn was_cordoned(&self, resource: &ResourceName, name: &str) -> Option<bool> {
        Some(self.cordoned.as_ref().filter(|_| resource.is("nodes", ""))?.contains(name))
    }

    /// Whether the cluster may have had objects of this resource that the snapshot does not name.
    pub(super) fn has_missed(&self, resource: &ResourceName) -> bool {
        let names =
            [resource.to_string(), ResourceName::new(ANY_KIND, &resource.group).to_string()];
        !self.objects.contains_key(&names[0])
            && names.iter().any(|name| self.unread.contains_key(name))
    }
}
