//! What a patch does to one field.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A backup stores it in this form. `None` means that the field is absent.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct FieldChange {
    /// The keys from the object's top down to the field. A list is one field.
    pub path: Vec<String>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// As the server stores it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// serde would read `null` as `None`, but a custom resource can hold a null.
fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}

impl FieldChange {
    /// The field's value in `object`.
    pub fn value_in<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.path.iter().try_fold(object, |parent, key| parent.get(key))
    }
}
