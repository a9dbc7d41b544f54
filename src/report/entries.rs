//! The report's entries for objects and for phases.

use std::rc::Rc;

use serde::Serialize;

use crate::model::{AlsoRemoves, ObjectName};

#[derive(Serialize)]
pub struct ObjectEntry {
    #[serde(flatten)]
    pub object: ObjectName,
    pub result: ObjectStatus,
    pub reason: Rc<str>,
    /// For an object that stays, the reason as a fixed word.
    pub cause: Option<&'static str>,
    /// By kind, how many objects are deleted with this one.
    #[serde(rename = "alsoRemoves", skip_serializing_if = "Option::is_none")]
    pub also_removes: Option<Rc<AlsoRemoves>>,
    #[serde(skip)]
    pub is_bound_claim: bool,
    #[serde(skip)]
    pub phase: Option<usize>,
    #[serde(skip)]
    pub pool: Option<Rc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ObjectStatus {
    Deleted,
    WouldDelete,
    Patched,
    WouldPatch,
    Kept,
    Residue,
}

#[derive(Default, Serialize)]
pub struct PhaseEntry {
    pub resource: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// A drain counts toward the phase of its queues.
    pub seconds: f64,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub deleted: usize,
    pub would_delete: usize,
    pub patched: usize,
    pub would_patch: usize,
    pub kept: usize,
    pub residue: usize,
}

impl ObjectEntry {
    pub fn new(object: ObjectName, result: ObjectStatus, reason: Rc<str>) -> Self {
        Self {
            object,
            result,
            reason,
            cause: None,
            also_removes: None,
            is_bound_claim: false,
            phase: None,
            pool: None,
        }
    }

    /// The bound claims that are deleted with this object, including the object itself.
    pub fn lost_claims(&self) -> impl Iterator<Item = &ObjectName> {
        let along = self.also_removes.iter().flat_map(|also| &also.bound_claims);
        (self.is_bound_claim && self.is_removed()).then_some(&self.object).into_iter().chain(along)
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.result, ObjectStatus::Deleted | ObjectStatus::WouldDelete)
    }
}

impl Counts {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a ObjectEntry>) -> Self {
        let mut counts = Self::default();
        for object in objects {
            *match object.result {
                ObjectStatus::Deleted => &mut counts.deleted,
                ObjectStatus::WouldDelete => &mut counts.would_delete,
                ObjectStatus::Patched => &mut counts.patched,
                ObjectStatus::WouldPatch => &mut counts.would_patch,
                ObjectStatus::Kept => &mut counts.kept,
                ObjectStatus::Residue => &mut counts.residue,
            } += 1;
        }
        counts
    }
}
