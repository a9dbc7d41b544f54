//! Values as people type them.

use std::{collections::BTreeMap, time::Duration};

use tracing_subscriber::filter::{LevelFilter, Targets};

use super::{Busy, Forward};
use crate::{
    model::{Pattern, is_dns_name},
    terminal::LogFormat,
};

pub const BUSY: &[(&str, Busy)] =
    &[("evict", Busy::Evict), ("move", Busy::Move), ("wait", Busy::Wait), ("skip", Busy::Skip)];
pub const FORWARD: &[(&str, Forward)] =
    &[("used", Forward::Used), ("all", Forward::All), ("none", Forward::None)];
pub const LOG_FORMATS: &[(&str, LogFormat)] =
    &[("text", LogFormat::Text), ("json", LogFormat::Json)];

/// Longer than any run, and too short to overflow a deadline.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Drops spaces, and the quotes that an env file passes on as they are.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("expected true or false"),
    }
}

pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        format!("expected {} or {}", words[..words.len() - 1].join(", "), words[words.len() - 1])
    })
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // In lower case, because humantime reads "5M" as five months.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    let parsed = parsed.filter(|span| *span <= LONGEST);
    parsed.ok_or("expected a duration such as 90, 90s or 1m30s, up to a year")
}

pub fn time_limit(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|span| !span.is_zero()).ok_or("expected a duration above zero")
}

/// Takes `1e+06` too, which is how Helm renders a million.
fn number(text: &str) -> Option<f64> {
    let parsed = text.replace('_', "").parse().ok();
    parsed.filter(|number| (0.0..=f64::from(u32::MAX)).contains(number))
}

pub fn whole(text: &str, least: u32, most: u32) -> Result<usize, String> {
    let is_valid =
        |number: &f64| number.fract() == 0.0 && (least.into()..=most.into()).contains(number);
    let whole = number(text).filter(is_valid).map(|number| number as usize);
    whole.ok_or_else(|| format!("expected a whole number from {least} to {most}"))
}

/// A Kubernetes quantity, except that `100m` is megabytes: nobody means a tenth of a byte.
pub fn bytes(text: &str) -> Result<u64, &'static str> {
    parse_size::parse_size(text).map_err(|_| "expected a size such as 64Mi, 100M or 1Gi")
}

/// The time between two requests, from a rate.
pub fn interval(text: &str) -> Result<Duration, &'static str> {
    match number(text) {
        Some(0.0) => Ok(Duration::ZERO),
        Some(rate) if rate >= 0.01 => Ok(Duration::from_secs_f64(rate.recip())),
        _ => Err("expected a number from 0.01 up, or 0 for no limit"),
    }
}

pub fn narrow_pattern(text: &str) -> Result<Pattern, String> {
    let pattern = Some(Pattern::try_from(text.to_owned())?).filter(|one| !one.accepts_anything());
    Ok(pattern.ok_or("this pattern accepts the empty string or any name")?)
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let name = is_dns_name(text).then(|| text.to_owned());
    name.ok_or("expected a name of lower-case letters, digits, '-' and '.'")
}

/// `old=new` pairs, separated by commas or line breaks.
pub fn name_pairs(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut pairs = BTreeMap::new();
    for pair in text.split([',', '\n']).map(str::trim).filter(|pair| !pair.is_empty()) {
        let (old, new) =
            pair.split_once('=').ok_or(format!("`{pair}` is not of the form old=new"))?;
        let (old, new) = (object_name(old.trim())?, object_name(new.trim())?);
        if pairs.insert(old.clone(), new.clone()).is_some_and(|earlier| earlier != new) {
            return Err(format!("{old} has two successors"));
        }
    }
    Ok(pairs)
}

pub fn log_filter(text: &str) -> Result<Targets, &'static str> {
    let text = text.to_lowercase().replace(' ', "").replace("warning", "warn");
    let directives: Vec<_> = text.split(',').filter(|part| !part.is_empty()).collect();
    // tracing takes any bare word for a module's name, so a misspelt level would silence the log.
    let is_valid = |part: &&str| {
        part.contains('=')
            || part.starts_with("upgrade_sweep")
            || part.parse::<LevelFilter>().is_ok()
    };
    let filter = directives.join(",").parse().ok().filter(|_| directives.iter().all(is_valid));
    filter.ok_or(
        "expected error, warn, info, debug, trace, or a filter such as warn,upgrade_sweep=debug",
    )
}
