//! When each node that does not stay may be removed.

use petgraph::{algo::kosaraju_scc, graph::DiGraph, unionfind::UnionFind};

use super::{Graph, precedence};
use crate::decide::{Fate, Removal, Role, Stay};

/// Nodes that each wait for the others, and so are removed together. Most cycles have one node.
#[derive(Clone, Default)]
struct Cycle {
    /// The latest phase among its members. `None` if it has no orphan.
    phase: Option<usize>,
    level: Option<usize>,
    /// A delete does not remove the cycle at once: it needs a drain, or the garbage collector.
    is_slow: bool,
    /// The first phase of an orphan that waits for it.
    awaited_in: Option<usize>,
}

pub fn fates(graph: &Graph, stays: &[Option<Stay>]) -> Vec<Fate> {
    let mut units = UnionFind::new(graph.nodes.len());
    let mut is_grouped = vec![false; graph.nodes.len()];
    for group in &graph.groups {
        for &member in &group.members {
            units.union(group.members[0], member);
            is_grouped[member] = true;
        }
    }
    let mut edges = precedence::edges(graph, stays, &is_grouped);
    let cycle_of = number_cycles(graph, &edges);

    let mut cycles = vec![Cycle { level: Some(0), ..Cycle::default() }; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        let cycle = &mut cycles[cycle_of[id]];
        cycle.is_slow |= is_grouped[id] || node.role == Role::Departing;
        if let Role::Orphan { phase } = node.role {
            cycle.phase = cycle.phase.max(Some(phase));
        }
    }
    edges.iter_mut().for_each(|edge| *edge = (cycle_of[edge.0], cycle_of[edge.1]));
    edges.retain(|(first, then)| first != then);
    edges.sort_unstable();
    for &(first, then) in &edges {
        let (before, after) = (cycles[first].clone(), &mut cycles[then]);
        let is_chain = before.phase == after.phase && !before.is_slow && !after.is_slow;
        let levels = before.level.zip(after.level).filter(|_| is_chain);
        after.level = levels.map(|(lower, own)| own.max(lower + 1));
    }
    for &(first, then) in edges.iter().rev() {
        let phases = [cycles[first].awaited_in, cycles[then].awaited_in, cycles[then].phase];
        cycles[first].awaited_in = phases.into_iter().flatten().min();
    }

    drop(edges);

    let fate = |(id, unit): (usize, usize)| {
        let Cycle { phase, level, awaited_in, .. } = cycles[cycle_of[id]];
        match (stays[id], graph.nodes[id].role, phase) {
            (Some(stay), ..) => Fate::Stay(stay),
            (_, Role::Orphan { .. }, Some(phase)) => Fate::Remove(Removal { phase, level, unit }),
            (_, Role::Departing, None) if level == Some(0) => Fate::Leave { awaited_in },
            _ => Fate::Leave { awaited_in: None },
        }
    };
    units.into_labeling().into_iter().enumerate().map(fate).collect()
}

/// Each node's cycle. A cycle has a lower number than those that wait for it.
fn number_cycles(graph: &Graph, edges: &[precedence::Edge]) -> Vec<usize> {
    let mut order = DiGraph::<(), ()>::with_capacity(graph.nodes.len(), edges.len());
    let vertices: Vec<_> = graph.nodes.iter().map(|_| order.add_node(())).collect();
    // Work that is drained joins no cycle, so that all it uses waits until it has left.
    for &(first, then) in edges.iter().filter(|edge| graph.nodes[edge.1].role != Role::ToBeDrained)
    {
        order.add_edge(vertices[first], vertices[then], ());
    }
    let mut cycle_of = vec![0; graph.nodes.len()];
    for (cycle, members) in kosaraju_scc(&order).into_iter().rev().enumerate() {
        members.iter().for_each(|member| cycle_of[member.index()] = cycle);
    }
    cycle_of
}
