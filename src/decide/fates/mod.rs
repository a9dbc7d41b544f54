//! A graph in, a fate for each node out. It knows nothing about Kubernetes.

mod order;
mod precedence;
#[cfg(test)]
mod properties;
mod spread;

use std::collections::{HashMap, HashSet};

use crate::model::StayReason;

/// An index into [`Graph::nodes`].
pub type NodeId = usize;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub uses: Vec<Use>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub role: Role,
    pub reason: Option<StayReason>,
    pub life: Life,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Alive,
    Terminating,
    /// Terminating in the foreground: it goes only after what it owns.
    AwaitsChildren,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Not an orphan. It always stays.
    Live,
    Orphan {
        phase: usize,
    },
    /// Not an orphan, but work that a drain will remove, unless something makes it stay.
    ToBeDrained,
    /// Not an orphan, but it is Terminating, or the garbage collector will take it with its owners.
    GoingByItself,
}

/// `used` stays if `user` does. Unless the relation says otherwise, it also goes after `user`.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub user: NodeId,
    pub used: NodeId,
    pub relation: Relation,
}

/// Nodes that stay or go together.
#[derive(Clone, Debug)]
pub struct Group {
    pub members: Vec<NodeId>,
    pub relation: Relation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Reference,
    /// A reference that only the `in-use` guard knows of.
    GuardedReference,
    /// The user is owned by the used. If both go, their phases give the order.
    Owner,
    /// The user controls the used. This gives no order.
    Controller,
    /// The used makes the user work. This gives no order, and a user that is kept does not hold.
    Support,
    /// The user belongs to an earlier phase. One that is kept on purpose does not hold.
    Phase,
    /// The user is listed in the inventory. A user that is kept on purpose does not hold it.
    Inventory,
    /// They are parts of one pool.
    Member,
    /// The members depend on what they share, such as quota.
    Sharing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Stay(Stay),
    Remove(Removal),
    /// A node that is to be drained or is going by itself, and that nothing makes stay.
    Leave {
        /// If it is going right now, the first phase that waits for it.
        awaited_in: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stay {
    /// On purpose, as opposed to residue.
    pub kept: bool,
    /// The node that makes this one stay: a live one, or one with a reason. It may be itself.
    pub root: NodeId,
    /// The first relation on the way from the root.
    pub relation: Option<Relation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removal {
    /// The first phase in which it may go.
    pub phase: usize,
    /// 0 if nothing must go before it, apart from a cycle that goes with it. A higher level is free
    /// once the lower ones of its phase are gone. `None` if it waits for anything else.
    pub level: Option<usize>,
    /// Nodes that must go together, because groups connect them, have the same unit.
    pub unit: usize,
}

impl Removal {
    pub fn is_ready(self) -> bool {
        self.level == Some(0)
    }
}

pub fn decide(graph: &Graph) -> Vec<Fate> {
    order::fates(graph, &spread::stays(graph))
}

/// `start`, and every node to which `edges` lead from it.
pub fn reachable(start: NodeId, edges: &HashMap<NodeId, Vec<NodeId>>) -> HashSet<NodeId> {
    let (mut found, mut open) = (HashSet::from([start]), vec![start]);
    while let Some(node) = open.pop() {
        open.extend(edges.get(&node).into_iter().flatten().filter(|&&next| found.insert(next)));
    }
    found
}
