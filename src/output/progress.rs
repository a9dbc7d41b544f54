//! Long work and long waits: a bar on a terminal, and elsewhere a line now and then.

use std::{sync::OnceLock, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::Instant;

use super::text;

/// A wait that is shorter than this is not logged.
const QUIET_FOR: Duration = Duration::from_millis(500);
const LINE_EVERY: Duration = Duration::from_secs(5);

static BARS: OnceLock<MultiProgress> = OnceLock::new();

pub(super) fn show_bars() {
    BARS.get_or_init(MultiProgress::new);
}

pub(super) fn bars() -> Option<&'static MultiProgress> {
    BARS.get()
}

fn bar(template: &str) -> Option<ProgressBar> {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    Some(BARS.get()?.add(bar))
}

/// Work on a known number of objects.
pub struct Progress {
    label: String,
    done: usize,
    total: usize,
    bar: Option<ProgressBar>,
    last_line: Instant,
}

impl Progress {
    pub fn new(label: String, total: usize) -> Self {
        tracing::info!("{label}");
        let bar = bar("{bar:24.cyan} {pos}/{len}, {eta} left")
            .inspect(|bar| bar.set_length(total as u64));
        Self { label, done: 0, total, bar, last_line: Instant::now() }
    }

    pub fn advance(&mut self) {
        self.done += 1;
        if let Some(bar) = &self.bar {
            bar.inc(1);
        } else if self.last_line.elapsed() > LINE_EVERY {
            self.last_line = Instant::now();
            tracing::info!("{}: {} left", self.label, self.total - self.done);
        }
    }
}

/// The time that is left of a wait.
pub struct Countdown {
    started: Instant,
    next_line: Instant,
    bar: Option<ProgressBar>,
}

impl Default for Countdown {
    fn default() -> Self {
        let (started, bar) = (Instant::now(), bar("{bar:24.yellow} {wide_msg}"));
        Self { started, next_line: started + QUIET_FOR, bar }
    }
}
impl Countdown {
    pub fn say(&mut self, awaited: &str, until: Instant) {
        let now = Instant::now();
        if now < self.next_line {
            return;
        }
        let left = text::duration(until - now);
        if let Some(bar) = &self.bar {
            bar.set_length((until - self.started).as_millis() as u64);
            bar.set_position((now - self.started).as_millis() as u64);
            bar.set_message(format!("{left} left for {}", text::printable(awaited)));
        } else {
            self.next_line = now + LINE_EVERY;
            tracing::info!("waiting for {awaited}; {left} left");
        }
    }
}
