//! Bounds the memory and the time that patterns take. Each step is paid for before it is taken.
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
    /// What is left of a shared limit. serde has no way to hand this to each pattern.
    static SHARED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// What one pattern may still cost.
pub struct Allowance {
    left: usize,
    ignores_case: bool,
}

impl Allowance {
    pub fn shared<T>(read: impl FnOnce() -> T) -> T {
        let outer = SHARED.replace(Some(LIMIT));
        let result = read();
        SHARED.set(outer);
        result
    }

    pub fn current() -> Self {
        Self { left: SHARED.get().unwrap_or(LIMIT), ignores_case: false }
    }

    pub fn pay_for_text(&mut self, source: &str) -> Result<(), &'static str> {
        self.pay(PATTERN + source.len() * BYTE)
    }

    pub fn pay_for_classes(&mut self, syntax: &Ast) -> Result<(), &'static str> {
        ast::visit(syntax, self)
    }

    pub fn compile(&mut self, pattern: &Hir) -> Result<Regex, &'static str> {
        // Compiling holds up to four automata at once. The shortcuts pay only on long texts.
        let config = Regex::config().nfa_size_limit(Some(self.left / 4));
        let config = config.onepass(false).auto_prefilter(false);
        let regex = Regex::builder().configure(config).build_from_hir(pattern);
        let regex = regex.map_err(|_| TOO_LARGE)?;
        // A search keeps the place of each group for each state of the automaton.
        self.pay(regex.memory_usage().saturating_mul(1 + regex.captures_len()))?;
        Ok(regex)
    }

    fn pay(&mut self, cost: usize) -> Result<(), &'static str> {
        self.left = self.left.checked_sub(cost).ok_or(TOO_LARGE)?;
        SHARED.set(SHARED.get().and(Some(self.left)));
        Ok(())
    }

    fn pay_for_class(&mut self, cost: usize, may_be_wide: bool) -> Result<(), &'static str> {
        self.pay(if may_be_wide && self.ignores_case { WIDE_CLASS_IN_ANY_CASE } else { cost })
    }
}

impl ast::Visitor for &mut Allowance {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, syntax: &Ast) -> Result<(), Self::Err> {
        let flags = match syntax {
            Ast::ClassPerl(_) => return self.pay(PERL_CLASS),
            Ast::ClassUnicode(_) => return self.pay_for_class(UNICODE_CLASS, true),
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
            ClassSetItem::Perl(class) => self.pay_for_class(PERL_CLASS, class.negated),
            ClassSetItem::Unicode(_) => self.pay_for_class(UNICODE_CLASS, true),
            ClassSetItem::Range(range) => self.pay_for_class(0, range.end.c > '\u{7ff}'),
            ClassSetItem::Ascii(class) => self.pay_for_class(0, class.negated),
            ClassSetItem::Bracketed(_) => self.pay_for_class(0, true),
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ClassSetBinaryOp) -> Result<(), Self::Err> {
        self.pay_for_class(0, true)
    }
}
