//! The run in one line.

use super::{Counts, Outcome, Report, entries::Fate};
use crate::{engine::Ending, model::WorkResult, text};

impl Report {
    pub(super) fn verdict(&self, ending: &Ending) -> String {
        let tally = self.tally();
        let after_tally = |cause: String| {
            if self.objects.is_empty() { cause } else { format!("{cause} ({tally})") }
        };
        let detail = match ending {
            Ending::Halted(halt) => after_tally(halt.to_string()),
            Ending::Interrupted(signal) => after_tally(format!("by signal {signal}")),
            Ending::NotUpgraded(why) => format!("{why}; nothing was removed"),
            _ if self.objects.is_empty() => "no orphans found".to_owned(),
            Ending::Previewed => format!("{tally}; nothing was changed"),
            Ending::Verified { .. } => {
                match self.first_residue().filter(|_| self.outcome == Outcome::Residue) {
                    Some(residue) => format!("{tally}; {residue}"),
                    None => tally,
                }
            }
        };
        text::printable(&format!("{}: {detail}", text::word(self.outcome))).into_owned()
    }

    fn tally(&self) -> String {
        let Counts { deleted, would_delete, kept, residue } = Counts::of(&self.objects);
        let with =
            |result| self.workloads.iter().filter(|workload| workload.result == result).count();
        let mut parts = vec![match self.outcome {
            Outcome::DryRun => format!("{would_delete} would be deleted"),
            _ => format!("{deleted} deleted"),
        }];
        for (count, words) in [(kept, "kept on purpose"), (residue, "residue")] {
            parts.extend((count > 0).then(|| format!("{count} {words}")));
        }
        for (count, words) in [
            (with(WorkResult::Evicted), "evicted"),
            (with(WorkResult::WouldEvict), "would be evicted"),
        ] {
            parts
                .extend((count > 0).then(|| format!("{} {words}", text::count(count, "Workload"))));
        }
        parts.join(", ")
    }

    fn first_residue(&self) -> Option<String> {
        let hold = self.holds.iter().find(|hold| hold.result == Fate::Residue)?;
        Some(match (&hold.example, &hold.holder) {
            (Some(example), Some(_)) => format!("{example} stays because {}", hold.reason),
            (Some(example), None) => format!("{example} stays: {}. {}", hold.reason, hold.remedy),
            (None, _) => hold.reason.to_string(),
        })
    }
}
