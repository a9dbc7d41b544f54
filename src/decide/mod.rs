//! Decides what stays and what is removed, with a reason for each object. It does no I/O.
//!
//! `records` makes a record of each object. `graph` turns the records into nodes and edges, to
//! which each of the `guards` adds its own. `fates` then works out what stays, and the order of the
//! rest.

mod decisions;
mod expectations;
mod fates;
mod graph;
mod guards;
mod inventory;
mod listing;
mod ownership;
mod patches;
#[cfg(test)]
mod properties;
mod records;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod world;

pub use self::{
    decisions::{Decisions, Writes},
    fates::{Fate, Relation, Removal, Role, Stay},
    graph::{DrainRules, GraphBuilder, View},
    guards::keep_markers,
    listing::{ListedObject, Listing},
    patches::{
        PatchDecision,
        merge_patch::{MergePatch, disown_patch, drop_managers},
    },
    records::{Bodies, Reducer, SentPatches},
    snapshot::{Snapshot, Table},
    state::RunState,
};
