//! The guards, each of which adds its uses and its holds to the graph. A word of `allow` lifts each.
//!
//! Most of `in-use` is data, in `chart-hook/in-use.yaml`, which becomes the links of records.

pub(super) mod contents;
mod controlled;
mod data;
pub(super) mod helm_managed;
pub mod keep_markers;
mod support;
pub(super) mod unfinished_phase;
