//! The run in one line.

use super::{Counts, Outcome, Report, Work, entries::ObjectStatus};
use crate::{engine::Ending, output::text};

impl<W: Work> Report<W> {
    pub(super) fn verdict(&self, ending: &Ending) -> String {
        let tally = self.tally();
        let after_tally = |cause: String| {
            if self.objects.is_empty() { cause } else { format!("{cause} ({tally})") }
        };
        let before_work = |cause: String| {
            [vec![cause], self.work.tally(self.outcome == Outcome::DryRun)].concat().join(", ")
        };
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

    /// No orphan is left, but someone's work cannot continue.
    pub(super) fn needs_attention(&self) -> bool {
        self.outcome == Outcome::Clean && self.work.is_stuck()
    }

    /// Whether a follow-up has anything to do after this run, now or when old names are used.
    pub(super) fn calls_for_follow_up(&self) -> bool {
        matches!(self.outcome, Outcome::Clean | Outcome::Residue)
            && (self.work.calls_for_follow_up() || self.needs_attention())
    }

    /// Whether the same run could succeed later. A run with a bad setting or plan could not.
    pub fn calls_for_retry(&self) -> bool {
        matches!(self.outcome, Outcome::Residue | Outcome::Failed | Outcome::Interrupted)
    }

    fn has_nothing_to_follow(&self) -> bool {
        self.is_follow_up
            && self.outcome == Outcome::Clean
            && self.work.is_settled()
            && !self.holds.iter().any(|hold| hold.is_finishing)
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
        parts.extend(self.work.tally(self.outcome == Outcome::DryRun));
        parts.join(", ")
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
