//! Text to a YAML value, within bounds.

use std::{cell::Cell, fmt};

use serde::{
    Deserialize,
    de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor},
};
use serde_yaml::Value;

use super::mistake::Mistake;

/// What a file may weigh once its aliases are expanded: four times the largest file.
const MOST_WEIGHT: usize = 4 << 20;
const NODE_WEIGHT: usize = 16;
/// The parser's time grows with the square of the depth.
const MOST_OPEN_BRACKETS: usize = 200;

pub fn parse(source: &str) -> Result<Value, Mistake> {
    let whole_file = |error: serde_yaml::Error| Mistake::at("", error.to_string());
    check_depth(source)?;
    let weight_left = Cell::new(MOST_WEIGHT);
    for document in serde_yaml::Deserializer::from_str(source) {
        Weigher(&weight_left).deserialize(document).map_err(whole_file)?;
    }
    let mut documents = Vec::new();
    for document in serde_yaml::Deserializer::from_str(source) {
        documents.push(Value::deserialize(document).map_err(whole_file)?);
    }
    documents.retain(|document| !document.is_null());
    let mut plan = documents.pop().ok_or_else(|| Mistake::at("", "the file is empty"))?;
    if !documents.is_empty() {
        return Err(Mistake::at("", "the file holds several documents; a plan is one"));
    }
    // Each round resolves one level of an anchor that itself merges another.
    let mut before = Value::Null;
    while before != plan {
        before = plan.clone();
        plan.apply_merge().map_err(whole_file)?;
    }
    Ok(plan)
}

fn check_depth(source: &str) -> Result<(), Mistake> {
    let mut open = 0_usize;
    for byte in source.bytes() {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        if open > MOST_OPEN_BRACKETS {
            return Err(Mistake::at("", "the file nests too deeply"));
        }
    }
    Ok(())
}

/// Weighs a document without building it. serde_yaml limits how often aliases are used, but not
/// how large they are.
#[derive(Clone, Copy)]
struct Weigher<'a>(&'a Cell<usize>);

impl Weigher<'_> {
    fn add<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.0.get().checked_sub(NODE_WEIGHT + bytes);
        left.map(|left| self.0.set(left))
            .ok_or_else(|| E::custom("the file expands without bound; use fewer aliases"))
    }
}

impl<'de> DeserializeSeed<'de> for Weigher<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Weigher<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("plain YAML (a value that starts with ! needs quotes)")
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.add(0)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.add(0)
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.add(0)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.add(0)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.add(0)
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.add(0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        self.add(0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_entry_seed(self, self)?.is_some() {}
        self.add(0)
    }
}
