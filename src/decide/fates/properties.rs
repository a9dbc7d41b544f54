//! The rules, checked on seeded random graphs against definitions that share no code with `decide`.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::model::KeepMarker;

const SEEDS: u64 = 3000;
const PHASES: usize = 3;

type Nodes = BTreeSet<NodeId>;

fn random_graph(seed: u64) -> Graph {
    let mut rng = Rng::with_seed(seed);
    let size = rng.usize(1..14);
    let mut graph = Graph::default();
    for _ in 0..size {
        let role =
            if rng.u8(..7) == 0 { Role::Live } else { Role::Orphan { phase: rng.usize(..PHASES) } };
        let reasons = [
            StayReason::KeepMarker(KeepMarker::Label("marker")),
            StayReason::Protected,
            StayReason::KeepsChanging,
            StayReason::NoTime,
        ];
        graph.nodes.push(Node {
            role,
            reason: reasons.get(rng.usize(..40)).cloned(),
            life: Life::Alive,
        });
    }
    for _ in 0..rng.usize(..3) {
        let mut members: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.usize(..size)).collect();
        if rng.bool() {
            members.push(graph.nodes.len());
            graph.nodes.push(Node { role: Role::ToBeDrained, reason: None, life: Life::Alive });
        }
        graph.groups.push(Group {
            members,
            relation: rng.choice([Relation::Member, Relation::Sharing]).unwrap(),
        });
    }
    for _ in 0..rng.usize(..=size + 2) {
        let relation = rng
            .choice([Relation::Reference, Relation::GuardedReference, Relation::Inventory])
            .unwrap();
        graph.uses.push(Use {
            user: rng.usize(..graph.nodes.len()),
            used: rng.usize(..size),
            relation,
        });
    }
    graph
}

fn for_each_graph(check: impl Fn(&Graph, &[Fate], &str)) {
    for seed in 0..SEEDS {
        let graph = random_graph(seed);
        check(&graph, &decide(&graph), &format!("seed {seed}: {graph:?}"));
    }
}

fn those(graph: &Graph, wanted: impl Fn(NodeId) -> bool) -> Nodes {
    (0..graph.nodes.len()).filter(|&node| wanted(node)).collect()
}

fn reach(mut reached: Nodes, steps: &[(NodeId, NodeId)]) -> Nodes {
    while let Some(&(_, to)) =
        steps.iter().find(|(from, to)| reached.contains(from) && !reached.contains(to))
    {
        reached.insert(to);
    }
    reached
}

fn use_steps(graph: &Graph, follows: impl Fn(&Use) -> bool) -> Vec<(NodeId, NodeId)> {
    graph.uses.iter().filter(|edge| follows(edge)).map(|edge| (edge.user, edge.used)).collect()
}

fn group_steps(graph: &Graph) -> Vec<(NodeId, NodeId)> {
    let pairs = |members: &Vec<NodeId>| -> Vec<_> {
        members.iter().flat_map(|&a| members.iter().map(move |&b| (a, b))).collect()
    };
    graph.groups.iter().flat_map(|group| pairs(&group.members)).collect()
}

fn is_kept(fate: Fate) -> bool {
    matches!(fate, Fate::Stay(Stay { kept: true, .. }))
}

fn is_staying(fate: Fate) -> bool {
    matches!(fate, Fate::Stay(_))
}

#[test]
fn nothing_that_a_survivor_uses_is_removed() {
    for_each_graph(|graph, fates, case| {
        for (node, fate) in graph.nodes.iter().zip(fates) {
            assert!(
                is_staying(*fate) || (node.reason.is_none() && node.role != Role::Live),
                "{case}"
            );
            assert!(
                is_staying(*fate)
                    || matches!(fate, Fate::Leave { .. }) == (node.role == Role::ToBeDrained),
                "{case}"
            );
        }
        let binds =
            |edge: &Use| !(edge.relation == Relation::Inventory && is_kept(fates[edge.user]));
        for (user, used) in [use_steps(graph, binds), group_steps(graph)].concat() {
            assert!(!is_staying(fates[user]) || is_staying(fates[used]), "{case}");
        }
    });
}

#[test]
fn kept_is_exactly_what_a_marker_reaches() {
    for_each_graph(|graph, fates, case| {
        let marked = those(graph, |node| {
            matches!(
                graph.nodes[node].reason,
                Some(StayReason::KeepMarker(_) | StayReason::Protected)
            )
        });
        let steps =
            [use_steps(graph, |edge| edge.relation != Relation::Inventory), group_steps(graph)]
                .concat();
        assert_eq!(those(graph, |node| is_kept(fates[node])), reach(marked, &steps), "{case}");
    });
}

