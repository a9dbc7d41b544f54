//! How long reads and writes have taken so far, to estimate how long the next ones will.

use std::time::Duration;

const ASSUMED_WRITE: Duration = Duration::from_millis(2);
/// What a removal needs besides its deletes: reads between phases, and checks of the worker.
const READS_PER_REMOVAL: u32 = 3;
const REQUESTS_PER_REMOVAL: usize = 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// From `SWEEP_QPS`.
    least_write: Duration,
    write: Duration,
    pub read: Duration,
    /// How long the last deleted pool stayed Terminating.
    pub release: Duration,
}

impl Pace {
    pub fn new(request_interval: Duration) -> Self {
        Self { least_write: request_interval, write: ASSUMED_WRITE, ..Self::default() }
    }

    /// `read` is how long it takes to read everything.
    pub fn with_read_time(self, read: Duration) -> Self {
        Self { read, ..self }
    }

    /// Takes the time since the previous write. It is capped, so that one outage counts little.
    pub fn note_write(&mut self, gap: Duration) {
        self.write = (self.write * 63 + gap.min(Duration::from_millis(250))) / 64;
    }

    /// This pace, but no faster than a new run assumes at its start.
    pub fn cautious(&self) -> Self {
        Self { write: self.write.max(ASSUMED_WRITE), ..*self }
    }

    /// How often a long wait re-reads everything that could hold its objects.
    pub fn between_full_reads(&self) -> Duration {
        Duration::from_secs(1).max(self.read * 5)
    }

    /// How long deletes may continue without a new read. The limit lets a long phase see new users.
    pub fn longest_round(&self) -> Duration {
        Duration::from_secs(10).max(self.read * 20)
    }

    pub fn for_writes(&self, count: usize) -> Duration {
        self.write.max(self.least_write).mul_f64(count as f64)
    }

    pub fn for_removal(&self, objects: usize) -> Duration {
        self.for_writes(objects + REQUESTS_PER_REMOVAL) + self.read * READS_PER_REMOVAL
    }
}
