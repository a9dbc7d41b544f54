//! What the command prints at its end.

use std::collections::BTreeMap;

use super::{
    entry::{Contents, Entry, Status},
    queues,
};
use crate::{backup::stored::StoredBackup, engine::Ending, text};

const HOOK_WARNING: &str = "the hook will remove these objects again at the next upgrade, unless you switch it off or change its plan";
const QUEUE_WARNING: &str = "restored queues admit work, which cannot start until the old worker has put its node labels back";
const FORMAT_1_WARNING: &str = "format 1 does not record owners, what a patch changed or Helm's managedFields: \
    objects come back with no owner, may keep a patch's values, and may need --force-conflicts in Helm 4's next upgrade";

pub struct Summary {
    /// The last one is the verdict.
    pub lines: Vec<String>,
    pub exit_code: u8,
}

impl Summary {
    pub fn of_ending(ending: &Ending) -> Self {
        let exit_code = ending.exit_code(true);
        let verdict = match ending {
            Ending::Halted(halt) if exit_code == 2 => format!("invalid: {halt}"),
            Ending::Halted(halt) => format!("failed: {halt}; a restore can be repeated"),
            _ => "interrupted: a restore can be repeated".to_owned(),
        };
        Self { lines: vec![verdict], exit_code }
    }

    pub(super) fn of_backups(namespace: &str, backups: &BTreeMap<String, StoredBackup>) -> Self {
        let row = |(run, backup): (&String, &StoredBackup)| {
            let plan = if backup.plan.is_empty() { "unknown" } else { &backup.plan };
            [
                run.clone(),
                time_of(run).unwrap_or("unknown".to_owned()),
                plan.to_owned(),
                text::bytes(backup.bytes),
            ]
        };
        let head = ["RUN", "TIME", "PLAN", "SIZE"].map(String::from);
        let lines = match backups.is_empty() {
            true => vec![format!("the namespace {namespace} has no backup; -n names another")],
            false => table([head].into_iter().chain(backups.iter().map(row)).collect()),
        };
        Self { lines, exit_code: 0 }
    }

    pub(super) fn of_restore(contents: &Contents, is_dry_run: bool) -> Self {
        let changed = if is_dry_run { "would restore" } else { "restored" };
        let row = |kind: &Vec<Entry>| {
            let [changed, unchanged, failed] = counts(kind.iter()).map(|count| count.to_string());
            [kind[0].saved.type_name.kind.to_string(), changed, unchanged, failed]
        };
        let head = ["kind", changed, "already there", "not restored"].map(String::from);
        let mut lines = table([head].into_iter().chain(contents.kinds.iter().map(row)).collect());
        lines.push(String::new());

        let any = |holds: fn(&Entry) -> bool| contents.entries().any(holds);
        let warnings = [
            (any(|_| true), HOOK_WARNING),
            (any(|entry| entry.saved.type_name.is(queues::GROUP, "ClusterQueue")), QUEUE_WARNING),
            (any(|entry| entry.saved.is_format_1()), FORMAT_1_WARNING),
        ];
        lines.extend(
            warnings
                .iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, words)| format!("warning: {words}")),
        );
        for entry in contents.entries().filter(|entry| entry.has_new_address && entry.was_created) {
            lines.push(format!(
                "warning: {} has a new automatic address or port, since the old one was taken",
                entry.saved
            ));
        }
        for entry in contents.entries() {
            lines.extend(
                entry.status.failure().map(|why| format!("not restored: {}: {why}", entry.saved)),
            );
        }
        lines.extend(contents.problems.iter().map(|problem| format!("not restored: {problem}")));

        let [done, unchanged, failed] = counts(contents.entries());
        let mut totals = format!(
            "{done} {}, {unchanged} already there",
            if is_dry_run { "to restore" } else { "restored" }
        );
        if failed > 0 {
            totals += &format!(", {failed} not restored");
        }
        if !contents.problems.is_empty() {
            totals += &format!(", {}", text::count(contents.problems.len(), "other problem"));
        }
        let (verdict, exit_code) = match failed + contents.problems.len() {
            _ if is_dry_run => {
                (format!("dry-run: {totals}; the server has not judged the writes"), 0)
            }
            0 => (format!("complete: {totals}"), 0),
            _ => (format!("incomplete: {totals}"), 1),
        };
        lines.push(verdict);
        Self { lines, exit_code }
    }
}

/// How many needed a write, needed none, and have failed.
fn counts<'a>(entries: impl Iterator<Item = &'a Entry>) -> [usize; 3] {
    let mut counts = [0; 3];
    for entry in entries {
        counts[match entry.status {
            Status::Restored => usize::from(!entry.needed_a_write),
            Status::Unverified => 0,
            _ => 2,
        }] += 1;
    }
    counts
}

/// A run's name begins with its time: 20260131-235959.
fn time_of(run: &str) -> Option<String> {
    let [year, month, day, hour, minute, second] =
        [0..4, 4..6, 6..8, 9..11, 11..13, 13..15].map(|range| run.get(range).unwrap_or_default());
    let time = format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z");
    humantime::parse_rfc3339(&time).is_ok().then_some(time)
}

fn table(rows: Vec<[String; 4]>) -> Vec<String> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = [0, 1, 2, 3].map(width);
    let line = |row: &[String; 4]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.chars().count())));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
