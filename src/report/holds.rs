//! The few things that make orphans stay, each of which a person could act on.

use std::{cmp::Reverse, collections::BTreeMap, rc::Rc, time::Duration};

use serde::Serialize;

use super::{ObjectEntry, ObjectStatus, remedies};
use crate::model::{Explanation, ObjectName, StayReason};

#[derive(Serialize)]
pub struct HoldEntry {
    pub cause: &'static str,
    pub result: ObjectStatus,
    /// `None` when the cause is the run's own, such as a lack of time.
    pub holder: Option<ObjectName>,
    pub reason: Rc<str>,
    pub remedy: String,
    pub command: Option<String>,
    /// How many orphans stay because of it.
    pub objects: usize,
    #[serde(skip)]
    pub is_finishing: bool,
    /// One of the orphans, other than the holder itself.
    #[serde(skip)]
    pub example: Option<ObjectName>,
    /// The reason in the entry of such an orphan.
    #[serde(skip)]
    held_by: Rc<str>,
}

#[derive(Default)]
pub struct Holds {
    /// A `SWEEP_TIMEOUT` that would be enough for what is left.
    pub enough_time: Duration,
    pub entries: Vec<HoldEntry>,
    pub by_holder: BTreeMap<Option<ObjectName>, Vec<(StayReason, usize)>>,
}

impl Holds {
    /// Counts an orphan that stays, and puts the reason in its entry.
    pub fn add(
        &mut self,
        orphan: &mut ObjectEntry,
        holder: Option<ObjectName>,
        keeps: bool,
        reason: StayReason,
    ) {
        let known = self.by_holder.entry(holder.clone()).or_default();
        let index = known.iter().find(|(why, _)| *why == reason).map(|&(_, index)| index);
        let index = index.unwrap_or_else(|| {
            self.entries.push(HoldEntry::new(holder, keeps, &reason, self.enough_time));
            known.push((reason, self.entries.len() - 1));
            self.entries.len() - 1
        });
        let hold = &mut self.entries[index];
        hold.objects += 1;
        orphan.also_removes = None;
        (orphan.result, orphan.cause, orphan.reason) =
            (hold.result, Some(hold.cause), hold.reason.clone());
        if hold.holder.as_ref() != Some(&orphan.object) {
            (hold.example, orphan.reason) = (Some(orphan.object.clone()), hold.held_by.clone());
        }
    }

    /// Residue first, and then by size.
    pub fn sorted(mut self) -> Vec<HoldEntry> {
        self.entries.sort_by_key(|hold| (hold.result == ObjectStatus::Kept, Reverse(hold.objects)));
        self.entries
    }
}

impl HoldEntry {
    fn new(holder: Option<ObjectName>, keeps: bool, why: &StayReason, time: Duration) -> Self {
        let Explanation { cause, state, preface, remedy, verb } = remedies::explain(why, time);
        let (reason, held_by) = match &holder {
            Some(name) => (format!("{name} {state}"), format!("held by {name}, which {state}")),
            None => (state.clone(), state),
        };
        let reason = match preface {
            Some(preface) => format!("{preface}. So {reason}"),
            None => reason,
        };
        let (reason, held_by) = (reason.into(), held_by.into());
        let result = if keeps { ObjectStatus::Kept } else { ObjectStatus::Residue };
        let command = holder.as_ref().and_then(|name| remedies::command(name, why, verb));
        Self {
            cause,
            result,
            holder,
            reason,
            remedy,
            command,
            is_finishing: why.is_finishing(),
            objects: 0,
            example: None,
            held_by,
        }
    }

    pub fn headline(&self) -> String {
        match (&self.example, self.objects) {
            (None, _) => self.reason.to_string(),
            (Some(example), 1) => format!("{}: {example} stays", self.reason),
            (Some(example), all) => format!("{}: {example} and {} more stay", self.reason, all - 1),
        }
    }
}
