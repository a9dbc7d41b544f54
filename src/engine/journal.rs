//! What the run has done so far.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

use super::Engine;
use crate::model::{Record, Uid};

#[derive(Default)]
pub struct Journal {
    /// Every object that a pass set out to remove. Those that are gone count as deleted.
    pub planned: HashMap<Uid, Rc<Record>>,
    /// Groups that have already lost something. They are finished before another is begun.
    pub begun_groups: HashSet<Rc<str>>,
    pub patched_phases: HashSet<usize>,
    /// In a dry run, the size that the backup would have.
    pub previewed_backup: u64,
    pub phase_times: Vec<Duration>,
    pub warnings: Vec<String>,
}

impl Engine<'_> {
    pub fn warn(&mut self, warning: String) {
        if !self.journal.warnings.contains(&warning) {
            self.journal.warnings.push(warning);
        }
    }

    /// For a group that has lost something that cannot be given back.
    pub fn note_begun(&mut self, group: &Rc<str>) {
        self.journal.begun_groups.insert(group.clone());
    }

    pub fn note_time(&mut self, phase: usize, took: Duration) {
        self.journal.phase_times[phase] += took;
    }
}
