//! Sets and removes the fields of an object's JSON.

use serde_json::{Value, json};

/// Sets a field, or with `None` removes it. Does nothing if a parent is something other than a map.
pub fn set(object: &mut Value, path: &[impl AsRef<str>], value: Option<Value>) {
    let (Some((key, rest)), Some(fields)) = (path.split_first(), object.as_object_mut()) else {
        return;
    };
    let key = key.as_ref();
    match (rest, value) {
        ([], Some(value)) => _ = fields.insert(key.to_owned(), value),
        ([], None) => _ = fields.remove(key),
        (_, None) if !fields.contains_key(key) => {}
        (_, value) => set(fields.entry(key).or_insert(json!({})), rest, value),
    }
}

/// Removes the field at a JSON pointer, which unlike a path can lead into a list.
pub fn remove(object: &mut Value, pointer: &str) {
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = object.pointer_mut(parent)
    {
        fields.remove(&key.replace("~1", "/"));
    }
}
