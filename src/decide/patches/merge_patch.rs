//! The patch of a phase, and what a JSON merge patch (RFC 7386) does to an object.

use std::hash::{DefaultHasher, Hash, Hasher};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use crate::{
    config::plan::{Phase, Remove},
    decide::guards::helm_managed::FLUX_MANAGER,
    model::FieldChange,
};

/// The name under which the server records the run's writes. It comes from the user agent.
const OWN_MANAGER: &str = "upgrade-sweep";
/// Maps to which anyone may add, so that a patch which makes one does not own it.
const SHARED_MAPS: [&str; 6] = ["metadata", "labels", "annotations", "spec", "data", "binaryData"];

#[derive(Clone)]
pub struct MergePatch(Map<String, Value>);

impl MergePatch {
    /// The patch of this phase for this object. `None` for a phase that patches nothing.
    pub fn of(phase: &Phase, object: &Value) -> Option<Self> {
        if let Some(remove) = &phase.remove {
            return Some(Self::removing(remove, object));
        }
        let mut patch = phase.patch.clone()?;
        if phase.resource.is("secrets", "") {
            encode_string_data(&mut patch);
        }
        Some(Self(patch))
    }

    /// The patch is empty if no entry matches.
    fn removing(remove: &Remove, object: &Value) -> Self {
        let mut patch = Map::new();
        let has_value = |value: &Value| {
            remove
                .values
                .as_ref()
                .is_none_or(|values| values.is_match(value.as_str().unwrap_or_default()))
        };
        for ([part, entries], pattern) in remove.patterns() {
            let change = match &object[part][entries] {
                Value::Object(map) => {
                    let entries =
                        map.iter().filter(|(key, value)| pattern.is_match(key) && has_value(value));
                    let nulls: Map<_, _> =
                        entries.map(|(key, _)| (key.clone(), Value::Null)).collect();
                    (!nulls.is_empty()).then(|| nulls.into())
                }
                // A merge patch can only replace a whole list. The write's resourceVersion makes
                // that safe.
                Value::Array(list) => {
                    let matches = |item: &Value| {
                        item.as_str()
                            .or(item["key"].as_str())
                            .is_some_and(|key| pattern.is_match(key) && has_value(&item["value"]))
                    };
                    let rest: Vec<_> = list.iter().filter(|item| !matches(item)).collect();
                    (rest.len() < list.len()).then(|| json!((!rest.is_empty()).then_some(rest)))
                }
                _ => None,
            };
            if let Some(change) = change {
                patch.entry(part).or_insert(Value::Null)[entries] = change;
            }
        }
        Self(patch)
    }

    pub fn into_json(self) -> Value {
        self.0.into()
    }

    pub fn apply(&self, object: &mut Value) {
        apply(object, &self.0);
    }

    /// Whether the object has the patch's values as they are written. If not, only the server
    /// knows whether the patch would change it.
    pub fn is_applied(&self, object: &Value) -> bool {
        self.fields().into_iter().all(|(path, wanted)| match (field(object, &path), wanted) {
            (Some(Value::Object(_)), Value::Object(_)) | (None, Value::Null) => true,
            (None, Value::Array(items)) => {
                items.is_empty()
                    && matches!(path[..], ["metadata", "finalizers" | "ownerReferences"])
            }
            (found, _) => found == Some(wanted),
        })
    }

    /// Each field that it names, with its value. A list is one field, and so is an empty map.
    pub fn fields(&self) -> Vec<(Vec<&str>, &Value)> {
        let mut open: Vec<_> = self.0.iter().map(|(key, value)| (vec![&**key], value)).collect();
        let mut fields = Vec::new();
        while let Some((path, value)) = open.pop() {
            match value.as_object().filter(|map| !map.is_empty()) {
                Some(map) => open
                    .extend(map.iter().map(|(key, inner)| ([&path[..], &[key]].concat(), inner))),
                None => fields.push((path, value)),
            }
        }
        fields.reverse();
        fields
    }

