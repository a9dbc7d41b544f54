//! The result of a run as plain data, for the report to render.

use std::{rc::Rc, time::Duration};

use super::Ending;
use crate::{
    backup,
    model::{Key, ObjectName, PoolEntry, StayReason, WorkEntry},
};

pub struct RunResult {
    pub plan: String,
    /// The run's name, which also labels its backup. Empty for a run that did not start.
    pub run: String,
    pub ending: Ending,
    pub exit_code: u8,
    pub elapsed: Duration,
    /// Each phase's resource, and the time that it took.
    pub phases: Vec<(String, Duration)>,
    /// Every orphan, by phase and then by name.
    pub objects: Vec<ObjectResult>,
    pub holders: Vec<Holder>,
    pub pools: Vec<PoolEntry>,
    pub work: Vec<WorkEntry>,
    /// The LocalQueues that were made again on a successor, or would be.
    pub forwarders: Vec<Key>,
    pub warnings: Vec<String>,
    pub backup: Option<backup::Location>,
    /// The size of the backup or, in a dry run, the size that it would have.
    pub backup_bytes: u64,
    /// A `SWEEP_TIMEOUT` that would be enough for what is left.
    pub enough_time: Duration,
}

pub struct ObjectResult {
    pub name: ObjectName,
    pub phase: Option<usize>,
    pub pool: Option<Rc<str>>,
    pub fate: ObjectFate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectFate {
    Deleted,
    WouldDelete,
    Patched,
    WouldPatch,
    /// An index into [`RunResult::holders`].
    Stays(usize),
    /// The inventory lists it, and no phase covers it.
    NotInPlan,
}

/// One thing that makes orphans stay.
pub struct Holder {
    /// `None` when the cause is the run's own, such as a lack of time.
    pub object: Option<ObjectName>,
    pub reason: StayReason,
    /// What it holds is kept on purpose, and is not residue.
    pub keeps: bool,
}

impl ObjectResult {
    pub fn goes(&self) -> bool {
        matches!(self.fate, ObjectFate::Deleted | ObjectFate::WouldDelete)
    }
}

impl RunResult {
    /// For a run that ended before it read any object.
    pub fn unstarted(plan: &str, ending: Ending) -> Self {
        let (phases, objects, holders, pools, work, forwarders, warnings, backup) =
            Default::default();
        let (plan, exit_code) = (plan.to_owned(), ending.exit_code(false));
        let (run, elapsed, enough_time) = Default::default();
        Self {
            plan,
            run,
            ending,
            exit_code,
            elapsed,
            phases,
            objects,
            holders,
            pools,
            work,
            forwarders,
            warnings,
            backup,
            backup_bytes: 0,
            enough_time,
        }
    }
}
