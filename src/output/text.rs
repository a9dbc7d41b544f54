//! Small pieces of wording that logs, errors and the summary share.

use std::{borrow::Cow, fmt::Display, time::Duration};

/// Whether the character could start a new line, move the cursor or reorder the text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(
    text: &str,
    needs_it: impl Fn(char) -> bool,
    escaped: impl Fn(char) -> String,
) -> Cow<'_, str> {
    if !text.contains(&needs_it) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if needs_it(c) { escaped(c) } else { c.to_string() }).collect()
}

pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe, |c| c.escape_default().collect())
}

/// The same JSON, safe for a terminal and for a YAML parser. JSON itself escapes only up to U+1F.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    let needs_it =
        |c| c > ' ' && (is_unsafe(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}'));
    escape(json, needs_it, |c| format!("\\u{:04x}", c as u32))
}

/// What follows a sentence in the log, if there is a command to run.
pub fn then_command(command: &Option<String>) -> String {
    command.as_ref().map(|command| format!(" Command: {command}")).unwrap_or_default()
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

/// A size as `SWEEP_MAX_BACKUP` takes it, rounded up.
pub fn bytes(size: u64) -> String {
    match size {
        0..1024 => format!("{size} bytes"),
        1024..10_485_760 => format!("{}Ki", size.div_ceil(1 << 10)),
        _ => format!("{}Mi", size.div_ceil(1 << 20)),
    }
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

/// An enum's value, as the JSON report spells it.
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
    fn printable_json_means_the_same() {
        let text = "\u{1b}\u{7f}\u{9b}\u{202e}\u{2066}\u{feff}\\\u{200f}";
        let json = serde_json::to_string(text).unwrap();
        let printed = printable_json(&json);
        assert!(printed.chars().all(|c| c.is_ascii_graphic()), "{printed}");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), text);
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
