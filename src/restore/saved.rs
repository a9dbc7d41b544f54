//! From the copies in a backup to each object as it was before the run.

use std::{collections::BTreeMap, fmt, rc::Rc};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{fields, generated, queues};
use crate::{
    backup::{self, Extras, stored::SavedCopy},
    model::{Key, is_dns_name, shared},
};

/// A manifest's `apiVersion` and `kind`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TypeName {
    pub api_version: Rc<str>,
    pub kind: Rc<str>,
}

impl TypeName {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: shared(api_version), kind: shared(kind) }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        *self.kind == *kind && self.api_version.split_once('/').unwrap_or_default().0 == group
    }
}

pub struct Saved {
    pub type_name: TypeName,
    pub key: Key,
    /// As text, which takes a tenth of the memory.
    json: Box<str>,
    /// With the patches of all its copies. In format 1 it has no UID.
    pub extras: Extras,
    /// For a LocalQueue, its ClusterQueue.
    pub cluster_queue: Option<Key>,
}

impl Saved {
    /// The object to create, without its owners.
    pub fn object(&self) -> Value {
        serde_json::from_str(&self.json).expect("it was written as JSON")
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
}

impl Copies {
    pub fn add(&mut self, SavedCopy { mut object, extras }: SavedCopy) -> Result<(), String> {
        let (type_name, key) = identify(&object)?;
        // Format 1 does not say what was automatic, and most such fields are.
        let unknown = || Extras {
            uid: String::new(),
            automatic: Extras::of(&object).automatic,
            ..Extras::default()
        };
        let mut extras = extras.unwrap_or_else(unknown);
        backup::strip(&mut object);
        extras.patch = fields::spell_out(extras.patch, &object);

        let name = (type_name.clone(), key.clone());
        let place = *self.places.entry(name).or_insert(self.objects.len());
        let earlier =
            self.objects.get_mut(place).filter(|earlier| earlier.extras.uid == extras.uid);
        if extras.terminating && type_name.is(queues::GROUP, "ClusterQueue") {
            queues::undo_drain(&mut object, earlier.as_deref().map(Saved::object));
        }
        if let Some(Extras { patch, managed_fields, owners, .. }) =
            earlier.map(|earlier| std::mem::take(&mut earlier.extras))
        {
            extras.patch.splice(..0, patch);
            // The run's patch has since taken fields from Helm, and its deletes may have taken owners.
            extras.managed_fields = managed_fields;
            if extras.owners.is_empty() {
                extras.owners = owners;
            }
        }
        if !extras.patch.is_empty() {
            let owners = (!extras.owners.is_empty()).then(|| json!(extras.owners));
            fields::set(&mut object, &["metadata", "ownerReferences"], owners);
            fields::take_back(&mut object, &extras.patch);
            let owners = &object["metadata"]["ownerReferences"];
            extras.owners = Deserialize::deserialize(owners).unwrap_or_default();
            fields::remove(&mut object, "/metadata/ownerReferences");
        }
        generated::remove_from(&mut object);

        let is_local_queue = type_name.is(queues::GROUP, "LocalQueue");
        let cluster_queue = object["spec"]["clusterQueue"].as_str().filter(|_| is_local_queue);
        let cluster_queue = cluster_queue.map(|name| Key { namespace: None, name: shared(name) });
        let saved =
            Saved { type_name, key, json: object.to_string().into(), extras, cluster_queue };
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
