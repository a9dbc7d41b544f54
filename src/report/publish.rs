//! Sends the report where it is read: the log, the file, stdout and the Pod's status.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use serde_json::json;

use super::{Outcome, Report};
use crate::{
    config::Settings,
    terminal::{self, LogFormat},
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

    fn write(&self, report: &Report) -> io::Result<()> {
        let mut out = BufWriter::new(&self.0);
        serde_json::to_writer(&mut out, report)?;
        writeln!(out)?;
        out.flush()
    }
}

impl Report {
    /// Returns the exit code.
    pub fn publish(mut self, format: LogFormat, file: Option<ReportFile>) -> u8 {
        self.log();
        if let Some(file) = file
            && let Err(error) = file.write(&self)
        {
            let problem =
                format!("SWEEP_REPORT={} could not be written: {error}", file.1.display());
            if self.exit_code == 0 {
                (self.outcome, self.exit_code) = (Outcome::Failed, 3);
                self.verdict = format!("failed: {problem} (the run itself: {})", self.verdict);
            }
            self.warnings.insert(0, problem);
        }
        let text = match format {
            LogFormat::Text => self.summary(terminal::takes_colour(&io::stdout())),
            LogFormat::Json => json!({"outcome": self.outcome, "message": self.verdict, "summary": self.summary(false)}).to_string(),
        };
        // These fail on a closed pipe and outside a Pod, and neither changes the outcome.
        _ = writeln!(io::stdout(), "{text}");
        let short = &self.verdict[..self.verdict.floor_char_boundary(MOST_TERMINATION_BYTES)];
        _ = OpenOptions::new()
            .write(true)
            .truncate(true)
            .open(TERMINATION_LOG)
            .and_then(|mut log| log.write_all(short.as_bytes()));
        self.exit_code
    }
}
