//! What is wrong in a plan, and where.

use serde_saphyr::{Error, budget::BudgetBreach, granit_parser::Event};

use super::syntax;
use crate::output::text;

pub const TOO_LARGE: &str = "the file passes the limit of 4 MiB when expanded, which is about \
    100,000 values or 7,000 maps; split the plan, or use fewer aliases";
const TOO_DEEP: &str = "the file nests too deeply; the limit is 128 levels";
/// A message quotes the input, which may be one word of a megabyte.
const MOST_QUOTED_CHARS: usize = 100;
const MOST_MESSAGE_CHARS: usize = 500;

#[derive(Debug, thiserror::Error)]
#[error("{}{message}", self.location())]
pub struct Mistake {
    line: Option<usize>,
    /// Such as `phases[1].match`; empty for the file as a whole.
    place: String,
    message: String,
}

impl Mistake {
    pub fn at(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self { line: None, place: place.into(), message: with_short_quotes(&message.into()) }
    }

    /// Puts the parser's error in the words of someone who writes plans.
    pub fn from_yaml(error: &Error, source: &str) -> Self {
        let line = error.location().map_or(1, |location| location.line() as usize);
        let message = match error {
            Error::AliasError { error, .. } => return Self::from_yaml(error, source),
            Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => TOO_DEEP,
            Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => TOO_LARGE,
            Error::RecursiveReferencesRequireWeakTypes { .. } => {
                "an alias cannot stand inside its own anchor"
            }
            Error::DuplicateMappingKey { key: Some(key), .. } => {
                &format!("this map has the key `{key}` twice")
            }
            Error::ExternalMessage { msg, .. } if msg.contains("recursion limit") => TOO_DEEP,
            _ => {
                let message = misplaced_space(source, line).unwrap_or_else(|| error.to_string());
                return Self::at("", message);
            }
        };
        Self::at("", format!("line {line}: {message}"))
    }

    /// Where serde lists all that it expected, this suggests the closest.
    pub fn from_serde(error: &serde_path_to_error::Error<serde_yaml::Error>) -> Self {
        let message = with_short_quotes(&error.inner().to_string())
            .replace("unknown field", "unknown key")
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

    /// Adds the line of its place in `source`, if that can be found.
    pub fn located_in(self, source: &str) -> Self {
        let source = Some(source).filter(|_| !self.place.is_empty());
        let line = source
            .and_then(|source| syntax::normalized(source).ok())
            .and_then(|source| line_of(&self.place, &source));
        Self { line, ..self }
    }

    fn location(&self) -> String {
        let place = shortened(&self.place, MOST_QUOTED_CHARS);
        match self.line {
            _ if place.is_empty() => String::new(),
            Some(line) => format!("line {line}, {place}: "),
            None => format!("{place}: "),
        }
    }
}

fn with_short_quotes(message: &str) -> String {
    // serde puts a string in double quotes. All other messages use backticks.
    let mark = message.chars().find(|mark| matches!(mark, '`' | '"')).unwrap_or('`');
    let pieces = message.split(mark).enumerate().map(|(index, piece)| {
        shortened(piece, if index % 2 == 1 { MOST_QUOTED_CHARS } else { MOST_MESSAGE_CHARS })
    });
    let message = pieces.collect::<Vec<_>>().join(&mark.to_string());
    shortened(&message, MOST_MESSAGE_CHARS)
}

/// Cuts out the middle, because a message ends in its fix.
fn shortened(text: &str, most: usize) -> String {
    let count = text.chars().count();
    if count <= most {
        return text.to_owned();
    }
    let end = text.chars().skip(count - (most / 2 - 1));
    text.chars().take(most / 2).chain(['…']).chain(end).collect()
}

/// Names a tab or a no-break space near `line`, since an editor shows neither.
fn misplaced_space(source: &str, line: usize) -> Option<String> {
    // The parser may notice it one line early or late.
    (1..).zip(source.lines()).skip(line.saturating_sub(2)).take(3).find_map(|(line, text)| {
        let text = text.trim_start_matches(' ');
        if text.starts_with('\t') && !text.trim().is_empty() {
            return Some(format!("line {line}: a tab cannot indent YAML; use spaces"));
        }
        (text.starts_with('\u{a0}') || text.contains(":\u{a0}"))
            .then(|| format!("line {line}: a no-break space is text to YAML; use a plain space"))
    })
}

/// The line of the value at `place`, or of the nearest value around it that is written out.
/// serde-saphyr has lines only for its own errors, and most mistakes are found after it is done.
fn line_of(place: &str, source: &str) -> Option<usize> {
    let mut depth = 0;
    // Each value as it starts: its depth, its event and its line.
    let mut values = syntax::parser(source).map_while(Result::ok).filter_map(|(event, span)| {
        let own_depth = depth;
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            _ => {}
        }
        event.is_node().then(|| (own_depth, event, span.start.line()))
    });
    let (mut level, mut event, mut line) = values.next()?;
    for step in place.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let inside = values.by_ref().take_while(|value| value.0 > level);
        let mut children = inside.filter(|value| value.0 == level + 1);
        let child = match event {
            Event::SequenceStart(..) => step.parse().ok().and_then(|index| children.nth(index)),
            _ => std::iter::from_fn(|| Some((children.next()?.1, children.next()?)))
                .find(|(key, _)| key.scalar().is_some_and(|(key, _)| key == step))
                .map(|(_, value)| value),
        };
        let Some(child) = child else { break };
        (level, event, line) = child;
    }
    Some(line)
}
