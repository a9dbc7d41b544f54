//! Logs all that the summary may leave out, since a Pod's log is often the only record.

use super::{Outcome, Report, Work, entries::ObjectStatus};
use crate::{model::NO_BACKUP_OF_DATA, output::text};

impl<W: Work> Report<W> {
    pub fn log(&self) {
        for entry in &self.objects {
            match (entry.result, self.outcome) {
                (ObjectStatus::WouldDelete, _) => {
                    let also =
                        entry.also_removes.as_ref().map(|also| format!(", and with it {also}"));
                    tracing::info!("would delete {}{}", entry.object, also.unwrap_or_default());
                    entry
                        .lost_claims()
                        .for_each(|claim| tracing::warn!("{claim}: {NO_BACKUP_OF_DATA}"));
                }
                (ObjectStatus::WouldPatch, _) => tracing::info!("would patch {}", entry.object),
                (ObjectStatus::Kept, Outcome::DryRun | Outcome::Clean | Outcome::Residue) => {
                    tracing::info!("kept: {}: {}", entry.object, entry.reason);
                }
                (ObjectStatus::Residue, Outcome::DryRun | Outcome::Residue) => {
                    tracing::warn!("residue: {}: {}", entry.object, entry.reason);
                }
                _ => {}
            }
        }
        for hold in self.holds.iter().filter(|hold| hold.result == ObjectStatus::Residue) {
            tracing::warn!(
                "{}. {}{}",
                hold.headline(),
                hold.remedy,
                text::then_command(&hold.command)
            );
        }
        self.work.log();
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if matches!(self.outcome, Outcome::Invalid | Outcome::Failed) {
            tracing::error!("{}", self.verdict);
        }
    }
}
