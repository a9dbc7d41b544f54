//! Sends the report where it is read: the log, the file, stdout, the Pod's status and metrics.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use serde::Serialize;
use serde_json::{Serializer, json, ser::Formatter};

use super::{Metrics, Report};
use crate::{
    cluster::Budget,
    config::Settings,
    output,
    output::{LogFormat, Outlet, log_outlet, text},
    report::Outcome,
};

const TERMINATION_LOG: &str = "/dev/termination-log";
/// The kubelet keeps only the last 4096 bytes, which would cut off the outcome at the start.
const MOST_TERMINATION_BYTES: usize = 4000;

/// Opened before the run, so that a bad path fails early and no old report is left there.
pub struct ReportFile(File, PathBuf);

impl ReportFile {
    pub fn create(settings: &Settings) -> Result<Option<Self>, String> {
        let Some(path) = &settings.report else { return Ok(None) };
        let mistake = |cause: String| format!("SWEEP_REPORT={}: {cause}", path.display());
        let plan = settings.plan.as_ref().and_then(|plan| fs::canonicalize(plan).ok());
        if plan.is_some() && plan == fs::canonicalize(path).ok() {
            return Err(mistake("this is the plan's file".to_owned()));
        }
        let file = File::create(path).map_err(|error| mistake(error.to_string()))?;
        Ok(Some(Self(file, path.clone())))
    }

    async fn write(self, report: &Report, budget: &Budget) -> io::Result<()> {
        let outlet = Outlet::new(self.0);
        let mut out = BufWriter::with_capacity(64 << 10, &outlet);
        report.serialize(&mut Serializer::with_formatter(&mut out, Printable))?;
        writeln!(out).and_then(|()| out.flush())?;
        outlet.drain(|| budget.end_of_run()).await
    }
}

/// The report often goes into a Pod's log, and so onto a terminal.
struct Printable;

impl Formatter for Printable {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text::printable_json(text).as_bytes())
    }
}

impl Report {
    /// Returns the exit code. Output that is still unread at the end of the run is dropped.
    pub async fn publish(
        mut self,
        format: LogFormat,
        file: Option<ReportFile>,
        metrics: Option<Metrics<'_>>,
        budget: &Budget,
    ) -> u8 {
        self.log();
        // Before any wait for a reader, in case the process is killed during it.
        self.write_termination_message();
        let mut pushed = self.push(metrics, budget).await;
        _ = log_outlet().drain(|| budget.end_of_run()).await;
        if let Some(file) = file
            && let path = file.1.clone()
            && let Err(error) = file.write(&self, budget).await
        {
            let problem = format!("SWEEP_REPORT={} could not be written: {error}", path.display());
            if self.exit_code == 0 {
                pushed = self.fail(&problem, pushed, budget).await;
            }

            self.warnings.insert(0, problem);
        }
        let summary = match format {
            LogFormat::Text => self.summary(output::takes_colour(&io::stdout())),
            LogFormat::Json => {
                let line = json!({"outcome": self.outcome, "message": self.verdict, "summary": self.summary(false)});
                text::printable_json(&line.to_string()).into_owned()
            }
        };
        let printed = output::print(&format!("{summary}\n"), || budget.end_of_run()).await;
        if let Err(problem) = printed
            && self.exit_code < 3
        {
            self.fail(&problem.to_string(), pushed, budget).await;
            tracing::error!("{}", self.verdict);
            _ = log_outlet().drain(|| budget.end_of_run()).await;
        }
        self.exit_code
    }

    /// Turns the run into a failure, because its result has not reached its reader.
    async fn fail<'a>(
        &mut self,
        problem: &str,
        pushed: Option<Metrics<'a>>,
        budget: &Budget,
    ) -> Option<Metrics<'a>> {
        (self.outcome, self.exit_code) = (Outcome::Failed, 3);
        self.verdict = format!("failed: {problem} (the run itself: {})", self.verdict);
        self.write_termination_message();
        // The exit code that was pushed is no longer true.
        self.push(pushed, budget).await
    }

    /// Returns `metrics` only if the push worked, so that a run waits for one failed push at most.
    async fn push<'a>(
        &mut self,
        metrics: Option<Metrics<'a>>,
        budget: &Budget,
    ) -> Option<Metrics<'a>> {
        let Err(warning) = metrics.as_ref()?.push(self, budget).await else { return metrics };
        tracing::warn!("{warning}");
        self.warnings.insert(0, warning.to_string());
        None
    }

    /// Outside a Pod there is no such file, and this does nothing.
    fn write_termination_message(&self) {
        let short = &self.verdict[..self.verdict.floor_char_boundary(MOST_TERMINATION_BYTES)];
        let log = OpenOptions::new().write(true).truncate(true).open(TERMINATION_LOG);
        _ = log.and_then(|mut log| log.write_all(short.as_bytes()));
    }
}
