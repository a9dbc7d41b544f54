//! A path to fields of an object.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Keys joined by dots: spec.ports[].name. A key with dots goes in brackets: metadata.labels["a.b/c"].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct FieldPath(Vec<String>);

/// An object that a field names.
#[derive(Debug, PartialEq, Eq)]
pub struct Named<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
}

impl FieldPath {
    pub fn is_in_metadata(&self) -> bool {
        self.0[0] == "metadata"
    }

    /// The strings, numbers and booleans at this path.
    pub fn texts<'a>(&self, object: &'a Value) -> Vec<Cow<'a, str>> {
        let mut texts = Vec::new();
        walk(&self.0, object, object, &mut |value, _| match value {
            Value::String(text) => texts.push(Cow::Borrowed(text.as_str())),
            Value::Number(_) | Value::Bool(_) => texts.push(Cow::Owned(value.to_string())),
            _ => {}
        });
        texts
    }

    /// The objects that this path names: by a string, by an object reference, or by a map's values.
    pub fn named<'a>(&self, object: &'a Value) -> Vec<Named<'a>> {
        let mut found = Vec::new();
        let mut add = |name: &'a Value, reference: &'a Value| {
            let namespace = reference["namespace"].as_str().filter(|text| !text.is_empty());
            found.extend(name.as_str().map(|name| Named { name, namespace }));
        };
        let ends_in_name = self.0.last().is_some_and(|key| key == "name");
        walk(&self.0, object, object, &mut |value, parent| match value {
            Value::Object(map) if map.contains_key("name") => add(&value["name"], value),
            Value::Object(map) => map.values().for_each(|name| add(name, &Value::Null)),
            _ => add(value, if ends_in_name { parent } else { &Value::Null }),
        });
        found
    }
}

/// Enters every list on the way, so that a path with a forgotten `[]` still finds its users.
fn walk<'a>(
    keys: &[String],
    value: &'a Value,
    parent: &'a Value,
    visit: &mut impl FnMut(&'a Value, &'a Value),
) {
    match (value, keys) {
        (Value::Array(items), _) => items.iter().for_each(|item| walk(keys, item, parent, visit)),
        (_, []) => visit(value, parent),
        (_, [key, rest @ ..]) => {
            if let Some(child) = value.get(key) {
                walk(rest, child, value, visit);
            }
        }
    }
}

impl TryFrom<String> for FieldPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        static STEP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^(?:\.([A-Za-z0-9_-]+)|\["([^"]+)"\]|\['([^']+)'\]|\[\*?\])"#)
                .expect("a valid regex")
        });
        let dotted = format!(".{}", text.strip_prefix('.').unwrap_or(&text));
        let mut rest = dotted.as_str();
        let mut keys = Vec::new();
        while !rest.is_empty() {
            let step = STEP.captures(rest).ok_or_else(|| {
                format!(
                    "`{text}` is not a field path (at `{rest}`); write it as spec.ports[].name \
                     or metadata.labels[\"example.com/key\"]"
                )
            })?;
            keys.extend(step.iter().skip(1).flatten().map(|key| key.as_str().to_owned()));
            rest = &rest[step[0].len()..];
        }
        Ok(Self(keys))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn path(text: &str) -> FieldPath {
        text.to_owned().try_into().unwrap()
    }

    #[test]
    fn lists_are_entered_however_the_path_is_written() {
        let object = json!({"spec": {"ports": [{"port": 80}, {"port": 443}, {}]}});
        for text in
            ["spec.ports[].port", "spec.ports[*].port", ".spec.ports.port", "spec['ports'].port"]
        {
            assert_eq!(path(text).texts(&object), ["80", "443"], "{text}");
        }
    }

    #[test]
    fn a_reference_may_carry_its_namespace() {
        let object =
            json!({"to": [{"name": "a", "namespace": "n"}, {"name": "b"}], "by": {"cpu": "c"}});
        let expected =
            [Named { name: "a", namespace: Some("n") }, Named { name: "b", namespace: None }];
        assert_eq!(path("to[].name").named(&object), expected);
        assert_eq!(path("to").named(&object), expected);
        assert_eq!(path("by").named(&object), [Named { name: "c", namespace: None }]);
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in
            ["", "spec..a", "spec.", "spec[0]", "spec[", "a b", "metadata.labels.a.b/c", "{.spec}"]
        {
            assert!(FieldPath::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
