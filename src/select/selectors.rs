//! Which objects a phase selects.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    config::{Plan, plan::Phase},
    model::Metadata,
};

pub fn selects(plan: &Plan, phase: &Phase, metadata: &Metadata, object: &Value) -> bool {
    let names = judged_names(phase, metadata, object);
    let selects_name = |name: &Cow<str>| {
        plan.name_pattern(phase).is_none_or(|pattern| pattern.is_match(name))
            && phase.names.as_ref().is_none_or(|names| names.iter().any(|exact| exact == name))
            && !is_current(plan, name)
    };
    let mut fields = phase.fields.iter().flatten();
    !names.is_empty()
        && names.iter().all(selects_name)
        && covers(phase, metadata.namespace.as_deref())
        && phase.labels.as_ref().is_none_or(|selector| selector.matches(&metadata.labels))
        && fields.all(|(path, regex)| path.texts(object).iter().any(|text| regex.is_match(text)))
}

/// The object's own name, or what its `nameFrom` field holds.
pub fn judged_names<'a>(phase: &Phase, own: &'a Metadata, object: &'a Value) -> Vec<Cow<'a, str>> {
    match &phase.name_from {
        Some(path) => path.texts(object),
        None => vec![Cow::from(&*own.name)],
    }
}

pub fn covers(phase: &Phase, namespace: Option<&str>) -> bool {
    let lists_it = |all: &Vec<String>| all.iter().any(|one| Some(one.as_str()) == namespace);
    phase.namespaces.as_ref().is_none_or(lists_it)
}

pub fn is_current(plan: &Plan, name: &str) -> bool {
    plan.names.current.as_ref().is_some_and(|current| current.is_match(name))
}
