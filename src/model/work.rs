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
    /// The ClusterQueue that takes over its work.
    pub successor: Option<Rc<str>>,
    /// Why there is none. `None` also if neither the plan nor the settings name successors.
    pub no_successor: Option<String>,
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
    /// As last read. In a dry run, as it would be.
    pub state: WorkState,
    /// Why Kueue has not admitted a queued Workload.
    pub reason: Option<Rc<str>>,
    /// The ClusterQueue in which the work goes on. For a deleted Pod, that of its replacement.
    pub moved_to: Option<Rc<str>>,
    /// For a Pod's Workload: the Pod's controller, if it has one and that could be read.
    pub controller: Option<WorkOwner>,
    /// How to get it running again.
    pub remedy: Option<String>,
    pub command: Option<String>,
    /// It is in a pool that is kept on purpose.
    #[serde(skip)]
    pub is_kept: bool,
    /// It is a Pod that nothing is known to make again.
    #[serde(skip)]
    pub is_lost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkState {
    Admitted,
    Queued,
    /// It waits on a LocalQueue that is gone.
    Stranded,
    Deleted,
}

#[derive(Clone, Serialize)]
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
        write!(out, "Workload {}", self.key)?;
        if self.owner.is_none() {
            out.write_str(", which has no owner")?;
        }
        let mut owners = self.owner.iter().chain(&self.controller);
        owners.try_for_each(|WorkOwner { kind, name }| write!(out, " of {kind} {name}"))
    }
}
