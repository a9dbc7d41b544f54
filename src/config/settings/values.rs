//! Reads values as people type them. envy alone knows only Rust's own spellings.

use std::{collections::BTreeMap, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use tracing_subscriber::filter::{LevelFilter, Targets};

use crate::model::{Pattern, is_dns_name};

/// Longer than any run, and too short to overflow a deadline.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
const EXPECTED_NAME: &str = "expected a name of lower-case letters, digits, '-' and '.'";

/// Drops spaces, and the quotes that an env file leaves in the value.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

pub fn boolean<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    match String::deserialize(input)?.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(Error::custom("expected true or false")),
    }
}

/// A variant of an enum, in any letter case.
pub fn choice<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    let word = String::deserialize(input)?.to_lowercase();
    serde_json::from_value(word.into())
        .map_err(|why| Error::custom(why.to_string().replace("unknown variant", "unknown value")))
}

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(input)?;
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // In lower case, because humantime reads "5M" as five months.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    let parsed = parsed.filter(|span| *span <= LONGEST);
    parsed.ok_or(Error::custom("expected a duration such as 90, 90s or 1m30s, up to a year"))
}

pub fn time_limit<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let limit = Some(duration(input)?).filter(|span| !span.is_zero());
    limit.ok_or(Error::custom("expected a duration above zero"))
}

/// Takes `1e+06` too, which is how Helm renders a million.
fn number(text: String) -> Option<f64> {
    let parsed = text.replace('_', "").parse().ok();
    parsed.filter(|number| (0.0..=f64::from(u32::MAX)).contains(number))
}

pub fn whole<'de, D: Deserializer<'de>, const LEAST: u32, const MOST: u32>(
    input: D,
) -> Result<usize, D::Error> {
    match number(String::deserialize(input)?).filter(|number| number.fract() == 0.0) {
        Some(whole) if (LEAST..=MOST).contains(&(whole as u32)) => Ok(whole as usize),
        _ => Err(Error::custom(format!("expected a whole number from {LEAST} to {MOST}"))),
    }
}

/// A Kubernetes quantity, except that `100m` is megabytes: nobody means a tenth of a byte.
pub fn bytes<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    parse_size::parse_size(String::deserialize(input)?)
        .map_err(|_| Error::custom("expected a size such as 64Mi, 100M or 1Gi"))
}

/// Reads a rate, and returns the time between two requests.
pub fn interval<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match number(String::deserialize(input)?) {
        Some(0.0) => Ok(Duration::ZERO),
        Some(rate) if rate >= 0.01 => Ok(Duration::from_secs_f64(rate.recip())),
        _ => Err(Error::custom("expected a number from 0.01 up, or 0 for no limit")),
    }
}

pub fn narrow_pattern<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Pattern>, D::Error> {
    let pattern = Some(Pattern::deserialize(input)?).filter(|pattern| !pattern.accepts_anything());
    pattern.map(Some).ok_or(Error::custom("this pattern accepts the empty string or any name"))
}

pub fn object_name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(input)?;
    if is_dns_name(&name) { Ok(Some(name)) } else { Err(Error::custom(EXPECTED_NAME)) }
}

/// `old=new` pairs, separated by commas or line breaks.
pub fn name_pairs<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let (text, mut pairs) = (String::deserialize(input)?, BTreeMap::new());
    for pair in text.split([',', '\n']).map(str::trim).filter(|pair| !pair.is_empty()) {
        let malformed = || Error::custom(format!("`{pair}` is not of the form old=new"));
        let (old, new) = pair.split_once('=').ok_or_else(malformed)?;
        let (old, new) = (old.trim(), new.trim());
        if !is_dns_name(old) || !is_dns_name(new) {
            return Err(Error::custom(EXPECTED_NAME));
        }
        if pairs.insert(old.to_owned(), new.to_owned()).is_some_and(|earlier| earlier != new) {
            return Err(Error::custom(format!("{old} has two successors")));
        }
    }
    Ok(pairs)
}

pub fn log_filter<'de, D: Deserializer<'de>>(input: D) -> Result<Targets, D::Error> {
    let text = String::deserialize(input)?.to_lowercase();
    let text = text.replace(' ', "").replace("warning", "warn");
    let directives: Vec<_> = text.split(',').filter(|part| !part.is_empty()).collect();
    // tracing takes any bare word for a module's name, so a misspelt level would silence the log.
    let is_valid = |part: &&str| {
        part.contains('=')
            || part.starts_with("upgrade_sweep")
            || part.parse::<LevelFilter>().is_ok()
    };
    let filter = directives.join(",").parse().ok().filter(|_| directives.iter().all(is_valid));
    filter.ok_or(Error::custom(
        "expected error, warn, info, debug, trace, or a filter such as warn,upgrade_sweep=debug",
    ))
}
