//! A path to fields of an object.

use std::{borrow::Cow, fmt, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Keys joined by dots: spec.ports[].name. It looks at every item of each list, with or without [].
/// A key with a dot or a slash goes in brackets: metadata.labels["a.b/c"]. subjects[kind=User].name
/// filters a list. A path that the server's schema lacks is exit 2.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct FieldPath(Vec<PathStep>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum PathStep {
    Key(String),
    /// Keeps only the maps that have this value under this key: subjects[kind=User].
    Filter(String, String),
}

/// An object that a field names.
#[derive(Debug, PartialEq, Eq)]
pub struct Named<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
}

impl FieldPath {
    pub fn is_in_metadata(&self) -> bool {
        matches!(&self.0[0], PathStep::Key(key) if key == "metadata")
    }

    /// The keys before its first filter.
    pub fn leading_keys(&self) -> Vec<&str> {
        let keys = self.0.iter().map_while(|step| match step {
            PathStep::Key(key) => Some(key.as_str()),
            PathStep::Filter(..) => None,
        });
        keys.collect()
    }

    pub fn join(&self, rest: &Self) -> Self {
        Self([&self.0[..], &rest.0].concat())
    }

    /// Each key, and whether the path descends into it. A path does not descend into a filter's
    /// key.
    pub fn keys_mut(&mut self) -> impl Iterator<Item = (&mut String, bool)> {
        self.0.iter_mut().map(|step| match step {
            PathStep::Key(key) => (key, true),
            PathStep::Filter(key, _) => (key, false),
        })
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
        let ends_in_name =
            self.0.last().is_some_and(|step| matches!(step, PathStep::Key(key) if key == "name"));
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
    steps: &[PathStep],
    value: &'a Value,
    parent: &'a Value,
    visit: &mut impl FnMut(&'a Value, &'a Value),
) {
    match (value, steps) {
        (Value::Array(items), _) => items.iter().for_each(|item| walk(steps, item, parent, visit)),
        (_, []) => visit(value, parent),
        (_, [PathStep::Filter(key, wanted), rest @ ..]) => {
            if value[key] == **wanted {
                walk(rest, value, parent, visit);
            }
        }
        (_, [PathStep::Key(key), rest @ ..]) => {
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
            let (key, quoted) = ("([A-Za-z0-9_-]+)", r#"\["([^"]+)"\]|\['([^']+)'\]"#);
            let filter = format!(r"\[{key}=([A-Za-z0-9_./-]+)\]");
            Regex::new(&format!(r"^(?:\.{key}|{quoted}|{filter}|\[\*?\])")).expect("a valid regex")
        });
        let dotted = format!(".{}", text.strip_prefix('.').unwrap_or(&text));
        let mut rest = dotted.as_str();
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let step = STEP.captures(rest).ok_or_else(|| {
                format!(
                    "`{text}` is not a field path (at `{rest}`); write it as spec.ports[].name \
                     or metadata.labels[\"example.com/key\"]"
                )
            })?;
            let mut words = step.iter().skip(1).flatten().map(|word| word.as_str().to_owned());
            steps.extend(words.next().map(|key| match words.next() {
                Some(value) => PathStep::Filter(key, value),
                None => PathStep::Key(key),
            }));
            rest = &rest[step[0].len()..];
        }
        Ok(Self(steps))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.0.iter().map(|step| match step {
            PathStep::Key(key) if key.contains(['.', '/']) => format!("[{key:?}]"),
            PathStep::Key(key) => format!(".{key}"),
            PathStep::Filter(key, value) => format!("[{key}={value}]"),
        });
        out.write_str(steps.collect::<String>().trim_start_matches('.'))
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
    fn a_filter_takes_only_the_maps_that_match() {
        let object = json!({"to": [{"kind": "A", "name": "a"}, {"kind": "B", "name": "b"}, "c"]});
        let filtered = path("to[kind=B]").join(&path("name"));
        assert_eq!(filtered.named(&object), [Named { name: "b", namespace: None }]);
        assert_eq!(filtered.to_string(), "to[kind=B].name");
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
