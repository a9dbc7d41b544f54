//! A label selector, in the three ways that Kubernetes users write one.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use kube::core::{Expression, Selector, SelectorExt};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

const KEY: &str = r"[A-Za-z0-9][A-Za-z0-9_./-]*";
const VALUE: &str = r"[A-Za-z0-9_.-]*";

/// A selector as kubectl -l takes it, a map of labels, or matchLabels and matchExpressions.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["string", "object"]))]
pub struct LabelSelector(#[schemars(with = "Value")] Selector);

impl LabelSelector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.matches(labels)
    }

    /// Whether an object needs some label to match. `!keep` alone selects nearly everything.
    pub fn demands_a_label(&self) -> bool {
        !self.matches(&BTreeMap::new())
    }

    /// Reads the form of `kubectl -l`, which kube can write but not read.
    fn parse(text: &str) -> Result<Self, String> {
        static TERM: LazyLock<Regex> = LazyLock::new(|| {
            let equality = format!(r" *(?<sign>==|!=|=) *(?<value>{VALUE})");
            let set = format!(r" +(?<word>in|notin) *\((?<set> *{VALUE} *(?:, *{VALUE} *)*)\)");
            let term =
                format!(r"^ *(?:! *(?<absent>{KEY})|(?<key>{KEY})(?:{equality}|{set})?) *(?:,|$)");
            Regex::new(&term).expect("a valid regex")
        });
        let mut terms = Vec::new();
        let mut rest = text.trim().trim_end_matches(',');
        while terms.is_empty() || !rest.is_empty() {
            let term = TERM.captures(rest).ok_or_else(|| {
                format!("`{text}` is not a label selector; write it as app=web,tier in (a,b),!keep")
            })?;
            let part = |name| term.name(name).map_or("", |found| found.as_str());
            let (key, value) = (part("key").to_owned(), part("value").to_owned());
            let set = part("set").split(',').map(|value| value.trim().to_owned()).collect();
            terms.push(match (part("sign"), part("word")) {
                ("!=", _) => Expression::NotEqual(key, value),
                ("=" | "==", _) => Expression::Equal(key, value),
                (_, "in") => Expression::In(key, set),
                (_, "notin") => Expression::NotIn(key, set),
                _ if key.is_empty() => Expression::DoesNotExist(part("absent").to_owned()),
                _ => Expression::Exists(key),
            });
            rest = &rest[term[0].len()..];
        }
        Ok(Self(terms.into_iter().collect()))
    }
}

/// The form in a Deployment's `spec.selector`. Unlike k8s-openapi's type, it refuses a misspelt
/// key, and takes `true` or `1` without quotes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Structured {
    match_labels: Map<String, Value>,
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: Value,
    operator: String,
    #[serde(default)]
    values: Vec<Value>,
}

fn from_map(map: Map<String, Value>) -> Result<Selector, String> {
    let form = match map.contains_key("matchLabels") || map.contains_key("matchExpressions") {
        true => serde_json::from_value(map.into()).map_err(|error| error.to_string())?,
        false => Structured { match_labels: map, ..Structured::default() },
    };
    let labels = form.match_labels.into_iter();
    let labels = labels
        .map(|(key, value)| Ok(Expression::Equal(key_or_value(key.into())?, key_or_value(value)?)));
    let others = form.match_expressions.into_iter().map(|Requirement { key, operator, values }| {
        let (key, count) = (key_or_value(key)?, values.len());
        let set = values.into_iter().map(key_or_value).collect::<Result<_, _>>()?;
        match (operator.as_str(), count) {
            ("In", 1..) => Ok(Expression::In(key, set)),
            ("NotIn", 1..) => Ok(Expression::NotIn(key, set)),
            ("Exists", 0) => Ok(Expression::Exists(key)),
            ("DoesNotExist", 0) => Ok(Expression::DoesNotExist(key)),
            _ => {
                Err(format!("`{key}`: In and NotIn need values; Exists and DoesNotExist take none"))
            }
        }
    });
    labels.chain(others).collect()
}

/// Checks one key or value. A comma or an equals sign in it would add a term to the selector.
fn key_or_value(value: Value) -> Result<String, String> {
    let text = match value {
        Value::String(text) => text,
        // YAML has already read 1.10 as 1.1.
        Value::Number(number) if number.is_f64() => return Err(format!("put {number} in quotes")),
        other => other.to_string(),
    };
    if !text.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c)) {
        return Err(format!("`{text}` cannot be a label's key or value"));
    }
    Ok(text)
}

impl TryFrom<Value> for LabelSelector {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        match written {
            Value::String(text) => Self::parse(&text),
            // Parsing the text form applies its checks, such as the check for an empty key.
            Value::Object(map) => Self::parse(&from_map(map)?.to_string()),
            _ => Err("expected a selector such as app=web, or a map of labels".to_owned()),
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_selects_as_kubernetes_does() {
        let labels = json!({"app": "web", "retired": "true", "empty": ""});
        let labels = serde_json::from_value(labels).unwrap();
        for (selector, expected) in [
            (json!("app=web, retired == true"), true),
            (json!("app!=web"), false),
            (json!("tier!=web"), true),
            (json!("app in (db, web),!tier"), true),
            (json!("app notin (web)"), false),
            (json!("tier notin (web),retired"), true),
            (json!("empty="), true),
            (json!("tier="), false),
            (json!({"retired": true}), true),
            (json!({"matchLabels": {"app": "db"}}), false),
            (
                json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}),
                true,
            ),
            (json!({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}), false),
        ] {
            let parsed = LabelSelector::try_from(selector.clone()).unwrap();
            assert_eq!(parsed.matches(&labels), expected, "{selector}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        let no_values = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
        for selector in [
            json!(""),
            json!("a: b"),
            json!("a in b"),
            json!({"a": "b,c"}),
            json!({"v": 1.10}),
            no_values,
        ] {
            assert!(LabelSelector::try_from(selector.clone()).is_err(), "{selector}");
        }
    }
}
