//! The commands. The first file of each lists its steps in order.

pub mod leftovers;
pub mod move_work;
pub mod restore;
pub mod snapshot;
pub mod sweep;
