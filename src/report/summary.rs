//! The report on one screen. What it leaves out is in the log above it.

use std::collections::{BTreeMap, BTreeSet};

use console::Color;

use super::{Counts, HoldEntry, ObjectStatus, Outcome, Report, screen::Screen};
use crate::{
    model::{Concern, NO_BACKUP_OF_DATA},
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
/// Each of these has a command of its own to run.
const MOST_TO_MOVE_BY_HAND: usize = 10;
/// A hold that names every obstacle of a pool can fill many screens.
const MOST_HEADLINE_BYTES: usize = 900;

impl Report {
    pub(super) fn summary(&self, colour: bool) -> String {
        let mut screen = self.screen(colour, usize::MAX);
        // An item can take several lines, so the lists get shorter until the whole fits.
        for most_items in [5, 3, 2, 1] {
            if screen.lines.len() > MOST_LINES {
                screen = self.screen(colour, most_items);
            }
        }
        screen.lines.join("\n")
    }

    fn screen(&self, colour: bool, most_items: usize) -> Screen {
        let mut screen = Screen { lines: Vec::new(), colour, most_items };
        if !self.plan.is_empty() {
            screen
                .heading(&format!("upgrade-sweep, plan {}, {:.1}s", self.plan, self.seconds), None);
        }
        let (of_data, warnings): (Vec<_>, Vec<_>) =
            self.warnings.iter().partition(|warning| warning.starts_with(NO_BACKUP_OF_DATA));
        for warning in of_data {
            screen.heading("Data with no backup", Some(Color::Red));
            screen.paragraph("- ", warning);
        }
        for (concern, heading, colour) in [
            (Concern::Deleted, "Deleted for good", Color::Red),
            (Concern::Stranded, "Stranded: its LocalQueue is gone", Color::Red),
            (Concern::Stalled, "Stalled: it has a Pod that cannot start", Color::Red),
            (Concern::NeverEnds, "Runs in its old queue until it is moved", Color::Yellow),
            (Concern::Finishing, "Finishes in its old queue", Color::Green),
            (Concern::Moved, "Moved", Color::Green),
            (Concern::Waiting, "Waiting for its new queue", Color::Yellow),
            (Concern::Restarted, "Back in its old queue", Color::Yellow),
        ] {
            self.add_work(&mut screen, concern, heading, colour);
        }
        self.add_residue(&mut screen);
        self.add_work(&mut screen, Concern::Holding, "Work in what stays", Color::Yellow);
        self.add_kept(&mut screen);
        self.add_pools(&mut screen);
        self.add_resources(&mut screen);
        if !warnings.is_empty() {
            screen.heading("Warnings", Some(Color::Yellow));
            screen.list(&warnings, MOST_WARNINGS, |screen, text| screen.paragraph("- ", text));
        }
        if self.backup_bytes > 0 || self.saved_as.is_some() {
            screen.line("");
        }
        if self.outcome == Outcome::DryRun && self.backup_bytes > 0 {
            screen.line(format!("The backup would take {}.", text::bytes(self.backup_bytes)));
        }
        if let Some(backup) = &self.backup {
            screen.line(format!(
                "To undo: upgrade-sweep restore {} -n {}",
                self.run,
                shell_word(&backup.namespace)
            ));
        }
        if let Some(key) = &self.saved_as {
            screen.line(format!(
                "Report: kubectl describe configmap -n {} {}",
                shell_word(key.namespace().unwrap_or_default()),
                key.name
            ));
        }
        if let Some(command) =
            self.follow_up_command.as_ref().filter(|_| self.calls_for_follow_up())
        {
            screen.heading(
                "No CronJob follows this run. Repeat this until nothing is left to follow:",
                None,
            );
            screen.line(format!("    {command}"));
        }
        let colour = match self.outcome {
            _ if self.needs_attention() => Color::Red,
            Outcome::Clean | Outcome::DryRun => Color::Green,
            Outcome::NotUpgraded => Color::Yellow,
            _ => Color::Red,
        };
        screen.heading(&self.verdict, Some(colour));
        if let Some(command) = &self.retry_command {
            screen.heading("Once the cause is fixed, finish from your own machine with:", None);
            screen.line(format!("    {command}"));
        }
        screen
    }

    fn add_pools(&self, screen: &mut Screen) {
        if self.pools.is_empty() {
            return;
        }
        let most = if self.holds.is_empty() && self.workloads.is_empty() {
            MOST_POOLS
        } else {
            FEWER_POOLS
        };
        let most = most.min(screen.most_items);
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
        screen.table(&rows, |screen, row| {
            self.pools[row].succession().inspect(|words| screen.paragraph("  ", words));
        });
        if self.pools.len() > most {
            let groups = self.pools[most..].chunk_by(|a, b| a.result == b.result);
            let groups: Vec<_> = groups
                .map(|group| format!("{} {}", group.len(), text::word(group[0].result)))
                .collect();
            screen.line(format!("  ... and more: {}", groups.join(", ")));
        }
    }

    fn add_resources(&self, screen: &mut Screen) {
        let heads = match self.outcome {
            Outcome::DryRun => ["RESOURCE", "WOULD DELETE", "WOULD PATCH", "KEPT", "RESIDUE"],
            _ => ["RESOURCE", "DELETED", "PATCHED", "KEPT", "RESIDUE"],
        };
        let mut rows = vec![heads.map(str::to_owned).to_vec()];
        let mut seen = BTreeSet::new();
        for resource in
            self.phases.iter().map(|phase| &phase.resource).filter(|&name| seen.insert(name))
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
            screen.table(&rows, |_, _| {});
        }
    }

    fn add_residue(&self, screen: &mut Screen) {
        let holds = self.holds_with(ObjectStatus::Residue);
        if holds.is_empty() {
            return;
        }
        screen.heading(
            "Needs a person (then run again; with Helm, repeat the whole command, every --set too)",
            Some(Color::Red),
        );
        screen.list(&holds, MOST_HOLDS.min(screen.most_items), |screen, hold| {
            let mut headline = hold.headline();
            if headline.len() > MOST_HEADLINE_BYTES {
                let end = headline.floor_char_boundary(MOST_HEADLINE_BYTES);
                headline.replace_range(end.., "... (the rest is in the log above)");
            }
            screen.paragraph("- ", &headline);
            screen.paragraph("  ", &hold.remedy);
            hold.command.iter().for_each(|command| screen.line(format!("    {command}")));
        });
    }

    fn add_kept(&self, screen: &mut Screen) {
        let holds = self.holds_with(ObjectStatus::Kept);
        if !holds.is_empty() {
            screen.heading("Kept on purpose", None);
            let most = MOST_KEPT.min(screen.most_items);
            screen.list(&holds, most, |screen, hold| screen.paragraph("- ", &hold.headline()));
        }
    }

    fn add_work(&self, screen: &mut Screen, concern: Concern, heading: &str, colour: Color) {
        // Each Pod of a Deployment has a Workload, and one command moves them all.
        let mut commands = BTreeSet::new();
        let work = self.workloads.iter().filter(|work| work.concern == concern);
        let work = work.filter(|work| {
            concern != Concern::NeverEnds || work.command.iter().all(|own| commands.insert(own))
        });
        let work = one_of_each_first(work, |work| (work.remedy.clone(), work.result));
        if work.is_empty() {
            return;
        }
        let in_preview = if self.outcome == Outcome::DryRun { "After a real run: " } else { "" };
        screen.heading(&format!("{in_preview}{heading} ({})", work.len()), Some(colour));
        let is_by_hand = matches!(concern, Concern::Stalled | Concern::NeverEnds);
        let most = if is_by_hand { MOST_TO_MOVE_BY_HAND } else { MOST_WORKLOADS };
        let shown = &work[..work.len().min(most).min(screen.most_items)];
        let mut remedies: Vec<_> = shown.iter().filter_map(|work| work.remedy.as_deref()).collect();
        remedies.sort_unstable();
        remedies.dedup();
        // Where they differ from one Workload to the next, each stands under its own.
        let are_own = (is_by_hand || concern == Concern::Waiting) && remedies.len() > 1;
        remedies.iter().filter(|_| !are_own).for_each(|remedy| screen.paragraph("", remedy));
        screen.list(&work, shown.len(), |screen, work| {
            screen.paragraph("- ", &work.headline());
            work.remedy
                .iter()
                .filter(|_| are_own)
                .for_each(|remedy| screen.paragraph("  ", remedy));
            work.command.iter().for_each(|command| screen.line(format!("    {command}")));
        });
    }

    fn holds_with(&self, result: ObjectStatus) -> Vec<&HoldEntry> {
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
