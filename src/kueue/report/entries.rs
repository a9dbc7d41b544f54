//! What became of pools and of people's work, as the report gives it.

use std::{fmt, rc::Rc};

use serde::Serialize;

use crate::{kueue::objects::WorkOwner, model::Key};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolEntry {
    pub name: Rc<str>,
    pub result: PoolResult,
    pub local_queues: usize,
    pub workloads: usize,
    /// The ClusterQueue that takes over its work.
    pub successor: Option<Rc<str>>,
    /// Why the pool has no successor. `None` also if neither the plan nor the settings name
    /// successors.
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
    /// The ClusterQueue in which the work continues. For a deleted Pod, the queue of its
    /// replacement.
    pub moved_to: Option<Rc<str>>,
    /// For a Pod's Workload: the Pod's controller, if it has one and that could be read.
    pub controller: Option<WorkOwner>,
    /// How to get it running again.
    pub remedy: Option<String>,
    pub command: Option<String>,
    #[serde(skip)]
    pub concern: Concern,
}

/// What the run means for the work's owner, from the worst to what needs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    /// A Pod that nothing is known to make again.
    Deleted,
    Stranded,
    Stalled,
    /// A service that still runs in a deleted queue, and so keeps that queue forever.
    NeverEnds,
    /// It has left its old queue, and has not been seen admitted in the new one.
    Waiting,
    Moved,
    /// It was evicted, and its pool stayed after all.
    Restarted,
    /// It is in a pool that stays as residue.
    Holding,
    /// It runs on in a deleted queue.
    Finishing,
    /// It is in a pool that is kept on purpose.
    Undisturbed,
    /// An evicted Pod whose replacement has an entry of its own, or that was to stay in its queue.
    Replaced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkState {
    Admitted,
    Queued,
    /// It has a Pod that can never start.
    Stalled,
    /// It waits on a LocalQueue that is gone.
    Stranded,
    Deleted,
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

impl WorkEntry {
    /// The work cannot continue until a person acts.
    pub fn is_stuck(&self) -> bool {
        matches!(self.state, WorkState::Stalled | WorkState::Stranded)
    }
}

impl WorkResult {
    pub fn is_predicted(self) -> bool {
        matches!(self, Self::WouldEvict | Self::WouldBePending)
    }
}

impl fmt::Display for WorkEntry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Workload {}", self.key)?;
        if self.owner.is_none() {
            out.write_str(", which has no owner")?;
        }
        let controller = self.controller.iter().filter(|&own| Some(own) != self.owner.as_ref());
        let mut owners = self.owner.iter().chain(controller);
        owners.try_for_each(|owner| write!(out, " of {owner}"))
    }
}
