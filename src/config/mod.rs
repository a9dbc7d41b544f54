//! Settings and plans as checked types, and the permissions that they need.

pub mod permissions;
pub mod plan;
mod settings;

pub use self::{
    plan::Plan,
    settings::{Busy, Forward, Settings, help},
};
