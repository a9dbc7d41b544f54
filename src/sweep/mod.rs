//! The run from start to end, as "One run" in docs/safety.md describes it.

mod finish;
mod follow_up;
mod forecast;
mod node_labels;
mod preview;
mod result;
mod schedule;
mod warnings;

use std::{ops::RangeInclusive, time::Duration};

use tokio::time::Instant;

use self::{
    forecast::Forecast,
    schedule::{Schedule, Step},
};
use crate::{
    budget::Stage,
    cluster::Cause,
    engine::{
        Context, Ending, Engine, GateStatus, Halt, PhasePatch, PhaseRemoval, Saver, Signals,
        WorkerGate, await_none, keep_crds, permissions,
    },
    kueue::{self, Drainer, Forwarding, Handover, HoldBack},
    model::StayReason,
    pools::Pods,
    report::Report,
    select::{Decisions, Writes},
    text,
};

/// How often the worker is checked for a rollback, besides before each round of writes.
const WATCH_EVERY: Duration = Duration::from_millis(250);

struct Sweep<'a> {
    engine: Engine<'a>,
    saver: Saver<'a>,
    schedule: Schedule,
    phase_times: Vec<Duration>,
    /// In a dry run, the size that the backup would have.
    previewed_backup: u64,
    /// In a dry run, how the real one would end.
    forecast: Option<Forecast>,

    hold_back: HoldBack,
    drainer: Drainer,
    forwarding: Forwarding,
    handover: Handover,
    pods: Pods,
}

