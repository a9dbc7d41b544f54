//! What is shipped, as users get it: the chart and the image on a real node, `cargo install`, and
//! the metrics in a real Pushgateway. Needs root and Debian's packages: `make e2e`.

#[path = "../chart/helm.rs"]
mod helm;
#[path = "../cluster/scenario.rs"]
#[allow(dead_code, reason = "the scenarios in tests/cluster use the rest")]
mod scenario;
#[path = "../support/mod.rs"]
mod support;

mod command;
mod node;
mod release;

mod adoption;
mod architectures;
mod dockerfile;
mod events;
mod handover;
mod inline_plan;
mod install;
mod metrics;
mod parent_hooks;
mod shipped_plans;
mod tutorial;
mod upgrade;
