//! Which live ClusterQueue takes over from an old queue.

use std::rc::Rc;

use super::Queues;
use crate::{
    model::{
        Record,
        kueue::{KueueKind, StopPolicy},
    },
    text,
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

impl NoSuccessor {
    /// Whether waiting could help.
    pub fn may_appear(&self) -> bool {
        !matches!(self, Self::NoRule | Self::BadRule(_))
    }
}

pub fn successor<'s>(queues: Queues<'s>, old: &str) -> Result<&'s Rc<Record>, NoSuccessor> {
    let successor = candidate(queues, old)?;
    let (name, queue) = (successor.key.name.clone(), successor.cluster_queue());
    match queue.expect("every ClusterQueue has its facts") {
        queue if queue.policy() != StopPolicy::None => Err(NoSuccessor::Stopped(name)),
        queue if !queue.has_quota => Err(NoSuccessor::NoQuota(name)),
        queue if !queue.is_active => Err(NoSuccessor::Inactive(name)),
        _ => Ok(successor),
    }
}

/// Whether it has a successor, or a dry run before the upgrade assumes that it will get one.
pub fn gets_successor(queues: Queues<'_>, old: &str) -> bool {
    successor(queues, old)
        .err()
        .is_none_or(|why| queues.pass.assumes_successors && why.may_appear())
}

/// Whether the plan or the settings say anything about successors.
pub fn knows_successors(queues: Queues<'_>) -> bool {
    !queues.settings.successors.is_empty()
        || queues.plan.drain_phases().any(|phase| !phase.successors.is_empty())
}

fn candidate<'s>(queues: Queues<'s>, old: &str) -> Result<&'s Rc<Record>, NoSuccessor> {
    let is_live = |queue: &&Rc<Record>| !queue.is_orphan() && !queue.is_terminating;
    if let Some(name) = queues.settings.successors.get(old) {
        let named = queues.named(KueueKind::ClusterQueue, name);
        return named.filter(is_live).ok_or_else(|| NoSuccessor::NotLive(name.clone()));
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
