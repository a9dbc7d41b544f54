//! Turns records, and the relations between them, into the graph for `decide`.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use super::{Decisions, Snapshot, inventory};
use crate::{
    catalog::Catalog,
    config::{Plan, plan::Allowance},
    decide::{self, Graph, Group, Life, Node, NodeId, Relation, Role, Use},
    model::{AlsoRemoves, Key, Link, Record, StayReason, Uid, WorkOwner},
};

/// What the run has settled so far, which no read can tell.
#[derive(Clone, Default)]
pub struct PassState {
    /// The orphans that the present pass may still remove. `None` between passes.
    pub remaining: Option<HashSet<Uid>>,
    /// The pools that the present pass has stopped and seen empty. Only these may be deleted.
    pub cleared_pools: HashSet<Rc<str>>,
    /// The LocalQueues of every pool that any pass has cleared, as they were then.
    pub cleared_local_queues: BTreeMap<Key, Rc<Record>>,
    /// The pools that have lost an object or some work. They are finished before another is begun.
    pub begun_pools: HashSet<Rc<str>>,
    /// In a dry run: the pools whose queues would be deleted with work still running in them.
    pub previewed_handovers: HashSet<Rc<str>>,
    /// In a dry run: the worker is old, and has yet to make the successors.
    pub assumes_successors: bool,
    /// By the old ClusterQueue, the successor that this run or an earlier one has chosen.
    pub chosen_successors: HashMap<Rc<str>, Rc<str>>,
    /// By LocalQueue, the CronJobs, Deployments and StatefulSets that name it.
    pub templates: BTreeMap<Key, Vec<WorkOwner>>,
    /// Every orphan that a pass has set out to delete.
    pub planned: HashMap<Uid, Rc<Record>>,
    /// What goes along with each of those, if anything does.
    pub also_removes: HashMap<Uid, Rc<AlsoRemoves>>,
    /// Webhook configurations that go ahead of their phases, since they are dead and refuse writes.
    pub dead_webhooks: HashSet<Uid>,
    /// The phases that have waited for none in vain, each with the setting that ended the wait.
    pub waited_out: HashMap<usize, &'static str>,
    /// The objects that the run has given up on.
    pub given_up: HashMap<Uid, StayReason>,
    /// The objects that the run has patched, each with the phases that did.
    pub patched: HashMap<Uid, (Rc<Record>, BTreeSet<usize>)>,
    /// By object and phase, the fingerprint of values that are not the patch's but count as such:
    /// the server's form of them, or what a later phase made of them.
    pub accepted: HashMap<(Uid, usize), u64>,
}

impl PassState {
    /// From now on, only what these decisions remove may go.
    pub fn begin(&mut self, decisions: &Decisions) {
        let going = || decisions.to_remove().map(|orphan| (orphan.uid.clone(), orphan.clone()));
        self.remaining = Some(going().map(|(uid, _)| uid).collect());
        self.planned.extend(going());
    }
}

pub struct GraphBuilder<'a> {
    pub snapshot: &'a Snapshot,
    pub catalog: &'a Catalog,
    pub(super) plan: &'a Plan,
    pub pass: &'a PassState,
    pub(super) graph: Graph,
    pub(super) ids: HashMap<Uid, NodeId>,
}

impl<'a> GraphBuilder<'a> {
    /// With `in_pass`, only the orphans that remain in the pass may go.
    pub fn new(
        snapshot: &'a Snapshot,
        catalog: &'a Catalog,
        plan: &'a Plan,
        pass: &'a PassState,
        in_pass: bool,
    ) -> Self {
        let records: Vec<_> = snapshot.records().map(Rc::as_ref).collect();
        let nodes = records.iter().map(|record| node(record, pass, in_pass)).collect();
        let ids = records.iter().map(|record| record.uid.clone()).zip(0..).collect();
        let graph = Graph { nodes, ..Graph::default() };
        let mut builder = Self { snapshot, catalog, plan, pass, graph, ids };
        builder.mark_departing();
        for (id, record) in records.iter().enumerate() {
            record.links.iter().for_each(|link| builder.add_link(record, link));
            builder.add_owners_of(id, record, &records);
            builder.guard_controlled(id, record);
            builder.add_support_of(record);
        }
        builder.guard_contents();
        builder
    }

