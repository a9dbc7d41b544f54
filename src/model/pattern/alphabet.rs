//! Makes Unicode classes cheap, without changing what they match.
//!
//! `\w` holds over 100,000 characters, and `\w{1,63}` compiles to megabytes. But a pattern tells
//! only a few kinds of non-ASCII character apart: this one has two, those in `\w` and the others.
//! So one character stands in for each kind, both in the pattern and in the text.

use std::borrow::Cow;

use regex_syntax::hir::{
    Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition,
};

/// Finding the kinds takes quadratic time. A pattern with more classes is compiled as it is.
const MOST_CLASSES: usize = 64;

#[derive(Clone, Default)]
pub struct Alphabet {
    /// The start of each range of non-ASCII characters, in order, and the range's stand-in.
    ranges: Vec<(char, char)>,
    /// ASCII and the stand-ins. `None` if every character stands for itself.
    letters: Option<ClassUnicode>,
}

impl Alphabet {
    pub fn of(pattern: &Hir) -> Self {
        let mut classes = Vec::new();
        collect_classes(pattern, &mut classes);
        if pattern.properties().look_set().contains_word_unicode() {
            collect_classes(&regex_syntax::parse(r"\w").expect("a valid regex"), &mut classes);
        }
        if classes.is_empty() || classes.len() > MOST_CLASSES {
            return Self::default();
        }
        let mut kinds = vec![between('\u{80}', char::MAX)];
        for class in &classes {
            let split = |mut outside: ClassUnicode| {
                let mut inside = outside.clone();
                inside.intersect(class);
                outside.difference(class);
                [inside, outside]
            };
            kinds = kinds.into_iter().flat_map(split).collect();
            kinds.retain(|kind| !kind.ranges().is_empty());
        }
        let (mut ranges, mut letters) = (Vec::new(), between('\0', '\x7f'));
        for kind in kinds {
            let stand_in = kind.ranges()[0].start();
            ranges.extend(kind.iter().map(|range| (range.start(), stand_in)));
            letters.push(ClassUnicodeRange::new(stand_in, stand_in));
        }
        ranges.sort_unstable();
        Self { ranges, letters: Some(letters) }
    }

    /// `text`, with each character replaced by its stand-in.
    pub fn spell<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if text.is_ascii() {
            return Cow::Borrowed(text);
        }
        let stand_in = |letter| {
            let before = self.ranges.partition_point(|(start, _)| *start <= letter);
            self.ranges[..before].last().map_or(letter, |(_, stand_in)| *stand_in)
        };
        text.chars().map(stand_in).collect()
    }

    /// `pattern`, with only this alphabet's letters in its classes.
    pub fn narrow(&self, pattern: &Hir) -> Hir {
        let Some(letters) = &self.letters else { return pattern.clone() };
        let boxed = |part: &Hir| Box::new(self.narrow(part));
        let all = |parts: &[Hir]| parts.iter().map(|part| self.narrow(part)).collect();
        match pattern.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                let mut narrowed = letters.clone();
                narrowed.intersect(class);
                Hir::class(Class::Unicode(narrowed))
            }
            HirKind::Repetition(Repetition { min, max, greedy, sub }) => {
                Hir::repetition(Repetition {
                    min: *min,
                    max: *max,
                    greedy: *greedy,
                    sub: boxed(sub),
                })
            }
            HirKind::Capture(Capture { index, name, sub }) => {
                Hir::capture(Capture { index: *index, name: name.clone(), sub: boxed(sub) })
            }
            HirKind::Concat(parts) => Hir::concat(all(parts)),
            HirKind::Alternation(parts) => Hir::alternation(all(parts)),
            _ => pattern.clone(),
        }
    }
}

/// Each distinct class that is not all ASCII. A literal character is a class of one.
fn collect_classes(pattern: &Hir, classes: &mut Vec<ClassUnicode>) {
    let mut add = |class: &ClassUnicode| {
        if classes.len() <= MOST_CLASSES && !class.is_ascii() && !classes.contains(class) {
            classes.push(class.clone());
        }
    };
    match pattern.kind() {
        HirKind::Class(Class::Unicode(class)) => add(class),
        HirKind::Literal(text) => String::from_utf8_lossy(&text.0)
            .chars()
            .for_each(|letter| add(&between(letter, letter))),
        other => other.subs().iter().for_each(|part| collect_classes(part, classes)),
    }
}

fn between(first: char, last: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}
