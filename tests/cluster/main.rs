//! Scenarios on a real API server. They are one binary, so that they can share control planes.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod backup;
mod backup_limit;
mod built_in_references;
mod command;
mod drain;
mod faults;
mod finalizers;
mod forwarding;
mod freshness;
mod gate;
mod harness;
mod harness_work;
mod inventory;
mod kills;
mod kubeconfigs;
mod live;
mod load;
mod metrics;
mod moving;
mod output;
mod permissions;
mod plans;
mod preview;
mod races;
mod reads;
mod released;
mod restarts;
mod scenario;
mod shipped_plans;
mod stranded;
mod sweep;
mod time;
mod versions;
