//! What the steps know about Kueue's objects, beyond what a read shows. Only the steps write it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
};

use super::{
    objects::WorkOwner,
    pools::{Pools, Queues, add_to_graph},
};
use crate::{
    decide::{DrainRules, GraphBuilder, View},
    engine,
    model::{Key, Record},
};

#[derive(Clone, Default)]
pub struct KueueState {
    /// The LocalQueues of every pool that any pass has cleared, as they were then.
    pub(super) cleared_local_queues: BTreeMap<Key, Rc<Record>>,
    /// By the old ClusterQueue, the successor that this run or an earlier one has chosen.
    pub(super) chosen_successors: HashMap<Rc<str>, Rc<str>>,
    /// By LocalQueue, the CronJobs, Deployments and StatefulSets that name it.
    pub(super) templates: BTreeMap<Key, Vec<WorkOwner>>,
    pub(super) assumed: Assumptions,
}

/// What a dry run assumes to be done.
#[derive(Clone, Default)]
pub(super) struct Assumptions {
    /// The pools whose queues would be deleted with work still running in them.
    pub handovers: HashSet<Rc<str>>,
    /// The worker is old, and would make the successors once it is upgraded.
    pub has_successors: bool,
}

impl DrainRules for KueueState {
    fn add_to(&self, graph: &mut GraphBuilder<'_>, view: View<'_>, in_pass: bool) {
        add_to_graph(graph, Queues::of(view, self), in_pass);
    }
}

/// The engine, with Kueue's rules in its decisions.
pub type Engine<'a> = engine::Engine<'a, KueueState>;

impl Engine<'_> {
    /// Kueue's objects, as last seen.
    pub(super) fn queues(&self) -> Queues<'_> {
        Queues::of(self.view(), &self.rules)
    }

    /// The pools as last seen, with the decisions of the present pass.
    pub(super) fn pools(&self) -> Pools {
        self.queues().pools().with(&self.decisions())
    }
}
