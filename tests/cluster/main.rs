//! Scenarios on a real API server. They are one binary, so that they can share control planes.

#[path = "../support/mod.rs"]
mod support;

mod backup;
mod built_in_references;
mod command;
mod drain;
mod faults;
mod finalizers;
mod gate;
mod harness;
mod inventory;
mod kills;
mod live;
mod load;
mod output;
mod permissions;
mod plans;
mod preview;
mod races;
mod scenario;
mod shipped_plans;
mod sweep;
mod time;
mod versions;
