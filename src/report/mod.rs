//! Renders the result of a run: as JSON, as a summary, as log lines and as metrics.
//!
//! The fields of [`Report`] are those of the JSON report, which later releases keep.

mod account;
mod entries;
mod holds;
mod log;
mod metrics;
mod remedies;
mod screen;
mod summary;
mod verdict;

use serde::Serialize;

use self::entries::Counts;
pub use self::{
    account::Account,
    entries::{ObjectEntry, ObjectStatus, PhaseEntry},
    holds::{HoldEntry, Holds},
    remedies::explain,
    screen::{Screen, one_of_each_first},
};
use crate::{
    backup,
    engine::{Ending, Halt},
    model::Key,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<W> {
    pub api_version: &'static str,
    pub plan: String,
    pub outcome: Outcome,
    pub exit_code: u8,
    pub verdict: String,
    pub seconds: f64,
    pub phases: Vec<PhaseEntry>,
    pub holds: Vec<HoldEntry>,
    #[serde(flatten)]
    pub work: W,
    pub warnings: Vec<String>,
    pub backup: Option<backup::Location>,
    pub backup_bytes: u64,
    /// The ConfigMap that holds a copy of this report.
    pub saved_as: Option<Key>,
    pub objects: Vec<ObjectEntry>,
    /// The run's name, which also labels its backup. Empty for a run that did not start.
    #[serde(skip)]
    pub run: String,
    #[serde(skip)]
    pub is_follow_up: bool,

    /// For a handover that no CronJob follows.
    #[serde(skip)]
    pub follow_up_command: Option<String>,
    /// For a failed run that nothing else can repeat.
    #[serde(skip)]
    pub retry_command: Option<String>,
}

/// The drain's part of a report: what became of pools and of people's work, with its own wording.
pub trait Work: Default + Serialize {
    /// Someone's work cannot continue until a person acts.
    fn is_stuck(&self) -> bool;

    /// A follow-up would have something to do, now or when old names are used.
    fn calls_for_follow_up(&self) -> bool;

    /// A follow-up has no reason to run again.
    fn is_settled(&self) -> bool;

    /// For the verdict, such as "2 Workloads moved".
    fn tally(&self, is_dry_run: bool) -> Vec<String>;

    /// The state of each piece of work, as a fixed word.
    fn states(&self) -> impl Iterator<Item = String>;

    fn draw(&self, screen: &mut Screen, section: Section, is_dry_run: bool);

    fn log(&self);
}

/// The places in the summary for the drain's part.
#[derive(Clone, Copy)]
pub enum Section {
    AffectedWork,
    WorkInWhatStays,
    Pools { is_space_short: bool },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Clean,
    DryRun,
    NotUpgraded,
    Residue,
    Invalid,
    #[default]
    Failed,
    Interrupted,
}

impl<W: Work> Report<W> {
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
