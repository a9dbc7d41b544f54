//! Scenarios on a real API server. They are one binary, so that they can share control planes.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod backup;
mod backup_limit;
mod built_in_references;
mod command;
mod drain;
mod except;
mod faults;
mod finalizers;
mod forwarding;
mod freshness;
mod gate;
mod guards;
mod harness;
mod harness_work;
mod in_use;
mod inventory;
mod keep_markers;
mod kills;
mod kubeconfigs;
mod listed_permissions;
mod live;
mod load;
mod misspelt_references;
mod moving;
mod output;
mod ownership;
mod patches;
mod permissions;
mod plans;
mod preview;
mod races;
mod reads;
mod recipes;
mod released;
mod restarts;
mod scenario;
mod shipped_plans;
mod stranded;
mod sweep;
mod time;
mod unfinished_phases;
mod versions;
