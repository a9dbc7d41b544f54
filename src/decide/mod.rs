//! Decides what stays and what is removed, with a reason for each object. It does no I/O.
//!
//! `records` makes a record of each object. `graph` turns the records into nodes and edges, to
//! which each of the `guards` adds its own. `fates` then works out what stays, and the order of the
//! rest.
//!
//! Besides the guards and the plan's references, these uses always count:
//!
//! - An orphan uses its Namespace, its CRD and what its `config.kubernetes.io/depends-on` names.
//! - A child that stays keeps its owner. Within a phase the owner is deleted first, so that it
//!   cannot recreate the child.
//! - A user that is being deleted is waited for.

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
        dry_run::NotStored,
        merge_patch::{MergePatch, disown_patch, drop_managers},
    },
    records::{Bodies, Reducer, SentPatches},
    snapshot::{Snapshot, Table},
    state::RunState,
};
