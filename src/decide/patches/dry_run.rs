//! Reads from the server's dry run of a patch what the real patch would do.

use serde_json::{Value, json};

use super::merge_patch::{MergePatch, field};
use crate::{
    config::plan::Phase,
    model::{FieldChange, quantity},
};

/// What the server leaves out of a patch that it accepts.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NotStored {
    #[error("would not store {0}")]
    Field(String),
    #[error("would not store the removal of {0}")]
    Removal(String),
    #[error("would not store it")]
    Anything,
}

impl MergePatch {
    /// Fails with an entry that the phase's `remove` matches, and that the server has put back.
    pub fn check_removed(phase: &Phase, answer: &Value) -> Result<(), NotStored> {
        let rest = phase.remove.as_ref().and_then(|_| Self::of(phase, answer));
        let first = rest.iter().flat_map(Self::fields).next();
        first.map_or(Ok(()), |(path, _)| Err(NotStored::Removal(path.join("."))))
    }

    /// What the patch will change, which may be nothing. Fails with a field that it cannot set.
    pub fn judge(&self, before: &Value, answer: &Value) -> Result<Vec<FieldChange>, NotStored> {
        let changes = self.changes(before, answer);
        for (path, wanted) in self.fields() {
            let stored = field(answer, &path).unwrap_or(&Value::Null);
            // A server before 1.25 does not refuse an unknown field, but drops it.
            if (changes.is_empty() || stored.is_null()) && !is_a_form_of(stored, wanted) {
                return Err(NotStored::Field(path.join(".")));
            }
        }
        Ok(changes)
    }

    /// The JSON pointers of the patch's values that the object has neither before nor after the
    /// patch. Each is a zero value, which the server omits, or is in a field that the server does
    /// not know.
    pub fn vanished(&self, before: &Value, answer: &Value) -> Vec<String> {
        let mut pointers = Vec::new();
        leaves(&self.clone().into_json(), String::new(), &mut pointers);
        pointers.retain(|own| [before, answer].iter().all(|object| object.pointer(own).is_none()));
        pointers
    }

    /// The patch with an invalid value at that pointer. Only a server that lacks the field accepts
    /// it.
    pub fn probing(self, pointer: &str) -> Value {
        let mut patch = self.into_json();
        patch.pointer_mut(pointer).into_iter().for_each(|value| *value = json!([[[]]]));
        patch
    }
}

fn leaves(value: &Value, pointer: String, found: &mut Vec<String>) {
    let inner: Vec<_> = match value {
        Value::Null => return,
        Value::Object(fields) => fields
            .iter()
            .map(|(key, inner)| (key.replace('~', "~0").replace('/', "~1"), inner))
            .collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    found.extend(inner.is_empty().then(|| pointer.clone()));
    inner.into_iter().for_each(|(key, value)| leaves(value, format!("{pointer}/{key}"), found));
}

/// The server drops zero values, adds defaults, and writes quantities in its own way.
fn is_a_form_of(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (Value::Object(_) | Value::Null, Value::Object(fields)) => {
            // Inside a list, null only leaves a field to its default.
            fields.iter().all(|(key, inner)| inner.is_null() || is_a_form_of(&stored[key], inner))
        }
        (Value::Array(stored), Value::Array(wanted)) => {
            stored.len() == wanted.len()
                && stored.iter().zip(wanted).all(|(item, wanted)| is_a_form_of(item, wanted))
        }
        (Value::Null, Value::Array(items)) => items.is_empty(),
        (Value::Null, _) => wanted.is_null() || *wanted == false || *wanted == 0 || *wanted == "",
        _ => {
            let amounts = quantity(stored).zip(quantity(wanted));
            stored == wanted || amounts.is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-14)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_changes_nothing_must_hold_the_patch_in_some_form() {
        for (stored, wanted, is_success) in [
            (json!("2"), json!("2000m"), true),
            (json!("10"), json!(10), true),
            (json!("1536Mi"), json!("1.5Gi"), true),
            (json!("100m"), json!(0.1), true),
            (json!("1k"), json!("1e3"), true),
            (json!(null), json!(false), true),
            (json!([{"port": 80, "protocol": "TCP"}]), json!([{"port": 80}]), true),
            (json!("1G"), json!("1Gi"), false),
            (json!("a"), json!("b"), false),
            (json!(null), json!(true), false),
            (json!(["kubernetes"]), json!(null), false),
            (json!([1, 2]), json!([1]), false),
        ] {
            let (object, patch) = (json!({"a": stored}), MergePatch::from(json!({"a": wanted})));
            assert_eq!(patch.judge(&object, &object).is_ok(), is_success, "{stored} for {wanted}");
        }
    }

    #[test]
    fn a_dropped_field_fails_the_patch_even_if_another_changes() {
        let patch = MergePatch::from(json!({"spec": {"replicas": 0, "pasued": true}}));
        let with_replicas = |count| json!({"spec": {"replicas": count}});

        assert_eq!(
            patch.judge(&with_replicas(1), &with_replicas(0)),
            Err(NotStored::Field("spec.pasued".into()))
        );
    }
}
