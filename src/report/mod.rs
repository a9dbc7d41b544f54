//! The result of a run. The fields here are the JSON report's, which later releases keep.

mod account;
mod entries;
mod holds;
mod log;
mod metrics;
mod publish;
mod remedies;
mod save;
mod screen;
mod summary;
#[cfg(test)]
mod tests;
mod verdict;
mod work;

use serde::Serialize;

pub use self::{
    account::Account,
    entries::{ObjectEntry, ObjectStatus, PhaseEntry},
    holds::Holds,
    metrics::Metrics,
    publish::ReportFile,
    remedies::{FINISHING, explain},
};
use self::{entries::Counts, holds::HoldEntry};
use crate::{
    backup,
    engine::{Ending, Halt},
    model::{Key, PoolEntry, WorkEntry},
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    api_version: &'static str,
    plan: String,
    outcome: Outcome,
    pub exit_code: u8,
    verdict: String,
    pub seconds: f64,
    pub phases: Vec<PhaseEntry>,
    pub pools: Vec<PoolEntry>,
    pub holds: Vec<HoldEntry>,
    pub workloads: Vec<WorkEntry>,
    pub forwarders: Vec<Key>,
    pub warnings: Vec<String>,
    pub backup: Option<backup::Location>,
    pub backup_bytes: u64,
    /// The ConfigMap that holds a copy of this report.
    saved_as: Option<Key>,
    pub objects: Vec<ObjectEntry>,
    /// The run's name, which also labels its backup. Empty for a run that did not start.
    #[serde(skip)]
    pub run: String,
    #[serde(skip)]
    pub is_follow_up: bool,
    /// A follow-up has something to do that no entry shows, such as a loan to take back.
    #[serde(skip)]
    pub is_left_to_follow: bool,
    /// For a handover that no CronJob follows.
    #[serde(skip)]
    pub follow_up_command: Option<String>,
    /// For a failed run that nothing else can repeat.
    #[serde(skip)]
    pub retry_command: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Clean,
    DryRun,
    NotUpgraded,
    Residue,
    Invalid,
    #[default]
    Failed,
    Interrupted,
}

impl Report {
    /// For a run that ended before it read any object.
    pub fn unstarted(plan: &str, ending: &Ending) -> Self {
        Self { exit_code: ending.exit_code(false), ..Self::default() }.concluded(plan, ending)
    }

    /// Adds what follows from the entries: the counts, the outcome and the verdict.
    pub fn concluded(mut self, plan: &str, ending: &Ending) -> Self {
        (self.api_version, self.plan) = ("upgrade-sweep/v1", plan.to_owned());
        for (index, phase) in self.phases.iter_mut().enumerate() {
            phase.counts =
                Counts::of(self.objects.iter().filter(|entry| entry.phase == Some(index)));
        }
        self.outcome = match ending {
            Ending::Verified { .. } if Counts::of(&self.objects).residue == 0 => Outcome::Clean,
            Ending::Verified { .. } => Outcome::Residue,
            Ending::Previewed => Outcome::DryRun,
            Ending::NotUpgraded(_) => Outcome::NotUpgraded,
            Ending::Halted(Halt::Invalid(_)) => Outcome::Invalid,
            Ending::Halted(_) => Outcome::Failed,
            Ending::Interrupted(_) => Outcome::Interrupted,
        };
        Self { verdict: self.verdict(ending), ..self }
    }
}
