//! When each orphan that does not stay may go.

use petgraph::{algo::kosaraju_scc, graph::DiGraph, unionfind::UnionFind};

use super::{Graph, Removal, Role, Stay};

pub fn removals(graph: &Graph, stays: &[Option<Stay>]) -> Vec<Option<Removal>> {
    let phase_of = |node: usize| match graph.nodes[node].role {
        Role::Orphan { phase } if stays[node].is_none() => Some(phase),
        _ => None,
    };
    let pending_uses = || graph.uses.iter().filter(|edge| stays[edge.user].is_none());

    let mut order = DiGraph::<(), ()>::new();
    let vertices: Vec<_> = graph.nodes.iter().map(|_| order.add_node(())).collect();
    for edge in pending_uses().filter(|edge| phase_of(edge.user).is_some()) {
        order.add_edge(vertices[edge.user], vertices[edge.used], ());
    }
    // A node that is in no cycle is a cycle of one. A cycle goes in the phase of its last member.
    let mut cycle_of = vec![0; graph.nodes.len()];
    let mut cycle_phases = Vec::new();
    for (cycle, members) in kosaraju_scc(&order).into_iter().enumerate() {
        members.iter().for_each(|member| cycle_of[member.index()] = cycle);
        cycle_phases.push(members.iter().filter_map(|member| phase_of(member.index())).max());
    }
    let mut is_used = vec![false; cycle_phases.len()];
    for edge in pending_uses().filter(|edge| cycle_of[edge.user] != cycle_of[edge.used]) {
        is_used[cycle_of[edge.used]] = true;
    }

    let mut units = UnionFind::new(graph.nodes.len());
    for pair in graph.groups.iter().flat_map(|group| group.members.windows(2)) {
        units.union(pair[0], pair[1]);
    }
    let removal = |(node, unit): (usize, usize)| {
        let cycle = cycle_of[node];
        Some(Removal { phase: cycle_phases[cycle]?, ready: !is_used[cycle], unit })
    };
    units.into_labeling().into_iter().enumerate().map(removal).collect()
}
