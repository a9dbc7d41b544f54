//! What became of pools and of people's work, as the report gives it.

use std::{fmt, rc::Rc};

use serde::Serialize;

use super::Key;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolEntry {
    pub name: Rc<str>,
    pub result: PoolResult,
    pub local_queues: usize,
    pub workloads: usize,
}

/// Ordered from what needs the most attention to what needs none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PoolResult {
    PartlyRemoved,
    Residue,
    Kept,
    WouldDelete,
    Deleted,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkEntry {
    #[serde(flatten)]
    pub key: Key,
    pub owner: Option<WorkOwner>,
    pub cluster_queue: Rc<str>,
    pub result: WorkResult,
    /// How to get it running on a new queue.
    pub remedy: Option<&'static str>,
    pub command: Option<String>,
}

#[derive(Serialize)]
pub struct WorkOwner {
    pub kind: Box<str>,
    pub name: Rc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkResult {
    Evicted,
    WouldEvict,
    Pending,
    WouldBePending,
    Holding,
}

impl fmt::Display for WorkEntry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = match self.result {
            WorkResult::Evicted => "evicted",
            WorkResult::WouldEvict => "would be evicted",
            WorkResult::Pending => "left pending",
            WorkResult::WouldBePending => "would be left pending",
            WorkResult::Holding => "holds an orphan",
        };
        write!(out, "{result}: Workload {}", self.key)?;
        match &self.owner {
            Some(WorkOwner { kind, name }) => write!(out, " of {kind} {name}"),
            None => write!(out, ", which has no owner"),
        }
    }
}
