//! What `restore` and `move` share: names as arguments, and a result in lines of text.

use std::io::{self, Write};

use serde_json::json;

use crate::{
    budget::Budget,
    model::is_dns_name,
    terminal::{LogFormat, Outlet, STDERR},
    text,
};

/// Runs and namespaces become parts of a selector or of a path.
pub fn dns_label(text: &str) -> Result<String, &'static str> {
    let is_valid =
        text.len() <= 63 && is_dns_name(text) && !text.starts_with('-') && !text.ends_with('-');
    is_valid
        .then(|| text.to_owned())
        .ok_or("it takes up to 63 lower-case letters, digits and inner dashes")
}

/// A closed or unread pipe does not change the outcome.
pub async fn print_lines(lines: &[String], format: LogFormat, budget: &Budget) {
    let lines: Vec<_> = lines.iter().map(|line| text::printable(line)).collect();
    let output = match format {
        LogFormat::Text => lines.join("\n"),
        LogFormat::Json => {
            json!({"message": lines.last(), "summary": lines.join("\n")}).to_string()
        }
    };
    _ = STDERR.drain(|| budget.end_of_run()).await;
    let stdout = Outlet::new(io::stdout());
    _ = (&stdout).write_all(format!("{output}\n").as_bytes());
    _ = stdout.drain(|| budget.end_of_run()).await;
}
