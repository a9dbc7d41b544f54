//! What a run did and said.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::Request;
use crate::support::api::{Id, items, text};

pub struct Outcome {
    /// As a shell gives it: 128 + n after signal n.
    pub code: i32,
    /// A signal ended the process, with no exit of its own.
    pub killed: bool,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    /// Null if the run wrote none.
    pub report: Value,
    /// All that reached the API server, in the order of arrival.
    pub requests: Vec<Request>,
}

impl Outcome {
    #[track_caller]
    pub fn assert_exit(&self, code: i32) -> &Self {
        assert!(self.code == code, "expected exit {code}, but got {self}");
        self
    }

    /// The text is in stdout or stderr.
    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected {text:?} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn assert_no_writes(&self) -> &Self {
        assert!(self.writes().is_empty(), "expected no write in {self}");
        self
    }

    /// Every attempt to change something, whether or not it succeeded.
    pub fn writes(&self) -> Vec<&Request> {
        self.requests.iter().filter(|request| request.is_write()).collect()
    }

    pub fn writes_to(&self, id: &Id) -> Vec<&Request> {
        self.writes().into_iter().filter(|request| request.is_about(id)).collect()
    }

    /// Whether the report has stalled or stranded work.
    pub fn has_stuck_work(&self) -> bool {
        let mut states = items(&self.report["workloads"]).iter().map(|work| text(&work["state"]));
        states.any(|state| matches!(state, "stalled" | "stranded"))
    }

    /// The report's entry for an object, or null.
    pub fn reported(&self, id: &Id) -> &Value {
        let is_about = |entry: &&Value| {
            id.matches(text(&entry["resource"]), text(&entry["namespace"]), text(&entry["name"]))
        };
        items(&self.report["objects"]).iter().find(is_about).unwrap_or(&Value::Null)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, elapsed, stdout, stderr, .. } = self;
        write!(f, "exit {code} after {elapsed:.1?}\n--- stderr\n{stderr}--- stdout\n{stdout}")?;
        let writes = self.writes();
        write!(f, "--- {} writes in {} requests", writes.len(), self.requests.len())?;
        writes.iter().take(60).try_for_each(|request| write!(f, "\n{request:?}"))
    }
}