    pub fn decide(mut self) -> Decisions {
        let uncovered = inventory::add_to(&mut self);
        let unmet = self.hold_after_unmet_expectation();
        let unfinished = self.guard_unfinished_phases();
        let records: Vec<_> = self.snapshot.records().cloned().collect();
        let fates = decide::decide(&self.graph);
        let patches = self.decide_patches(&records, &fates, &unfinished, unmet.as_ref());

        let nodes = self.graph.nodes.into_iter().zip(0..);
        let reasons = nodes.filter_map(|(node, id)| Some((id, node.reason?))).collect();
        Decisions { records, reasons, fates, ids: self.ids, uncovered, patches }
    }

    pub fn node(&mut self, record: &Record) -> &mut Node {
        &mut self.graph.nodes[self.ids[&record.uid]]
    }

    /// Makes an orphan stay for this reason, unless it is kept on purpose already.
    pub(super) fn hold(&mut self, orphan: &Record, why: StayReason) {
        let reason = &mut self.node(orphan).reason;
        if !reason.as_ref().is_some_and(StayReason::is_on_purpose) {
            *reason = Some(why);
        }
    }

    pub fn add_use(&mut self, user: &Record, used: &Record, relation: Relation) {
        let (user, used) = (self.ids[&user.uid], self.ids[&used.uid]);
        self.graph.uses.push(Use { user, used, relation });
    }

    /// Forgets each use that `is_dropped` picks by its user and by what it uses.
    pub fn drop_uses(&mut self, is_dropped: impl Fn(&Record, &Record) -> bool) {
        let records: Vec<_> = self.snapshot.records().collect();
        self.graph.uses.retain(|edge| !is_dropped(records[edge.user], records[edge.used]));
    }

    pub fn add_group<'r>(&mut self, members: impl Iterator<Item = &'r Record>, relation: Relation) {
        let members = members.map(|member| self.ids[&member.uid]).collect();
        self.graph.groups.push(Group { members, relation });
    }

    /// True also for an object that no phase deletes.
    pub(super) fn allows(&self, record: &Record, word: Allowance) -> bool {
        record.phase.is_none_or(|phase| self.plan.allows(&self.plan.phases[phase], word))
    }

    fn add_link(&mut self, user: &Record, link: &Link) {
        let (snapshot, Link { kind, key, .. }) = (self.snapshot, link);
        let is_named = |used: &&Rc<Record>| match used.key.name.strip_prefix(&*key.name) {
            Some(rest) if link.is_numbered => rest.parse::<u32>().is_ok(),
            rest => rest == Some(""),
        };
        let is_anywhere = key.namespace.is_none() && self.catalog.kinds[*kind].resource.namespaced;
        let plan = self.plan;
        let is_lifted = |phase, used: &Record| {
            plan.allows(phase, Allowance::InUse)
                || (plan.is_confined(phase) && user.key.namespace != used.key.namespace)
        };
        let mut add = |used: &Rc<Record>| match link.is_guard {
            true if used.phase.is_some_and(|phase| is_lifted(&plan.phases[phase], used)) => {}
            true => self.add_use(user, used, Relation::GuardedReference),
            false => self.add_use(user, used, Relation::Reference),
        };
        if is_anywhere {
            snapshot.of_kind(*kind).filter(is_named).for_each(add);
        } else if link.is_numbered {
            snapshot.starting_with(*kind, key).filter(is_named).for_each(add);
        } else if let Some(used) = snapshot.get(*kind, key) {
            add(used);
        }
    }
}

fn node(record: &Record, pass: &PassState, in_pass: bool) -> Node {
    let mut remaining = pass.remaining.iter().filter(|_| in_pass && record.is_orphan());
    let is_outside_the_pass = remaining.any(|remaining| !remaining.contains(&record.uid));
    let reason = record.reason.as_ref().or(pass.given_up.get(&record.uid)).cloned();
    let phase = if pass.dead_webhooks.contains(&record.uid) {
        record.phase.and(Some(0))
    } else {
        record.phase
    };
    Node {
        role: phase.map_or(Role::Live, |phase| Role::Orphan { phase }),
        reason: reason.or(is_outside_the_pass.then_some(StayReason::NextPass)),
        life: match record.is_terminating {
            true if record.has_finalizer("foregroundDeletion") => Life::AwaitsChildren,
            true => Life::Terminating,
            false => Life::Alive,
        },
    }
}
