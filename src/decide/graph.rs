//! Turns records, and the relations between them, into the graph for `decide`.

use std::rc::Rc;

use super::{
    Decisions, Relation, Role, RunState, Snapshot, fates,
    fates::{Graph, Group, Life, Node, NodeId, Use},
    inventory,
};
use crate::{
    cluster::Catalog,
    config::{Plan, Settings, plan::Allowance},
    model::{Link, Record, StayReason, Uid},
};

/// All that a decision is made from.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub settings: &'a Settings,
    pub plan: &'a Plan,
    pub catalog: &'a Catalog,
    pub snapshot: &'a Snapshot,
    pub state: &'a RunState,
}

/// The rules of the plan's drain, with its state. They reach a decision only as uses, groups and reasons.
pub trait DrainRules: Default {
    fn add_to(&self, graph: &mut GraphBuilder<'_>, view: View<'_>, in_pass: bool);
}

pub struct GraphBuilder<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) catalog: &'a Catalog,
    pub(super) plan: &'a Plan,
    pub(super) state: &'a RunState,
    pub(super) graph: Graph,
    /// Every decision hashes every UID, so the hash must be quick.
    pub(super) ids: foldhash::HashMap<Uid, NodeId>,
}

impl<'a> GraphBuilder<'a> {
    /// With `in_pass`, only the orphans that remain in the pass may be removed.
    pub fn new(View { snapshot, catalog, plan, state, .. }: View<'a>, in_pass: bool) -> Self {
        let records: Vec<_> = snapshot.records().map(Rc::as_ref).collect();
        let nodes = records.iter().map(|record| node(record, state, in_pass)).collect();
        let ids = records.iter().map(|record| record.uid.clone()).zip(0..).collect();
        let graph = Graph { nodes, ..Graph::default() };
        let mut builder = Self { snapshot, catalog, plan, state, graph, ids };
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
        let fates = fates::decide(&self.graph);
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

    /// Removes each use for which `is_dropped(user, used)` is true.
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

fn node(record: &Record, state: &RunState, in_pass: bool) -> Node {
    let mut remaining = state.pass.remaining.iter().filter(|_| in_pass && record.is_orphan());
    let is_outside_the_pass = remaining.any(|remaining| !remaining.contains(&record.uid));
    let reason = record.reason.as_ref().or(state.setbacks.given_up.get(&record.uid)).cloned();
    let phase = if state.setbacks.dead_webhooks.contains(&record.uid) {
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
