//! The report on one screen. What it leaves out is in the log above it.

use std::collections::BTreeSet;

use console::Color;

use super::{
    Counts, HoldEntry, ObjectStatus, Outcome, Report, Section, Work, one_of_each_first,
    screen::Screen,
};
use crate::{
    model::NO_BACKUP_OF_DATA,
    output::{text, text::shell_word},
};

/// A screen of 50 lines, less one for the prompt.
const MOST_LINES: usize = 49;
const MOST_HOLDS: usize = 3;
const MOST_KEPT: usize = 2;
const MOST_WARNINGS: usize = 5;
/// A hold that names every obstacle of a pool can fill many screens.
const MOST_HEADLINE_BYTES: usize = 900;

impl<W: Work> Report<W> {
    pub fn summary(&self, colour: bool) -> String {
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
        let is_dry_run = self.outcome == Outcome::DryRun;
        self.work.draw(&mut screen, Section::AffectedWork, is_dry_run);
        self.add_residue(&mut screen);
        self.work.draw(&mut screen, Section::WorkInWhatStays, is_dry_run);
        self.add_kept(&mut screen);
        self.work.draw(
            &mut screen,
            Section::Pools { is_space_short: !self.holds.is_empty() },
            is_dry_run,
        );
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

    fn holds_with(&self, result: ObjectStatus) -> Vec<&HoldEntry> {
        one_of_each_first(self.holds.iter().filter(|hold| hold.result == result), |hold| hold.cause)
    }
}
