//! What is never a leftover, by the list in `ignored.yaml`.

use serde::Deserialize;

use crate::{
    config::plan::LabelSelector,
    model::{Metadata, Pattern, ResourceName},
};

thread_local! {
    static LIST: IgnoreList =
        serde_yaml::from_str(include_str!("ignored.yaml")).expect("the list is valid");
}

#[derive(Deserialize)]
struct IgnoreList {
    objects: Vec<IgnoredObjects>,
    keys: Vec<Pattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoredObjects {
    resource: Option<ResourceName>,
    namespace: Option<String>,
    #[serde(rename = "match")]
    pattern: Option<Pattern>,
    labels: Option<LabelSelector>,
}

pub fn has_object(resource: &ResourceName, object: &Metadata) -> bool {
    let selects = |entry: &IgnoredObjects| {
        entry.resource.as_ref().is_none_or(|own| own == resource)
            && entry.namespace.as_deref().is_none_or(|own| Some(own) == object.namespace.as_deref())
            && entry.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&object.name))
            && entry.labels.as_ref().is_none_or(|labels| labels.matches(&object.labels))
    };
    LIST.with(|list| list.objects.iter().any(selects))
}

pub fn has_key(key: &str) -> bool {
    LIST.with(|list| list.keys.iter().any(|pattern| pattern.is_match(key)))
}
