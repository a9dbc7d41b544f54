//! What a JSON merge patch (RFC 7386) would do to an object.

use serde_json::{Map, Value};

pub fn apply(object: &mut Value, patch: &Map<String, Value>) {
    let mut fields = match object.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (key, wanted) in patch {
        match wanted {
            Value::Null => drop(fields.remove(key)),
            Value::Object(inner) => apply(fields.entry(key).or_insert(Value::Null), inner),
            _ => drop(fields.insert(key.clone(), wanted.clone())),
        }
    }
    *object = fields.into();
}

/// Whether the patch would change nothing. The server stores no empty list, so that equals none.
pub fn is_applied(object: &Value, patch: &Map<String, Value>) -> bool {
    patch.iter().all(|(key, wanted)| match (wanted, &object[key]) {
        (Value::Object(inner), found) if found.is_object() || found.is_null() => {
            is_applied(found, inner)
        }
        (Value::Array(items), Value::Null) => items.is_empty(),
        (_, found) => found == wanted,
    })
}

/// As [`is_applied`], but the server may have dropped zero values and added defaults inside lists.
pub fn is_applied_but_for_defaults(object: &Value, patch: &Map<String, Value>) -> bool {
    patch.iter().all(|(key, wanted)| resembles(&object[key], wanted))
}

fn resembles(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(_) | Value::Null, Value::Object(inner)) => {
            is_applied_but_for_defaults(found, inner)
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| resembles(a, b))
        }
        (Value::Null, Value::Array(items)) => items.is_empty(),
        (Value::Null, _) => wanted.is_null() || *wanted == false || *wanted == 0 || *wanted == "",
        _ => found == wanted,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_is_applied_close_or_neither() {
        let object = json!({"spec": {"size": 1, "ports": [{"port": 80, "protocol": "TCP"}]}});
        for (patch, applied, close) in [
            (json!({"spec": {"size": 1, "gone": null, "none": []}}), true, true),
            (json!({"metadata": {"finalizers": null}}), true, true),
            (json!({"spec": {"paused": false, "ports": [{"port": 80}]}}), false, true),
            (json!({"spec": {"size": null}}), false, false),
            (json!({"spec": {"size": {"of": null}}}), false, false),
            (json!({"spec": {"ports": []}}), false, false),
            (json!({"spec": {"new": {"deep": true}}}), false, false),
        ] {
            let patch = patch.as_object().unwrap();
            assert_eq!(
                (is_applied(&object, patch), is_applied_but_for_defaults(&object, patch)),
                (applied, close)
            );
            let mut patched = object.clone();
            apply(&mut patched, patch);
            assert!(
                is_applied(&patched, patch) && is_applied_but_for_defaults(&patched, patch),
                "{patched}"
            );
        }
    }
}
