//! When a read stops being fresh: at the run's next write or pause, and with age.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::cluster::Scope;

/// Reads that take long are allowed to be older, or the run would do nothing but read.
const OLDEST: Duration = Duration::from_secs(2);
const OLDEST_IN_READ_TIMES: u32 = 5;

#[derive(Default)]
pub struct Freshness {
    /// The cluster's count of writes before each read, and when the read finished.
    /// The count is `None` once `forget_all` has made the read stale.
    reads: HashMap<Scope, (Option<u64>, Instant)>,
    /// How long it takes to read everything.
    pub read_time: Duration,
    last_read_time: Duration,
}

impl Freshness {
    pub fn is_fresh(&self, scope: &Scope, writes: u64) -> bool {
        let oldest = OLDEST.max(self.read_time * OLDEST_IN_READ_TIMES);
        self.reads_of(scope).any(|(before, at)| before == Some(writes) && at.elapsed() <= oldest)
    }

    pub fn is_older(&self, scope: &Scope, age: Duration) -> bool {
        self.reads_of(scope).all(|(_, finished)| finished.elapsed() > age)
    }

    fn reads_of(&self, scope: &Scope) -> impl Iterator<Item = (Option<u64>, Instant)> {
        let covering =
            [self.reads.get(scope), self.reads.get(&Scope { namespace: None, ..*scope })];
        covering.into_iter().flatten().copied()
    }

    pub fn note_read(&mut self, scope: &Scope, writes: u64, finished: Instant) {
        self.reads.insert(scope.clone(), (Some(writes), finished));
    }

    pub fn note_read_time(&mut self, took: Duration, of_everything: bool) {
        self.read_time = if of_everything { took } else { self.read_time.max(took) };
        self.last_read_time = took;
    }

    /// Makes every read stale. Returns how long the last one took, up to a few seconds.
    pub fn forget_all(&mut self) -> Duration {
        self.reads.values_mut().for_each(|(writes, _)| *writes = None);
        std::mem::take(&mut self.last_read_time).min(Duration::from_secs(5))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_read_covers_its_scope_until_a_write_or_until_it_is_old() {
        let scope =
            |kind, namespace: Option<&str>| Scope { kind, namespace: namespace.map(Into::into) };
        let mut freshness = Freshness::default();
        freshness.note_read(&scope(0, None), 7, Instant::now());
        freshness.note_read(&scope(1, Some("a")), 7, Instant::now());

        assert!(freshness.is_fresh(&scope(0, Some("a")), 7));
        assert!(!freshness.is_fresh(&scope(1, None), 7) && !freshness.is_fresh(&scope(0, None), 8));
        tokio::time::advance(OLDEST * 2).await;
        assert!(!freshness.is_fresh(&scope(0, None), 7));
    }
}
