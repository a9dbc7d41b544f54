//! Reads what the cluster has under the names that a restore is about.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::Value;

use super::{entry::Entry, saved::is_api_version};
use crate::{
    cluster::{Cluster, Error, Query},
    model::{Key, Metadata, Resource, TypeName},
};

/// Up to this many objects are read by name, and up to this many namespaces one by one.
const FEW: usize = 32;

/// The wanted objects of one kind that exist.
pub struct Live {
    pub resource: Resource,
    objects: BTreeMap<Key, Box<str>>,
}

impl Live {
    pub async fn read(
        cluster: &Cluster,
        resource: Resource,
        keys: impl IntoIterator<Item = Key>,
    ) -> Result<Self, Error> {
        Self::read_with(cluster, resource, keys, false).await
    }

    /// With `by_name`, no other objects are listed, however many requests that takes.
    pub async fn read_with(
        cluster: &Cluster,
        resource: Resource,
        keys: impl IntoIterator<Item = Key>,
        by_name: bool,
    ) -> Result<Self, Error> {
        let keys = BTreeSet::from_iter(keys);

        let namespaces = BTreeSet::from_iter(keys.iter().map(Key::namespace));
        let all = Query::all(&resource);
        let queries: Vec<_> = if by_name || keys.len() <= FEW {
            keys.iter()
                .map(|key| Query { namespace: key.namespace(), name: Some(&key.name), ..all })
                .collect()
        } else if namespaces.len() <= FEW {
            namespaces.iter().map(|&namespace| Query { namespace, ..all }).collect()
        } else {
            vec![all]
        };
        let add = |found: &mut Vec<(Key, Box<str>)>, json: &str| {
            let metadata = Metadata::of(json).map_err(|why| Error::unreadable(&resource, why))?;
            found.extend(keys.get(&metadata.key()).map(|key| (key.clone(), json.into())));
            Ok::<_, Error>(())
        };
        let found = try_join_all(queries.into_iter().map(|query| cluster.fold(query, add))).await?;
        Ok(Self { objects: found.into_iter().flatten().collect(), resource })
    }

    pub fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        let parse = |json: &str| {
            let mut object: Value = serde_json::from_str(json)?;
            // The items of a built-in kind's list come without these two.
            object["apiVersion"] = self.resource.api_version().into();
            object["kind"] = self.resource.kind.as_str().into();
            Ok(object)
        };
        let object = self.objects.get(key).map(|json| parse(json)).transpose();
        object.map_err(|why| Error::unreadable(&self.resource, why))
    }
}

/// The present UIDs of the entries' owners that exist and are not Terminating.
pub struct Owners(BTreeMap<(TypeName, Key), String>);

impl Owners {
    pub async fn read(cluster: &Cluster, entries: &[Entry]) -> Result<Self, Error> {
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for Entry { saved, .. } in entries {
            for owner in
                saved.extras.owners.iter().filter(|owner| is_api_version(&owner.api_version))
            {
                let keys =
                    wanted.entry(TypeName::new(&owner.api_version, &owner.kind)).or_default();
                keys.push((&saved.key.namespace, &owner.name));
            }
        }
        let mut uids = BTreeMap::new();
        for (type_name, keys) in wanted {
            let Some(resource) = cluster.find_kind(&type_name.api_version, &type_name.kind).await?
            else {
                continue;
            };
            let is_namespaced = resource.namespaced;
            let keys = keys.into_iter().map(|(namespace, name)| {
                Key::new(namespace.as_deref().filter(|_| is_namespaced), name)
            });
            for (key, json) in Live::read(cluster, resource, keys).await?.objects {
                let owner =
                    Metadata::of(&json).ok().filter(|owner| owner.deletion_timestamp.is_none());
                uids.extend(owner.map(|owner| ((type_name.clone(), key), owner.uid.to_string())));
            }
        }
        Ok(Self(uids))
    }

    /// A reference of the object `dependent`, with the UID that its owner has now.
    pub fn renew(&self, owner: &OwnerReference, dependent: &Key) -> Option<OwnerReference> {
        let type_name = TypeName::new(&owner.api_version, &owner.kind);
        let uid = |namespace| self.0.get(&(type_name.clone(), Key::new(namespace, &owner.name)));
        let uid = uid(dependent.namespace()).or_else(|| uid(None))?.clone();
        Some(OwnerReference { uid, ..owner.clone() })
    }
}
