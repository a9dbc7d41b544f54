//! The end of a run: the last look at people's work, and giving back what was stopped.

use std::time::Duration;

use tokio::time::Instant;

use super::{Sweep, node_labels};
use crate::{
    budget::Stage,
    config::Settings,
    engine::{Context, Ending, Halt, Signals},
    kueue::{self, Leavings, QUEUES_AND_WORK, WorkReport},
    terminal::Waiting,
};

/// How long the final read waits for Kueue's answer about work that has just been forwarded.
const TIME_FOR_KUEUE: Duration = Duration::from_secs(2);

impl Sweep<'_> {
    /// Makes the forwarders that are still missing, and reads what became of people's work.
    pub(super) async fn finish_work(
        &mut self,
        ending: &Ending,
        is_past_the_gate: bool,
    ) -> Result<(), Halt> {
        let settings = self.engine.context.settings;
        if is_past_the_gate {
            self.forwarding.catch_up(&mut self.engine).await?;
        }
        let is_watching =
            self.drainer.has_evicted() || self.forwarding.has_work_to_watch(self.engine.queues());
        self.read_work(is_watching && !settings.dry_run).await?;
        self.handover.keep_finishing(&mut self.engine);
        if !matches!(ending, Ending::NotUpgraded(_)) {
            self.handover.review(&mut self.engine, &mut self.pods).await?;
        }
        let forwarded = if is_past_the_gate {
            self.forwarding.check_none_missing(&self.engine)
        } else {
            Ok(())
        };
        if is_watching && may_write(settings, ending) {
            self.forwarding.prune(&mut self.engine).await;
        }
        if let Some(warning) = node_labels::flavors_without_nodes(&self.engine).await {
            self.engine.warn(warning);
        }
        if matches!(ending, Ending::Verified { .. })
            && let Some(warning) =
                kueue::tell_owners(&self.engine, &self.work_report().stuck_work(ending)).await
        {
            self.engine.warn(warning);
        }
        forwarded
    }

    /// Reads the Pods that the report needs and, `with_queues`, the queues and their work again.
    async fn read_work(&mut self, with_queues: bool) -> Result<(), Halt> {
        let context @ Context { budget, catalog, .. } = self.engine.context;
        let has_sent_work = !self.forwarding.made.is_empty() || !self.handover.sent.is_empty();
        let until = budget.end_of_wait(TIME_FOR_KUEUE.min(budget.left() / 4));
        let mut waiting = Waiting::new();
        loop {
            if with_queues {
                self.engine.read(&catalog.kueue_scopes(&QUEUES_AND_WORK)).await?;
            }
            let affected = self.work_report().affected_by_pod_deletion();
            kueue::try_to_read_pods(context, &mut self.pods, affected.iter().collect()).await;
            if !has_sent_work || Instant::now() >= until || !self.work_report().awaits_kueue() {
                return Ok(());
            }
            self.engine.pause(&mut waiting, "Kueue to look at the forwarded work", until).await;
        }
    }

    /// Resumes what was stopped and stays, however the run has ended. The ending may change:
    /// a signal can still come, and a stop that remains is no success.
    pub(super) async fn shut_down(&mut self, signals: &mut Signals, ending: Ending) -> Ending {
        let (gate, Self { engine, saver, drainer, forwarding, handover, .. }) =
            (self.engine.gate, self);
        let context @ Context { settings, plan, budget, .. } = engine.context;
        budget.enter(Stage::Shutdown);
        engine.forget_failed_writes();
        // Under an old worker, or one that never came up, the labels are not stale yet.
        let is_upgraded = matches!(ending, Ending::Verified { .. } | Ending::Previewed);
        let stale_labels = plan.stale_node_labels.as_ref().filter(|_| is_upgraded);

        let leavings = Leavings {
            deactivated_workloads: drainer.has_deactivated || !handover.sent.is_empty(),
            placeholders: forwarding.has_made_placeholders,
        };
        let resuming = async {
            let problems = match may_write(settings, &ending) {
                true => kueue::resume_everything(engine, leavings).await,
                false => Vec::new(),
            };
            (problems, saver.seal(engine).await)
        };
        let checking_nodes = async { node_labels::stale(context, gate, stale_labels?).await };
        let both = async { tokio::join!(resuming, checking_nodes) };
        let (finished, signal) = signals.hurry_if_signalled(budget, both).await;
        let cut_off = || ((vec!["the time ran out during the shutdown".to_owned()], None), None);
        let ((problems, seal_warning), node_warning) = finished.unwrap_or_else(cut_off);

        let next_run = |problem| format!("{problem}; the next run gives back what is stopped");
        problems
            .iter()
            .map(next_run)
            .chain(seal_warning)
            .chain(node_warning)
            .for_each(|warning| engine.warn(warning));
        let fails = || settings.fail_on_residue && !engine.next_decisions().is_clean();
        match (signal, problems.into_iter().next()) {
            (Some(signal), _) => Ending::Interrupted(signal),
            (None, Some(problem)) if ending.exit_code(fails()) == 0 => {
                Ending::Halted(Halt::NotUndone(problem))
            }
            _ => ending,
        }
    }

    pub(super) fn work_report(&self) -> WorkReport<'_> {
        let Self { engine, drainer, forwarding, handover, pods, .. } = self;
        WorkReport { engine, drainer, forwarding, handover, pods }
    }
}

/// At a closed gate, an ordinary run still undoes what a killed one has left. A follow-up does not.
fn may_write(settings: &Settings, ending: &Ending) -> bool {
    !(settings.dry_run || (settings.follow_up && matches!(ending, Ending::NotUpgraded(_))))
}
