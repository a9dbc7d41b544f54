//! Turns records, and the relations between them, into the graph for `decide`.

use std::collections::{HashMap, HashSet};

use super::{Decisions, inventory};
use crate::{
    config::Plan,
    decide::{self, Graph, Group, Node, NodeId, Relation, Role, Use},
    model::{Link, Record, StayReason, Uid},
    store::{Catalog, Snapshot},
};

/// What the run has settled so far, which no read can tell.
#[derive(Clone, Default)]
pub struct PassState {
    /// The orphans that the present pass may still remove. `None` between passes.
    pub remaining: Option<HashSet<Uid>>,
    /// The objects that the run has given up on.
    pub given_up: HashMap<Uid, StayReason>,
}

pub struct GraphBuilder<'a> {
    pub snapshot: &'a Snapshot,
    pub catalog: &'a Catalog,
    graph: Graph,
    ids: HashMap<Uid, NodeId>,
}

impl<'a> GraphBuilder<'a> {
    pub fn new(snapshot: &'a Snapshot, catalog: &'a Catalog, pass: &PassState) -> Self {
        let nodes = snapshot.records().map(|record| node(record, pass)).collect();
        let ids = snapshot.records().map(|record| record.uid.clone()).zip(0..).collect();
        let mut builder =
            Self { snapshot, catalog, graph: Graph { nodes, ..Graph::default() }, ids };
        snapshot.records().for_each(|record| builder.add_uses_of(record));
        builder
    }

    pub fn decide(mut self, plan: &Plan) -> Decisions {
        let uncovered = inventory::add_to(&mut self, plan);
        Decisions {
            records: self.snapshot.records().cloned().collect(),
            fates: decide::decide(&self.graph),
            reasons: self.graph.nodes.into_iter().map(|node| node.reason).collect(),
            ids: self.ids,
            uncovered,
        }
    }

    pub fn node(&mut self, record: &Record) -> &mut Node {
        &mut self.graph.nodes[self.ids[&record.uid]]
    }

    pub fn add_use(&mut self, user: &Record, used: &Record, relation: Relation) {
        let (user, used) = (self.ids[&user.uid], self.ids[&used.uid]);
        self.graph.uses.push(Use { user, used, relation });
    }

    pub fn add_group<'r>(&mut self, members: impl Iterator<Item = &'r Record>, relation: Relation) {
        let members = members.map(|member| self.ids[&member.uid]).collect();
        self.graph.groups.push(Group { members, relation });
    }

    fn add_uses_of(&mut self, user: &Record) {
        let snapshot = self.snapshot;
        for Link { kind, key } in &user.links {
            if key.namespace.is_none() && self.catalog.kinds[*kind].resource.namespaced {
                let namesakes = snapshot.of_kind(*kind).filter(|used| used.key.name == key.name);
                namesakes.for_each(|used| self.add_use(user, used, Relation::Reference));
            } else if let Some(used) = snapshot.get(*kind, key) {
                self.add_use(user, used, Relation::Reference);
            }
        }
        for &used in user.owners.iter().filter_map(|owner| self.ids.get(owner)) {
            self.graph.uses.push(Use {
                user: self.ids[&user.uid],
                used,
                relation: Relation::Owner,
            });
        }
    }
}

fn node(record: &Record, pass: &PassState) -> Node {
    let is_outside_the_pass = record.is_orphan()
        && pass.remaining.as_ref().is_some_and(|remaining| !remaining.contains(&record.uid));
    let reason = record.reason.as_ref().or(pass.given_up.get(&record.uid)).cloned();
    Node {
        role: record.phase.map_or(Role::Live, |phase| Role::Orphan { phase }),
        reason: reason.or(is_outside_the_pass.then_some(StayReason::NextPass)),
    }
}
