//! Counts objects for the log.

use std::{collections::BTreeMap, rc::Rc};

use crate::{cluster::Catalog, model::Record, output::text};

impl Catalog {
    /// "2 ServiceAccounts, 1 ClusterRole".
    pub fn count<'r>(&self, records: impl IntoIterator<Item = &'r Rc<Record>>) -> String {
        let mut counts = BTreeMap::new();
        records.into_iter().for_each(|record| *counts.entry(record.kind).or_default() += 1);
        let words = |(kind, count): (usize, _)| text::count(count, &self.kinds[kind].resource.kind);
        Vec::from_iter(counts.into_iter().map(words)).join(", ")
    }
}
