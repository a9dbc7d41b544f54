//! Pools and people's work in the summary, the verdict and the log.

use std::collections::BTreeSet;

use console::Color;

use super::{Concern, WorkEntry, WorkReport, WorkResult};
use crate::{
    output::text,
    report::{Screen, Section, Work, one_of_each_first},
};

const MOST_POOLS: usize = 6;
/// Used when something stays or work is affected, to leave room for that.
const FEWER_POOLS: usize = 3;
const MOST_WORKLOADS: usize = 3;
/// Each of these has a command of its own to run.
const MOST_TO_MOVE_BY_HAND: usize = 10;

impl Work for WorkReport {
    fn is_stuck(&self) -> bool {
        self.workloads.iter().any(WorkEntry::is_stuck)
    }

    fn calls_for_follow_up(&self) -> bool {
        !self.pools.is_empty() || self.is_left_to_follow
    }

    fn is_settled(&self) -> bool {
        !self.is_left_to_follow
            && self.workloads.iter().all(|work| work.concern >= Concern::Waiting)
    }

    fn tally(&self, is_dry_run: bool) -> Vec<String> {
        let count = |wanted: &dyn Fn(&WorkEntry) -> bool| {
            self.workloads.iter().filter(|work| wanted(work)).count()
        };
        let with = |concern| count(&|work| work.concern == concern);
        let evicted =
            count(&|work| matches!(work.result, WorkResult::Evicted | WorkResult::WouldEvict));
        let would_be = if is_dry_run { "would be " } else { "" };
        let tally = [
            (evicted, "Workload", "evicted"),
            (with(Concern::Deleted), "Workload", "deleted permanently"),
            (with(Concern::Stranded), "Workload", "stranded"),
            (with(Concern::Stalled), "Workload", "stalled"),
            (with(Concern::Finishing) + with(Concern::NeverEnds), "Workload", "left running"),
            (with(Concern::Moved), "Workload", "moved"),
            (with(Concern::Waiting), "Workload", "waiting"),
            (self.forwarders.len(), "LocalQueue", "forwarded"),
        ];
        let tally = tally.into_iter().filter(|(count, ..)| *count > 0);
        tally
            .map(|(count, noun, words)| format!("{} {would_be}{words}", text::count(count, noun)))
            .collect()
    }

    fn states(&self) -> impl Iterator<Item = String> {
        self.workloads.iter().map(|work| text::word(work.state))
    }

    fn draw(&self, screen: &mut Screen, section: Section, is_dry_run: bool) {
        let sections = match section {
            Section::Pools { is_space_short } => return self.add_pools(screen, is_space_short),
            Section::WorkInWhatStays => {
                &[(Concern::Holding, "Work in what stays", Color::Yellow)][..]
            }
            Section::AffectedWork => &[
                (Concern::Deleted, "Deleted permanently", Color::Red),
                (Concern::Stranded, "Stranded: its LocalQueue is gone", Color::Red),
                (Concern::Stalled, "Stalled: it has a Pod that cannot start", Color::Red),
                (Concern::NeverEnds, "Runs in its old queue until it is moved", Color::Yellow),
                (Concern::Finishing, "Finishes in its old queue", Color::Green),
                (Concern::Moved, "Moved", Color::Green),
                (Concern::Waiting, "Waiting for its new queue", Color::Yellow),
                (Concern::Restarted, "Back in its old queue", Color::Yellow),
            ],
        };
        let in_preview = if is_dry_run { "After a real run: " } else { "" };
        for &(concern, heading, colour) in sections {
            self.add_work(screen, concern, &format!("{in_preview}{heading}"), colour);
        }
    }

    fn log(&self) {
        for pool in &self.pools {
            pool.succession().inspect(|words| tracing::info!("pool {}: {words}", pool.name));
        }
        for work in &self.workloads {
            let line = format!(
                "{}, from {}.{}",
                work.headline(),
                work.cluster_queue,
                text::then_command(&work.command)
            );
            match work.concern {
                Concern::Deleted | Concern::Stranded | Concern::Stalled | Concern::Holding => {
                    tracing::warn!("{line}")
                }
                _ => tracing::info!("{line}"),
            }
        }
    }
}

impl WorkReport {
    fn add_pools(&self, screen: &mut Screen, is_space_short: bool) {
        if self.pools.is_empty() {
            return;
        }
        let most =
            if !is_space_short && self.workloads.is_empty() { MOST_POOLS } else { FEWER_POOLS };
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
        screen.heading(&format!("{heading} ({})", work.len()), Some(colour));
        let is_by_hand = matches!(concern, Concern::Stalled | Concern::NeverEnds);
        let most = if is_by_hand { MOST_TO_MOVE_BY_HAND } else { MOST_WORKLOADS };
        let shown = &work[..work.len().min(most).min(screen.most_items)];
        let mut remedies: Vec<_> = shown.iter().filter_map(|work| work.remedy.as_deref()).collect();
        remedies.sort_unstable();
        remedies.dedup();
        // If the remedies differ between Workloads, each is printed under its Workload.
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
}
