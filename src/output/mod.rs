//! What the process prints: the log, the progress bar, and text that is safe for a terminal.

mod log;
mod outlet;
mod progress;
pub mod text;

use std::io::{self, ErrorKind, IsTerminal, Write};

pub use self::{
    log::{LogFormat, log_outlet, send_log_to_stdout, start_log},
    outlet::Outlet,
    progress::{Countdown, Progress},
};

pub fn takes_colour(stream: &impl IsTerminal) -> bool {
    is_interactive(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn is_interactive(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

#[derive(Debug, thiserror::Error)]
#[error("could not write the output: {0}")]
pub struct OutputError(io::Error);

/// Writes a command's summary. A pipe that is closed or unread is its reader's choice, and no error.
pub async fn print(
    text: &str,
    deadline: impl Fn() -> tokio::time::Instant,
) -> Result<(), OutputError> {
    let stdout = Outlet::new(io::stdout());
    _ = (&stdout).write_all(text.as_bytes());
    unless_unread(stdout.drain(deadline).await)
}

/// For output that is the result itself, such as a snapshot. Any failure is an error.
pub fn print_whole(text: &str) -> Result<(), OutputError> {
    let mut stdout = io::stdout();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(OutputError)
}

pub fn unless_unread(written: io::Result<()>) -> Result<(), OutputError> {
    match written {
        Err(error) if !matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::TimedOut) => {
            Err(OutputError(error))
        }
        _ => Ok(()),
    }
}
