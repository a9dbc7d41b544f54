//! A regular expression in a plan or a setting.

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

/// A regular expression. It may match anywhere unless it has ^ and $.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Pattern(#[schemars(with = "String")] Regex);

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// The text of each named group, if the pattern matches. A group that took no part is empty.
    pub fn groups<'a>(&'a self, text: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
        let found = self.0.captures(text)?;
        let text_of = |name| found.name(name).map_or("", |group| group.as_str());
        Some(self.group_names().map(|name| (name, text_of(name))).collect())
    }

    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.0.capture_names().flatten()
    }

    /// Whether this is `.*`, `.+` or similar. It is tried on names that have nothing in common.
    pub fn accepts_anything(&self) -> bool {
        self.is_match("") || ["q", "default", "x7-k2-web"].iter().all(|name| self.is_match(name))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A YAML block scalar ends in a line break, which no name has.
        Regex::new(text.trim_end_matches('\n')).map(Self).map_err(|error| {
            let drawing = error.to_string();
            let cause = drawing.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let hint = if text.starts_with('*') { "; for any text, write .*" } else { "" };
            format!("`{text}` is not a valid regex: {cause}{hint}")
        })
    }
}
