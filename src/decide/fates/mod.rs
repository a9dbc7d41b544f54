//! Works out the fate of each node of a graph. It knows nothing about Kubernetes.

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
    /// Terminating in the foreground: it is removed only after its children.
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
    /// Not an orphan, but it is Terminating, or the garbage collector will delete it with its
    /// owners.
    Departing,
}

/// `used` stays if `user` stays. Unless the relation says otherwise, `used` is removed after
/// `user`.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub user: NodeId,
    pub used: NodeId,
    pub relation: Relation,
}

/// Nodes that all stay, or are all removed.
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
    /// `used` owns `user`. If both are removed, their phases give the order.
    Owner,
    /// `user` controls `used`. This gives no order.
    Controller,
    /// `user` needs `used` to work. This gives no order, and a user that is kept holds nothing.
    Support,
    /// `user` belongs to an earlier phase. A user that is kept on purpose holds nothing.
    Phase,
    /// `user` is listed in the inventory `used`. A user that is kept on purpose holds nothing.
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
    /// A node that will be drained or is being deleted already, and that nothing holds.
    Leave {
        /// If it is being deleted already, the first phase that waits for it.
        awaited_in: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stay {
    /// On purpose, as opposed to residue.
    pub kept: bool,
    /// The node that makes this node stay, possibly itself: a live node, or a node with a reason.
    pub root: NodeId,
    /// The first relation on the way from the root.
    pub relation: Option<Relation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removal {
    /// The first phase in which the node may be removed.
    pub phase: usize,
    /// 0 if nothing must be removed first, apart from the node's own cycle. A higher level is ready
    /// once the lower levels of its phase are gone. `None` if the node waits for anything else.
    pub level: Option<usize>,
    /// Nodes that groups connect have the same unit, and must be removed together.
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
