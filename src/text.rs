//! Small pieces of wording that logs, errors and the summary share.

use std::{borrow::Cow, fmt::Display, time::Duration};

/// Escapes what could start a new line, move the cursor or reorder the text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().collect() } else { c.to_string() })
        .collect()
}

/// One word of a shell command, whatever `text` holds.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text)).expect("printable text has no NUL").into_owned()
}

/// A duration as `SWEEP_TIMEOUT` takes it, in whole seconds from one second up.
pub fn duration(span: Duration) -> String {
    let rounded = match span.as_secs() {
        0 => Duration::from_millis(span.subsec_millis().into()),
        seconds => Duration::from_secs(seconds),
    };
    humantime::format_duration(rounded).to_string().replace(' ', "")
}

/// "1 pool", "2 pools".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` items, and how many follow.
pub fn some_of(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The candidate that `typed` most likely meant, if any is close.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// The word by which the JSON report gives an enum's value.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// An error with all its causes, each said once.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("a\nb\x1b[2J\u{202e}é"), r"a\nb\u{1b}[2J\u{202e}é");
    }

    #[test]
    fn a_shell_reads_any_name_as_one_word() {
        for name in ["a b", "$(id)", "it's", "a;b", "`id`", "*", ""] {
            assert_eq!(shlex::split(&shell_word(name)).unwrap(), [name]);
        }
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(1..=2, 2), "1, 2");
        assert_eq!(some_of(1..=5, 2), "1, 2 and 3 more");
    }
}
