//! The log: one line for each event, whatever its text holds.

use std::{
    io::{self, Write},
    sync::OnceLock,
};

use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, Targets},
    fmt::{self, format::debug_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

use super::{Outlet, is_interactive, progress, takes_colour, text};

static OUTLET: OnceLock<Outlet> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Where the log is written: stderr, unless [`send_log_to_stdout`] came first.
pub fn log_outlet() -> &'static Outlet {
    OUTLET.get_or_init(|| Outlet::new(io::stderr()))
}

/// A container runtime merges stderr and stdout in any order. Only with one stream does a Pod's
/// log always end in the summary.
pub fn send_log_to_stdout() {
    OUTLET.get_or_init(|| Outlet::new(io::stdout()));
}

pub fn start_log(mut filter: Targets, format: LogFormat) {
    // kube logs an error for each failed attempt, which the run retries and reports by itself.
    if !filter.iter().any(|(target, _)| target.starts_with("kube")) {
        filter = filter.with_target("kube_client", LevelFilter::OFF);
    }
    let colour = takes_colour(&io::stderr());
    console::set_colors_enabled_stderr(colour);
    let layer = fmt::layer()
        .with_writer(move || LineWriter(format))
        .with_target(false)
        .log_internal_errors(false);
    let layer = match format {
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
        LogFormat::Text => {
            let fields =
                debug_fn(|out, _, value| write!(out, "{}", text::printable(&format!("{value:?}"))));
            let layer = layer.with_ansi(colour).fmt_fields(fields);
            if is_interactive(&io::stderr()) {
                progress::show_bars();
                layer.without_time().boxed()
            } else {
                layer.boxed()
            }
        }
    };
    tracing_subscriber::registry().with(layer.with_filter(filter)).init();
}

/// tracing passes it one whole line of the log in each write.
struct LineWriter(LogFormat);

impl Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let text = if self.0 == LogFormat::Json { text::printable_json(&text) } else { text };
        match progress::bars() {
            Some(bars) => bars.suspend(|| io::stderr().write_all(text.as_bytes()))?,
            None => log_outlet().write_all(text.as_bytes())?,
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
