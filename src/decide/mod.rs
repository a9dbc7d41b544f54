//! The one place that decides what stays and what goes. Pure: a graph in, a fate for each node out.

mod order;
#[cfg(test)]
mod properties;
mod spread;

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Not an orphan. It always stays.
    Live,
    Orphan {
        phase: usize,
    },
    /// Not an orphan, but it leaves by itself unless something makes it stay: work to be drained.
    Leaving,
}

/// `used` goes only after `user` is gone.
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
    Owner,
    /// The user is listed in the inventory. A user that is kept on purpose does not hold it.
    Inventory,
    /// They are parts of one whole.
    Member,
    /// Each can live on what the others lend it.
    Lending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Stay(Stay),
    Remove(Removal),
    /// A leaving node that nothing makes stay.
    Leave,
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
    /// Nothing uses it now, apart from a cycle that goes with it.
    pub ready: bool,
    /// The same for all nodes that groups join.
    pub unit: usize,
}

pub fn decide(graph: &Graph) -> Vec<Fate> {
    let stays = spread::stays(graph);
    let removals = order::removals(graph, &stays);
    let fate = |(stay, removal): (Option<Stay>, Option<Removal>)| {
        stay.map(Fate::Stay).or(removal.map(Fate::Remove)).unwrap_or(Fate::Leave)
    };
    stays.into_iter().zip(removals).map(fate).collect()
}
