//! What is never a leftover: by the list in `ignored.yaml`, and by `--ignore`.

use std::{collections::BTreeMap, str::FromStr};

use serde::Deserialize;

use crate::{
    config::plan::LabelSelector,
    model::{Key, Pattern, ResourceName},
};

#[derive(Deserialize)]
pub struct Ignored {
    objects: Vec<IgnoredObjects>,
    keys: Vec<Pattern>,
    #[serde(skip)]
    by_flag: Vec<IgnoredByFlag>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoredObjects {
    resource: Option<ResourceName>,
    namespace: Option<String>,
    #[serde(rename = "match")]
    pattern: Option<Pattern>,
    labels: Option<LabelSelector>,
    cause: Option<Cause>,
}

/// The object for which an ignored object was made. If it is gone, the ignored object is a
/// leftover.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cause {
    pub resource: ResourceName,
    /// Defaults to the ignored object's own name.
    pub name: Option<String>,
}

/// `RESOURCE[/REGEX]`
#[derive(Clone)]
pub struct IgnoredByFlag {
    resource: ResourceName,
    pattern: Option<Pattern>,
}

impl FromStr for IgnoredByFlag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.trim().splitn(2, '/').map(str::to_owned);
        let resource = ResourceName::try_from(parts.next().unwrap_or_default());
        let resource = resource.map_err(|why| why.to_string())?;
        match parts.next() {
            // An empty regex, as from an unset shell variable, would match every name.
            Some(pattern) if pattern.is_empty() => Err("the regex after / is empty".to_owned()),
            pattern => {
                let pattern = pattern.map(Pattern::try_from).transpose();
                Ok(Self { resource, pattern: pattern.map_err(|why| why.to_string())? })
            }
        }
    }
}

impl Ignored {
    pub fn new(by_flag: Vec<IgnoredByFlag>) -> Self {
        let built_in = serde_yaml::from_str(include_str!("ignored.yaml"));
        Self { by_flag, ..built_in.expect("the list is valid") }
    }

    /// `None` if the object is not ignored. Otherwise the cause that must exist, if it needs one.
    pub(super) fn find(
        &self,
        resource: &ResourceName,
        key: &Key,
        labels: &BTreeMap<String, String>,
    ) -> Option<Option<&Cause>> {
        if self.has_flag_for(resource, &key.name) {
            return Some(None);
        }
        let selects = |entry: &&IgnoredObjects| {
            entry.resource.as_ref().is_none_or(|own| own == resource)
                && entry.namespace.as_deref().is_none_or(|own| Some(own) == key.namespace())
                && entry.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&key.name))
                && entry.labels.as_ref().is_none_or(|selector| selector.matches(labels))
        };
        self.objects.iter().find(selects).map(|entry| entry.cause.as_ref())
    }

    /// A label, an annotation, a taint or a finalizer that is not a chart's.
    pub(super) fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|pattern| pattern.is_match(key))
    }

    /// A key on the Node or the Namespace of this name.
    pub(super) fn has_mark(&self, resource: &ResourceName, name: &str, key: &str) -> bool {
        self.has_key(key) || [name, key].iter().any(|text| self.has_flag_for(resource, text))
    }

    pub(super) fn has_all_of(&self, resource: &ResourceName) -> bool {
        self.by_flag.iter().any(|flag| flag.resource == *resource && flag.pattern.is_none())
    }

    pub(super) fn resources_in_flags(&self) -> impl Iterator<Item = &ResourceName> {
        self.by_flag.iter().map(|flag| &flag.resource)
    }

    fn has_flag_for(&self, resource: &ResourceName, text: &str) -> bool {
        let mut flags = self.by_flag.iter().filter(|flag| flag.resource == *resource);
        flags.any(|flag| flag.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text)))
    }
}
