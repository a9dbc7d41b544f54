//! Pure: selectors, references, guards and inventories become the graph for `decide`.

mod contents;
mod data;
mod decisions;
mod details;
mod excerpt;
mod expectations;
mod graph;
mod guards;
mod inventory;
mod judgement;
pub mod keep_markers;
mod links;
mod listing;
mod managers;
mod merge_patch;
mod ownership;
mod patches;
#[cfg(test)]
mod properties;
mod reduce;
mod selectors;
mod snapshot;
mod support;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod world;

pub use self::{
    decisions::{Decisions, Writes},
    graph::{GraphBuilder, PassState},
    listing::{ListedObject, Listing},
    merge_patch::{MergePatch, disowning, drop_managers},
    patches::PatchDecision,
    reduce::{Bodies, Reducer, SentPatches},
    snapshot::{Snapshot, Table},
};
