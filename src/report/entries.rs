//! The report's entries for orphans, for what holds them, and for phases.

use std::{cmp::Reverse, rc::Rc, time::Duration};

use serde::Serialize;

use super::remedies;
use crate::{
    engine::{Holder, ObjectFate, ObjectResult},
    model::ObjectName,
};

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

/// One thing that a person could act on.
#[derive(Serialize)]
pub struct HoldEntry {
    pub cause: &'static str,
    pub result: ObjectStatus,
    pub holder: Option<ObjectName>,
    pub reason: Rc<str>,
    pub remedy: String,
    pub command: Option<String>,
    /// How many orphans stay because of it.
    pub objects: usize,
    /// One of them, other than the holder itself.
    #[serde(skip)]
    pub example: Option<ObjectName>,
    /// The reason in the entry of such an orphan.
    #[serde(skip)]
    held_by: Rc<str>,
}

#[derive(Serialize)]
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

/// The holds come with residue first, and then by size.
pub fn of(
    objects: Vec<ObjectResult>,
    holders: &[Holder],
    enough_time: Duration,
) -> (Vec<ObjectEntry>, Vec<HoldEntry>) {
    let mut holds: Vec<_> =
        holders.iter().map(|holder| HoldEntry::new(holder, enough_time)).collect();
    let unused: Rc<str> = "an orphan that nothing uses".into();
    let differs: Rc<str> = "it differed from its phase's patch".into();
    let entry = |ObjectResult { name, phase, fate, .. }| {
        let (result, reason, cause) = match fate {
            ObjectFate::Deleted => (ObjectStatus::Deleted, unused.clone(), None),
            ObjectFate::WouldDelete => (ObjectStatus::WouldDelete, unused.clone(), None),
            ObjectFate::Patched => (ObjectStatus::Patched, differs.clone(), None),
            ObjectFate::WouldPatch => (ObjectStatus::WouldPatch, differs.clone(), None),
            ObjectFate::NotInPlan => {
                let reason = "the inventory lists it, but no phase of the plan covers it";
                (ObjectStatus::Residue, reason.into(), Some(remedies::NOT_IN_PLAN))
            }
            ObjectFate::Stays(index) => {
                (holds[index].result, holds[index].add(&name), Some(holds[index].cause))
            }
        };
        ObjectEntry { object: name, result, reason, cause, phase }
    };
    let objects = objects.into_iter().map(entry).collect();
    holds.sort_by_key(|hold| (hold.result == ObjectStatus::Kept, Reverse(hold.objects)));
    (objects, holds)
}

impl HoldEntry {
    fn new(holder: &Holder, enough_time: Duration) -> Self {
        let why = remedies::explain(&holder.reason, enough_time);
        let (reason, held_by) = match &holder.object {
            Some(name) => {
                (format!("{name} {}", why.state), format!("held by {name}, which {}", why.state))
            }
            None => (why.state.clone(), why.state),
        };
        Self {
            cause: why.cause,
            result: if holder.keeps { ObjectStatus::Kept } else { ObjectStatus::Residue },
            holder: holder.object.clone(),
            reason: reason.into(),
            remedy: why.remedy,
            command: holder
                .object
                .as_ref()
                .and_then(|name| remedies::command(name, &holder.reason, why.verb)),
            objects: 0,
            example: None,
            held_by: held_by.into(),
        }
    }

    /// Counts an orphan that it holds, and returns that orphan's reason.
    fn add(&mut self, orphan: &ObjectName) -> Rc<str> {
        self.objects += 1;
        if self.holder.as_ref() == Some(orphan) {
            return self.reason.clone();
        }
        self.example = Some(orphan.clone());
        self.held_by.clone()
    }

    pub fn headline(&self) -> String {
        match (&self.example, self.objects) {
            (None, _) => self.reason.to_string(),
            (Some(example), 1) => format!("{}: {example} stays", self.reason),
            (Some(example), all) => format!("{}: {example} and {} more stay", self.reason, all - 1),
        }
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
