//! The fields that the server knows for a kind.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{Cluster, send::Request, version_path};
use crate::model::Resource;

#[derive(Deserialize)]
struct Document {
    components: Schemas,
}

/// The schemas of one version of one API group.
#[derive(Deserialize)]
pub struct Schemas {
    schemas: BTreeMap<String, Schema>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    r#type: String,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<IgnoredAny>,
    items: Option<Box<Schema>>,
    all_of: Vec<Schema>,
    #[serde(rename = "$ref")]
    reference: Option<String>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    takes_any_field: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<BTreeMap<String, String>>,
}

impl Schemas {
    pub fn of(&self, resource: &Resource) -> Option<&Schema> {
        let wanted = [
            ("group", &resource.name.group),
            ("version", &resource.version),
            ("kind", &resource.kind),
        ];
        let is_wanted =
            |kind: &BTreeMap<_, _>| wanted.iter().all(|&(key, value)| kind.get(key) == Some(value));
        self.schemas.values().find(|schema| schema.kinds.iter().any(is_wanted))
    }

    /// The fields of a value, or of its items if it is a list. `None` if it can have any.
    pub fn fields<'a>(&'a self, mut schema: &'a Schema) -> Option<&'a BTreeMap<String, Schema>> {
        // Bounded, in case references form a loop.
        for _ in 0..16 {
            let is_open = schema.takes_any_field || schema.additional_properties.is_some();
            schema = match (&schema.reference, schema.items.as_deref().or(schema.all_of.first())) {
                _ if is_open => return None,
                _ if !schema.properties.is_empty() => return Some(&schema.properties),
                (Some(path), _) => self.schemas.get(path.rsplit('/').next()?)?,
                (_, Some(inner)) => inner,
                _ => {
                    return (!matches!(&*schema.r#type, "object" | ""))
                        .then_some(&schema.properties);
                }
            };
        }
        None
    }
}

impl Cluster {
    /// The error is worded for a warning to the user.
    pub async fn schemas(&self, resource: &Resource) -> Result<Schemas, String> {
        let path = format!("/openapi/v3{}", version_path(&resource.name.group, &resource.version));
        let read =
            async { self.fetch::<Document>(&Request::get(format!("read {path}"), &path)?).await };
        match self.budget.optional(read).await {
            Some(read) => {
                read.map(|document| document.components).map_err(|error| error.to_string())
            }
            None => Err(format!("{path} did not answer in time")),
        }
    }
}
