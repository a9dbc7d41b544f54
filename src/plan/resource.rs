//! A resource's name, as RBAC and kubectl write it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Allowance;

/// The plural and the API group: deployments.apps. Core resources have no group: services.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = r"^[a-z][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)*$"))]
pub struct ResourceName {
    pub plural: String,
    pub group: String,
}

impl ResourceName {
    pub fn new(plural: &str, group: &str) -> Self {
        Self { plural: plural.to_owned(), group: group.to_owned() }
    }

    pub fn is(&self, plural: &str, group: &str) -> bool {
        self.plural == plural && self.group == group
    }

    /// For resources whose deletion reaches far past the object: what a plan must allow, and what
    /// else goes.
    pub fn wide_effect(&self) -> Option<(Allowance, &'static str)> {
        match (self.plural.as_str(), self.group.as_str()) {
            ("namespaces", "") => Some((Allowance::Namespaces, "everything in a Namespace")),
            ("nodes", "") => Some((Allowance::Nodes, "every Pod on a Node")),
            ("customresourcedefinitions", "apiextensions.k8s.io") => {
                Some((Allowance::CustomResourceDefinitions, "every object of a CRD"))
            }
            _ => None,
        }
    }
}

pub fn is_dns_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    text.split('.').all(is_label)
}

impl TryFrom<String> for ResourceName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (plural, group) = text.split_once('.').unwrap_or((&text, ""));
        // A version would pass for part of a group that is not served, and select nothing.
        let version = regex::Regex::new(r"^v\d+((alpha|beta)\d+)?(\.|$)").expect("a valid regex");
        if !is_dns_name(&text) || version.is_match(group) {
            return Err(format!(
                "`{text}` is not a resource; write its plural and its API group in lower case, \
                 with no version, such as deployments.apps or services"
            ));
        }
        Ok(Self::new(plural, group))
    }
}

impl From<ResourceName> for String {
    fn from(name: ResourceName) -> Self {
        name.to_string()
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => write!(out, "{}", self.plural),
            group => write!(out, "{}.{group}", self.plural),
        }
    }
}
