//! The file that `snapshot` writes. Later releases must read it, and may only add fields to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
};

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    keys::KeysByName,
    scan::{ANY_KIND, scan},
};
use crate::{
    cluster::{Cluster, Error},
    model::{Metadata, ResourceName, shared},
};

const VERSION: &str = "upgrade-sweep/v1";
const KIND: &str = "Snapshot";

/// By namespace, which is "" for a cluster-scoped kind.
type NamesByNamespace = BTreeMap<Rc<str>, BTreeSet<Rc<str>>>;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotFile {
    api_version: String,
    kind: String,
    /// The resources that could not be read, and why. `*.<group>` is the rest of a group.
    pub unread: BTreeMap<String, String>,
    /// Every resource that was read, even if it had no object.
    objects: BTreeMap<String, NamesByNamespace>,
    /// For `nodes` and `namespaces`.
    pub(super) keys: BTreeMap<String, KeysByName>,
}

/// What tells a snapshot from another file, whatever its version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    api_version: String,
    kind: String,
    phases: Option<IgnoredAny>,
}

impl SnapshotFile {
    pub async fn take(cluster: &Cluster, concurrency: usize) -> Result<Self, Error> {
        let scanning = scan(cluster, concurrency, |listed, _, object, keys| {
            let (names, all_keys): &mut (NamesByNamespace, KeysByName) = listed;
            all_keys.extend(keys.map(|keys| (object.name.clone(), keys)));
            let namespace = shared(object.namespace.as_deref().unwrap_or_default());
            names.entry(namespace).or_default().insert(object.name);
        });
        let scan = scanning.await?;
        let unread = scan.unread.into_iter().map(|(name, why)| (name.to_string(), why)).collect();
        let (mut objects, mut keys) = (BTreeMap::new(), BTreeMap::new());
        for (resource, (names, own_keys)) in scan.kinds {
            objects.insert(resource.name.to_string(), names);
            if !own_keys.is_empty() {
                keys.insert(resource.name.to_string(), own_keys);
            }
        }
        Ok(Self { api_version: VERSION.to_owned(), kind: KIND.to_owned(), unread, objects, keys })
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

    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = std::fs::read(path).map_err(|error| error.to_string());
        let parsed = bytes.and_then(|bytes| Self::parse(&encoding_rs::UTF_8.decode(&bytes).0));
        parsed.map_err(|why| format!("{}: {why}", path.display()))
    }

    fn parse(json: &str) -> Result<Self, String> {
        const TAKE_ONE: &str = "take one with `upgrade-sweep snapshot`";
        if json.trim().is_empty() {
            return Err(format!("the file is empty, so it is no snapshot; {TAKE_ONE}"));
        }
        let header = match serde_json::from_str::<Header>(json) {
            Ok(header) => header,
            Err(error) if error.is_eof() => {
                return Err(format!(
                    "the snapshot is cut off at line {}; {TAKE_ONE}",
                    error.line()
                ));
            }
            Err(error) if error.is_data() => Header::default(),
            Err(error) => {
                return Err(format!("not a snapshot, which is JSON ({error}); {TAKE_ONE}"));
            }
        };
        let version = header.api_version;
        if version != VERSION && version.starts_with("upgrade-sweep/") && header.phases.is_none() {
            return Err(format!(
                "the snapshot's apiVersion is {version}, from a later release; this one reads \
                 {VERSION}. Use that release, or {TAKE_ONE}"
            ));
        }
        if version != VERSION || header.kind != KIND {
            return Err(format!(
                "not a snapshot, which has the apiVersion {VERSION} and the kind {KIND}; {TAKE_ONE}"
            ));
        }
        serde_json::from_str(json)
            .map_err(|error| format!("the snapshot is damaged ({error}); {TAKE_ONE}"))
    }

    pub(super) fn has(&self, resource: &ResourceName, object: &Metadata) -> bool {
        let namespace = object.namespace.as_deref().unwrap_or_default();
        let names = self.objects.get(&resource.to_string()).and_then(|all| all.get(namespace));
        names.is_some_and(|names| names.contains(&object.name))
    }

    /// Whether the cluster may have had objects of this resource that the snapshot does not name.
    pub(super) fn has_missed(&self, resource: &ResourceName) -> bool {
        let names =
            [resource.to_string(), ResourceName::new(ANY_KIND, &resource.group).to_string()];
        !self.objects.contains_key(&names[0])
            && names.iter().any(|name| self.unread.contains_key(name))
    }
}
