//! Takes a snapshot, finds what is new since, and drafts a plan. It only reads.

mod draft;
mod ignored;
mod keys;
mod order;
mod scan;
mod search;
mod snapshot_file;

pub use self::{draft::draft, search::find, snapshot_file::SnapshotFile};
