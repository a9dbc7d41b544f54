//! How far the restore has got with each object.

use std::rc::Rc;

use serde_json::Value;

use super::{order, saved::Saved};
use crate::backup::stored::StoredBackup;

/// An object needs four writes at most. More mean that something else keeps changing it.
pub const MOST_WRITES: usize = 12;

pub struct Entry {
    pub saved: Saved,
    pub status: Status,
    /// The writes that took effect, or met a conflict.
    pub attempts: usize,
    /// Unlike `was_written`, this is true even if the reply to the write was lost.
    pub needed_a_write: bool,
    pub was_written: bool,
    pub was_created: bool,
    /// For a Service: another Service had taken its automatic address or port.
    pub has_new_address: bool,
    /// The object that the restore removed to make room. It is put back if the create fails.
    pub cleared: Option<Box<Value>>,
    /// The server refused the write, and its full answer may say more than the summary.
    pub was_refused: bool,
}

pub enum Status {
    /// Written, but not yet read back. In a dry run: would be written.
    Unverified,
    Restored,
    /// The object is gone, and recreating it would do harm.
    LeftOut(&'static str),
    Failed(String),
    /// Blocked by something that a controller may remove. Waits up to `SWEEP_FINALIZER_GRACE`.
    Obstructed(String),
    /// A write met a transient fault. Retried for up to `SWEEP_DRAIN_TIMEOUT`.
    Retrying(String),
}

impl Status {
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Obstructed(_) | Self::Retrying(_))
    }

    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Unverified | Self::Restored | Self::LeftOut(_) => None,
            Self::Failed(why) | Self::Obstructed(why) | Self::Retrying(why) => Some(why),
        }
    }
}

pub struct Contents {
    /// The entries of each kind, in the order to restore them in. None is empty.
    pub kinds: Vec<Vec<Entry>>,
    /// What has failed and is not about one entry.
    pub problems: Vec<String>,
    pub backup: Rc<StoredBackup>,
}

impl Contents {
    pub fn new(
        objects: impl Iterator<Item = Saved>,
        problems: Vec<String>,
        backup: Rc<StoredBackup>,
    ) -> Self {
        let mut kinds: Vec<Vec<Entry>> = Vec::new();
        for saved in objects {
            let entry = Entry {
                saved,
                status: Status::Unverified,
                attempts: 0,
                needed_a_write: false,
                was_written: false,
                was_created: false,
                has_new_address: false,
                cleared: None,
                was_refused: false,
            };
            match kinds.iter_mut().find(|kind| kind[0].saved.type_name == entry.saved.type_name) {
                Some(kind) => kind.push(entry),
                None => kinds.push(vec![entry]),
            }
        }
        kinds.sort_by_key(|kind| order::rank(&kind[0].saved.type_name.kind));
        Self { kinds, problems, backup }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.kinds.iter().flatten()
    }
}
