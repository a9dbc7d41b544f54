//! From a plan's file to its types, before any check of what it means.

use std::{fs::File, io::Read, path::Path};

use serde::de::DeserializeOwned;
use serde_yaml::Value;

use super::{mistake::Mistake, yaml};

/// The most that a ConfigMap can hold.
const MOST_BYTES: u64 = 1 << 20;

pub fn parse<T: DeserializeOwned>(source: &str) -> Result<T, Mistake> {
    let document = yaml::parse(source)?;
    check_values(&document, "")?;
    serde_path_to_error::deserialize(document).map_err(|error| Mistake::from_serde(&error))
}

pub fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > MOST_BYTES {
        return Err("the file is larger than 1 MiB".to_owned());
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// A selector that a template rendered to nothing must not be read as "select everything".
fn check_values(value: &Value, place: &str) -> Result<(), Mistake> {
    let is_empty = match value {
        Value::Null => true,
        Value::Sequence(items) => items.is_empty() && !matches!(place, "references" | "finalizers"),
        Value::Mapping(map) => map.is_empty(),
        _ => false,
    };
    match value {
        _ if is_empty => Err(Mistake::at(place, "this is empty; give it a value or remove it")),
        Value::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err(Mistake::at(place, "this is not valid text; save the file as UTF-8"))
        }
        Value::Sequence(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check_values(item, &format!("{place}[{index}]"))),
        Value::Mapping(map) => map.iter().try_for_each(|(key, item)| {
            check_values(
                item,
                format!("{place}.{}", key.as_str().unwrap_or("?")).trim_start_matches('.'),
            )
        }),
        _ => Ok(()),
    }
}
