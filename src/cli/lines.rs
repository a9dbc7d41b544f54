//! What `restore` and `move` share: names as arguments, and a result in lines of text.

use serde_json::json;

use crate::{
    cluster::Budget,
    model::is_dns_name,
    output,
    output::{LogFormat, log_outlet, text},
};

/// Runs and namespaces become parts of a selector or of a path.
pub fn dns_label(text: &str) -> Result<String, &'static str> {
    let is_valid =
        text.len() <= 63 && is_dns_name(text) && !text.starts_with('-') && !text.ends_with('-');
    is_valid
        .then(|| text.to_owned())
        .ok_or("it takes up to 63 lower-case letters, digits and inner dashes")
}

/// Returns the exit code: `code`, or 3 if the lines could not be written.
pub async fn print_lines(lines: &[String], code: u8, format: LogFormat, budget: &Budget) -> u8 {
    let lines: Vec<_> = lines.iter().map(|line| text::printable(line)).collect();
    let output = match format {
        LogFormat::Text => lines.join("\n"),
        LogFormat::Json => {
            json!({"message": lines.last(), "summary": lines.join("\n")}).to_string()
        }
    };
    _ = log_outlet().drain(|| budget.end_of_run()).await;
    let Err(why) = output::print(&format!("{output}\n"), || budget.end_of_run()).await else {
        return code;
    };
    tracing::error!("failed: {why}");
    _ = log_outlet().drain(|| budget.end_of_run()).await;
    code.max(3)
}
