//! Pure: selectors, references, guards and inventories become the graph for `decide`.

mod decisions;
mod graph;
mod guards;
mod inventory;
pub mod keep_markers;
mod links;
mod listing;
mod merge_patch;
mod ownership;
mod patches;
#[cfg(test)]
mod properties;
mod reduce;
mod selectors;
mod snapshot;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod world;

pub use self::{
    decisions::Decisions,
    graph::{GraphBuilder, PassState},
    listing::{ListedObject, Listing},
    patches::PatchDecision,
    reduce::{Bodies, Reducer},
    snapshot::{Snapshot, Table},
};
