//! Removes the Kubernetes objects that an upgrade leaves behind, and nothing that is live.
//!
//! The interface is the `upgrade-sweep` command: its `SWEEP_*` variables, its exit codes and its
//! report. `docs/architecture.md` describes the modules and which may import which.

mod backup;
mod cli;
mod cluster;
mod commands;
mod config;
mod decide;
mod engine;
mod kueue;
mod model;
mod output;
mod report;

pub use cli::main;
