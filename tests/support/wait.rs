//! Blocking: tests are plain functions, and the async runtime stays in here.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

/// Generous, because a passing wait never uses it up and CI machines are slow.
const LONGEST_WAIT: Duration = Duration::from_secs(180);

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// Polls until `probe` gives a value. Panics, naming `what`, if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < LONGEST_WAIT, "gave up waiting until {what}");
        // Prompt for short waits, cheap for long ones.
        let pause = start.elapsed() / 5;
        std::thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
