//! A run's figures in Prometheus's text format.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use super::{ObjectStatus, Report, Work};
use crate::output::text;

impl<W: Work> Report<W> {
    pub fn gauges(&self, elapsed: Duration) -> String {
        let mut objects = BTreeMap::new();
        for phase in &self.phases {
            // An explicit zero lets a graph show that the residue is gone, rather than a gap.
            objects.insert((phase.resource.as_str(), text::word(ObjectStatus::Residue)), 0.0);
        }
        for entry in &self.objects {
            *objects.entry((&entry.object.resource, text::word(entry.result))).or_default() += 1.0;
        }
        let objects = objects.into_iter().map(|((resource, result), count)| {
            (format!(r#"{{resource="{}",result="{result}"}}"#, escaped(resource)), count)
        });
        let mut workloads = BTreeMap::new();
        for state in self.work.states() {
            *workloads.entry(format!(r#"{{state="{state}"}}"#)).or_default() += 1.0;
        }

        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let only = |value: f64| [(String::new(), value)];
        [
            gauge("objects", "Objects of the last run, by result.", objects),
            gauge("workloads", "Workloads in the last run's report, by state.", workloads),
            gauge("duration_seconds", "How long the last run took.", only(elapsed.as_secs_f64())),
            gauge("exit_code", "The exit code of the last run.", only(self.exit_code.into())),
            gauge("last_run_timestamp_seconds", "When the last run ended.", only(now)),
        ]
        .concat()
    }
}

/// Each sample is its labels and its value.
fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let name = format!("upgrade_sweep_{name}");
    let lines = samples.into_iter().map(|(labels, value)| format!("{name}{labels} {value}\n"));
    format!("# HELP {name} {help}\n# TYPE {name} gauge\n{}", lines.collect::<String>())
}

/// Escapes a label's value, since an inventory may give any text as a resource's name.
fn escaped(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}
