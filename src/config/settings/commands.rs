//! Shell commands that start another run with the same settings.

use super::{
    Settings,
    variables::{PREFIX, VARIABLES},
};
use crate::{
    config::Plan,
    output::text::{printable_json, shell_word},
};

/// A Pushgateway's URL may hold a password, and the others are about this run's own files.
const NEVER_REPEATED: [&str; 3] = ["PUSHGATEWAY", "REPORT", "PLAN"];

impl Settings {
    pub fn follow_up_command(&self, plan: &Plan) -> String {
        let mut variables = self.variables_except(&["BUSY", "FOLLOW_UP"]);
        variables += &format!("{PREFIX}FOLLOW_UP=true ");
        match &self.plan {
            Some(_) if self.reads_plan_from_stdin() => with_plan_piped_in(&variables, plan),
            Some(path) => {
                format!("{variables}upgrade-sweep --plan {}", shell_word(&path.to_string_lossy()))
            }
            None => format!("{variables}upgrade-sweep"),
        }
    }

    /// It holds the whole plan, for someone who has no copy of the file.
    pub fn retry_command(&self, plan: &Plan) -> String {
        with_plan_piped_in(&self.variables_except(&["LOG_FORMAT"]), plan)
    }

    /// The variables that differ from their defaults, each with a space after it.
    fn variables_except(&self, left_out: &[&str]) -> String {
        let repeated = VARIABLES
            .iter()
            .filter(|(name, ..)| !NEVER_REPEATED.contains(name) && !left_out.contains(name));
        let changed = repeated.filter_map(|&(name, default, _)| {
            let value = self.given.get(name).filter(|value| *value != default)?;
            Some(format!("{PREFIX}{name}={} ", shell_word(value)))
        });
        changed.collect()
    }
}

fn with_plan_piped_in(variables: &str, plan: &Plan) -> String {
    let json = shell_word(&printable_json(&plan.to_json()));
    format!("printf %s {json} | {variables}upgrade-sweep --plan -")
}
