//! What goes to stderr while the run works: the log, and on a terminal a progress bar.

mod log;
mod outlet;
mod progress;

use std::io::{self, ErrorKind, Write};

use std::io::IsTerminal;

pub use self::{
    log::{LogFormat, start_log},
    outlet::{Outlet, STDERR},
    progress::{Progress, Waiting},
};

pub fn takes_colour(stream: &impl IsTerminal) -> bool {
    is_interactive(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn is_interactive(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Writes a command's result. A pipe that is closed or unread is its reader's choice, and no error.
pub async fn print(text: &str, deadline: impl Fn() -> tokio::time::Instant) -> Result<(), String> {
    let stdout = Outlet::new(io::stdout());
    _ = (&stdout).write_all(text.as_bytes());
    unless_unread(stdout.drain(deadline).await)
}

pub fn unless_unread(written: io::Result<()>) -> Result<(), String> {
    match written {
        Err(error) if !matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::TimedOut) => {
            Err(format!("could not write the output: {error}"))
        }
        _ => Ok(()),
    }
}
