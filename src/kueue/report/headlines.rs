//! People's work in words.

use super::{Concern, PoolEntry, WorkEntry, WorkResult, WorkState};

impl WorkEntry {
    pub(super) fn headline(&self) -> String {
        let result = match (self.result, self.concern) {
            (_, Concern::Stalled) => "stalled",
            (WorkResult::Evicted, _) => "evicted",
            (WorkResult::WouldEvict, _) => "would be evicted",
            (WorkResult::Pending, _) => "pending",
            (WorkResult::WouldBePending, _) => "would be left pending",
            (WorkResult::Holding, Concern::Holding) => "holds an orphan",
            (WorkResult::Holding, _) => "undisturbed",
        };
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let queue = self.moved_to.as_deref().unwrap_or("the successor");
        let outlook = match (self.concern, self.state) {
            (Concern::Deleted, _) => "; it does not come back".to_owned(),
            (Concern::Stranded, _) => "; it does not come back by itself".to_owned(),
            (Concern::Moved, _) if self.result.is_predicted() => {
                format!("; it goes to {queue}{reason}")
            }
            (Concern::Moved, _) => format!("; admitted in {queue}"),
            (Concern::Waiting, WorkState::Deleted) if !self.result.is_predicted() => {
                "; no new Pod was seen".to_owned()
            }
            (Concern::Waiting, _) => format!("; queued in {queue}{reason}"),
            (Concern::Replaced, _) if self.moved_to.is_some() => {
                format!("; its replacement is in {queue}")
            }
            _ => reason,
        };
        format!("{result}: {self}{outlook}")
    }
}

impl PoolEntry {
    pub(super) fn succession(&self) -> Option<String> {
        let found = self.successor.as_ref().map(|successor| format!("successor: {successor}"));
        found.or_else(|| Some(format!("no successor: {}", self.no_successor.as_ref()?)))
    }
}
