//! A regular expression in a plan or a setting.

mod alphabet;
mod cost;

use std::fmt;

use regex_automata::{PatternID, meta::Regex};
use regex_syntax::{ast, hir};
use schemars::JsonSchema;
use serde::Deserialize;

use self::alphabet::Alphabet;

/// A regular expression. It may match anywhere unless it has ^ and $.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    source: String,
    alphabet: Alphabet,
    /// It matches only text that has gone through `Alphabet::spell`.
    regex: Regex,
}

impl Pattern {
    /// Runs `read`, and makes all the patterns that it compiles share one memory limit.
    pub fn with_shared_limit<T>(read: impl FnOnce() -> T) -> T {
        cost::with_limit(read)
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(&*self.alphabet.spell(text))
    }

    /// The text of each named group, if the pattern matches. An unmatched group is empty.
    pub fn groups<'a>(&'a self, text: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
        let (spelt, mut found) = (self.alphabet.spell(text), self.regex.create_captures());
        self.regex.captures(&*spelt, &mut found);
        // Both texts have as many characters, but not always as many bytes.
        let in_text = |end| text.chars().zip(spelt[..end].chars()).map(|c| c.0.len_utf8()).sum();
        let text_of = |name| match found.get_group_by_name(name) {
            Some(span) => &text[in_text(span.start)..in_text(span.end)],
            None => "",
        };
        found.is_match().then(|| self.group_names().map(|name| (name, text_of(name))).collect())
    }

    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.regex.group_info().pattern_names(PatternID::ZERO).flatten()
    }

    /// Whether this is `.*`, `.+` or similar. It is tried on names that have nothing in common.
    pub fn accepts_anything(&self) -> bool {
        self.is_match("") || ["q", "default", "x7-k2-web"].iter().all(|name| self.is_match(name))
    }

    fn compile(text: &str) -> Result<Self, String> {
        let invalid = |cause: &dyn fmt::Display| {
            let hint = if text.starts_with('*') { "; for any text, write .*" } else { "" };
            format!("`{text}` is not a valid regex: {cause}{hint}")
        };
        // A YAML block scalar ends in a line break, which no name has.
        let source = text.trim_end_matches('\n');
        cost::charge_for_text(source)?;
        let syntax = ast::parse::Parser::new().parse(source).map_err(|why| invalid(why.kind()))?;
        cost::charge_for_classes(&syntax)?;
        let meaning = hir::translate::Translator::new().translate(source, &syntax);
        let meaning = meaning.map_err(|why| invalid(why.kind()))?;
        let alphabet = Alphabet::of(&meaning);
        let regex = cost::compile(&alphabet.narrow(&meaning))?;
        Ok(Self { source: source.to_owned(), alphabet, regex })
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        cost::with_limit(|| Self::compile(&text))
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(out)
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
    fn a_pattern_with_too_many_letters_to_narrow_still_matches() {
        let letters: String = ('一'..).take(200).collect();
        let pattern = Pattern::try_from(format!(r"^{letters}\w$")).unwrap();
        assert!(pattern.is_match(&format!("{letters}é")));
        assert!(!pattern.is_match(&format!("{letters}€")));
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
