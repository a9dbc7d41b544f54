//! An object as its backup holds it: one line of JSON that `kubectl apply` takes.

use serde_json::Value;

use crate::{model::Resource, text};

/// What the server sets, and what would get the restored object collected or stuck.
const LEFT_OUT: [&str; 10] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    "finalizers",
    "ownerReferences",
];

pub fn manifest(mut object: Value, resource: &Resource) -> String {
    // The items of a built-in kind's list come without these two.
    object["apiVersion"] = resource.api_version().into();
    object["kind"] = resource.kind.as_str().into();
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        let is_empty = |value: &Value| value.as_object().is_some_and(serde_json::Map::is_empty);
        metadata.retain(|key, value| !LEFT_OUT.contains(&key.as_str()) && !is_empty(value));
    }
    // kubectl reads the JSON as YAML, which refuses some characters that JSON allows.
    text::printable_json(&object.to_string()).into_owned()
}
