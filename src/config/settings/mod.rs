//! The `SWEEP_*` variables: text in, checked types out.

mod commands;
mod pushgateway;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tracing_subscriber::filter::Targets;

pub use self::variables::help;
use self::{
    pushgateway::Pushgateway,
    values::*,
    variables::{PREFIX, VARIABLES},
};
use super::plan::Phase;
use crate::{
    model::Pattern,
    output::{LogFormat, text},
};

/// What to do about a queue with running work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Busy {
    Evict,
    /// Evict only work that can come back in another queue.
    Move,
    /// Let running work finish where it is, and send all other work to the new queue.
    #[default]
    Handover,
    Wait,
    Skip,
}

impl Busy {
    pub fn evicts(self) -> bool {
        matches!(self, Self::Evict | Self::Move)
    }

    pub fn needs_successors(self) -> bool {
        matches!(self, Self::Move | Self::Handover)
    }
}

/// Which of the removed LocalQueues are recreated, pointing at the successor of their ClusterQueue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Forward {
    #[default]
    Used,
    All,
    None,
}

/// To add a variable, add a field here and a row to [`VARIABLES`], which has the defaults.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "boolean")]
    pub dry_run: bool,
    #[serde(deserialize_with = "time_limit")]
    pub timeout: Duration,
    #[serde(deserialize_with = "boolean")]
    pub wait_for_worker: bool,
    #[serde(deserialize_with = "object_name")]
    pub worker_namespace: Option<String>,
    /// If the plan has no gate, this adds one.
    #[serde(deserialize_with = "object_name")]
    pub worker_deployment: Option<String>,
    #[serde(deserialize_with = "choice")]
    pub busy: Busy,
    #[serde(deserialize_with = "choice")]
    pub forward: Forward,
    /// A follow-up implies `handover`, and does not fail on residue.
    #[serde(deserialize_with = "boolean")]
    pub follow_up: bool,
    /// Maps the name of an old ClusterQueue to that of its successor.
    #[serde(deserialize_with = "name_pairs")]
    pub successors: BTreeMap<String, String>,
    /// For a drain, a failing write, and each wait for another object.
    #[serde(deserialize_with = "time_limit")]
    pub drain_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub finalizer_grace: Duration,
    #[serde(deserialize_with = "boolean")]
    pub strip_finalizers: bool,
    #[serde(deserialize_with = "boolean")]
    pub fail_on_residue: bool,
    /// `names.current` still wins. A regex that accepts any name is refused.
    #[serde(rename = "match", deserialize_with = "narrow_pattern")]
    pub old_names: Option<Pattern>,
    /// An object whose name or `nameFrom` field matches counts as having a keep marker.
    pub protect: Option<Pattern>,
    #[serde(deserialize_with = "whole::<_, 0, { u32::MAX }>")]
    pub max_deletes: usize,
    /// Each request in flight needs a connection, and a process may open 1024 files by default.
    #[serde(deserialize_with = "whole::<_, 1, 512>")]
    pub concurrency: usize,
    /// The time between two requests. It is zero when there is no limit. Resuming queues is exempt.
    #[serde(rename = "qps", deserialize_with = "interval")]
    pub request_interval: Duration,
    /// The rate limiter multiplies this by the interval in nanoseconds, which must not overflow.
    #[serde(deserialize_with = "whole::<_, 0, 1_000_000>")]
    pub burst: usize,
    #[serde(deserialize_with = "boolean")]
    pub backup: bool,
    /// In bytes.
    #[serde(deserialize_with = "bytes")]
    pub max_backup: u64,
    pub plan: Option<PathBuf>,
    /// `--plan` has set `plan`.
    #[serde(skip)]
    pub has_plan_flag: bool,
    /// Set by the chart, through `HOOK_EVENT`. At `post-delete`, the release and its plan are gone.
    #[serde(skip)]
    pub is_post_delete: bool,
    /// Set by the chart, through `UPGRADE_SWEEP_LOG_STREAM`.
    #[serde(skip)]
    pub logs_to_stdout: bool,
    pub report: Option<PathBuf>,
    pub pushgateway: Option<Pushgateway>,
    #[serde(deserialize_with = "log_filter")]
    pub log: Targets,
    #[serde(deserialize_with = "choice")]
    pub log_format: LogFormat,
    /// The variables that were set, without the prefix.
    #[serde(skip)]
    given: BTreeMap<&'static str, String>,
}

