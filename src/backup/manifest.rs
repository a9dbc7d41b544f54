//! An object as its backup holds it: JSON that `kubectl apply` takes, a tab, and its extras.

use serde_json::Value;

use super::{Extras, IN_MEMORY};
use crate::{
    model::{FieldChange, Key, Resource},
    output::text,
};

/// Fields that the server sets, or that would get the restored object garbage-collected or stuck.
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
    let extras = Extras::of(&object);
    strip(&mut object, resource.is_status_data);
    // kubectl reads the JSON as YAML, which refuses some characters that JSON allows.
    join(&text::printable_json(&object.to_string()), &extras)
}

/// Removes the fields that a manifest must not have.
pub fn strip(object: &mut Value, keeps_status: bool) {
    if let Some(fields) = object.as_object_mut().filter(|_| !keeps_status) {
        fields.remove("status");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        let is_empty = |value: &Value| value.as_object().is_some_and(serde_json::Map::is_empty);
        metadata.retain(|key, value| !LEFT_OUT.contains(&key.as_str()) && !is_empty(value));
    }
}

/// The JSON of the object, and that of its extras. Compact JSON has no tab of its own.
pub(super) fn split(manifest: &str) -> (&str, &str) {
    manifest.split_once('\t').expect(IN_MEMORY)
}

/// Such as "ConfigMap shop/settings".
pub(super) fn name_in(manifest: &str) -> String {
    let object: Value = serde_json::from_str(split(manifest).0).expect(IN_MEMORY);
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let key = Key::new(text("/metadata/namespace"), text("/metadata/name").unwrap_or_default());
    format!("{} {key}", text("/kind").unwrap_or_default())
}

fn join(json: &str, extras: &Extras) -> String {
    format!("{json}\t{}", serde_json::to_string(extras).expect(IN_MEMORY))
}

pub(super) fn with_extras(manifest: &str, change: impl FnOnce(&mut Extras)) -> String {
    let (json, extras) = split(manifest);
    let mut extras = serde_json::from_str(extras).expect(IN_MEMORY);
    change(&mut extras);
    join(json, &extras)
}

/// An old value is not stored twice, since it may be most of what a part can hold.
pub(super) fn with_patch(manifest: &str, changes: &[FieldChange]) -> String {
    let object: Value = serde_json::from_str(split(manifest).0).expect(IN_MEMORY);
    let shorten = |change: &FieldChange| FieldChange {
        before: change.before.clone().filter(|old| Some(old) != change.value_in(&object)),
        ..change.clone()
    };
    with_extras(manifest, |extras| extras.patch = changes.iter().map(shorten).collect())
}
