//! What goes to stderr while the run works: the log, and on a terminal a progress bar.

mod log;
mod outlet;
mod progress;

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
