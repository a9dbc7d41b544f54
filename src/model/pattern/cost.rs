//! Bounds the memory and the time that patterns take. Each step is charged before it is taken.
//!
//! Costs are in bytes. A slow step costs as many bytes as could be compiled in the same time.

use std::cell::Cell;

use regex_automata::meta::Regex;
use regex_syntax::{
    ast::{self, Ast, ClassSetBinaryOp, ClassSetItem, Flag},
    hir::Hir,
};

const LIMIT: usize = 32 << 20;
const TOO_LARGE: &str = "the patterns pass the limit of 32 MiB when compiled; \
    use fewer or shorter ones, lower counts in {}, or `names` for a list of names";

const PATTERN: usize = 8 << 10;
/// The syntax trees of one byte of a pattern.
const BYTE: usize = 256;
/// `\w`, `\d` or `\s`, which hold up to 800 ranges of characters.
const PERL_CLASS: usize = 16 << 10;
/// `\p{..}`, which may be put together from many tables.
const UNICODE_CLASS: usize = 64 << 10;
/// Ignoring case looks at each character of a class, and there may be a million.
const WIDE_CLASS_IN_ANY_CASE: usize = 512 << 10;

thread_local! {
    /// What is left of the limit. It is global because serde cannot pass it to each pattern.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// All the patterns that `read` makes share one limit. A nested call uses the outer limit.
pub fn with_limit<T>(read: impl FnOnce() -> T) -> T {
    let outer = LEFT.get();
    LEFT.set(outer.or(Some(LIMIT)));
    let result = read();
    LEFT.set(outer.and(LEFT.get()));
    result
}

fn charge(cost: usize) -> Result<(), &'static str> {
    LEFT.set(Some(LEFT.get().unwrap_or(LIMIT).checked_sub(cost).ok_or(TOO_LARGE)?));
    Ok(())
}

pub fn charge_for_text(source: &str) -> Result<(), &'static str> {
    charge(PATTERN + source.len() * BYTE)
}

pub fn charge_for_classes(syntax: &Ast) -> Result<(), &'static str> {
    ast::visit(syntax, ClassCharger { ignores_case: false })
}

pub fn compile(pattern: &Hir) -> Result<Regex, &'static str> {
    // Compiling holds up to four automata at once.
    let config = Regex::config().nfa_size_limit(LEFT.get().map(|left| left / 4));
    // These two optimizations take memory, and help only on long texts.
    let config = config.onepass(false).auto_prefilter(false);
    let regex = Regex::builder().configure(config).build_from_hir(pattern).or(Err(TOO_LARGE))?;
    // A search keeps the position of each group for each state of the automaton.
    charge(regex.memory_usage().saturating_mul(1 + regex.captures_len()))?;
    Ok(regex)
}

struct ClassCharger {
    ignores_case: bool,
}

impl ClassCharger {
    fn charge(&self, cost: usize, may_be_wide: bool) -> Result<(), &'static str> {
        charge(if may_be_wide && self.ignores_case { WIDE_CLASS_IN_ANY_CASE } else { cost })
    }
}

impl ast::Visitor for ClassCharger {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, syntax: &Ast) -> Result<(), Self::Err> {
        let flags = match syntax {
            Ast::ClassPerl(_) => return charge(PERL_CLASS),
            Ast::ClassUnicode(_) => return self.charge(UNICODE_CLASS, true),
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        let ignores_case = flags.and_then(|flags| flags.flag_state(Flag::CaseInsensitive));
        self.ignores_case |= ignores_case == Some(true);
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Perl(class) => self.charge(PERL_CLASS, class.negated),
            ClassSetItem::Unicode(_) => self.charge(UNICODE_CLASS, true),
            ClassSetItem::Range(range) => self.charge(0, range.end.c > '\u{7ff}'),
            ClassSetItem::Ascii(class) => self.charge(0, class.negated),
            ClassSetItem::Bracketed(_) => self.charge(0, true),
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ClassSetBinaryOp) -> Result<(), Self::Err> {
        self.charge(0, true)
    }
}
