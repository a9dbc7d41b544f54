//! Compares and sets the fields of an object's JSON.

use serde_json::{Value, json};

use super::lists;
use crate::model::{FieldChange, json::set};

/// Undoes each change whose field still has the patch's value, the last change first. A list
/// that has changed since is undone entry by entry.
pub fn revert(object: &mut Value, changes: &[FieldChange]) {
    for change in changes.iter().rev() {
        if change.value_in(object) == change.after.as_ref() {
            set(object, &change.path, change.before.clone());
        } else if let Some(list) = lists::reverted(change.value_in(object), change) {
            set(
                object,
                &change.path,
                (!list.is_empty() || change.before.is_some()).then(|| list.into()),
            );
        }
    }
}

/// Splits the changes of a patch on `copy` so that they can be reverted key by key. A map that the
/// patch added becomes an empty map and its keys, so the map is removed only if nobody has added to
/// it.
pub fn split_by_key(changes: Vec<FieldChange>, copy: &Value) -> Vec<FieldChange> {
    let (mut maps, mut leaves, mut changes) = (Vec::new(), Vec::new(), changes);
    while let Some(mut change) = changes.pop() {
        change.before = change.before.take().or_else(|| change.value_in(copy).cloned());
        if let (None, Some(Value::Object(added))) = (&change.before, &change.after)
            && !added.is_empty()
        {
            changes.extend(added.iter().map(|(key, value)| FieldChange {
                path: [&change.path[..], std::slice::from_ref(key)].concat(),
                before: None,
                after: Some(value.clone()),
            }));
            continue;
        }
        for length in 1..change.path.len() {
            let path = change.path[..length].to_vec();
            let mut parent = FieldChange { path, before: None, after: Some(json!({})) };
            parent.before = parent.value_in(copy).cloned();
            if !parent.before.as_ref().is_some_and(Value::is_object) && !maps.contains(&parent) {
                maps.push(parent);
            }
        }
        leaves.push(change);
    }
    [maps, leaves].concat()
}

/// The changes that would turn `live` into `saved`. What only `live` has counts only if
/// `is_strict`, and never in annotations, where controllers keep their own notes.
pub fn differences(live: &Value, saved: &Value, is_strict: bool) -> Vec<FieldChange> {
    let mut found = Vec::new();
    compare(Some(live), Some(saved), is_strict, &mut Vec::new(), &mut found);
    found
}

fn compare(
    live: Option<&Value>,
    saved: Option<&Value>,
    is_strict: bool,
    path: &mut Vec<String>,
    found: &mut Vec<FieldChange>,
) {
    let is_strict = is_strict && *path != ["metadata", "annotations"];
    let is_same = match (live, saved) {
        _ if live == saved => true,
        (Some(Value::Object(live)), Some(Value::Object(saved))) => {
            let extra = live.keys().filter(|key| !saved.contains_key(*key));
            for key in saved.keys().chain(extra) {
                path.push(key.clone());
                compare(live.get(key), saved.get(key), is_strict, path, found);
                path.pop();
            }
            true
        }
        (Some(Value::Array(live)), Some(Value::Array(saved))) => {
            let matches = |(live, saved)| differences(live, saved, is_strict).is_empty();
            live.len() == saved.len() && live.iter().zip(saved).all(matches)
        }
        (_, None) => !is_strict,
        // Some versions of Kubernetes write `creationTimestamp: null` in a template.
        (None, Some(Value::Null)) => path.last().is_some_and(|key| key == "creationTimestamp"),
        _ => false,
    };
    if !is_same {
        found.push(FieldChange {
            path: path.clone(),
            before: live.cloned(),
            after: saved.cloned(),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undone(copy: Value, changes: Value, mut live: Value) -> Value {
        revert(&mut live, &split_by_key(serde_json::from_value(changes).unwrap(), &copy));
        live
    }

    #[test]
    fn a_null_that_a_patch_replaced_is_not_an_absent_field() {
        let changes =
            json!([{"path": ["a"], "before": null, "after": 1}, {"path": ["b"], "after": 1}]);
        assert_eq!(undone(json!({}), changes, json!({"a": 1, "b": 1})), json!({"a": null}));
    }

    #[test]
    fn a_map_that_a_patch_added_goes_unless_it_has_gained_a_key() {
        let whole = json!([{"path": ["a"], "after": {"b": {"c": 1}}}]);
        for changes in [whole, json!([{"path": ["a", "b", "c"], "after": 1}])] {
            assert_eq!(
                undone(json!({}), changes.clone(), json!({"a": {"b": {"c": 1}}})),
                json!({})
            );
            let grown = json!({"a": {"b": {"c": 1}, "new": 2}});
            assert_eq!(undone(json!({}), changes, grown), json!({"a": {"new": 2}}));
        }
    }
}
