//! From a plan's file to its types, before any check of what it means.
//!
//! The parser is serde-saphyr, which kube uses too. serde_yaml's parser has no limit on the size that
//! aliases expand to, and gives an alias the wrong value after an anchor has been defined twice.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde_saphyr::{NonFiniteFloatPolicy, Options};
use serde_yaml::Value;

use super::{
    mistake::{Mistake, TOO_LARGE},
    syntax,
};

/// The most that a ConfigMap can hold.
const MOST_BYTES: u64 = 1 << 20;
/// The limit for a file with its aliases expanded, and what each value and map counts towards it.
const MOST_EXPANDED_BYTES: usize = 4 << 20;
const VALUE_BYTES: usize = 32;
const MAP_BYTES: usize = 512;
const MOST_VALUES: usize = MOST_EXPANDED_BYTES / VALUE_BYTES;

pub fn parse<T: DeserializeOwned>(source: &str) -> Result<T, Mistake> {
    let document = document(source)?;
    check_values(&document, &mut String::new(), &mut 0)?;
    serde_path_to_error::deserialize(document).map_err(|error| Mistake::from_serde(&error))
}

pub fn document(source: &str) -> Result<Value, Mistake> {
    let source = syntax::normalized(source).map_err(|tag| Mistake::at("", tag.to_string()))?;
    let mut documents: Vec<_> = serde_saphyr::from_str_multiple_with_options(&source, options())
        .map_err(|error| Mistake::from_yaml(&error, &source))?;
    if documents.len() > 1 {
        return Err(Mistake::at("", "the file holds several documents; a plan is one"));
    }
    documents.pop().ok_or_else(|| Mistake::at("", "the file is empty"))
}

/// Other YAML, within the limits of a plan.
pub fn objects<T: DeserializeOwned>(yaml: &str) -> Result<Vec<T>, Mistake> {
    serde_saphyr::from_str_multiple_with_options(yaml, options())
        .map_err(|error| Mistake::from_yaml(&error, yaml))
}

fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            // The top-level map, and 128 levels below it.
            max_depth: 129,
            max_nodes: MOST_VALUES,
            max_aliases: MOST_VALUES,
            max_anchors: MOST_VALUES,
            max_recorded_anchor_events: MOST_VALUES,
            max_recorded_anchor_bytes: MOST_EXPANDED_BYTES,
            max_total_scalar_bytes: MOST_EXPANDED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        // Names such as `no`, `007` and `1_000` are text.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        ignore_binary_tag_for_string: true,
        bom_inside_document_as_content: true,
        emit_comments: false,
        with_snippet: false,
    }
}

pub fn read(file: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if file.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other("the file is larger than 1 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Refuses empty values, so that a selector which a template rendered to nothing cannot select
/// everything. It also adds up in `size` the memory that the plan's types will need.
fn check_values(value: &Value, place: &mut String, size: &mut usize) -> Result<(), Mistake> {
    *size += own_size(value);
    if *size > MOST_EXPANDED_BYTES {
        return Err(Mistake::at("", TOO_LARGE));
    }
    let mistake = |message| Err(Mistake::at(place.trim_start_matches('.'), message));
    let is_empty = match value {
        Value::Sequence(_) if matches!(&**place, ".references" | ".finalizers" | ".allow") => false,
        Value::Sequence(items) => items.is_empty(),
        Value::Mapping(map) => map.is_empty(),
        _ => value.is_null(),
    };
    let is_in_patch = place.split_once(']').is_some_and(|(_, rest)| rest.starts_with(".patch."));
    // In a merge patch, null removes a field and an empty list empties one.
    if is_empty && !is_in_patch {
        return mistake("this is empty; give it a value or remove it");
    }
    // It would become null.
    if is_in_patch && value.as_f64().is_some_and(|number| !number.is_finite()) {
        return mistake("JSON has no such number; if it is text, put it in quotes");
    }
    if value.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
        return mistake("this is not valid text; save the file as UTF-8");
    }
    let entries = || value.as_mapping().into_iter().flatten();
    if entries().any(|(key, _)| key.is_mapping() || key.is_sequence()) {
        return mistake("a key must be text; is this a template that was not rendered?");
    }
    *size += entries().map(|(key, _)| own_size(key)).sum::<usize>();
    let items = value.as_sequence().into_iter().flatten().enumerate();
    let items = items.map(|(index, child)| (format!("[{index}]"), child));
    let entries =
        entries().map(|(key, child)| (format!(".{}", key.as_str().unwrap_or("?")), child));
    for (step, child) in items.chain(entries) {
        place.push_str(&step);
        check_values(child, place, size)?;
        place.truncate(place.len() - step.len());
    }
    Ok(())
}

fn own_size(value: &Value) -> usize {
    // Each step of a path and each term of a selector becomes a value of its own.
    let text = value.as_str().unwrap_or_default();
    let values = 1 + text.matches(['.', '[', ',']).count();
    text.len() + values * VALUE_BYTES + if value.is_mapping() { MAP_BYTES } else { 0 }
}
