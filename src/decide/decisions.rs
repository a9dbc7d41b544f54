//! The fate of each record of a snapshot.

use std::{collections::HashMap, rc::Rc};

use super::{Fate, ListedObject, PatchDecision, Removal, Stay, fates::NodeId};
use crate::model::{Record, StayReason, Uid};

pub struct Decisions {
    pub(super) records: Vec<Rc<Record>>,
    pub(super) reasons: HashMap<NodeId, StayReason>,
    pub(super) fates: Vec<Fate>,
    pub(super) ids: foldhash::HashMap<Uid, NodeId>,
    /// The entries of the inventory that no phase covers.
    pub uncovered: Vec<ListedObject>,
    pub patches: Vec<PatchDecision>,
}

/// The objects that a run is going to write to.
#[derive(Default)]
pub struct Writes {
    pub deletes: Vec<Rc<Record>>,
    pub patches: Vec<Rc<Record>>,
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

    /// The live objects, and the orphans that stay.
    pub fn not_to_remove(&self) -> impl Iterator<Item = &Rc<Record>> {
        let all = self.records.iter().zip(&self.fates);
        all.filter_map(|(record, fate)| (!matches!(fate, Fate::Remove(_))).then_some(record))
    }

    pub fn removal(&self, record: &Record) -> Option<Removal> {
        match self.fates[*self.ids.get(&record.uid)?] {
            Fate::Remove(removal) => Some(removal),
            _ => None,
        }
    }

    pub fn to_patch(&self) -> impl Iterator<Item = &PatchDecision> {
        self.patches.iter().filter(|patch| patch.hold.is_none())
    }

    pub fn writes(&self) -> Writes {
        let patches = self.to_patch().map(|patch| patch.record.clone()).collect();
        Writes { deletes: self.to_remove().cloned().collect(), patches }
    }

    /// The live objects that a drain or the garbage collector will remove.
    pub fn leaving(&self) -> impl Iterator<Item = &Rc<Record>> {
        let all = self.records.iter().zip(&self.fates);
        all.filter_map(|(record, fate)| matches!(fate, Fate::Leave { .. }).then_some(record))
    }

    /// What the phases with `expect: none` select.
    pub fn unexpected(&self) -> impl Iterator<Item = (&Rc<Record>, usize)> {
        self.records.iter().filter_map(|record| Some((record, record.unexpected_in?)))
    }

    pub fn has_writes(&self) -> bool {
        self.to_remove().next().is_some() || self.to_patch().next().is_some()
    }

    /// The departing objects for which an orphan of this phase, or of an earlier phase, waits.
    pub fn awaited(&self, phase: usize) -> impl Iterator<Item = &Rc<Record>> {
        let all = self.records.iter().zip(&self.fates);
        all.filter_map(move |(record, fate)| {
            matches!(fate, Fate::Leave { awaited_in: Some(first) } if *first <= phase)
                .then_some(record)
        })
    }

    /// Whether nothing remains but what is kept on purpose.
    pub fn is_clean(&self) -> bool {
        let mut holds = self.patches.iter().map(|patch| patch.hold.as_ref());
        self.uncovered.is_empty()
            && self.unexpected().next().is_none()
            && holds.all(|hold| hold.is_some_and(|(_, reason)| reason.is_on_purpose()))
            && self.orphans().all(|(_, fate)| matches!(fate, Fate::Stay(stay) if stay.kept))
    }

    /// Why the object itself stays, apart from whatever holds it.
    pub fn own_reason(&self, record: &Record) -> Option<&StayReason> {
        self.reasons.get(self.ids.get(&record.uid)?)
    }

    /// The object that makes an orphan stay, and that object's reason unless it is merely live.
    pub fn holder(&self, stay: Stay) -> (&Rc<Record>, Option<&StayReason>) {
        (&self.records[stay.root], self.reasons.get(&stay.root))
    }
}
