//! Resources: their names as RBAC and kubectl write them, and how a cluster serves them.

use std::{any::TypeId, fmt, rc::Rc, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::shared;

/// A plural of 63 characters, a dot, and a group of 253.
const LONGEST_NAME: usize = 317;

/// The plural and the API group: deployments.apps. Core resources have no group: services.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, JsonSchema)]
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

    /// What was meant, if the group's first word is a version, as kubectl takes one. A group may
    /// also just start that way, so only the cluster can tell: keycloakclients.v1.edp.epam.com.
    pub fn without_version(&self) -> Option<Self> {
        static VERSION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("^v[0-9]+((alpha|beta)[0-9]+)?$").expect("a valid regex"));
        let (first, rest) = self.group.split_once('.').unwrap_or((&self.group, ""));
        VERSION.is_match(first).then(|| Self::new(&self.plural, rest))
    }

    pub fn is_crds(&self) -> bool {
        self.is("customresourcedefinitions", "apiextensions.k8s.io")
    }

    fn is_kubernetes_own(&self) -> bool {
        matches!(&*self.group, "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy")
            || self.group.ends_with(".k8s.io")
    }
}

/// A resource, at the version in which the cluster serves it.
#[derive(Clone, Debug)]
pub struct Resource {
    pub name: ResourceName,
    pub version: String,
    pub kind: String,
    pub namespaced: bool,
    /// It has no status subresource, so a `status` is written with the rest of the object.
    pub is_status_data: bool,
}

impl Resource {
    /// One of Kubernetes' own, which needs no discovery.
    pub fn built_in<K: k8s_openapi::Resource<Scope: 'static>>() -> Self {
        Self {
            name: ResourceName::new(K::URL_PATH_SEGMENT, K::GROUP),
            version: K::VERSION.to_owned(),
            kind: K::KIND.to_owned(),
            is_status_data: false,
            namespaced: TypeId::of::<K::Scope>()
                == TypeId::of::<k8s_openapi::NamespaceResourceScope>(),
        }
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.name.group, self.version).trim_start_matches('/').to_owned()
    }
}

/// A manifest's `apiVersion` and `kind`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TypeName {
    pub api_version: Rc<str>,
    pub kind: Rc<str>,
}

impl TypeName {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: shared(api_version), kind: shared(kind) }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        *self.kind == *kind && self.group() == group
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').unwrap_or_default().0
    }
}

pub fn is_dns_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    text.split('.').all(is_label)
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "`{0}` is not a resource; write its plural and its API group in lower case, with no version, \
     such as deployments.apps or services"
)]
pub struct NotAResource(String);

impl TryFrom<String> for ResourceName {
    type Error = NotAResource;

    fn try_from(text: String) -> Result<Self, NotAResource> {
        let (plural, group) = text.split_once('.').unwrap_or((&text, ""));
        let name = Self::new(plural, group);
        // A version would pass for part of a group that is not served, and select nothing.
        let has_version = name.without_version().is_some_and(|meant| meant.is_kubernetes_own());
        if !is_dns_name(&text) || text.len() > LONGEST_NAME || has_version {
            return Err(NotAResource(text));
        }
        Ok(name)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_may_start_like_a_version_unless_it_is_kubernetes_own() {
        let meant = |text: &str| {
            let name = ResourceName::try_from(text.to_owned()).unwrap();
            name.without_version().map(|name| name.to_string())
        };
        assert_eq!(meant("clients.v1.edp.epam.com").unwrap(), "clients.edp.epam.com");
        assert_eq!(meant("carts.v1beta2.shop.example.com").unwrap(), "carts.shop.example.com");
        for plain in ["services", "deployments.apps", "backups.velero.io", "a.v1x.example.com"] {
            assert_eq!(meant(plain), None, "{plain}");
        }
        for own in ["services.v1", "deployments.v1.apps", "ingresses.v1beta1.networking.k8s.io"] {
            assert_eq!(ResourceName::try_from(own.to_owned()), Err(NotAResource(own.to_owned())));
        }
    }
}
