//! A regular expression in a plan or a setting.

use std::{fmt, sync::OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

const MOST_COMPILED_BYTES: usize = 32 << 20;

/// A regular expression. It may match anywhere unless it has ^ and $.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    /// `[\w-]{1,63}` compiles to kilobytes for ASCII, and to megabytes for Unicode.
    for_ascii: Regex,
    /// Compiled on first use, because nearly all names are ASCII.
    for_unicode: OnceLock<Regex>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(
        "`{text}` is not a valid regex: {cause}{}",
        if text.starts_with('*') { "; for any text, write .*" } else { "" }
    )]
    Syntax { text: String, cause: String },
    #[error(
        "the regex passes the limit of 32 MiB when compiled; \
         use lower counts in {{}}, or `names` for a list of names"
    )]
    TooLarge,
}

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.regex_for(text).is_match(text.as_bytes())
    }

    /// The text of each named group, if the pattern matches. An unmatched group is empty.
    pub fn groups<'a>(&'a self, text: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
        let found = self.regex_for(text).captures(text.as_bytes())?;
        let text_of = |name| found.name(name).and_then(|group| text.get(group.range()));
        Some(self.group_names().map(|name| (name, text_of(name).unwrap_or_default())).collect())
    }

    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.for_ascii.capture_names().flatten()
    }

    /// Whether this is `.*`, `.+` or similar. It is tried on names that have nothing in common.
    pub fn accepts_anything(&self) -> bool {
        self.is_match("") || ["q", "default", "x7-k2-web"].iter().all(|name| self.is_match(name))
    }

    fn regex_for(&self, text: &str) -> &Regex {
        if text.is_ascii() {
            return &self.for_ascii;
        }
        self.for_unicode.get_or_init(|| {
            let regex = RegexBuilder::new(self.for_ascii.as_str()).size_limit(usize::MAX).build();
            regex.expect("its syntax was checked when it was read")
        })
    }
}

impl TryFrom<String> for Pattern {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        // A YAML block scalar ends in a line break, which no name has.
        let source = text.trim_end_matches('\n');
        let compile = |is_unicode| {
            RegexBuilder::new(source).unicode(is_unicode).size_limit(MOST_COMPILED_BYTES).build()
        };
        let compiled = match compile(!source.is_ascii()) {
            // A class such as `\pL` exists only in Unicode.
            Err(regex::Error::Syntax(_)) => compile(true),
            compiled => compiled,
        };
        match compiled {
            Ok(for_ascii) => Ok(Self { for_ascii, for_unicode: OnceLock::new() }),
            Err(regex::Error::Syntax(message)) => {
                let cause = message.rsplit("error: ").next().unwrap_or_default().to_owned();
                Err(PatternError::Syntax { text, cause })
            }
            Err(_) => Err(PatternError::TooLarge),
        }
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.for_ascii.as_str().fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_may_repeat_as_often_as_a_name_is_long() {
        let pattern = Pattern::try_from(r"^old-[\w.-]{1,253}$".to_owned()).unwrap();
        assert!(pattern.is_match(&format!("old-{}", "a".repeat(253))));
        assert!(pattern.is_match(&format!("old-{}", "語".repeat(253))));
        assert!(!pattern.is_match(&format!("old-{}", "a".repeat(254))));
        assert!(!pattern.is_match("old-€"));
    }

    #[test]
    fn any_text_matches_as_it_does_in_the_regex_crate() {
        let pieces: Vec<_> =
            r"a k é É ß 語 😀 - . \w \W \d \D \s \S \b \B \< ^ $ [^é] [а-я] [\w&&[^a]]
            \p{Greek} \PL (?i) (?i:k) (?-u:\w) (?-u:\b) (?s) | * + ? {2} +? (a|é) (?<x>\w+) (?<y>.)"
                .split_whitespace()
                .collect();
        let letters: Vec<_> =
            "akK\u{212a}éÉèßẞ語😀€яЯλ٣7 \u{a0}\n-\u{301}\u{10ffff}".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut matches = 0;
        for _ in 0..std::env::var("FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap()) {
            let source: String =
                (0..random.usize(1..6)).map(|_| *random.choice(&pieces).unwrap()).collect();
            let (ours, theirs) = (Pattern::try_from(source.clone()), regex::Regex::new(&source));
            assert_eq!(ours.is_ok(), theirs.is_ok(), "{source}");
            let (Ok(ours), Ok(theirs)) = (ours, theirs) else { continue };
            for _ in 0..40 {
                let text: String =
                    (0..random.usize(..5)).map(|_| *random.choice(&letters).unwrap()).collect();
                let groups = theirs.captures(&text).map(|found| {
                    let text_of = |name| found.name(name).map_or("", |group| group.as_str());
                    theirs.capture_names().flatten().map(|name| (name, text_of(name))).collect()
                });
                assert_eq!(ours.is_match(&text), theirs.is_match(&text), "{source} on {text:?}");
                assert_eq!(ours.groups(&text), groups, "{source} on {text:?}");
                matches += usize::from(groups.is_some());
            }
        }
        assert!(matches > 500, "{matches}");
    }
}
