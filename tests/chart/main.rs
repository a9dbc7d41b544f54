//! What the chart renders. Every case goes through Helm 3 and Helm 4, which must agree.

#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod helm;
mod render;

mod events;
mod follow_up;
mod foreign_values;
mod globals;
mod image;
mod job;
mod parent_hooks;
mod plan_schema;
mod plans;
mod rbac;
mod settings;
