//! The deletes that the run has set out to make, and their limit.

use std::{collections::HashMap, rc::Rc};

use crate::{
    engine::Halt,
    model::{Record, Uid},
    select::Decisions,
};

#[derive(Default)]
pub struct PlannedDeletes(HashMap<Uid, Rc<Record>>);

impl PlannedDeletes {
    /// Fails if these decisions would bring the run's deletes past `limit`.
    pub fn check_limit(&self, decisions: &Decisions, limit: usize) -> Result<(), Halt> {
        let new = decisions.to_remove().filter(|orphan| !self.0.contains_key(&orphan.uid));
        match self.0.len() + new.count() {
            total if total > limit => Err(Halt::TooMany { found: total.to_string(), limit }),
            _ => Ok(()),
        }
    }

    pub fn add(&mut self, decisions: &Decisions) {
        self.0.extend(decisions.to_remove().map(|orphan| (orphan.uid.clone(), orphan.clone())));
    }

    pub fn records(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.0.values()
    }
}
