//! How a run ended.

use super::Halt;
use crate::{config::Settings, model::StayReason};

pub enum Ending {
    /// The final read succeeded. `leftover` is the reason for any removable orphan that is left.
    Verified {
        leftover: StayReason,
    },
    Previewed,
    NotUpgraded(String),
    Halted(Halt),
    Interrupted(u8),
}

impl Ending {
    /// `fails` is whether residue remains, and should fail the run.
    pub fn exit_code(&self, fails: bool) -> u8 {
        match self {
            Self::Verified { .. } => u8::from(fails),
            Self::Previewed | Self::NotUpgraded(_) => 0,
            Self::Halted(Halt::Invalid(_)) => 2,
            Self::Halted(_) => 3,
            Self::Interrupted(signal) => 128 + signal,
        }
    }

    /// Whether the run may still write. At a closed gate, an ordinary run still reverts what a
    /// killed run has left. A follow-up does not.
    pub fn allows_writes(&self, settings: &Settings) -> bool {
        !(settings.dry_run || (settings.follow_up && matches!(self, Self::NotUpgraded(_))))
    }

    /// The verdict of a command that has ended early.
    pub fn words(&self) -> String {
        match self {
            Self::Halted(halt @ Halt::Invalid(_)) => format!("invalid: {halt}"),
            Self::Halted(halt) => format!("failed: {halt}"),
            _ => "interrupted: the command can be repeated".to_owned(),
        }
    }

    /// The reason for the removable orphans that are left. `None` in a dry run.
    pub fn leftover(&self) -> Option<StayReason> {
        match self {
            Self::Verified { leftover } => Some(leftover.clone()),
            Self::Previewed => None,
            Self::NotUpgraded(_) => Some(StayReason::WorkerIsOld),
            Self::Halted(_) | Self::Interrupted(_) => Some(StayReason::RunEnded),
        }
    }
}
