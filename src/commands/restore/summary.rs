//! What the command prints at its end.

use std::{collections::BTreeMap, time::Duration};

use super::entry::{Contents, Entry, Status};
use crate::{backup::stored::StoredBackup, engine::Ending, kueue, output::text};

const HOOK_WARNING: &str = "the hook will remove these objects again when it next runs, unless you switch it off or change its plan";
const NAMESPACE_WARNING: &str =
    "a Namespace comes back without the objects in it that were not orphans";
const FORMAT_1_WARNING: &str = "format 1 does not record owners, what a patch changed or Helm's managedFields: \
    objects come back with no owner, may keep a patch's values, and may need --force-conflicts in Helm 4's next upgrade";

pub struct Summary {
    /// The last line is the verdict.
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
            let time = time_of(run);
            let age = time.as_deref().and_then(age_of);
            let [time, age] = [time, age].map(|known| known.unwrap_or("unknown".to_owned()));
            [run.clone(), time, plan.to_owned(), age, text::bytes(backup.bytes), backup.removal()]
        };
        let head = ["RUN", "TIME", "PLAN", "AGE", "SIZE", "TO REMOVE IT"].map(String::from);

        let lines = match backups.is_empty() {
            true => vec![format!("the namespace {namespace} has no backup; -n names another")],
            false => table([head].into_iter().chain(backups.iter().map(row)).collect()),
        };
        Self { lines, exit_code: 0 }
    }

    pub(super) fn of_restore(contents: &Contents, is_dry_run: bool) -> Self {
        let changed = if is_dry_run { "would restore" } else { "restored" };
        let row = |kind: &Vec<Entry>| {
            let [changed, unchanged, left_out, failed] = counts(kind.iter());
            let [changed, unchanged, others] =
                [changed, unchanged, left_out + failed].map(|count| count.to_string());
            [kind[0].saved.type_name.kind.to_string(), changed, unchanged, others]
        };
        let head = ["kind", changed, "already there", "not restored"].map(String::from);
        let mut lines = table([head].into_iter().chain(contents.kinds.iter().map(row)).collect());
        lines.push(String::new());

        let any = |holds: fn(&Entry) -> bool| contents.entries().any(holds);
        let warnings = [
            (any(|_| true), HOOK_WARNING),
            (
                any(|entry| kueue::restore::is_queue(&entry.saved.type_name)),
                kueue::restore::QUEUE_WARNING,
            ),
            (any(|entry| entry.saved.is_format_1()), FORMAT_1_WARNING),
            (
                any(|entry| {
                    entry.saved.type_name.is("", "Namespace") && !entry.saved.extras.only_patched
                }),
                NAMESPACE_WARNING,
            ),
        ];
        lines.extend(
            warnings
                .iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, words)| format!("warning: {words}")),
        );
        let also_deleted = contents.backup.seal.iter().flat_map(|seal| &seal.also_deleted);
        let also_deleted =
            text::some_of(also_deleted.map(|(kind, &count)| text::count(count, kind)), usize::MAX);
        if !also_deleted.is_empty() {
            lines.push(format!(
                "warning: these were deleted with an orphan, and are in no backup: {also_deleted}"
            ));
        }
        lines.extend(trust_warnings(contents).iter().map(|warning| format!("warning: {warning}")));
        for entry in contents.entries() {
            if let Status::LeftOut(why) = entry.status {
                lines.push(format!("left out: {}: {why}", entry.saved));
            }
        }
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

        if any(|entry| entry.was_refused && entry.status.failure().is_some()) {
            let printing = contents.backup.printing();
            lines.push(format!("To see the server's whole answers: {printing} | kubectl create -f - --dry-run=server"));
        }

        let [done, unchanged, left_out, failed] = counts(contents.entries());
        let mut totals = format!(
            "{done} {}, {unchanged} already there",
            if is_dry_run { "to restore" } else { "restored" }
        );
        if left_out > 0 {
            totals += &format!(", {left_out} left out");
        }
        if failed > 0 {
            totals += &format!(", {failed} not restored");
        }
        if !contents.problems.is_empty() {
            totals += &format!(", {}", text::count(contents.problems.len(), "other problem"));
        }
        let is_whole = contents.backup.is_end_known();
        if !is_whole {
            totals += "; the run never sealed its backup, so parts may be missing";
        }
        let (verdict, exit_code) = match failed + contents.problems.len() {
            _ if is_dry_run => {
                (format!("dry-run: {totals}; the server has not judged the writes"), 0)
            }
            0 if is_whole => (format!("complete: {totals}"), 0),
            0 => (format!("unsealed: {totals}"), 0),
            _ => (format!("incomplete: {totals}"), 1),
        };
        lines.push(verdict);
        Self { lines, exit_code }
    }
}

/// Warnings on who could have forged this backup, and which objects would matter most if so.
pub(super) fn trust_warnings(contents: &Contents) -> Vec<String> {
    let backup = &contents.backup;
    let writers = (!backup.is_in_secrets()).then(|| {
        format!("this backup is in ConfigMaps, so the restore trusts whoever can write ConfigMaps in {}", backup.namespace)
    });
    let powerful = contents.entries().map(|entry| &entry.saved).filter_map(|saved| {
        let power = match (saved.type_name.group(), &*saved.type_name.kind) {
            ("rbac.authorization.k8s.io", _) => "grants rights",
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => "intercepts requests",
            ("apiextensions.k8s.io", _) => "may intercept requests for its kind",
            _ => return None,
        };
        Some(format!("the backup has {saved}, which {power}"))
    });
    writers.into_iter().chain(powerful).collect()
}

/// How many entries needed a write, needed none, were left out, and failed.
fn counts<'a>(entries: impl Iterator<Item = &'a Entry>) -> [usize; 4] {
    let mut counts = [0; 4];
    for entry in entries {
        counts[match entry.status {
            Status::Restored => usize::from(!entry.needed_a_write),
            Status::Unverified => 0,
            Status::LeftOut(_) => 2,
            _ => 3,
        }] += 1;
    }
    counts
}

/// In its largest unit, such as `3days`.
fn age_of(time: &str) -> Option<String> {
    let age = humantime::parse_rfc3339(time).ok()?.elapsed().unwrap_or_default();
    let words = humantime::format_duration(Duration::from_secs(age.as_secs())).to_string();
    words.split(' ').next().map(str::to_owned)
}

/// A run's name begins with its time: 20260131-235959.
fn time_of(run: &str) -> Option<String> {
    let [year, month, day, hour, minute, second] =
        [0..4, 4..6, 6..8, 9..11, 11..13, 13..15].map(|range| run.get(range).unwrap_or_default());
    let time = format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z");
    humantime::parse_rfc3339(&time).is_ok().then_some(time)
}

fn table<const N: usize>(rows: Vec<[String; N]>) -> Vec<String> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [_; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.chars().count())));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
