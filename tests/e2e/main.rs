//! What is shipped, as users get it: the chart and the image on a real node, and `cargo install`.
//! Needs root: `make e2e`.

#[path = "../chart/helm.rs"]
mod helm;
#[path = "../support/mod.rs"]
mod support;

mod command;
mod node;
mod release;

mod dockerfile;
mod events;
mod inline_plan;
mod install;
mod parent_hooks;
mod shipped_plans;
mod tutorial;
mod upgrade;