pub async fn run(context: Context<'_>, signals: &mut Signals) -> Report {
    let Context { plan, budget, cluster, .. } = context;
    let gate = plan.gate.as_ref().map(|gate| WorkerGate::new(cluster, gate));
    let mut sweep = Sweep {
        engine: Engine::new(context, gate.as_ref()),
        saver: Saver::new(context),
        schedule: Schedule::new(context),
        phase_times: vec![Duration::ZERO; plan.phases.len()],
        previewed_backup: 0,
        forecast: None,
        hold_back: HoldBack::default(),
        drainer: Drainer::default(),
        forwarding: Forwarding::default(),
        handover: Handover::default(),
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
        let Context { settings, plan, budget, cluster, .. } = self.engine.context;
        plan.check_in(settings, cluster.own_namespace()).map_err(Halt::Invalid)?;
        keep_crds(&mut self.engine).await?;
        self.engine.survey().await?;
        let has_forwarders_to_make = self.forwarding.start(&mut self.engine).await?;
        let mut is_past_the_gate = false;
        let ending = if settings.dry_run {
            self.preview().await?;
            Ending::Previewed
        } else if !settings.follow_up && !has_forwarders_to_make && self.is_done().await? {
            Ending::Verified { leftover: StayReason::NextPass }
        } else if let GateStatus::OldWorker(why) | GateStatus::Shut(why) = self.gate().await? {
            Ending::NotUpgraded(why)
        } else {
            is_past_the_gate = true;
            let leftover =
                if settings.follow_up { self.follow_up().await? } else { self.passes().await? };
            self.handover.note_finishing(&self.engine);
            if leftover != StayReason::NoTime && !budget.left().is_zero() {
                self.forwarding.make_forwarders(&mut self.engine).await?;
                self.handover.loans.settle(&mut self.engine).await?;
                self.handover.send_stalled(&mut self.engine, &mut self.pods).await?;
            }
            Ending::Verified { leftover }
        };
        budget.enter(Stage::FinalRead);
        self.finish_work(&ending, is_past_the_gate).await?;
        Ok(ending)
    }

    async fn preview(&mut self) -> Result<(), Halt> {
        if self.engine.context.settings.previews_removal() {
            preview::look_at_gate(&mut self.engine).await;
            self.hold_back.before_pass(&mut self.engine, &mut self.pods).await?;
            self.forecast = Forecast::with_work(&self.engine, &mut self.pods).await?;

            let Self { engine, saver, drainer, forecast, .. } = self;
            self.previewed_backup =
                preview::foresee(engine, saver, drainer, forecast.as_ref()).await;
            preview::hand_over(&mut self.engine);
        }
        if self.has_old_work() {
            self.handover.loans.are_due(&mut self.engine).await?;
        }
        Ok(())
    }

    fn has_old_work(&self) -> bool {
        let pools = self.engine.queues().pools();
        pools.iter().any(|pool| pool.is_handed_over && pool.reservations().next().is_some())
    }

    /// Whether nothing is left but what is kept, and old work needs nothing.
    async fn is_done(&mut self) -> Result<bool, Halt> {
        if !self.engine.decisions().is_clean() {
            return Ok(false);
        }
        self.handover.note_finishing(&self.engine);
        let may_have_loans =
            self.has_old_work() || self.forwarding.has_work_to_watch(self.engine.queues());
        if may_have_loans && self.handover.loans.are_due(&mut self.engine).await? {
            return Ok(false);
        }
        self.handover.review(&mut self.engine, &mut self.pods).await?;
        Ok(self.handover.due.is_empty())
    }

    /// A follow-up does not wait, since the next one comes soon.
    async fn gate(&mut self) -> Result<GateStatus, Halt> {
        match self.engine.gate {
            Some(gate) if self.engine.context.settings.follow_up => {
                gate.look(&mut self.engine).await
            }
            Some(gate) => gate.wait(&mut self.engine).await,
            None => Ok(GateStatus::Open),
        }
    }

    /// In place of the passes. Returns why anything that could go is still there.
    async fn follow_up(&mut self) -> Result<StayReason, Halt> {
        follow_up::strip_stuck_finalizers(&mut self.engine, &mut self.saver).await?;
        Ok(StayReason::NotStarted)
    }

    /// Each pass is verified by a new read. Returns why anything that could go is still there.
    async fn passes(&mut self) -> Result<StayReason, Halt> {
        let budget = self.engine.context.budget;
        self.engine.survey().await?;
        // This comes first, since the wait for a successor can be long.
        if self.has_old_work() {
            self.handover.loans.settle(&mut self.engine).await?;
        }
        while self.schedule.has_a_pass_left() {
            let has_released_pools =
                self.hold_back.before_pass(&mut self.engine, &mut self.pods).await?;
            let goes_on = self.schedule.begin_pass(has_released_pools);
            let decisions = self.engine.decisions();
            if !decisions.has_writes() && !goes_on && !self.engine.has_a_wait_ahead() {
                break;
            }
            let had_time = self.pass_while_the_worker_is_unchanged(decisions, goes_on).await?;
            if had_time && self.schedule.is_cut_short {
                continue;
            }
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
        goes_on: bool,
    ) -> Result<bool, Halt> {
        let interval = WATCH_EVERY.max(self.engine.context.settings.request_interval * 10);
        let result = match self.engine.gate {
            Some(gate) => tokio::select! {
                result = self.pass(decisions, goes_on) => result,
                halt = gate.watch(interval) => Err(halt),
            },
            None => self.pass(decisions, goes_on).await,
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

    /// With `goes_on`, the pass before was cut short, and this one goes on with its work.
    async fn pass(&mut self, decisions: Decisions, goes_on: bool) -> Result<(), Halt> {
        self.prepare(decisions, goes_on).await?;
        while let Some(step) = self.schedule.next_step() {
            match step {
                Step::RemovePools(phases) => self.remove_pools(phases).await?,
                Step::Remove(phase) => self.remove(phase).await?,
                Step::Patch(phase) => self.patch(phase).await?,
                Step::Expect(phase) => self.expect(phase).await?,
            }
        }
        Ok(())
    }

    /// Checks the limits and the permissions for all that the run is going to write, unless the
    /// pass before has. Then saves the backup.
    async fn prepare(&mut self, decisions: Decisions, goes_on: bool) -> Result<(), Halt> {
        let Self { engine, saver, .. } = self;
        engine.check_limit(decisions.to_remove())?;
        let writes = if goes_on {
            Writes::default()
        } else if let Some(forecast) = Forecast::of(engine) {
            let writes = forecast.writes(engine);
            engine.check_limit(&writes.deletes)?;
            saver.foresee_size(engine, &decisions, &writes)?;
            writes
        } else {
            decisions.writes()
        };
        for (objects, noun, verb) in
            [(&writes.deletes, "orphan", "remove"), (&writes.patches, "object", "patch")]
        {
            if !objects.is_empty() {
                tracing::info!("{} to {verb}", text::count(objects.len(), noun));
            }
        }

        permissions::check(engine, saver, &decisions, &writes).await?;
        engine.begin_pass(&decisions);
        let unsaved = saver.unsaved(&decisions);
        drop((decisions, writes));
        saver.save(engine, &unsaved).await
    }

    /// Stops, drains, removes and forwards the pools, wave by wave. The drain comes before any
    /// delete, since Kueue evicts only through LocalQueues that exist.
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

    async fn patch(&mut self, phase: usize) -> Result<(), Halt> {
        let Self { engine, saver, schedule, phase_times, .. } = self;
        if timed(&mut phase_times[phase], PhasePatch::new(engine, saver, phase).run()).await? {
            schedule.note_changes(phase, &engine.pass, &engine.next_decisions());
        }
        Ok(())
    }

    async fn expect(&mut self, phase: usize) -> Result<(), Halt> {
        let Self { engine, schedule, phase_times, .. } = self;
        timed(&mut phase_times[phase], await_none(engine, phase)).await?;
        schedule.note_changes(phase, &engine.pass, &engine.next_decisions());
        Ok(())
    }
}

/// Adds the time that `step` takes to `total`.
async fn timed<T>(total: &mut Duration, step: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let result = step.await;
    *total += started.elapsed();
    result
}
