//! The steps that look after people's work when Kueue's queues go: the drain, forwarding
//! and the handover.
//!
//! Each step owns its state, and gives up on the pools that it could not handle.

mod drain;
mod events;
mod forwarding;
mod handover;
mod hold_back;
mod loans;
mod move_check;
mod nodes;
pub mod patches;
mod pods;
mod results;
mod resume;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

pub use self::{
    drain::Drainer,
    events::tell_owners,
    forwarding::{Forwarding, QUEUES_AND_WORK, read_templates},
    handover::Handover,
    hold_back::HoldBack,
    move_check::move_check,
    nodes::{flavors_with_nodes, read_node_labels},
    pods::{read_pods, try_to_read_pods},
    results::{WorkReport, move_command},
    resume::{Leavings, resume_everything, resume_workloads},
};

use crate::{
    catalog::Catalog,
    engine::{self, Engine, Halt},
    model::kueue::KueueKind,
};

/// From the first to the last phase that removes a part of a pool.
pub fn pool_phases(catalog: &Catalog) -> Option<RangeInclusive<usize>> {
    let kinds = [KueueKind::LocalQueue, KueueKind::ClusterQueue];
    let kinds = kinds.into_iter().filter_map(|kind| catalog.find_kueue(kind));
    let phases = kinds.flat_map(|kind| &catalog.kinds[kind].phases);
    Some(*phases.clone().min()?..=*phases.max()?)
}

/// A LocalQueue that someone else's finalizer holds may never go, and then its pool stays.
/// That is settled before the pool is stopped or loses any work.
pub async fn await_stuck_local_queues(engine: &mut Engine<'_>) -> Result<(), Halt> {
    let is_foreign = |finalizer| !engine.context.plan.finalizers.contains(finalizer);
    let local_queues = engine.queues().all(KueueKind::LocalQueue);
    let stuck = local_queues
        .filter(|queue| queue.is_terminating && queue.finalizers.iter().any(is_foreign));
    let stuck = stuck.cloned().collect();
    engine::await_unused(engine, stuck).await
}
