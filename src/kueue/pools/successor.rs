//! Which live ClusterQueue takes over from an old queue.
//!
//! A successor must be Active and have quota, or be on `Hold`. A chosen successor is remembered
//! while it is live. `SWEEP_SUCCESSORS` overrides both that memory and the plan's rule.

use std::rc::Rc;

use super::Queues;
use crate::{
    config::Busy,
    kueue::objects::{KueueKind, StopPolicy},
    model::Record,
    output::text,
};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSuccessor {
    #[error("no rule of the plan matches its name")]
    NoRule,
    #[error("the plan's rule gives no selector for it: {0}")]
    BadRule(String),
    #[error("no live ClusterQueue has the labels {0}")]
    NoneSelected(String),
    #[error("SWEEP_SUCCESSORS names {0}, which is no live ClusterQueue")]
    NotLive(String),
    #[error("several ClusterQueues fit: {0}")]
    Several(String),
    #[error("{0} is stopped")]
    Stopped(Rc<str>),
    #[error("{0} has no quota")]
    NoQuota(Rc<str>),
    #[error("{0} is not Active")]
    Inactive(Rc<str>),
}

/// Why old work cannot be sent to a new queue now.
#[derive(Debug, thiserror::Error)]
pub enum NoRoute {
    #[error("its pool has no successor: {0}")]
    NoSuccessor(NoSuccessor),
    #[error("its LocalQueue does not point at a new queue")]
    NotForwarded,
    #[error("its new queue admits nothing now: {0}")]
    NotAdmitting(NoSuccessor),
}

impl NoSuccessor {
    /// Whether waiting could help.
    pub fn may_appear(&self) -> bool {
        !matches!(self, Self::NoRule | Self::BadRule(_))
    }

    /// Whether the admin must choose, or has named a queue that is not there.
    pub fn needs_a_choice(&self) -> bool {
        matches!(self, Self::Several(_) | Self::NotLive(_))
    }
}

/// The queue to which the pool's LocalQueues can be forwarded. A queue on `Hold` is fine, since
/// work only waits there. A draining queue is not: it would evict the old work through the
/// forwarders.
pub fn successor<'s>(queues: Queues<'s>, old: &str) -> Result<&'s Rc<Record>, NoSuccessor> {
    let successor = candidate(queues, old)?;
    let is_on_hold = successor.cluster_queue().is_some_and(|own| own.policy() == StopPolicy::Hold);
    if is_on_hold { Ok(successor) } else { admitting(successor) }
}

/// The successor, if it admits work now. Only then may work be evicted toward it.
pub fn admitting(record: &Rc<Record>) -> Result<&Rc<Record>, NoSuccessor> {
    let name = record.key.name.clone();
    match record.cluster_queue().expect("every ClusterQueue has its facts") {
        queue if queue.policy() != StopPolicy::None => Err(NoSuccessor::Stopped(name)),
        queue if !queue.has_quota => Err(NoSuccessor::NoQuota(name)),
        queue if !queue.is_active => Err(NoSuccessor::Inactive(name)),
        _ => Ok(record),
    }
}

/// The successor, if it is good for what `SWEEP_BUSY` does with the pool's work.
pub fn needed_successor<'s>(queues: Queues<'s>, old: &str) -> Result<&'s Rc<Record>, NoSuccessor> {
    let successor = successor(queues, old)?;
    if queues.settings.busy == Busy::Move { admitting(successor) } else { Ok(successor) }
}

/// Where work of the old pool would be admitted next: in the live queue that its LocalQueue points
/// at already, or else in the successor.
pub fn destination<'s>(
    queues: Queues<'s>,
    work: &Record,
    old: &str,
) -> Result<&'s Rc<Record>, NoSuccessor> {
    let local_queue = queues.local_queue_of(work).filter(is_live);
    let target = local_queue.and_then(|queue| queues.named(KueueKind::ClusterQueue, queue.pool()?));
    target.filter(is_live).map_or_else(|| successor(queues, old), Ok)
}

/// The queue that would admit this work if it gave up its old reservation now. In a dry run, a
/// LocalQueue that is still to be forwarded counts too.
pub fn route<'s>(queues: Queues<'s>, work: &Record, old: &str) -> Result<&'s Rc<Record>, NoRoute> {
    let queue = destination(queues, work, old).map_err(NoRoute::NoSuccessor)?;
    let target = queues.local_queue_of(work).filter(is_live).and_then(|own| own.pool());
    if target != Some(&queue.key.name) && !queues.kueue.assumed.handovers.contains(old) {
        return Err(NoRoute::NotForwarded);
    }
    admitting(queue).map_err(NoRoute::NotAdmitting)
}

/// Whether it has a successor, or a dry run before the upgrade assumes that it will get one.
pub fn gets_successor(queues: Queues<'_>, old: &str) -> bool {
    needed_successor(queues, old)
        .err()
        .is_none_or(|why| queues.kueue.assumed.has_successors && why.may_appear())
}

/// Whether the plan or the settings say anything about successors.
pub fn knows_successors(queues: Queues<'_>) -> bool {
    !queues.settings.successors.is_empty()
        || queues.plan.drain_phases().any(|phase| !phase.successors.is_empty())
}

fn is_live(queue: &&Rc<Record>) -> bool {
    !queue.is_orphan() && !queue.is_terminating
}

fn candidate<'s>(queues: Queues<'s>, old: &str) -> Result<&'s Rc<Record>, NoSuccessor> {
    if let Some(name) = queues.settings.successors.get(old) {
        let named = queues.named(KueueKind::ClusterQueue, name);
        return named.filter(is_live).ok_or_else(|| NoSuccessor::NotLive(name.clone()));
    }
    let chosen = queues.kueue.chosen_successors.get(old);
    if let Some(queue) =
        chosen.and_then(|name| queues.named(KueueKind::ClusterQueue, name)).filter(is_live)
    {
        return Ok(queue);
    }
    let mut rules = queues.plan.drain_phases().flat_map(|phase| &phase.successors);
    let selector = rules.find_map(|rule| rule.selector(old)).ok_or(NoSuccessor::NoRule)?;
    let selector = selector.map_err(NoSuccessor::BadRule)?;
    let live = queues.all(KueueKind::ClusterQueue).filter(is_live);
    let selected = live
        .filter(|queue| queue.cluster_queue().is_some_and(|facts| selector.matches(&facts.labels)));
    match selected.collect::<Vec<_>>()[..] {
        // The spaces let the summary wrap a long selector.
        [] => Err(NoSuccessor::NoneSelected(selector.to_string().replace(',', ", "))),
        [only] => Ok(only),
        ref several => {
            Err(NoSuccessor::Several(text::some_of(several.iter().map(|queue| &queue.key), 3)))
        }
    }
}