    /// A hash of what the object has in those fields.
    pub fn fingerprint(&self, object: &Value) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.fields().iter().for_each(|(path, _)| (path, field(object, path)).hash(&mut hasher));
        hasher.finish()
    }

    /// How two versions of an object differ in those fields.
    pub fn changes(&self, before: &Value, after: &Value) -> Vec<FieldChange> {
        let mut changes = Vec::new();
        for (path, wanted) in self.fields() {
            let old = field(before, &path);
            if old == field(after, &path)
                || (wanted.is_object() && old.is_some_and(Value::is_object))
            {
                continue;
            }
            // A new map counts as one field, since the server may refuse it once it is emptied.
            let is_new = |&end: &usize| {
                field(before, &path[..end]).is_none() && !SHARED_MAPS.contains(&path[end - 1])
            };
            let path = &path[..(1..path.len()).find(is_new).unwrap_or(path.len())];
            changes.push(FieldChange {
                path: path.iter().map(|&key| key.to_owned()).collect(),
                before: field(before, path).cloned(),
                after: field(after, path).cloned(),
            });
        }
        changes.dedup();
        changes
    }
}

/// `None` if it is absent or null.
pub fn field<'a>(object: &'a Value, path: &[&str]) -> Option<&'a Value> {
    Some(path.iter().fold(object, |value, key| &value[key])).filter(|value| !value.is_null())
}

/// The patch that removes the run's entry from `managedFields`, if someone applies this object
/// server-side, as Helm 4 does. The entry would make their next apply fail with a conflict.
pub fn disown_patch(object: &Value) -> Option<Value> {
    let entries = object["metadata"]["managedFields"].as_array()?;
    let others: Vec<_> = entries.iter().filter(|entry| entry["manager"] != OWN_MANAGER).collect();
    (others.len() < entries.len() && others.iter().any(|entry| entry["operation"] == "Apply"))
        .then(|| json!({"metadata": {"managedFields": others}}))
}

/// Keeps only the part of `managedFields` that the guard `helm-managed` needs.
pub fn drop_managers(object: &mut Value) {
    if let Some(entries) = object["metadata"].get_mut("managedFields").and_then(Value::as_array_mut)
    {
        entries.retain(|entry| entry["manager"] == FLUX_MANAGER);
        entries.fill(json!({"manager": FLUX_MANAGER}));
    }
}

fn apply(object: &mut Value, patch: &Map<String, Value>) {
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

/// Does what the server does with `stringData`, which no read would show.
fn encode_string_data(patch: &mut Map<String, Value>) {
    let Some(Value::Object(entries)) = patch.get("stringData") else { return };
    let encode = |(key, text): (&String, &Value)| {
        Some((key.clone(), Value::from(BASE64_STANDARD.encode(text.as_str()?))))
    };
    let encoded: Option<Map<_, _>> = entries.iter().map(encode).collect();
    if let Some(encoded) = encoded
        && let Value::Object(data) = patch.entry("data").or_insert(json!({}))
    {
        data.extend(encoded);
        patch.remove("stringData");
    }
}

#[cfg(test)]
impl From<Value> for MergePatch {
    fn from(patch: Value) -> Self {
        Self(serde_json::from_value(patch).unwrap())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_equals_only_null_and_no_finalizers() {
        let object = json!({"spec": {"size": 1, "ports": [{"port": 80, "protocol": "TCP"}]}});
        for (patch, is_applied) in [
            (json!({"spec": {"size": 1, "gone": null}}), true),
            (json!({"spec": {}, "metadata": {"finalizers": [], "labels": {"a": null}}}), true),
            (json!({"spec": {"none": []}}), false),
            (json!({"spec": {"selector": {}}}), false),
            (json!({"spec": {"paused": false}}), false),
            (json!({"spec": {"ports": [{"port": 80}]}}), false),
            (json!({"spec": {"size": null}}), false),
        ] {
            let (patch, mut patched) = (MergePatch::from(patch), object.clone());
            assert_eq!(patch.is_applied(&object), is_applied, "{:?}", patch.0);
            patch.apply(&mut patched);
            assert!(patch.is_applied(&patched), "{patched}");
        }
    }

    #[test]
    fn a_new_map_is_one_change_unless_others_add_to_it() {
        let patch = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"hook": {"a": 1, "b": 2}}});

        let changes = MergePatch::from(patch.clone()).changes(&json!({}), &patch);

        let paths: Vec<_> = changes.iter().map(|change| change.path.join(".")).collect();
        assert_eq!(paths, ["metadata.labels.a", "spec.hook"]);
    }
}
