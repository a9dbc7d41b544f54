//! Every deadline of a run, all derived from `SWEEP_TIMEOUT`.

use std::{cell::Cell, time::Duration};

use tokio::time::Instant;

use crate::output::Countdown;

/// The shutdown after a signal may take this long, so that the process ends within two seconds.
const AFTER_SIGNAL: Duration = Duration::from_millis(1500);
/// A stopped queue blocks people's work, so resuming it gets longer. Kubernetes allows 30 seconds.
const AFTER_SIGNAL_WITH_STOPS: Duration = Duration::from_secs(10);
/// The API server's own limit for a request.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(60);

/// The time during which a failing request is sent again.
#[derive(Clone, Copy, Debug)]
pub struct RetryWindow {
    pub since: Instant,
    pub until: Instant,
}

impl RetryWindow {
    pub fn is_over(self) -> bool {
        Instant::now() >= self.until
    }
}

/// The parts of a run. The last tenth of the time is kept for the two after `Work`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Work,
    FinalRead,
    Shutdown,
}

#[derive(Debug)]
pub struct Budget {
    started: Instant,
    total: Duration,
    stage: Cell<Stage>,
    signalled: Cell<Option<Instant>>,
    after_signal: Cell<Duration>,
}

impl Budget {
    pub fn start(total: Duration) -> Self {
        let (stage, signalled, after_signal) =
            (Stage::Work.into(), None.into(), AFTER_SIGNAL.into());
        Self { started: Instant::now(), total, stage, signalled, after_signal }
    }

    pub fn enter(&self, stage: Stage) {
        self.stage.set(stage);
    }

    pub fn stage(&self) -> Stage {
        self.stage.get()
    }

    /// Brings every deadline forward, because a signal has come.
    pub fn cut_short(&self) {
        self.signalled.set(Some(Instant::now()));
    }

    /// Lets the shutdown after a signal take longer, because there are queues or work to resume.
    pub fn allow_for_resuming(&self) {
        self.after_signal.set(AFTER_SIGNAL_WITH_STOPS);
    }

    fn unless_cut_short(&self, end: Instant) -> Instant {
        self.signalled.get().map_or(end, |at| end.min(at + self.after_signal.get()))
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// When the present stage ends.
    pub fn deadline(&self) -> Instant {
        let share = match self.stage.get() {
            Stage::Work => 0.9,
            Stage::FinalRead => 0.95,
            // The rest is for starting the process and writing the report.
            Stage::Shutdown => 0.98,
        };
        self.unless_cut_short(self.started + self.total.mul_f64(share))
    }

    /// When the process must exit, whether or not its output has been read.
    pub fn end_of_run(&self) -> Instant {
        self.unless_cut_short(self.started + self.total.mul_f64(0.99))
    }

    pub fn left(&self) -> Duration {
        self.deadline().saturating_duration_since(Instant::now())
    }

    /// When a wait that starts now must end. It leaves some time for the work that follows it.
    pub fn end_of_wait(&self, wanted: Duration) -> Instant {
        let share = if self.stage.get() == Stage::Work { 0.75 } else { 1.0 };
        Instant::now() + wanted.min(self.left().mul_f64(share))
    }

    /// The time limit for an optional step: long enough for a slow server, and short enough that a
    /// silent server does not delay the upgrade.
    pub fn for_optional_step(&self) -> Duration {
        (self.total / 9).min(Duration::from_secs(30))
    }

    /// Runs an optional step. `None` if it takes too long.
    pub async fn optional<T>(&self, step: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout_at(self.end_of_wait(self.for_optional_step()), step).await.ok()
    }

    /// The window for a request whose first attempt starts now.
    pub fn retry_window(&self, wanted: Duration) -> RetryWindow {
        RetryWindow { since: Instant::now(), until: self.end_of_wait(wanted) }
    }

    /// How long a request may go unanswered before it is sent again. Each attempt gets longer,
    /// since the server may be slow rather than silent. A short window limits only the retries.
    pub fn for_attempt(&self, window: RetryWindow) -> Duration {
        let first = (self.total / 30).min(Duration::from_secs(15));
        let grown = (window.since.elapsed() * 2).min(window.until - Instant::now());
        first.max(grown).clamp(Duration::from_secs(1), LONGEST_ATTEMPT)
    }

    /// A `SWEEP_TIMEOUT`, in whole minutes, that would fit this run and `more` work.
    pub fn timeout_for(&self, more: Duration) -> Duration {
        let needed = (self.elapsed() + more).mul_f64(1.5).max(self.total + Duration::from_secs(1));
        Duration::from_secs(needed.as_secs().div_ceil(60) * 60)
    }
}

/// The growing pauses between retries, and between the reads of a wait.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// Sleeps for the next pause, or for `least` if that is longer, but not past `until`.
    pub async fn pause(&mut self, least: Duration, until: Instant) {
        self.0 = self.0.mul_f64(1.5).clamp(Duration::from_millis(20), Duration::from_millis(500));
        // The jitter keeps requests that failed together from being sent again together.
        let pause = self.0.max(least) + self.0.mul_f64(fastrand::f64() / 4.0);
        tokio::time::sleep_until(until.min(Instant::now() + pause)).await;
    }
}

/// A wait that polls, and tells the user what it is waiting for.
#[derive(Default)]
pub struct Waiting {
    backoff: Backoff,
    countdown: Countdown,
}

impl Waiting {
    /// See [`Backoff::pause`].
    pub async fn pause(&mut self, awaited: &str, least: Duration, until: Instant) {
        self.countdown.say(awaited, until);
        self.backoff.pause(least, until).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_wait_leaves_time_for_other_work_and_for_the_shutdown() {
        let budget = Budget::start(SECOND * 100);
        tokio::time::advance(SECOND * 10).await;
        assert_eq!(budget.end_of_wait(SECOND * 3600) - Instant::now(), SECOND * 60);
        budget.enter(Stage::Shutdown);
        assert_eq!(budget.left(), SECOND * 88);
        budget.cut_short();
        assert!(budget.end_of_run() - Instant::now() < SECOND * 2);
        assert_eq!((budget.left(), budget.timeout_for(SECOND * 80)), (AFTER_SIGNAL, SECOND * 180));
    }

    #[tokio::test(start_paused = true)]
    async fn each_attempt_gets_longer_until_the_window_ends() {
        let budget = Budget::start(SECOND * 60);
        let window = budget.retry_window(SECOND * 30);
        for seconds in [2, 4, 12, 12] {
            assert!(!window.is_over());
            assert_eq!(budget.for_attempt(window), SECOND * seconds);
            tokio::time::advance(SECOND * seconds).await;
        }
        assert!(window.is_over());
    }

    #[tokio::test(start_paused = true)]
    async fn a_short_window_does_not_cut_the_first_attempt_off() {
        let budget = Budget::start(SECOND * 270);
        assert_eq!(budget.for_attempt(budget.retry_window(SECOND)), SECOND * 9);
    }
}
