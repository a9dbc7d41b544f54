//! The keys that choose objects, which a phase and its `except` both have.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{FieldPath, LabelSelector, NAMESPACE, Phase, Plan};
use crate::model::Pattern;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map of selectors")]
pub struct Except {
    #[serde(rename = "match")]
    pattern: Option<Pattern>,
    names: Option<Vec<String>>,
    name_from: Option<FieldPath>,
    #[schemars(inner(pattern(NAMESPACE)))]
    namespaces: Option<Vec<String>>,
    labels: Option<LabelSelector>,
    fields: Option<BTreeMap<FieldPath, Pattern>>,
}

#[derive(Clone, Copy)]
pub struct Selectors<'a> {
    pub pattern: Option<&'a Pattern>,
    /// Sorted.
    pub names: Option<&'a [String]>,
    pub name_from: Option<&'a FieldPath>,
    pub namespaces: Option<&'a [String]>,
    pub labels: Option<&'a LabelSelector>,
    pub fields: Option<&'a BTreeMap<FieldPath, Pattern>>,
}

impl<'a> Selectors<'a> {
    pub fn paths(self) -> impl Iterator<Item = &'a FieldPath> {
        self.name_from.into_iter().chain(self.fields.into_iter().flat_map(BTreeMap::keys))
    }

    pub fn cover(self, namespace: Option<&str>) -> bool {
        self.namespaces.is_none_or(|all| all.iter().any(|name| Some(name.as_str()) == namespace))
    }
}

impl Except {
    pub fn selectors(&self) -> Selectors<'_> {
        Selectors {
            pattern: self.pattern.as_ref(),
            names: self.names.as_deref(),
            name_from: self.name_from.as_ref(),
            namespaces: self.namespaces.as_deref(),
            labels: self.labels.as_ref(),
            fields: self.fields.as_ref(),
        }
    }
}

impl Phase {
    pub(super) fn sort_names(&mut self) {
        let excepted = self.except.iter_mut().flat_map(|except| &mut except.names);
        self.names.iter_mut().chain(excepted).for_each(|names| names.sort_unstable());
    }
}

impl Plan {
    pub fn selectors<'a>(&'a self, phase: &'a Phase) -> Selectors<'a> {
        let old_names = self.names.old.as_ref().filter(|_| phase.uses_old_names());
        Selectors {
            pattern: phase.pattern.as_ref().or(old_names),
            names: phase.names.as_deref(),
            name_from: phase.name_from.as_ref(),
            namespaces: phase.namespaces.as_deref(),
            labels: phase.labels.as_ref(),
            fields: phase.fields.as_ref(),
        }
    }
}

/// Each name in the list. With no list it gives a single `None`, which means any name.
pub fn each_or_any(list: Option<&[String]>) -> impl Iterator<Item = Option<&str>> {
    list.into_iter().flatten().map(|name| Some(name.as_str())).chain(list.is_none().then_some(None))
}
