//! The `SWEEP_*` variables: text in, checked types out.

mod pushgateway;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf, time::Duration};

use tracing_subscriber::filter::Targets;

pub use self::variables::help;
use self::{
    pushgateway::Pushgateway,
    variables::{PREFIX, VARIABLES},
};
use super::plan::Phase;
use crate::{model::Pattern, terminal::LogFormat, text};

/// What to do about a queue with running work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Busy {
    #[default]
    Evict,
    /// Evict only work that can come back in another queue.
    Move,
    Wait,
    Skip,
}

impl Busy {
    pub fn evicts(self) -> bool {
        matches!(self, Self::Evict | Self::Move)
    }
}

/// Which of the removed LocalQueues are made again, on the successor of their ClusterQueue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forward {
    Used,
    All,
    None,
}

/// One field for each row of [`VARIABLES`], which has the defaults.
#[derive(Debug, Default)]
pub struct Settings {
    pub dry_run: bool,
    pub timeout: Duration,
    pub wait_for_worker: bool,
    pub worker_namespace: Option<String>,
    pub worker_deployment: Option<String>,
    pub busy: Busy,
    forward: Option<Forward>,
    /// The new ClusterQueue by the name of the old one.
    pub successors: BTreeMap<String, String>,
    pub drain_timeout: Duration,
    pub finalizer_grace: Duration,
    pub strip_finalizers: bool,
    pub fail_on_residue: bool,
    pub old_names: Option<Pattern>,
    pub protect: Option<Pattern>,
    pub max_deletes: usize,
    pub concurrency: usize,
    /// Zero when there is no limit.
    pub request_interval: Duration,
    pub burst: usize,
    pub backup: bool,
    /// In bytes.
    pub max_backup: u64,
    pub plan: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub pushgateway: Option<Pushgateway>,
    pub log: Targets,
    pub log_format: LogFormat,
}

impl Settings {
    /// The settings, and one message for each variable that is wrong.
    ///
    /// A wrong variable is left at its default, so that the mistakes can still be reported in the
    /// format and at the place that were asked for. No run may start from such settings.
    pub fn read(
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> (Self, Vec<String>) {
        let (mut settings, mut mistakes) = (Self::default(), Vec::new());
        for variable in VARIABLES.iter().filter(|variable| !variable.default.is_empty()) {
            settings.set(variable.name, variable.default).expect("the defaults are valid");
        }
        for (name, value) in environment {
            let name = name.to_string_lossy();
            if name.trim().to_uppercase().replace('-', "_").starts_with(PREFIX) {
                mistakes.extend(settings.set_variable(&name, value).err());
            }
        }
        if settings.burst > 0 && settings.request_interval.is_zero() {
            mistakes.push(format!(
                "{PREFIX}BURST has no effect without {PREFIX}QPS; set both or neither"
            ));
        }
        if settings.busy == Busy::Move && settings.forward() == Forward::None {
            mistakes.push(format!(
                "{PREFIX}BUSY=move moves work by forwarding, which {PREFIX}FORWARD=none turns off; \
                 set it to used or all"
            ));
        }
        (settings, mistakes)
    }

    pub fn forward(&self) -> Forward {
        self.forward.unwrap_or(if self.busy == Busy::Move { Forward::Used } else { Forward::None })
    }

    pub fn backs_up(&self, phase: &Phase) -> bool {
        self.backup && phase.is_backed_up()
    }

    fn set_variable(&mut self, name: &str, value: OsString) -> Result<(), String> {
        let known = VARIABLES.iter().find(|known| name.strip_prefix(PREFIX) == Some(known.name));
        let variable = known.ok_or_else(|| unknown(name))?;
        match values::unquoted(value.to_str().ok_or(format!("{name} is not valid UTF-8"))?) {
            "" => Ok(()),
            // The URL may hold a password.
            typed if variable.name == "PUSHGATEWAY" => {
                self.set(variable.name, typed).map_err(|why| format!("{name}: {why}"))
            }
            typed => self.set(variable.name, typed).map_err(|why| format!("{name}={typed}: {why}")),
        }
    }

    fn set(&mut self, name: &str, text: &str) -> Result<(), String> {
        use values::*;
        match name {
            "DRY_RUN" => self.dry_run = boolean(text)?,
            "TIMEOUT" => self.timeout = time_limit(text)?,
            "WAIT_FOR_WORKER" => self.wait_for_worker = boolean(text)?,
            "WORKER_NAMESPACE" => self.worker_namespace = Some(object_name(text)?),
            "WORKER_DEPLOYMENT" => self.worker_deployment = Some(object_name(text)?),
            "BUSY" => self.busy = choice(text, BUSY)?,
            "FORWARD" => self.forward = Some(choice(text, FORWARD)?),
            "SUCCESSORS" => self.successors = name_pairs(text)?,
            "DRAIN_TIMEOUT" => self.drain_timeout = time_limit(text)?,
            "FINALIZER_GRACE" => self.finalizer_grace = duration(text)?,
            "STRIP_FINALIZERS" => self.strip_finalizers = boolean(text)?,
            "FAIL_ON_RESIDUE" => self.fail_on_residue = boolean(text)?,
            "MATCH" => self.old_names = Some(narrow_pattern(text)?),
            "PROTECT" => self.protect = Some(text.to_owned().try_into()?),
            "MAX_DELETES" => self.max_deletes = whole(text, 0, u32::MAX)?,
            // Each request in flight is a connection, and a process gets 1024 files by default.
            "CONCURRENCY" => self.concurrency = whole(text, 1, 512)?,
            "QPS" => self.request_interval = interval(text)?,
            // The limiter multiplies this by the interval in nanoseconds, which must not overflow.
            "BURST" => self.burst = whole(text, 0, 1_000_000)?,
            "BACKUP" => self.backup = boolean(text)?,
            "MAX_BACKUP" => self.max_backup = bytes(text)?,
            "PLAN" => self.plan = Some(text.into()),
            "REPORT" => self.report = Some(text.into()),
            "PUSHGATEWAY" => self.pushgateway = Some(Pushgateway::parse(text)?),
            "LOG" => self.log = log_filter(text)?,
            "LOG_FORMAT" => self.log_format = choice(text, LOG_FORMATS)?,
            _ => unreachable!("{name} is in VARIABLES, and has no field"),
        }
        Ok(())
    }
}

fn unknown(name: &str) -> String {
    let typed = name.trim().get(PREFIX.len()..).unwrap_or_default();
    match text::closest(typed, VARIABLES.iter().map(|variable| variable.name)) {
        Some(meant) => format!("{name} is not a setting; did you mean {PREFIX}{meant}?"),
        None => format!("{name} is not a setting; --help lists them"),
    }
}
