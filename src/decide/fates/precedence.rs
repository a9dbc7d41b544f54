//! Which node must be gone before which, among those that do not stay.

use std::collections::{HashMap, HashSet};

use super::{Graph, Life, NodeId, Use, reachable};
use crate::decide::{Relation, Role, Stay};

/// The first node is removed before the second.
pub type Edge = (NodeId, NodeId);

pub fn edges(graph: &Graph, stays: &[Option<Stay>], is_grouped: &[bool]) -> Vec<Edge> {
    let goes = |edge: &&Use| stays[edge.user].is_none() && stays[edge.used].is_none();
    let pending = || graph.uses.iter().filter(goes);
    let uses = pending().filter(|edge| {
        !matches!(edge.relation, Relation::Owner | Relation::Controller | Relation::Support)
    });
    let mut edges: Vec<_> = uses.map(|edge| (edge.user, edge.used)).collect();
    let ungrouped_uses: HashSet<_> =
        edges.iter().copied().filter(|edge| !is_grouped[edge.0]).collect();

    let mut owners_that_go_first = HashMap::<_, Vec<_>>::new();
    for &Use { user: child, used: owner, .. } in
        pending().filter(|edge| edge.relation == Relation::Owner)
    {
        let is_child_first = match (graph.nodes[child].role, graph.nodes[owner].role) {
            _ if graph.nodes[owner].life == Life::AwaitsChildren || is_grouped[child] => true,
            // The child is Terminating already, so the order makes no difference to it.
            _ if graph.nodes[child].life != Life::Alive => continue,
            (Role::Orphan { phase: its }, Role::Orphan { phase: owners }) => {
                its < owners || ungrouped_uses.contains(&(child, owner))
            }
            (role, _) => role == Role::ToBeDrained,
        };
        if is_child_first {
            edges.push((child, owner));
        } else {
            owners_that_go_first.entry(child).or_default().push(owner);
        }
    }

    // The garbage collector deletes an owner's children, so the owner waits for whatever they wait
    // for.
    let mut inherited = Vec::new();
    for &(first, then) in edges.iter().filter(|edge| owners_that_go_first.contains_key(&edge.1)) {
        let family = reachable(first, &owners_that_go_first);
        let owners = reachable(then, &owners_that_go_first);
        inherited.extend(owners.difference(&family).map(|&owner| (first, owner)));
    }
    edges.extend(inherited);
    for (&child, owners) in &owners_that_go_first {
        edges.extend(owners.iter().map(|&owner| (owner, child)));
    }
    // Often several relations give the same order.
    edges.sort_unstable();
    edges.dedup();
    edges.shrink_to_fit();
    edges
}
