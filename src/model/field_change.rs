//! What a patch does to one field.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A backup stores it in this form. `None` means that the field is absent.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct FieldChange {
    /// The keys from the object's top down to the field. A list is one field.
    pub path: Vec<String>,
    pub before: Option<Value>,
    /// As the server stores it.
    pub after: Option<Value>,
}
