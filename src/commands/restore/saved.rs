//! From the copies in a backup to each object as it was before the run.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{fields, generated};
use crate::{
    backup,
    backup::{Extras, SavedCopy},
    kueue,
    model::{Key, TypeName, is_dns_name, json, shared},
};

pub struct Saved {
    pub type_name: TypeName,
    pub key: Key,
    /// As text, which takes a tenth of the memory. In a large backup, only the current slice is
    /// loaded.
    pub json: Option<Box<str>>,
    pub bytes: usize,
    /// The index of the part that has the object's last copy, and that copy's index in the part.
    pub source: (usize, usize),
    /// Includes the patches of all copies. In format 1 there is no UID.
    pub extras: Extras,
    /// The queue that the object points at, which must be restored first.
    pub queue: Option<Key>,
}

impl Saved {
    /// The object to create, without its owners.
    pub fn object(&self) -> Value {
        serde_json::from_str(self.json.as_ref().expect("it is loaded"))
            .expect("it was written as JSON")
    }

    /// Makes the object from its last copy, which has been read again.
    pub fn load(&mut self, mut object: Value) {
        backup::strip(&mut object, true);
        fields::revert(&mut object, &self.extras.patch);
        json::remove(&mut object, "/metadata/ownerReferences");
        generated::remove_from(&mut object);
        self.json = Some(object.to_string().into());
    }

    /// A queue's object depends on its earlier copies too, so it stays loaded.
    pub fn unload(&mut self) {
        self.json.take_if(|_| !kueue::restore::is_queue(&self.type_name));
    }

    pub fn is_format_1(&self) -> bool {
        self.extras.uid.is_empty()
    }

    pub fn is_about_namespace(&self, namespace: &str) -> bool {
        self.key.namespace() == Some(namespace)
            || (self.type_name.is("", "Namespace") && *self.key.name == *namespace)
    }
}

impl fmt::Display for Saved {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.type_name.kind, self.key)
    }
}

/// Merges the copies of each object as they are read.
#[derive(Default)]
pub struct Copies {
    objects: Vec<Saved>,
    places: BTreeMap<(TypeName, Key), usize>,
    loaded_bytes: usize,
    /// The approximate memory use, without the objects that can be read again.
    pub weight: usize,
}

/// Past this much text, objects are read again when their turn comes.
pub const MOST_LOADED_BYTES: usize = 16 << 20;
const WEIGHT_OF_AN_ENTRY: usize = 700;

impl Copies {
    pub fn add(
        &mut self,
        source: (usize, usize),
        SavedCopy { mut object, extras }: SavedCopy,
    ) -> Result<(), String> {
        let (type_name, key) = identify(&object)?;
        // Format 1 does not say what was automatic, and most such fields are.
        let unknown = || Extras {
            uid: String::new(),
            automatic: Extras::of(&object).automatic,
            ..Extras::default()
        };
        let mut extras = extras.unwrap_or_else(unknown);
        backup::strip(&mut object, true);
        extras.patch = fields::split_by_key(extras.patch, &object);
        self.weight += WEIGHT_OF_AN_ENTRY + key.name.len() + weight_of(&extras);

        let name = (type_name.clone(), key.clone());
        let place = *self.places.entry(name).or_insert(self.objects.len());
        let earlier =
            self.objects.get_mut(place).filter(|earlier| earlier.extras.uid == extras.uid);
        if extras.terminating && kueue::restore::is_queue(&type_name) {
            kueue::restore::undo_drain(&mut object, earlier.as_deref().map(Saved::object));
        }
        if let Some(Extras { patch, managed_fields, owners, .. }) =
            earlier.map(|earlier| std::mem::take(&mut earlier.extras))
        {
            extras.patch.splice(..0, patch);
            // Since the first copy, the run's patch has taken fields from Helm and its deletes may
            // have removed owners.
            extras.managed_fields = managed_fields;
            if extras.owners.is_empty() {
                extras.owners = owners;
            }
        }
        if !extras.patch.is_empty() {
            let owners = (!extras.owners.is_empty()).then(|| json!(extras.owners));
            json::set(&mut object, &["metadata", "ownerReferences"], owners);
            fields::revert(&mut object, &extras.patch);
            let owners = &object["metadata"]["ownerReferences"];
            extras.owners = Deserialize::deserialize(owners).unwrap_or_default();
            json::remove(&mut object, "/metadata/ownerReferences");
        }
        generated::remove_from(&mut object);

        let queue = kueue::restore::queue_of(&type_name, &object);

        let json = object.to_string();
        let (bytes, json) = (json.len(), Some(json.into()));
        let mut saved = Saved { type_name, key, json, bytes, source, extras, queue };
        self.loaded_bytes += bytes;
        if self.loaded_bytes > MOST_LOADED_BYTES {
            saved.unload();
            self.weight += saved.json.as_ref().map_or(0, |json| json.len());
        }

        match self.objects.get_mut(place) {
            Some(earlier) => *earlier = saved,
            None => self.objects.push(saved),
        }
        Ok(())
    }

    pub fn into_objects(self) -> impl Iterator<Item = Saved> {
        self.objects.into_iter()
    }
}

/// Only the patches and the managers are kept as trees. The rest takes about as much as its text.
fn weight_of(extras: &Extras) -> usize {
    let text = |json: serde_json::Result<Vec<u8>>| json.expect("they have string keys");
    let values = extras.patch.iter().flat_map(|change| change.before.iter().chain(&change.after));
    let trees = values
        .chain(&extras.managed_fields)
        .map(|tree| backup::weight(&text(serde_json::to_vec(tree))));
    2 * text(serde_json::to_vec(extras)).len() + trees.sum::<usize>()
}

/// The version and the namespace become parts of a request's path, so they are checked.
fn identify(object: &Value) -> Result<(TypeName, Key), String> {
    let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str);
    let (Some(api_version), Some(kind), Some(name)) =
        (text("/apiVersion"), text("/kind"), text("/metadata/name"))
    else {
        return Err("it lacks an apiVersion, a kind or a name".to_owned());
    };
    let namespace = text("/metadata/namespace");
    if !is_api_version(api_version) || !namespace.is_none_or(is_dns_name) {
        return Err("its apiVersion or its namespace is not valid".to_owned());
    }
    Ok((
        TypeName::new(api_version, kind),
        Key { namespace: namespace.map(shared), name: shared(name) },
    ))
}

pub fn is_api_version(text: &str) -> bool {
    text.splitn(2, '/').all(is_dns_name)
}
