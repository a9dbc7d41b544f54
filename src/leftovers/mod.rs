//! Takes a snapshot, finds what is new since, and drafts a plan that removes it. It only reads.

mod draft;
mod findings;
mod ignored;
mod marks;
mod order;
mod ownership;
mod rehearsal;
mod release;
mod scan;
mod search;
mod selection;
mod snapshot_file;
mod yaml;

pub use self::{
    draft::draft,
    ignored::{Ignored, IgnoredByFlag},
    rehearsal::rehearse,
    release::Release,
    search::Search,
    snapshot_file::SnapshotFile,
};
