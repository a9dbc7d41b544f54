//! From a plan's file to its types, before any check of what it means.

use std::{fs::File, io::Read, path::Path};

use serde::de::DeserializeOwned;
use serde_yaml::Value;

use super::{mistake::Mistake, yaml};
use crate::model::Pattern;

/// The most that a ConfigMap can hold.
const MOST_BYTES: u64 = 1 << 20;

pub fn parse<T: DeserializeOwned>(source: &str) -> Result<T, Mistake> {
    let document = yaml::parse(source)?;
    check_values(&document, &mut Vec::new())?;
    Pattern::with_shared_limit(|| serde_path_to_error::deserialize(document))
        .map_err(|error| Mistake::from_serde(&error))
}

pub fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > MOST_BYTES {
        return Err("the file is larger than 1 MiB".to_owned());
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// A selector that a template rendered to nothing must not be read as "select everything".
fn check_values<'a>(value: &'a Value, place: &mut Vec<Step<'a>>) -> Result<(), Mistake> {
    use Step::{Index, Key};
    let is_empty = match (value, &place[..]) {
        // In a merge patch, null removes a field and an empty list empties one.
        (_, [Key("phases"), Index(_), Key("patch"), _, ..]) => false,
        (Value::Sequence(_), [Key("references" | "finalizers" | "allow")]) => false,
        (Value::Sequence(items), _) => items.is_empty(),
        (Value::Mapping(map), _) => map.is_empty(),
        _ => value.is_null(),
    };
    if is_empty {
        return Err(mistake_at(place, "this is empty; give it a value or remove it"));
    }
    if value.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(mistake_at(place, "this is not valid text; save the file as UTF-8"));
    }
    let items = value.as_sequence().into_iter().flatten().enumerate();
    let entries = value.as_mapping().into_iter().flatten();
    let entries = entries.map(|(key, child)| (Key(key.as_str().unwrap_or("?")), child));
    for (step, child) in items.map(|(index, child)| (Index(index), child)).chain(entries) {
        place.push(step);
        check_values(child, place)?;
        place.pop();
    }
    Ok(())
}

fn mistake_at(place: &[Step], message: &str) -> Mistake {
    let steps = place.iter().map(|step| match step {
        Step::Key(key) => format!(".{key}"),
        Step::Index(index) => format!("[{index}]"),
    });
    Mistake::at(steps.collect::<String>().trim_start_matches('.'), message)
}
