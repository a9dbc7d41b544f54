//! Counts of what the soak has really done, for its last lines.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

/// Clones share their counts.
#[derive(Clone, Default)]
pub struct Figures(Arc<Mutex<BTreeMap<String, usize>>>);

impl Figures {
    pub fn add(&self, what: &str, count: usize) {
        *self.0.lock().unwrap().entry(what.into()).or_default() += count;
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.lock().unwrap().iter().try_for_each(|(what, n)| writeln!(f, "{n:>7} {what}"))
    }
}
