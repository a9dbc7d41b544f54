//! Removes the Kubernetes objects that an upgrade leaves behind, and nothing that is live.
//!
//! The interface is the `upgrade-sweep` command: its `SWEEP_*` variables, its exit codes and its
//! report. `docs/architecture.md` describes the modules and which may import which.

mod backup;
mod budget;
mod catalog;
mod cli;
mod cluster;
mod config;
mod connection;
mod decide;
mod engine;
mod halt;
mod kueue;
mod leftovers;
mod model;
mod moving;
mod pace;
mod pools;
mod report;
mod restore;
mod select;
mod store;
mod sweep;
mod terminal;
mod text;

pub use cli::main;
