//! All that knows Kueue.
//!
//! `objects` are its types, and `pools` the pure rules on them. [`Steps`] has the steps of a run that
//! look after people's work: the drain, forwarding and the handover. The rest are Kueue's parts of
//! a forecast, a report, a restore, a draft and the `move` command.

pub mod drafts;
mod drain;
mod events;
mod forecast;
mod forwarding;
mod handover;
mod hold_back;
mod loans;
mod move_check;
mod moving;
mod node_warnings;
mod nodes;
mod objects;
mod patches;
mod pods;
mod pools;
mod report;
pub mod restore;
mod resume;
mod state;
mod steps;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use self::report::{Concern, WorkResult, WorkState};
use self::{
    drain::Drainer,
    forwarding::{Forwarding, QUEUES_AND_WORK, read_templates},
    handover::Handover,
    move_check::move_check,
    pods::{read_pods, try_to_read_pods},
    report::move_command,
    resume::resume_workloads,
};
pub use self::{
    forecast::PoolForecast,
    moving::{Mover, Target, Verdict},
    node_warnings::stale_node_labels,
    objects::KINDS,
    report::{WorkEntry, WorkReport},
    state::{Engine, KueueState},
    steps::{Steps, await_stuck_local_queues, pool_phases},
};
