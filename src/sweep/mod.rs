//! The run from start to end, as "One run" in docs/safety.md describes it.

mod node_labels;
mod preview;
mod result;
mod warnings;

use std::{collections::HashSet, ops::RangeInclusive, time::Duration};

use tokio::time::Instant;

use crate::{
    budget::Stage,
    cluster::Cause,
    engine::{
        Context, Ending, Engine, GateStatus, Halt, PhasePatch, PhaseRemoval, Saver, Signals,
        WorkerGate, permissions,
    },
    kueue::{self, Drainer, Forwarding, HoldBack, WorkReport},
    model::StayReason,
    pools::Pods,
    report::Report,
    select::Decisions,
    text,
};

const MOST_PASSES: usize = 3;
/// How often the worker is checked for a rollback, besides before each round of writes.
const WATCH_EVERY: Duration = Duration::from_millis(250);

struct Sweep<'a> {
    engine: Engine<'a>,
    saver: Saver<'a>,
    /// The phases that have sent a patch.
    patched_phases: HashSet<usize>,
    phase_times: Vec<Duration>,
    /// In a dry run, the size that the backup would have.
    previewed_backup: u64,

    hold_back: HoldBack,
    drainer: Drainer,
    forwarding: Forwarding,
    pods: Pods,
}

pub async fn run(context: Context<'_>, signals: &mut Signals) -> Report {
    let Context { plan, budget, cluster, .. } = context;
    let gate = plan.gate.as_ref().map(|gate| WorkerGate::new(cluster, gate));
    let mut sweep = Sweep {
        engine: Engine::new(context, gate.as_ref()),
        saver: Saver::new(context),
        patched_phases: HashSet::new(),
        phase_times: vec![Duration::ZERO; plan.phases.len()],
        previewed_backup: 0,
        hold_back: HoldBack::default(),
        drainer: Drainer::default(),
        forwarding: Forwarding::default(),
        pods: Pods::default(),
    };
    let steps = async {
        match sweep.steps().await {
            Err(Halt::Request(error)) if error.cause == Cause::Denied => {
                Err(permissions::explain_denial(context, error).await)
            }
            result => result,
        }
    };
    let ending = signals.unless_signalled(budget, steps).await.unwrap_or_else(|ending| ending);
    let ending = sweep.shut_down(signals, ending).await;
    result::of(&sweep, &ending)
}

