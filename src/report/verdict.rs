//! The run in one line.

use super::{Counts, Outcome, Report, entries::ObjectStatus, remedies};
use crate::{
    engine::Ending,
    model::{Concern, WorkEntry, WorkResult},
    text,
};

impl Report {
    pub(super) fn verdict(&self, ending: &Ending) -> String {
        let tally = self.tally();
        let after_tally = |cause: String| {
            if self.objects.is_empty() { cause } else { format!("{cause} ({tally})") }
        };
        let before_work = |cause: String| [vec![cause], self.work_tally()].concat().join(", ");
        let detail = match ending {
            Ending::Halted(halt) => after_tally(halt.to_string()),
            Ending::Interrupted(signal) => after_tally(format!("by signal {signal}")),
            Ending::NotUpgraded(why) => before_work(format!("{why}; nothing was removed")),
            _ if self.objects.is_empty() => before_work("no orphans found".to_owned()),
            Ending::Previewed => format!("{tally}; nothing was changed"),
            Ending::Verified { .. } => {
                match self.first_residue().filter(|_| self.outcome == Outcome::Residue) {
                    Some(residue) => format!("{tally}; {residue}"),
                    None => tally,
                }
            }
        };
        let end = if self.has_nothing_to_follow() { "; nothing is left to follow" } else { "" };
        let start = if self.needs_attention() {
            "needs attention".to_owned()
        } else {
            text::word(self.outcome)
        };
        text::printable(&format!("{start}: {detail}{end}")).into_owned()
    }

    /// No orphan is left, but someone's work cannot go on.
    pub(super) fn needs_attention(&self) -> bool {
        self.outcome == Outcome::Clean && self.workloads.iter().any(WorkEntry::is_stuck)
    }

    /// Whether a follow-up has anything to do after this run, now or when old names are used.
    pub(super) fn calls_for_follow_up(&self) -> bool {
        matches!(self.outcome, Outcome::Clean | Outcome::Residue)
            && (!self.pools.is_empty() || self.is_left_to_follow || self.needs_attention())
    }

    /// Whether the same run could succeed later. One with a bad setting or plan could not.
    pub fn calls_for_retry(&self) -> bool {
        matches!(self.outcome, Outcome::Residue | Outcome::Failed | Outcome::Interrupted)
    }

    fn has_nothing_to_follow(&self) -> bool {
        self.is_follow_up
            && self.outcome == Outcome::Clean
            && !self.is_left_to_follow
            && self.holds.iter().all(|hold| hold.cause != remedies::FINISHING)
            && self.workloads.iter().all(|work| work.concern >= Concern::Waiting)
    }

    fn tally(&self) -> String {
        let Counts { deleted, would_delete, patched, would_patch, kept, residue } =
            Counts::of(&self.objects);
        let mut parts = vec![match self.outcome {
            Outcome::DryRun => format!("{would_delete} would be deleted"),
            _ => format!("{deleted} deleted"),
        }];
        for (count, words) in [
            (patched, "patched"),
            (would_patch, "would be patched"),
            (kept, "kept on purpose"),
            (residue, "residue"),
        ] {
            parts.extend((count > 0).then(|| format!("{count} {words}")));
        }
        parts.extend(self.work_tally());
        parts.join(", ")
    }

    fn work_tally(&self) -> Vec<String> {
        let count = |wanted: &dyn Fn(&WorkEntry) -> bool| {
            self.workloads.iter().filter(|work| wanted(work)).count()
        };
        let with = |concern| count(&|work| work.concern == concern);
        let evicted =
            count(&|work| matches!(work.result, WorkResult::Evicted | WorkResult::WouldEvict));
        let would_be = if self.outcome == Outcome::DryRun { "would be " } else { "" };
        let tally = [
            (evicted, "Workload", "evicted"),
            (with(Concern::Deleted), "Workload", "deleted for good"),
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

    fn first_residue(&self) -> Option<String> {
        let hold = self.holds.iter().find(|hold| hold.result == ObjectStatus::Residue)?;
        Some(match (&hold.example, &hold.holder) {
            (Some(example), Some(_)) => format!("{example} stays because {}", hold.reason),
            (Some(example), None) => format!("{example} stays: {}. {}", hold.reason, hold.remedy),
            (None, _) => hold.reason.to_string(),
        })
    }
}
