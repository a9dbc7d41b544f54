//! Which objects a phase selects.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    config::{
        Plan,
        plan::{FieldPath, Phase, Selectors},
    },
    model::{Metadata, Pattern},
};

pub fn selects(plan: &Plan, phase: &Phase, metadata: &Metadata, object: &Value) -> bool {
    let selectors = plan.selectors(phase);
    passes(selectors, metadata, object)
        && !judged_names(selectors, metadata, object).iter().any(|name| is_current(plan, name))
        && !phase.except.as_ref().is_some_and(|except| passes(except.selectors(), metadata, object))
}

/// Whether the phase would select the object if it had no `except`.
pub fn is_excepted(plan: &Plan, phase: &Phase, metadata: &Metadata, object: &Value) -> bool {
    passes(plan.selectors(phase), metadata, object)
        && phase.except.as_ref().is_some_and(|except| passes(except.selectors(), metadata, object))
}

fn passes(selectors: Selectors<'_>, metadata: &Metadata, object: &Value) -> bool {
    if !selectors.cover(metadata.namespace.as_deref()) {
        return false;
    }
    let names = judged_names(selectors, metadata, object);
    let selects_name = |name: &Cow<str>| {
        selectors.pattern.is_none_or(|pattern| pattern.is_match(name))
            && selectors.names.is_none_or(|names| {
                names.binary_search_by(|exact| exact.as_str().cmp(name)).is_ok()
            })
    };
    !names.is_empty()
        && names.iter().all(selects_name)
        && selectors.labels.is_none_or(|selector| selector.matches(&metadata.labels))
        && fields_match(selectors.fields.into_iter().flatten(), object)
}

/// Whether one of the values at each path matches its pattern.
pub fn fields_match<'a>(
    fields: impl IntoIterator<Item = (&'a FieldPath, &'a Pattern)>,
    object: &Value,
) -> bool {
    let mut fields = fields.into_iter();
    fields.all(|(path, pattern)| path.texts(object).iter().any(|text| pattern.is_match(text)))
}

/// The object's own name, or what its `nameFrom` field holds.
pub fn judged_names<'a>(
    selectors: Selectors<'_>,
    own: &'a Metadata,
    object: &'a Value,
) -> Vec<Cow<'a, str>> {
    match selectors.name_from {
        Some(path) => path.texts(object),
        None => vec![Cow::from(&*own.name)],
    }
}

pub fn is_current(plan: &Plan, name: &str) -> bool {
    plan.names.current.as_ref().is_some_and(|current| current.is_match(name))
}
