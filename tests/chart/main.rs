//! What the chart renders. Every case goes through Helm 3 and Helm 4, which must agree.

#[path = "../support/mod.rs"]
mod support;

mod helm;
mod render;

mod image;
mod job;
mod plan_schema;
mod plans;
mod rbac;
mod settings;
