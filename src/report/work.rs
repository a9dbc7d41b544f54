//! People's work in words, from what is worst for them to what needs nothing.

use crate::model::{PoolEntry, WorkEntry, WorkResult, WorkState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Deleted,
    Stranded,
    Moved,
    /// It was evicted, and its pool stayed after all.
    Restarted,
    Holding,
    /// A Pod that its controller makes again, or healthy work in a pool that is kept on purpose.
    None,
}

impl WorkEntry {
    pub(super) fn concern(&self) -> Concern {
        match self.state {
            _ if self.is_lost => Concern::Deleted,
            _ if self.result == WorkResult::Holding && self.is_kept => Concern::None,
            _ if self.result == WorkResult::Holding => Concern::Holding,
            WorkState::Stranded => Concern::Stranded,
            // The Workload of the Pod's replacement has an entry of its own, except in a dry run.
            WorkState::Deleted if self.result != WorkResult::WouldEvict => Concern::None,
            WorkState::Deleted if self.moved_to.is_none() => Concern::Stranded,
            _ if self.moved_to.is_some() => Concern::Moved,
            _ => Concern::Restarted,
        }
    }

    pub(super) fn headline(&self) -> String {
        let result = match self.result {
            WorkResult::Evicted => "evicted",
            WorkResult::WouldEvict => "would be evicted",
            WorkResult::Pending => "pending",
            WorkResult::WouldBePending => "would be left pending",
            WorkResult::Holding if self.is_kept => "undisturbed",
            WorkResult::Holding => "holds an orphan",
        };
        let is_foretold =
            matches!(self.result, WorkResult::WouldEvict | WorkResult::WouldBePending);
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let outlook = match (self.concern(), &self.moved_to, self.state) {
            (Concern::Deleted, ..) => "; it does not come back".to_owned(),
            (Concern::Stranded, ..) => "; it does not come back by itself".to_owned(),
            (_, Some(queue), _) if is_foretold => format!("; it comes back in {queue}{reason}"),
            (_, Some(queue), WorkState::Admitted) => format!("; admitted in {queue}"),
            (_, Some(queue), WorkState::Queued) => format!("; queued in {queue}{reason}"),
            (_, Some(queue), _) => format!("; its replacement goes to {queue}"),
            _ => String::new(),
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
