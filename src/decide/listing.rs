//! A cli-utils inventory: a ConfigMap whose keys list the objects that were applied.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;

use crate::{
    config::plan::Inventory,
    model::{Key, Resource},
};

const ID_LABEL: &str = "cli-utils.sigs.k8s.io/inventory-id";

#[derive(Debug)]
pub struct Listing {
    key: Key,
    /// The resourceVersion that these entries were read from.
    pub version: String,
    pub id: String,
    pub entries: BTreeSet<ListedObject>,
}

/// A malformed key becomes an entry that has the key as its name, and no kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListedObject {
    pub group: String,
    pub kind: String,
    pub key: Key,
}

impl Listing {
    pub fn new(inventory: &Inventory, found: ConfigMap) -> Result<Self, String> {
        let key = Key::new(Some(&inventory.namespace), &inventory.name);
        let mut labels = found.metadata.labels.unwrap_or_default();
        let id = labels.remove(ID_LABEL).filter(|id| !id.is_empty());
        let id =
            id.ok_or(format!("ConfigMap {key} is no inventory: it lacks the label {ID_LABEL}"))?;
        let entries =
            found.data.iter().flatten().map(|(text, _)| ListedObject::parse(text)).collect();
        Ok(Self { key, version: found.metadata.resource_version.unwrap_or_default(), id, entries })
    }

    pub fn is_itself(&self, resource: &Resource, key: &Key) -> bool {
        resource.name.is("configmaps", "") && *key == self.key
    }

    pub fn lists(&self, resource: &Resource, key: &Key) -> bool {
        self.entries.contains(&ListedObject {
            group: resource.name.group.clone(),
            kind: resource.kind.clone(),
            key: key.clone(),
        })
    }
}

impl ListedObject {
    /// `<namespace>_<name>_<group>_<Kind>`, where only the name can hold an underscore.
    fn parse(text: &str) -> Self {
        let fields = text.split_once('_').and_then(|(namespace, rest)| {
            let (rest, kind) = rest.rsplit_once('_')?;
            let (name, group) = rest.rsplit_once('_')?;
            Some((namespace, name.replace("__", ":"), group, kind))
        });
        let (namespace, name, group, kind) = fields.unwrap_or(("", text.to_owned(), "", ""));
        let key = Key::new(Some(namespace).filter(|namespace| !namespace.is_empty()), &name);
        Self { group: group.to_owned(), kind: kind.to_owned(), key }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_cli_utils_writes_them() {
        for (text, key, group, kind) in [
            ("shop_web_apps_Deployment", "shop/web", "apps", "Deployment"),
            ("shop_web__Service", "shop/web", "", "Service"),
            (
                "_system__reader_rbac.authorization.k8s.io_ClusterRole",
                "system:reader",
                "rbac.authorization.k8s.io",
                "ClusterRole",
            ),
            ("read_me", "read_me", "", ""),
        ] {
            let entry = ListedObject::parse(text);
            assert_eq!((&*entry.key.to_string(), &*entry.group, &*entry.kind), (key, group, kind));
        }
    }
}
