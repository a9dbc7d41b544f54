//! What stays: the nodes that are live or have a reason, and all that they use.

use std::collections::VecDeque;

use super::{Graph, Node, NodeId, StayReason, Use};
use crate::decide::{Relation, Role, Stay};

pub fn stays(graph: &Graph) -> Vec<Option<Stay>> {
    let mut spread = Spread::new(graph);
    let is_finishing = |node: &Node| node.reason.as_ref().is_some_and(StayReason::is_finishing);
    let is_kept = |node: &Node| node.reason.as_ref().is_some_and(StayReason::is_on_purpose);
    // Kept first: what is both kept and held counts as kept.
    spread.run(true, |node| is_kept(node) && !is_finishing(node));
    spread.run(false, |node| (node.reason.is_some() || node.role == Role::Live) && !is_kept(node));
    // Last, because a node that something else holds too will still stay when the work ends.
    spread.run(true, is_finishing);
    spread.stays
}

struct Spread<'a> {
    graph: &'a Graph,
    /// Sorted by user. A list for each node would take several times the memory.
    uses: Vec<&'a Use>,
    /// Each member with the index of its group, sorted.
    memberships: Vec<(NodeId, usize)>,
    group_stays: Vec<bool>,
    stays: Vec<Option<Stay>>,
}

impl<'a> Spread<'a> {
    fn new(graph: &'a Graph) -> Self {
        let mut uses = Vec::from_iter(&graph.uses);
        uses.sort_by_key(|edge| edge.user);
        let mut memberships = Vec::new();
        for (index, group) in graph.groups.iter().enumerate() {
            memberships.extend(group.members.iter().map(|&member| (member, index)));
        }
        memberships.sort_unstable();
        let (group_stays, stays) = (vec![false; graph.groups.len()], vec![None; graph.nodes.len()]);
        Self { graph, uses, memberships, group_stays, stays }
    }

    /// Breadth first, so that each node is blamed on its nearest root.
    fn run(&mut self, kept: bool, is_root: impl Fn(&Node) -> bool) {
        let roots = self.graph.nodes.iter().enumerate().filter(|(_, node)| is_root(node));
        let mut queue: VecDeque<_> =
            roots.map(|(root, _)| (root, Stay { kept, root, relation: None })).collect();
        while let Some((node, stay)) = queue.pop_front() {
            if self.stays[node].is_none() {
                self.stays[node] = Some(stay);
                let held = self.held_by(node, kept).into_iter();
                queue.extend(held.map(|(held, relation)| {
                    (held, Stay { relation: stay.relation.or(Some(relation)), ..stay })
                }));
            }
        }
    }

    fn held_by(&mut self, node: NodeId, kept: bool) -> Vec<(NodeId, Relation)> {
        let binding = of_node(&self.uses, node, |edge| edge.user).iter().filter(|edge| {
            !(kept
                && matches!(
                    edge.relation,
                    Relation::Inventory | Relation::Phase | Relation::Support
                ))
        });
        let mut held: Vec<_> = binding.map(|edge| (edge.used, edge.relation)).collect();
        for &(_, index) in of_node(&self.memberships, node, |&(member, _)| member) {
            if !std::mem::replace(&mut self.group_stays[index], true) {
                let group = &self.graph.groups[index];
                held.extend(group.members.iter().map(|&member| (member, group.relation)));
            }
        }
        held
    }
}

fn of_node<T>(sorted: &[T], node: NodeId, key: impl Fn(&T) -> NodeId) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| key(item) < node)..];
    &rest[..rest.partition_point(|item| key(item) == node)]
}