#[test]
fn nothing_stays_without_a_reason() {
    for_each_graph(|graph, fates, case| {
        let binds =
            |edge: &Use| !(edge.relation == Relation::Inventory && is_kept(fates[edge.user]));
        let steps = [use_steps(graph, binds), group_steps(graph)].concat();
        for (node, fate) in fates.iter().enumerate() {
            let Fate::Stay(Stay { root, relation, kept }) = *fate else { continue };
            assert!(
                graph.nodes[root].reason.is_some() || graph.nodes[root].role == Role::Live,
                "{case}"
            );
            assert!(reach([root].into(), &steps).contains(&node), "{case}");
            assert_eq!(kept, is_kept(fates[root]), "{case}");
            let uses = graph.uses.iter().filter(|edge| edge.user == root).map(|edge| edge.relation);
            let mut relations = uses.chain(
                graph
                    .groups
                    .iter()
                    .filter(|group| group.members.contains(&root))
                    .map(|group| group.relation),
            );
            assert!(
                if node == root {
                    relation.is_none()
                } else {
                    relations.any(|candidate| Some(candidate) == relation)
                },
                "{case}"
            );
        }
    });
}

#[test]
fn an_orphan_is_ready_when_only_its_own_cycle_uses_it() {
    for_each_graph(|graph, fates, case| {
        let steps = use_steps(graph, |edge| matches!(fates[edge.user], Fate::Remove(_)));
        for (node, fate) in fates.iter().enumerate() {
            let Fate::Remove(Removal { phase, level, .. }) = *fate else { continue };
            let reaches = |from, to| reach([from].into(), &steps).contains(&to);
            let cycle = those(graph, |other| reaches(node, other) && reaches(other, node));
            let is_used = graph.uses.iter().any(|edge| {
                cycle.contains(&edge.used)
                    && !cycle.contains(&edge.user)
                    && !is_staying(fates[edge.user])
            });
            assert_eq!(level == Some(0), !is_used, "{case}");
            let phases = cycle.iter().map(|&member| {
                if let Role::Orphan { phase } = graph.nodes[member].role { phase } else { 0 }
            });
            assert_eq!(Some(phase), phases.max(), "{case}");
        }
    });
}

#[test]
fn a_unit_is_what_groups_join() {
    for_each_graph(|graph, fates, case| {
        let unit_of = |node: NodeId| {
            if let Fate::Remove(removal) = fates[node] { Some(removal.unit) } else { None }
        };
        for node in those(graph, |node| unit_of(node).is_some()) {
            let tied = reach([node].into(), &group_steps(graph));
            let expected = those(graph, |other| tied.contains(&other) && unit_of(other).is_some());
            assert_eq!(those(graph, |other| unit_of(other) == unit_of(node)), expected, "{case}");
        }
    });
}

#[test]
fn a_level_is_free_once_the_lower_ones_of_its_phase_are_gone() {
    for_each_graph(|graph, fates, case| {
        let rank = |node: NodeId| match fates[node] {
            Fate::Remove(Removal { phase, level: Some(level), .. }) => Some((phase, level)),
            _ => None,
        };
        for (node, (phase, level)) in (0..fates.len()).filter_map(|node| Some((node, rank(node)?)))
        {
            let mut left = graph.clone();
            left.uses
                .retain(|edge| !rank(edge.user).is_some_and(|its| its.0 == phase && its.1 < level));
            assert!(matches!(decide(&left)[node], Fate::Remove(now) if now.is_ready()), "{case}");
        }
    });
}

/// Simulates the run: removes the departing nodes, then deletes what is ready, phase by phase.
#[test]
fn removing_what_is_ready_removes_everything_in_the_order_of_use() {
    for_each_graph(|graph, first, case| {
        let mut gone = those(graph, |node| matches!(first[node], Fate::Leave { .. }));
        for phase in 0..PHASES {
            loop {
                let mut left = graph.clone();
                left.uses.retain(|edge| !gone.contains(&edge.user));
                let fates = decide(&left);
                let is_due = |fate| matches!(fate, Fate::Remove(removal) if removal.is_ready() && removal.phase <= phase);
                let batch = those(graph, |node| !gone.contains(&node) && is_due(fates[node]));
                let mut users = left.uses.iter().filter(|edge| batch.contains(&edge.used));
                assert!(
                    users.all(|edge| batch.contains(&edge.user)
                        || edge.relation == Relation::Inventory && is_kept(fates[edge.user])),
                    "{case}"
                );
                if batch.is_empty() {
                    break;
                }
                gone.extend(batch);
            }
        }
        assert_eq!(gone, those(graph, |node| !is_staying(first[node])), "{case}");
    });
}
