//! The report's entries for objects and for phases.

use std::rc::Rc;

use serde::Serialize;

use crate::model::ObjectName;

#[derive(Serialize)]
pub struct ObjectEntry {
    #[serde(flatten)]
    pub object: ObjectName,
    pub result: ObjectStatus,
    pub reason: Rc<str>,
    /// For an object that stays, the reason as a fixed word.
    pub cause: Option<&'static str>,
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
        Self { object, result, reason, cause: None, phase: None, pool: None }
    }

    pub fn goes(&self) -> bool {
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
