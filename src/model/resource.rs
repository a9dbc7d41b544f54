//! Resources: their names as RBAC and kubectl write them, and how a cluster serves them.

use std::{any::TypeId, fmt};

use schemars::JsonSchema;
use serde::Deserialize;

/// The plural and the API group: deployments.apps. Core resources have no group: services.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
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
}

/// A resource, at the version in which the cluster serves it.
#[derive(Clone, Debug)]
pub struct Resource {
    pub name: ResourceName,
    pub version: String,
    pub kind: String,
    pub namespaced: bool,
}

impl Resource {
    /// One of Kubernetes' own, which needs no discovery.
    pub fn built_in<K: k8s_openapi::Resource<Scope: 'static>>() -> Self {
        Self {
            name: ResourceName::new(K::URL_PATH_SEGMENT, K::GROUP),
            version: K::VERSION.to_owned(),
            kind: K::KIND.to_owned(),
            namespaced: TypeId::of::<K::Scope>()
                == TypeId::of::<k8s_openapi::NamespaceResourceScope>(),
        }
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.name.group, self.version).trim_start_matches('/').to_owned()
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

impl fmt::Display for ResourceName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => write!(out, "{}", self.plural),
            group => write!(out, "{}.{group}", self.plural),
        }
    }
}
