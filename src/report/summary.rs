//! The report on one screen. What it leaves out is in the log above it.

use std::collections::{BTreeMap, BTreeSet};

use console::Color;

use super::{Counts, HoldEntry, Outcome, Report, entries::Fate, page::Page, work::Concern};
use crate::{
    backup::Location,
    text::{self, shell_word},
};

/// A screen of 50 lines, less one for the prompt.
const MOST_LINES: usize = 49;
const MOST_POOLS: usize = 6;
/// Used when something stays or work is affected, to leave room for that.
const FEWER_POOLS: usize = 3;
const MOST_HOLDS: usize = 3;
const MOST_KEPT: usize = 2;
const MOST_WORKLOADS: usize = 3;
const MOST_WARNINGS: usize = 5;

impl Report {
    pub(super) fn summary(&self, colour: bool) -> String {
        let mut page = self.page(colour, usize::MAX);
        // An item can take several lines, so the lists get shorter until the whole fits.
        for most_items in [2, 1] {
            if page.lines.len() > MOST_LINES {
                page = self.page(colour, most_items);
            }
        }
        page.lines.join("\n")
    }

    fn page(&self, colour: bool, most_items: usize) -> Page {
        let mut page = Page { lines: Vec::new(), colour, most_items };
        if !self.plan.is_empty() {
            page.heading(&format!("upgrade-sweep, plan {}, {:.1}s", self.plan, self.seconds), None);
        }
        self.add_work(&mut page, Concern::Deleted, "Deleted for good", Color::Red);
        self.add_work(&mut page, Concern::Stranded, "Stranded: its LocalQueue is gone", Color::Red);
        self.add_work(&mut page, Concern::Moved, "Moved", Color::Green);
        self.add_work(&mut page, Concern::Restarted, "Back in its old queue", Color::Yellow);
        self.add_residue(&mut page);
        self.add_work(&mut page, Concern::Holding, "Work in what stays", Color::Yellow);
        self.add_kept(&mut page);
        self.add_pools(&mut page);
        self.add_resources(&mut page);
        if !self.warnings.is_empty() {
            page.heading("Warnings", Some(Color::Yellow));
            self.warnings
                .iter()
                .take(MOST_WARNINGS)
                .for_each(|warning| page.paragraph("- ", warning));
            page.more(self.warnings.len(), MOST_WARNINGS);
        }
        if self.backup_bytes > 0 || self.saved_as.is_some() {
            page.line("");
        }
        if self.outcome == Outcome::DryRun && self.backup_bytes > 0 {
            page.line(format!("The backup would take {}.", text::bytes(self.backup_bytes)));
        }
        if let Some(Location { namespace, selector, .. }) = &self.backup {
            page.line(format!(
                "Backup: kubectl get configmaps -n {} -l {selector}",
                shell_word(namespace)
            ));
        }
        if let Some(key) = &self.saved_as {
            page.line(format!(
                "Report: kubectl describe configmap -n {} {}",
                shell_word(key.namespace().unwrap_or_default()),
                key.name
            ));
        }
        let colour = match self.outcome {
            Outcome::Clean | Outcome::DryRun => Color::Green,
            Outcome::NotUpgraded => Color::Yellow,
            _ => Color::Red,
        };
        page.heading(&self.verdict, Some(colour));
        page
    }

    fn add_pools(&self, page: &mut Page) {
        if self.pools.is_empty() {
            return;
        }
        let most = if self.holds.is_empty() && self.workloads.is_empty() {
            MOST_POOLS
        } else {
            FEWER_POOLS
        };
        let most = most.min(page.most_items);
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
        page.table(&rows, |page, row| {
            self.pools[row].succession().inspect(|words| page.paragraph("  ", words));
        });
        if self.pools.len() > most {
            let groups = self.pools[most..].chunk_by(|a, b| a.result == b.result);
            let groups: Vec<_> = groups
                .map(|group| format!("{} {}", group.len(), text::word(group[0].result)))
                .collect();
            page.line(format!("  ... and more: {}", groups.join(", ")));
        }
    }

    fn add_resources(&self, page: &mut Page) {
        let heads = match self.outcome {
            Outcome::DryRun => ["RESOURCE", "WOULD DELETE", "WOULD PATCH", "KEPT", "RESIDUE"],
            _ => ["RESOURCE", "DELETED", "PATCHED", "KEPT", "RESIDUE"],
        };
        let mut rows = vec![heads.map(str::to_owned).to_vec()];
        let mut seen = BTreeSet::new();
        for resource in self.phases.iter().map(|one| &one.resource).filter(|&one| seen.insert(one))
        {
            let objects = self.objects.iter().filter(|entry| *entry.object.resource == **resource);
            let Counts { deleted, would_delete, patched, would_patch, kept, residue } =
                Counts::of(objects);
            let counts = [deleted + would_delete, patched + would_patch, kept, residue];
            if counts != [0; 4] {
                rows.push(
                    [resource.clone()].into_iter().chain(counts.map(|n| n.to_string())).collect(),
                );
            }
        }
        if rows[1..].iter().all(|row| row[2] == "0") {
            rows.iter_mut().for_each(|row| drop(row.remove(2)));
        }
        if rows.len() > 1 {
            page.table(&rows, |_, _| {});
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
        let most = MOST_HOLDS.min(page.most_items);
        for hold in holds.iter().take(most) {
            page.paragraph("- ", &hold.headline());
            page.paragraph("  ", &hold.remedy);
            hold.command.iter().for_each(|command| page.line(format!("    {command}")));
        }
        page.more(holds.len(), most);
    }

    fn add_kept(&self, page: &mut Page) {
        let holds = self.holds_with(Fate::Kept);
        if !holds.is_empty() {
            page.heading("Kept on purpose", None);
            let most = MOST_KEPT.min(page.most_items);
            holds.iter().take(most).for_each(|hold| page.paragraph("- ", &hold.headline()));
            page.more(holds.len(), most);
        }
    }

    fn add_work(&self, page: &mut Page, concern: Concern, heading: &str, colour: Color) {
        let work = self.workloads.iter().filter(|work| work.concern() == concern);
        let work = one_of_each_first(work, |work| (work.remedy.clone(), work.result));
        if work.is_empty() {
            return;
        }
        let in_preview = if self.outcome == Outcome::DryRun { "After a real run: " } else { "" };
        page.heading(&format!("{in_preview}{heading} ({})", work.len()), Some(colour));
        let shown = &work[..work.len().min(MOST_WORKLOADS).min(page.most_items)];
        let mut remedies: Vec<_> = shown.iter().filter_map(|work| work.remedy.as_deref()).collect();
        remedies.sort_unstable();
        remedies.dedup();
        remedies.iter().for_each(|remedy| page.paragraph("", remedy));
        for work in shown {
            page.paragraph("- ", &work.headline());
            work.command.iter().for_each(|command| page.line(format!("    {command}")));
        }
        page.more(work.len(), shown.len());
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
