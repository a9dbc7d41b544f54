//! Lines of text for a terminal.

use std::collections::BTreeMap;

use console::{Color, style};
use textwrap::{Options, WordSplitter};

use crate::output::text::printable;

const WIDTH: usize = 100;

pub struct Screen {
    pub lines: Vec<String>,
    pub colour: bool,
    /// A further limit on the length of each list of work, holds or pools.
    pub most_items: usize,
}

impl Screen {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.lines.push(printable(text.as_ref()).into_owned());
    }

    /// Wraps prose, but never inside a name. Commands use `line`, so that they can be copied.
    pub fn paragraph(&mut self, first_indent: &str, text: &str) {
        let indent = " ".repeat(first_indent.len());
        let options = Options::new(WIDTH).initial_indent(first_indent).subsequent_indent(&indent);
        let options = options.break_words(false).word_splitter(WordSplitter::NoHyphenation);
        self.lines.extend(textwrap::wrap(&printable(text), options).into_iter().map(String::from));
    }

    pub fn heading(&mut self, text: &str, colour: Option<Color>) {
        let heading = style(printable(text)).bold().force_styling(self.colour);
        if !self.lines.is_empty() {
            self.lines.push(String::new());
        }
        self.lines.push(colour.map_or(heading.clone(), |colour| heading.fg(colour)).to_string());
    }

    /// Shows at most `most` of the items, and says how many more there are.
    pub fn list<T>(&mut self, items: &[T], most: usize, show: impl Fn(&mut Self, &T)) {
        items.iter().take(most).for_each(|item| show(self, item));
        if let more @ 1.. = items.len().saturating_sub(most) {
            self.line(format!("  ... and {more} more, in the log above and the report"));
        }
    }

    /// The first column is text, and the others are aligned to the right.
    pub fn table(&mut self, rows: &[Vec<String>], after_row: impl Fn(&mut Self, usize)) {
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
        };
        for (index, row) in rows.iter().enumerate() {
            let mut line = format!("{:<1$}", row[0], width(0));
            line.extend(
                (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column))),
            );
            if index == 0 {
                self.heading(&line, None)
            } else {
                self.line(line);
                after_row(self, index - 1)
            }
        }
    }
}

/// Orders items so that each kind is shown once before any kind is shown twice.
pub fn one_of_each_first<'a, T, K: Ord>(
    items: impl Iterator<Item = &'a T>,
    kind: impl Fn(&T) -> K,
) -> Vec<&'a T> {
    let mut seen = BTreeMap::new();
    let mut ranked: Vec<_> = items
        .map(|item| (*seen.entry(kind(item)).and_modify(|rank| *rank += 1).or_insert(0), item))
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}
