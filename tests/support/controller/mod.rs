//! What the stand-ins for Kueue, the kubelet and the worker share: a thread that reacts to changes.

mod cache;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

pub use self::cache::Cache;

/// Stops when it is dropped.
pub struct ControlLoop {
    cache: Arc<Cache>,
    thread: Option<JoinHandle<()>>,
}

impl ControlLoop {
    /// Calls `reconcile` whenever the cache has changed, and at the time that it last returned.
    pub fn start(
        cache: Arc<Cache>,
        mut reconcile: impl FnMut(&Cache) -> Option<Instant> + Send + 'static,
    ) -> Self {
        let watched = cache.clone();
        let thread = std::thread::spawn(move || {
            let mut alarm = None;
            while watched.wait_for_change(alarm) {
                alarm = reconcile(&watched);
            }
        });
        Self { cache, thread: Some(thread) }
    }
}

impl Drop for ControlLoop {
    fn drop(&mut self) {
        self.cache.stop();
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking(), "a stand-in panicked");
    }
}
