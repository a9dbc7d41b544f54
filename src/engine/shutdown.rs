//! The end of every run, whatever its outcome: what was stopped and stays is given back.

use super::{Context, Ending, Engine, Halt, Signals, node_labels};
use crate::budget::Stage;

impl Engine<'_> {
    /// The ending may change: a signal can still come, and a stop that remains is no success.
    pub(super) async fn shut_down(&mut self, signals: &mut Signals, ending: Ending) -> Ending {
        let (context @ Context { settings, plan, budget, .. }, gate) = (self.context, self.gate);
        budget.enter(Stage::Shutdown);
        self.attempts = Default::default();
        // Under an old worker, or one that never came up, the labels are not stale yet.
        let is_upgraded = matches!(ending, Ending::Verified { .. } | Ending::Previewed);
        let stale_labels = plan.stale_node_labels.as_ref().filter(|_| is_upgraded);

        let undoing = async {
            if settings.dry_run { Vec::new() } else { self.extension.shut_down(self).await }
        };
        let checking_nodes = async { node_labels::warning(context, gate, stale_labels?).await };
        let both = async { tokio::join!(undoing, checking_nodes) };
        let (finished, signal) = signals.hurry_if_signalled(budget, both).await;
        let cut_off = || (vec!["the time ran out during the shutdown".to_owned()], None);
        let (problems, node_warning) = finished.unwrap_or_else(cut_off);

        let next_run = |problem| format!("{problem}; the next run gives back what is stopped");
        problems.iter().map(next_run).chain(node_warning).for_each(|warning| self.warn(warning));
        let fails = || settings.fail_on_residue && !self.next_decisions().is_clean();
        match (signal, problems.into_iter().next()) {
            (Some(signal), _) => Ending::Interrupted(signal),
            (None, Some(problem)) if ending.exit_code(fails()) == 0 => {
                Ending::Halted(Halt::NotUndone(problem))
            }
            _ => ending,
        }
    }
}