impl Sweep<'_> {
    async fn steps(&mut self) -> Result<Ending, Halt> {
        let Context { settings, budget, .. } = self.engine.context;
        self.engine.survey().await?;
        let has_forwarders_to_make = self.forwarding.start(&mut self.engine).await?;
        let mut is_past_the_gate = false;
        let ending = if settings.dry_run {
            self.hold_back.before_pass(&mut self.engine, &mut self.pods).await?;
            self.previewed_backup =
                preview::foresee(&mut self.engine, &self.saver, &self.drainer).await;
            Ending::Previewed
        } else if self.engine.decisions().is_clean() && !has_forwarders_to_make {
            Ending::Verified { leftover: StayReason::NextPass }
        } else if let Some(gate) = self.engine.gate
            && let GateStatus::OldWorker(why) = gate.wait(&mut self.engine).await?
        {
            Ending::NotUpgraded(why)
        } else {
            is_past_the_gate = true;
            Ending::Verified { leftover: self.passes().await? }
        };
        budget.enter(Stage::FinalRead);
        self.finish_work(is_past_the_gate).await?;
        Ok(ending)
    }

    /// Each pass is verified by a new read. Returns why anything that could go is still there.
    async fn passes(&mut self) -> Result<StayReason, Halt> {
        let budget = self.engine.context.budget;
        self.engine.survey().await?;
        let mut passes = 0;
        // A phase's first patch ends its pass early, so each such phase gets one more pass.
        while passes < MOST_PASSES + self.patched_phases.len() {
            let has_released_pools =
                self.hold_back.before_pass(&mut self.engine, &mut self.pods).await?;
            passes += usize::from(!has_released_pools);
            let decisions = self.engine.decisions();
            if !decisions.has_writes() {
                break;
            }
            let had_time = self.pass_while_the_worker_is_unchanged(decisions).await?;
            let worker = self.engine.check_worker();
            budget.enter(Stage::FinalRead);
            tokio::try_join!(self.engine.survey(), worker)?;
            budget.enter(Stage::Work);
            if !had_time || budget.left().is_zero() {
                return Ok(StayReason::NoTime);
            }
        }
        Ok(StayReason::NextPass)
    }

    /// Returns false if the time ran out. The final read should still be tried then.
    async fn pass_while_the_worker_is_unchanged(
        &mut self,
        decisions: Decisions,
    ) -> Result<bool, Halt> {
        let interval = WATCH_EVERY.max(self.engine.context.settings.request_interval * 10);
        let result = match self.engine.gate {
            Some(gate) => tokio::select! {
                result = self.pass(decisions) => result,
                halt = gate.watch(interval) => Err(halt),
            },
            None => self.pass(decisions).await,
        };
        self.engine.end_pass();
        match result {
            Err(Halt::Request(error)) if error.is_transient() => {
                if error.cause != Cause::OutOfTime {
                    self.engine.warn(error.to_string());
                }
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }

    async fn pass(&mut self, decisions: Decisions) -> Result<(), Halt> {
        let Context { plan, catalog, .. } = self.engine.context;
        self.prepare(decisions).await?;
        let pool_phases = kueue::pool_phases(catalog);
        for (index, phase) in plan.phases.iter().enumerate() {
            if let Some(phases) = pool_phases.clone().filter(|phases| *phases.start() == index) {
                self.remove_pools(phases).await?;
            }
            self.remove(index).await?;
            // A patch can change what the later phases select, so the first one ends the pass.
            if phase.patch.is_some()
                && self.patch(index).await?
                && self.patched_phases.insert(index)
            {
                break;
            }
        }
        Ok(())
    }

    /// Checks the limit and the permissions, and saves the backup.
    async fn prepare(&mut self, decisions: Decisions) -> Result<(), Halt> {
        let Self { engine, saver, .. } = self;
        engine.check_limit(&decisions)?;
        tracing::info!("{} to remove", text::count(decisions.to_remove().count(), "orphan"));
        warnings::of_guards_left_off(engine, &decisions);
        permissions::check(engine, saver, &decisions).await?;
        engine.begin_pass(&decisions);
        let unsaved = saver.unsaved(&decisions);
        drop(decisions);
        saver.save(engine, &unsaved).await
    }

    /// Stops, drains, removes and forwards the pools, wave by wave.
    async fn remove_pools(&mut self, phases: RangeInclusive<usize>) -> Result<(), Halt> {
        kueue::await_stuck_local_queues(&mut self.engine).await?;
        while let Some(wave) = self.drainer.next_wave(&mut self.engine) {
            let Self { engine, drainer, forwarding, pods, phase_times, .. } = self;
            timed(&mut phase_times[*phases.end()], drainer.clear(engine, &wave, forwarding, pods))
                .await?;
            for phase in phases.clone() {
                self.remove(phase).await?;
                self.forwarding.make_forwarders(&mut self.engine).await?;
            }
        }
        Ok(())
    }

    async fn remove(&mut self, phase: usize) -> Result<(), Halt> {
        let Self { engine, saver, phase_times, .. } = self;
        timed(&mut phase_times[phase], PhaseRemoval { engine, saver, phase }.run()).await
    }

    /// Returns whether it has patched anything.
    async fn patch(&mut self, phase: usize) -> Result<bool, Halt> {
        let Self { engine, saver, phase_times, .. } = self;
        timed(&mut phase_times[phase], PhasePatch { engine, saver, phase }.run()).await
    }

    /// Makes the forwarders that are still missing, and reads what became of people's work.
    async fn finish_work(&mut self, is_past_the_gate: bool) -> Result<(), Halt> {
        let has_evicted = self.drainer.has_evicted();
        let forwarded =
            self.forwarding.finish(&mut self.engine, is_past_the_gate, has_evicted).await;
        let affected = self.work_report().affected_by_pod_deletion();
        kueue::try_to_read_pods(self.engine.context, &mut self.pods, affected.iter().collect())
            .await;
        if let Some(warning) = node_labels::flavors_without_nodes(&self.engine).await {
            self.engine.warn(warning);
        }
        forwarded
    }

    /// Resumes what was stopped and stays, however the run has ended. The ending may change:
    /// a signal can still come, and a stop that remains is no success.
    async fn shut_down(&mut self, signals: &mut Signals, ending: Ending) -> Ending {
        let (gate, Self { engine, drainer, .. }) = (self.engine.gate, self);
        let context @ Context { settings, plan, budget, .. } = engine.context;
        budget.enter(Stage::Shutdown);
        engine.forget_failed_writes();
        // Under an old worker, or one that never came up, the labels are not stale yet.
        let is_upgraded = matches!(ending, Ending::Verified { .. } | Ending::Previewed);
        let stale_labels = plan.stale_node_labels.as_ref().filter(|_| is_upgraded);

        let resuming = kueue::resume_everything(engine, drainer.has_deactivated);
        let checking_nodes = async { node_labels::stale(context, gate, stale_labels?).await };
        let both = async { tokio::join!(resuming, checking_nodes) };
        let (finished, signal) = signals.hurry_if_signalled(budget, both).await;
        let cut_off = || (vec!["the time ran out during the shutdown".to_owned()], None);
        let (problems, node_warning) = finished.unwrap_or_else(cut_off);

        let next_run = |problem| format!("{problem}; the next run gives back what is stopped");
        problems.iter().map(next_run).chain(node_warning).for_each(|warning| engine.warn(warning));
        let fails = || settings.fail_on_residue && !engine.next_decisions().is_clean();
        match (signal, problems.into_iter().next()) {
            (Some(signal), _) => Ending::Interrupted(signal),
            (None, Some(problem)) if ending.exit_code(fails()) == 0 => {
                Ending::Halted(Halt::NotUndone(problem))
            }
            _ => ending,
        }
    }

    fn work_report(&self) -> WorkReport<'_> {
        let Self { engine, drainer, forwarding, pods, .. } = self;
        WorkReport { engine, drainer, forwarding, pods }
    }
}

/// Adds the time that `step` takes to `total`.
async fn timed<T>(total: &mut Duration, step: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let result = step.await;
    *total += started.elapsed();
    result
}
