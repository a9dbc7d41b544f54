//! Renders the result of a run. The fields here are the JSON report's, which later releases keep.

mod entries;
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

use self::entries::{Counts, HoldEntry, ObjectEntry, PhaseEntry};
pub use self::metrics::Metrics;
pub use self::publish::ReportFile;
use crate::{
    backup,
    engine::{Ending, Halt, RunResult},
    model::{Key, PoolEntry, WorkEntry},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    api_version: &'static str,
    plan: String,
    outcome: Outcome,
    exit_code: u8,
    verdict: String,
    seconds: f64,
    phases: Vec<PhaseEntry>,
    pools: Vec<PoolEntry>,
    holds: Vec<HoldEntry>,
    workloads: Vec<WorkEntry>,
    forwarders: Vec<Key>,
    warnings: Vec<String>,
    backup: Option<backup::Location>,
    backup_bytes: u64,
    /// The ConfigMap that holds a copy of this report.
    saved_as: Option<Key>,
    objects: Vec<ObjectEntry>,
    #[serde(skip)]
    run: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Clean,
    DryRun,
    NotUpgraded,
    Residue,
    Invalid,
    Failed,
    Interrupted,
}

impl From<RunResult> for Report {
    fn from(result: RunResult) -> Self {
        let (objects, holds) = entries::of(result.objects, &result.holders, result.enough_time);
        let phase =
            |(index, (resource, time)): (usize, (String, std::time::Duration))| PhaseEntry {
                resource,
                counts: Counts::of(objects.iter().filter(|object| object.phase == Some(index))),
                seconds: time.as_secs_f64(),
            };
        let report = Self {
            api_version: "upgrade-sweep/v1",
            plan: result.plan,
            outcome: match result.ending {
                Ending::Verified { .. } if Counts::of(&objects).residue == 0 => Outcome::Clean,
                Ending::Verified { .. } => Outcome::Residue,
                Ending::Previewed => Outcome::DryRun,
                Ending::NotUpgraded(_) => Outcome::NotUpgraded,
                Ending::Halted(Halt::Invalid(_)) => Outcome::Invalid,
                Ending::Halted(_) => Outcome::Failed,
                Ending::Interrupted(_) => Outcome::Interrupted,
            },
            exit_code: result.exit_code,
            verdict: String::new(),
            seconds: result.elapsed.as_secs_f64(),
            phases: result.phases.into_iter().enumerate().map(phase).collect(),
            pools: result.pools,
            holds,
            workloads: result.work,
            forwarders: result.forwarders,
            saved_as: None,
            run: result.run,
            warnings: result.warnings,
            backup: result.backup,
            backup_bytes: result.backup_bytes,
            objects,
        };
        Self { verdict: report.verdict(&result.ending), ..report }
    }
}
