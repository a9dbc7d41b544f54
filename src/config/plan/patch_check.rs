//! Refuses a patch that no server would take, or that would not do what it seems to say.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// A strategic merge patch has these. In a JSON merge patch they are ordinary keys.
const DIRECTIVES: [&str; 4] =
    ["$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];
const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

pub fn flaw(patch: &Map<String, Value>) -> Option<String> {
    if patch.contains_key("status") {
        return Some("a patch cannot change `status`, which its controller writes".to_owned());
    }
    flaw_at_any_depth(patch).or_else(|| flaw_in_own_metadata(patch.get("metadata")?))
}

fn flaw_at_any_depth(map: &Map<String, Value>) -> Option<String> {
    map.iter().find_map(|(key, value)| {
        if DIRECTIVES.iter().any(|directive| key.starts_with(directive)) {
            return Some(format!(
                "`{key}` means nothing in a JSON merge patch, which replaces a whole list; \
                 to take single entries out, use `remove`"
            ));
        }
        let is_template = matches!(key.as_str(), "template" | "jobTemplate");
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let inner = items.iter().filter_map(Value::as_object).find_map(flaw_at_any_depth);
        inner.or_else(|| flaw_in_entries(value.get("metadata").filter(|_| is_template)?))
    })
}

fn flaw_in_own_metadata(metadata: &Value) -> Option<String> {
    let Some(fields) = metadata.as_object() else {
        return Some("the patch's `metadata` must be a map".to_owned());
    };
    let flaw = fields.iter().find_map(|(key, value)| match key.as_str() {
        "labels" | "annotations" => (!value.is_object() && !value.is_null())
            .then(|| format!("`metadata.{key}` must be a map")),
        "finalizers" | "ownerReferences" => (!value.is_array() && !value.is_null())
            .then(|| format!("`metadata.{key}` must be a list")),
        _ => Some(format!(
            "a patch cannot change `metadata.{key}`, only labels, annotations, finalizers, \
             ownerReferences"
        )),
    });
    flaw.or_else(|| flaw_in_entries(metadata))
}

fn flaw_in_entries(metadata: &Value) -> Option<String> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("^([-A-Za-z0-9.]{{1,253}}/)?{NAME}$")).expect("a valid regex")
    });
    static LABEL_VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("^({NAME})?$")).expect("a valid regex"));
    ["labels", "annotations"].into_iter().find_map(|map| {
        metadata[map].as_object()?.iter().find_map(|(key, value)| match value {
            _ if !KEY.is_match(key) => Some(format!(
                "`{key}` cannot be a key of {map}; to take out all that match a pattern, use `remove`"
            )),
            Value::String(text) if map == "labels" && !LABEL_VALUE.is_match(text) => {
                Some(format!("`{text}` cannot be a label's value"))
            }
            Value::String(_) | Value::Null => None,
            _ => Some(format!("in {map}, the value of `{key}` must be text; put it in quotes")),
        })
    })
}
