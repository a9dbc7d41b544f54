//! Output that cannot block the run, even if nobody reads the pipe: a thread does the writing.

use std::{
    io::{self, Write},
    sync::mpsc,
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

/// Past its deadline, a flush continues only while the reader keeps up, and only for a moment.
const STALLED_AFTER: Duration = Duration::from_millis(100);
const LONGEST_OVERTIME: Duration = Duration::from_millis(300);

pub struct Outlet {
    chunks: mpsc::Sender<Vec<u8>>,
    /// How many chunks are still to be written.
    backlog: watch::Sender<usize>,
    last_error: watch::Sender<Option<io::Error>>,
}

impl Outlet {
    pub fn new(mut out: impl Write + Send + 'static) -> Self {
        let (chunks, queue) = mpsc::channel::<Vec<u8>>();
        let outlet = Self { chunks, backlog: Default::default(), last_error: Default::default() };
        let (backlog, last_error) = (outlet.backlog.clone(), outlet.last_error.clone());
        std::thread::spawn(move || {
            for chunk in queue {
                if let Err(error) = out.write_all(&chunk).and_then(|()| out.flush()) {
                    last_error.send_replace(Some(error));
                }
                backlog.send_modify(|count| *count -= 1);
            }
        });
        outlet
    }

    /// Waits until all is written. `deadline` is a function because a signal can move it.
    pub async fn drain(&self, deadline: impl Fn() -> Instant) -> io::Result<()> {
        let (mut backlog, started) = (self.backlog.subscribe(), Instant::now());
        while *backlog.borrow_and_update() > 0 {
            let is_stalled = tokio::time::timeout(STALLED_AFTER, backlog.changed()).await.is_err();
            let overtime = Instant::now().saturating_duration_since(deadline().max(started));
            if overtime > LONGEST_OVERTIME || (is_stalled && !overtime.is_zero()) {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "nothing reads it"));
            }
        }
        self.last_error.send_replace(None).map_or(Ok(()), Err)
    }
}

impl Write for &Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.backlog.send_modify(|count| *count += 1);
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