impl Settings {
    /// The settings, and one message for each variable that is wrong.
    ///
    /// A wrong variable is left at its default, so that the mistakes can still be reported in the
    /// format and at the place that were asked for. No run may start from such settings.
    pub fn read(
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> (Self, Vec<String>) {
        let defaults = VARIABLES.iter().map(|&(name, default, _)| (name, default.into()));
        let (mut given, mut mistakes) = (BTreeMap::new(), Vec::new());
        let (mut is_post_delete, mut logs_to_stdout) = (false, false);
        for (name, value) in environment {
            let name = name.to_string_lossy();
            is_post_delete |= name == "HOOK_EVENT" && value == "post-delete";
            logs_to_stdout |= name == "UPGRADE_SWEEP_LOG_STREAM" && value == "stdout";
            if name.trim().to_uppercase().replace('-', "_").starts_with(PREFIX) {
                match check_variable(&name, &value) {
                    Ok(variable) => given.extend(variable),
                    Err(mistake) => mistakes.push(mistake),
                }
            }
        }
        let values = BTreeMap::from_iter(defaults.chain(given.clone()));
        let values = values.into_iter().filter(|(_, value)| !value.is_empty());
        let mut settings: Self = envy::from_iter(values.map(|(name, value)| (name.into(), value)))
            .expect("each value has been checked");
        settings.given = given;
        (settings.is_post_delete, settings.logs_to_stdout) = (is_post_delete, logs_to_stdout);
        if settings.burst > 0 && settings.request_interval.is_zero() {
            mistakes.push(format!(
                "{PREFIX}BURST has no effect without {PREFIX}QPS; set both or neither"
            ));
        }
        if settings.busy.needs_successors() && !settings.forwards() {
            let busy = text::word(settings.busy);
            mistakes.push(format!(
                "{PREFIX}BUSY={busy} moves work by forwarding, which {PREFIX}FORWARD=none turns off; \
                 set {PREFIX}BUSY to evict, wait or skip, or leave {PREFIX}FORWARD unset"
            ));
        }
        if settings.follow_up {
            (settings.busy, settings.fail_on_residue) = (Busy::Handover, false);
        }
        (settings, mistakes)
    }

    pub fn forwards(&self) -> bool {
        self.forward != Forward::None
    }

    /// Whether work may continue in another queue, so that the run must check that it can.
    pub fn redirects_work(&self) -> bool {
        self.forwards() || self.follow_up
    }

    /// Whether this is the dry run of a run that would remove pools.
    pub fn previews_removal(&self) -> bool {
        self.dry_run && !self.follow_up
    }

    pub fn reads_plan_from_stdin(&self) -> bool {
        self.plan.as_deref() == Some(Path::new("-"))
    }

    pub fn backs_up(&self, phase: &Phase) -> bool {
        self.backup && phase.is_backed_up()
    }
}

/// The variable's name without the prefix, and its value. `None` if the value is empty.
///
/// envy stops at the first bad value and does not name its variable, so each is tried alone.
fn check_variable(name: &str, value: &OsStr) -> Result<Option<(&'static str, String)>, String> {
    let known = VARIABLES.iter().find(|(known, ..)| name.strip_prefix(PREFIX) == Some(known));
    let &(variable, ..) = known.ok_or_else(|| unknown(name))?;
    let value = unquoted(value.to_str().ok_or(format!("{name} is not valid UTF-8"))?);
    if value.is_empty() {
        return Ok(None);
    }
    match envy::from_iter::<_, Settings>([(variable.to_owned(), value.to_owned())]) {
        Ok(_) => Ok(Some((variable, value.to_owned()))),
        // The URL may hold a password.
        Err(why) if variable == "PUSHGATEWAY" => Err(format!("{name}: {why}")),
        Err(why) => Err(format!("{name}={value}: {why}")),
    }
}

fn unknown(name: &str) -> String {
    let typed = name.trim().get(PREFIX.len()..).unwrap_or_default();
    match text::closest(typed, VARIABLES.iter().map(|(name, ..)| *name)) {
        Some(meant) => format!("{name} is not a setting; did you mean {PREFIX}{meant}?"),
        None => format!("{name} is not a setting; --help lists them"),
    }
}
