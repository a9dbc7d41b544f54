//! Text to a YAML value, within bounds.
//!
//! serde_yaml reads a whole document before it can be stopped, in quadratic time if it nests.
//! So the value is built from the events of a parser that streams.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};
use serde_yaml::{Mapping, Value};

use super::{
    mistake::Mistake,
    syntax::{self, TOO_DEEP},
};

/// What a file may weigh once its aliases are expanded: four times the largest file.
const MOST_WEIGHT: usize = 4 << 20;
const VALUE_WEIGHT: usize = 32;
const MAP_WEIGHT: usize = 512;
const MOST_DEPTH: usize = 128;
/// Such as `!!str`.
const YAML_TAGS: &str = "tag:yaml.org,2002:";

pub fn parse(source: &str) -> Result<Value, Mistake> {
    let source = &syntax::mended(source);
    let parser = syntax::parser(source);
    let mut reader = Reader { source, parser, anchors: HashMap::new(), weight: 0 };
    let mut plan = None;
    while let Some((event, span)) = reader.next_event()? {
        if event.is_node() {
            let (document, _) = reader.value(event, span, 0)?;
            if !document.is_null() && plan.replace(document).is_some() {
                return Err(Mistake::at("", "the file holds several documents; a plan is one"));
            }
        }
    }
    plan.ok_or_else(|| Mistake::at("", "the file is empty"))
}

struct Reader<'a> {
    source: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// Each with its weight and its height.
    anchors: HashMap<usize, (Value, usize, usize)>,
    weight: usize,
}

impl<'a> Reader<'a> {
    fn next_event(&mut self) -> Result<Option<(Event<'a>, Span)>, Mistake> {
        let event = self.parser.next().transpose();
        event.map_err(|error| Mistake::at("", syntax::describe(&error, self.source)))
    }

    /// The value that starts with `event`, and its height: how many levels lie below it.
    fn value(&mut self, event: Event, span: Span, depth: usize) -> Result<(Value, usize), Mistake> {
        let (anchor, weight_before) = (event.anchor_id(), self.weight);
        if event.tag().is_some_and(|tag| tag.suffix_in_namespace(YAML_TAGS).is_none()) {
            return Err(at(span, "a value that starts with ! needs quotes"));
        }
        self.add(VALUE_WEIGHT, depth, span)?;
        let (value, height) = match event {
            Event::Scalar(text, style, _, tag) => {
                // Each step of a path and each term of a selector becomes a value of its own.
                let pieces = text.matches(['.', '[', ',']).count();
                self.add(text.len() + pieces * VALUE_WEIGHT, depth, span)?;
                (scalar(&text, style, tag.as_deref()), 0)
            }
            Event::Alias(anchor) => {
                let unfinished = || at(span, "an alias cannot stand inside its own anchor");
                let &(_, weight, height) = self.anchors.get(&anchor).ok_or_else(unfinished)?;
                self.add(weight, depth + height, span)?;
                (self.anchors[&anchor].0.clone(), height)
            }
            Event::MappingStart(..) => {
                self.add(MAP_WEIGHT, depth, span)?;
                let (items, height) = self.items(depth)?;
                (mapping(items).map_err(|why| at(span, &why))?.into(), height)
            }
            _ => self.items(depth).map(|(items, height)| (Value::Sequence(items), height))?,
        };
        if let Some(anchor) = anchor {
            let weight = self.weight - weight_before;
            self.add(weight, depth, span)?;
            self.anchors.insert(anchor, (value.clone(), weight, height));
        }
        Ok((value, height))
    }

    /// The values up to the end of a list or a map, and the height of that.
    fn items(&mut self, depth: usize) -> Result<(Vec<Value>, usize), Mistake> {
        let (mut items, mut height) = (Vec::new(), 0);
        while let Some((event, span)) = self.next_event()?
            && event.is_node()
        {
            let (item, below) = self.value(event, span, depth + 1)?;
            items.push(item);
            height = height.max(below + 1);
        }
        items.shrink_to_fit();
        Ok((items, height))
    }

    fn add(&mut self, weight: usize, depth: usize, span: Span) -> Result<(), Mistake> {
        self.weight += weight;
        if self.weight > MOST_WEIGHT {
            let message = "the file passes the limit of 4 MiB when expanded, which is about \
                           100,000 values or 7,000 maps; split the plan, or use fewer aliases";
            return Err(at(span, message));
        }
        if depth > MOST_DEPTH { Err(at(span, TOO_DEEP)) } else { Ok(()) }
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_text = match tag {
        Some(tag) => !matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")),
        None => style != ScalarStyle::Plain,
    };
    match text {
        _ if is_text => text.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => text.parse().map_or_else(|_| text.into(), Value::Number),
    }
}

/// Pairs keys with values. A map's own keys win over merged ones, and earlier merges over later.
fn mapping(items: Vec<Value>) -> Result<Mapping, String> {
    let (mut map, mut items) = (Mapping::new(), items.into_iter());
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        if key.is_mapping() || key.is_sequence() {
            return Err("a key must be text; is this a template that was not rendered?".to_owned());
        }
        if map.contains_key(&key) {
            return Err(format!("this map has the key `{}` twice", key.as_str().unwrap_or("?")));
        }
        map.insert(key, value);
    }
    let merged = match map.shift_remove("<<") {
        Some(Value::Sequence(maps)) => maps,
        one => Vec::from_iter(one),
    };
    for other in merged {
        let Value::Mapping(other) = other else {
            return Err("`<<` takes a map, or a list of maps".to_owned());
        };
        for (key, value) in other {
            map.entry(key).or_insert(value);
        }
    }
    Ok(map)
}

fn at(span: Span, message: &str) -> Mistake {
    Mistake::at("", format!("line {}: {message}", span.start.line()))
}
