//! Logs all that the summary may leave out, since a Pod's log is often the only record.

use super::{Outcome, Report, entries::ObjectStatus};
use crate::model::{Concern, NO_BACKUP_OF_DATA};

impl Report {
    pub(super) fn log(&self) {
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
        for pool in &self.pools {
            pool.succession().inspect(|words| tracing::info!("pool {}: {words}", pool.name));
        }
        let then = |command: &Option<String>| {
            command.as_ref().map(|command| format!(" Command: {command}")).unwrap_or_default()
        };
        for hold in self.holds.iter().filter(|hold| hold.result == ObjectStatus::Residue) {
            tracing::warn!("{}. {}{}", hold.headline(), hold.remedy, then(&hold.command));
        }
        for work in &self.workloads {
            let line =
                format!("{}, from {}.{}", work.headline(), work.cluster_queue, then(&work.command));
            match work.concern {
                Concern::Deleted | Concern::Stranded | Concern::Stalled | Concern::Holding => {
                    tracing::warn!("{line}")
                }
                _ => tracing::info!("{line}"),
            }
        }
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if matches!(self.outcome, Outcome::Invalid | Outcome::Failed) {
            tracing::error!("{}", self.verdict);
        }
    }
}
