//! The fate of each record of a snapshot.

use std::{collections::HashMap, rc::Rc};

use crate::{
    decide::{Fate, NodeId, Removal, Stay},
    model::{Record, StayReason, Uid},
    store::Entry,
};

pub struct Decisions {
    pub(super) records: Vec<Rc<Record>>,
    pub(super) reasons: Vec<Option<StayReason>>,
    pub(super) fates: Vec<Fate>,
    pub(super) ids: HashMap<Uid, NodeId>,
    /// The entries of the inventory that no phase covers.
    pub uncovered: Vec<Entry>,
}

impl Decisions {
    pub fn orphans(&self) -> impl Iterator<Item = (&Rc<Record>, Fate)> {
        self.records.iter().zip(self.fates.iter().copied()).filter(|(record, _)| record.is_orphan())
    }

    pub fn removals(&self) -> impl Iterator<Item = (&Rc<Record>, Removal)> {
        self.orphans().filter_map(|(record, fate)| match fate {
            Fate::Remove(removal) => Some((record, removal)),
            _ => None,
        })
    }

    pub fn to_remove(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.removals().map(|(record, _)| record)
    }

    pub fn removal(&self, record: &Record) -> Option<Removal> {
        match self.fates[*self.ids.get(&record.uid)?] {
            Fate::Remove(removal) => Some(removal),
            _ => None,
        }
    }

    /// Whether nothing remains but what is kept on purpose.
    pub fn is_clean(&self) -> bool {
        self.uncovered.is_empty()
            && self.orphans().all(|(_, fate)| matches!(fate, Fate::Stay(stay) if stay.kept))
    }

    /// The object that causes a stay, and its reason unless it is merely live.
    pub fn holder(&self, stay: Stay) -> (&Rc<Record>, Option<&StayReason>) {
        (&self.records[stay.root], self.reasons[stay.root].as_ref())
    }
}
