//! The report on one screen. What it leaves out is in the log above it.

use std::collections::BTreeMap;

use console::{Color, style};

use super::{Counts, HoldEntry, Outcome, Report, entries::Fate};
use crate::text::{self, printable};

const MOST_POOLS: usize = 10;
/// Used when something stays, to leave room for the reasons.
const FEWER_POOLS: usize = 5;
const MOST_HOLDS: usize = 4;
const MOST_KEPT: usize = 2;
const MOST_WORKLOADS: usize = 3;
const MOST_WARNINGS: usize = 5;

struct Page {
    lines: Vec<String>,
    colour: bool,
}

impl Page {
    fn line(&mut self, text: impl AsRef<str>) {
        self.lines.push(printable(text.as_ref()).into_owned());
    }

    fn heading(&mut self, text: &str, colour: Option<Color>) {
        let heading = style(printable(text)).bold().force_styling(self.colour);
        if !self.lines.is_empty() {
            self.lines.push(String::new());
        }
        self.lines.push(colour.map_or(heading.clone(), |colour| heading.fg(colour)).to_string());
    }

    fn more(&mut self, all: usize, shown: usize) {
        if all > shown {
            self.line(format!("  ... and {} more, in the log above and the report", all - shown));
        }
    }

    /// The first column is text, and the others are aligned to the right.
    fn table(&mut self, rows: &[Vec<String>]) {
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
        };
        for (index, row) in rows.iter().enumerate() {
            let mut line = format!("{:<1$}", row[0], width(0));
            line.extend(
                (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column))),
            );
            if index == 0 { self.heading(&line, None) } else { self.line(line) }
        }
    }
}

impl Report {
    pub(super) fn summary(&self, colour: bool) -> String {
        let mut page = Page { lines: Vec::new(), colour };
        if !self.plan.is_empty() {
            page.heading(&format!("upgrade-sweep, plan {}, {:.1}s", self.plan, self.seconds), None);
        }
        self.add_pools(&mut page);
        self.add_resources(&mut page);
        self.add_residue(&mut page);
        self.add_kept(&mut page);
        self.add_workloads(&mut page);
        if !self.warnings.is_empty() {
            page.heading("Warnings", Some(Color::Yellow));
            self.warnings
                .iter()
                .take(MOST_WARNINGS)
                .for_each(|warning| page.line(format!("- {warning}")));
            page.more(self.warnings.len(), MOST_WARNINGS);
        }
        if let Some(backup) = &self.backup {
            page.line("");
            page.line(format!(
                "Backup: kubectl get configmaps -n {} -l {}",
                text::shell_word(&backup.namespace),
                backup.selector
            ));
        }
        let colour = match self.outcome {
            Outcome::Clean | Outcome::DryRun => Color::Green,
            Outcome::NotUpgraded => Color::Yellow,
            _ => Color::Red,
        };
        page.heading(&self.verdict, Some(colour));
        page.lines.join("\n")
    }

    fn add_pools(&self, page: &mut Page) {
        if self.pools.is_empty() {
            return;
        }
        let most = if self.holds.is_empty() { MOST_POOLS } else { FEWER_POOLS };
        let mut rows =
            vec![["POOL", "LOCALQUEUES", "WORKLOADS", "RESULT"].map(str::to_owned).to_vec()];
        rows.extend(self.pools.iter().take(most).map(|pool| {
            vec![
                pool.name.to_string(),
                pool.local_queues.to_string(),
                pool.workloads.to_string(),
                text::word(pool.result),
            ]
        }));
        page.table(&rows);
        if self.pools.len() > most {
            let groups = self.pools[most..].chunk_by(|a, b| a.result == b.result);
            let groups: Vec<_> = groups
                .map(|group| format!("{} {}", group.len(), text::word(group[0].result)))
                .collect();
            page.line(format!("  ... and more: {}", groups.join(", ")));
        }
    }

    fn add_resources(&self, page: &mut Page) {
        let removed = if self.outcome == Outcome::DryRun { "WOULD DELETE" } else { "DELETED" };
        let mut rows = vec![["RESOURCE", removed, "KEPT", "RESIDUE"].map(str::to_owned).to_vec()];
        for phase in &self.phases {
            let objects =
                || self.objects.iter().filter(|entry| *entry.object.resource == phase.resource);
            if objects().next().is_some() && !rows.iter().any(|row| row[0] == phase.resource) {
                let Counts { deleted, would_delete, kept, residue } = Counts::of(objects());
                rows.push(vec![
                    phase.resource.clone(),
                    (deleted + would_delete).to_string(),
                    kept.to_string(),
                    residue.to_string(),
                ]);
            }
        }
        if rows.len() > 1 {
            page.table(&rows);
        }
    }

    fn add_residue(&self, page: &mut Page) {
        let holds = self.holds_with(Fate::Residue);
        if holds.is_empty() {
            return;
        }
        page.heading(
            "Needs a person (then run again; with Helm, repeat the whole command, every --set too)",
            Some(Color::Red),
        );
        for hold in holds.iter().take(MOST_HOLDS) {
            page.line(format!("- {}", hold.headline()));
            page.line(format!("  {}", hold.remedy));
            hold.command.iter().for_each(|command| page.line(format!("    {command}")));
        }
        page.more(holds.len(), MOST_HOLDS);
    }

    fn add_kept(&self, page: &mut Page) {
        let holds = self.holds_with(Fate::Kept);
        if !holds.is_empty() {
            page.heading("Kept on purpose", None);
            holds
                .iter()
                .take(MOST_KEPT)
                .for_each(|hold| page.line(format!("- {}", hold.headline())));
            page.more(holds.len(), MOST_KEPT);
        }
    }

    fn add_workloads(&self, page: &mut Page) {
        if self.workloads.is_empty() {
            return;
        }
        page.heading("Work", Some(Color::Yellow));
        let mut remedies = Vec::new();
        for workload in one_of_each_first(self.workloads.iter(), |workload| workload.result)
            .into_iter()
            .take(MOST_WORKLOADS)
        {
            page.line(format!("- {workload}"));
            workload.command.iter().for_each(|command| page.line(format!("    {command}")));
            remedies.extend(workload.remedy.filter(|remedy| !remedies.contains(remedy)));
        }
        page.more(self.workloads.len(), MOST_WORKLOADS);
        remedies.iter().for_each(|remedy| page.line(format!("  {remedy}")));
    }

    fn holds_with(&self, result: Fate) -> Vec<&HoldEntry> {
        one_of_each_first(self.holds.iter().filter(|hold| hold.result == result), |hold| hold.cause)
    }
}

/// Orders items so that each kind is shown once before any kind is shown twice.
fn one_of_each_first<'a, T, K: Ord>(
    items: impl Iterator<Item = &'a T>,
    kind: impl Fn(&T) -> K,
) -> Vec<&'a T> {
    let mut seen = BTreeMap::new();
    let mut ranked: Vec<_> = items
        .map(|item| (*seen.entry(kind(item)).and_modify(|rank| *rank += 1).or_insert(0), item))
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}
