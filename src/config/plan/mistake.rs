//! What is wrong in a plan, and where.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::text;

#[derive(Debug)]
pub struct Mistake {
    /// Such as `phases[1].match`; empty for the file as a whole.
    place: String,
    message: String,
}

impl Mistake {
    pub fn at(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self { place: place.into(), message: message.into() }
    }

    /// serde lists what it expected; this puts the likeliest first.
    pub fn from_serde(error: &serde_path_to_error::Error<serde_yaml::Error>) -> Self {
        let message = error.inner().to_string().replace("unknown field", "unknown key");
        let message = message
            .replace("unknown variant", "unknown value")
            .replace("missing field", "missing key");
        let mut quoted = message.split('`').skip(1).step_by(2);
        let typed = quoted.next().filter(|_| message.starts_with("unknown "));
        let message = match typed.and_then(|typed| Some((typed, text::closest(typed, quoted)?))) {
            Some((typed, meant)) => format!("`{typed}` is unknown; did you mean `{meant}`?"),
            None if message.ends_with("expected a sequence") => {
                format!("{message}; write a list, as [a, b]")
            }
            None if message.ends_with("expected a string") => {
                format!("{message}; put it in quotes")
            }
            None => message,
        };
        Self::at(error.path().to_string().trim_start_matches('.'), message)
    }

    /// The message, with its line in `source` where that can be found.
    pub fn describe(&self, source: &str) -> String {
        let Self { place, message } = self;
        if place.is_empty() {
            return message.clone();
        }
        let steps: Vec<_> = place.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
        let document = serde_yaml::Deserializer::from_str(source).next();
        match document.and_then(|document| FailAt(&steps).deserialize(document).err()?.location()) {
            Some(location) => format!("line {}, {place}: {message}", location.line()),
            None => format!("{place}: {message}"),
        }
    }
}

/// serde_yaml gives a position only in an error, so this walks to a place and fails there.
struct FailAt<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("nothing")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let [step, rest @ ..] = self.0
            && let Some(key) = map.next_key::<String>()?
        {
            if key == *step {
                return map.next_value_seed(FailAt(rest));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let [step, rest @ ..] = self.0 {
            for _ in 0..step.parse().unwrap_or(0) {
                items.next_element::<IgnoredAny>()?;
            }
            items.next_element_seed(FailAt(rest))?;
        }
        Err(de::Error::custom("here"))
    }
}
