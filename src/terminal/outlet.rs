//! Output that cannot block the run, even if nobody reads the pipe: a thread does the writing.

use std::{
    io::{self, Write},
    sync::{
        Arc, LazyLock, Mutex,
        mpsc::{Sender, channel},
    },
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

/// Past its deadline, a flush goes on only while the reader keeps up, and only for a moment.
const STALLED_AFTER: Duration = Duration::from_millis(100);
const LONGEST_OVERTIME: Duration = Duration::from_millis(300);

pub static STDERR: LazyLock<Outlet> = LazyLock::new(|| Outlet::new(io::stderr()));

pub struct Outlet {
    chunks: Sender<Vec<u8>>,
    /// How many chunks have been sent, and how many of them have been written.
    counts: watch::Sender<(u64, u64)>,
    error: Arc<Mutex<Option<io::Error>>>,
}

impl Outlet {
    pub fn new(mut out: impl Write + Send + 'static) -> Self {
        let (chunks, queue) = channel::<Vec<u8>>();
        let outlet = Self { chunks, counts: watch::Sender::default(), error: Arc::default() };
        let (counts, error) = (outlet.counts.clone(), outlet.error.clone());
        std::thread::spawn(move || {
            for chunk in queue {
                if let Err(failure) = out.write_all(&chunk).and_then(|()| out.flush()) {
                    *error.lock().expect("nothing panics with the lock") = Some(failure);
                }
                counts.send_modify(|(_, written)| *written += 1);
            }
        });
        outlet
    }

    /// Waits until all is written. `deadline` is asked anew each time, since a signal can move it.
    pub async fn drain(&self, deadline: impl Fn() -> Instant) -> io::Result<()> {
        let (mut counts, started) = (self.counts.subscribe(), Instant::now());
        loop {
            let (sent, written) = *counts.borrow_and_update();
            if sent == written {
                return self
                    .error
                    .lock()
                    .expect("nothing panics with the lock")
                    .take()
                    .map_or(Ok(()), Err);
            }
            let is_stalled = tokio::time::timeout(STALLED_AFTER, counts.changed()).await.is_err();
            let overtime = Instant::now().saturating_duration_since(deadline().max(started));
            if overtime > LONGEST_OVERTIME || (is_stalled && !overtime.is_zero()) {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "nothing reads it"));
            }
        }
    }
}

impl Write for &Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.counts.send_modify(|(sent, _)| *sent += 1);
        self.chunks.send(bytes.to_vec()).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pipe_that_nobody_reads_blocks_neither_a_write_nor_the_end() {
        let (_unread, pipe) = io::pipe().unwrap();
        let (outlet, deadline) = (Outlet::new(pipe), Instant::now() + Duration::from_secs(60));

        (&outlet).write_all(&[0; 1 << 20]).unwrap();

        assert_eq!(outlet.drain(|| deadline).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert!((deadline..deadline + LONGEST_OVERTIME).contains(&Instant::now()));
    }
}
