//! The main command, from start to end. "One run" in docs/safety.md describes the same steps.

mod forecast;
mod preview;
mod publish;
mod push;
mod result;
mod save;
mod schedule;
#[cfg(test)]
mod tests;
mod warnings;

use std::{ops::RangeInclusive, rc::Rc, time::Duration};

use tokio::time::Instant;

use self::{
    forecast::Forecast,
    schedule::{Schedule, Step},
};
pub use self::{publish::ReportFile, push::Metrics};
use crate::{
    cluster::{Budget, Catalog, Cause, Connection, ConnectionError, Stage},
    config::{Busy, Plan, Settings},
    decide::{Decisions, Writes},
    engine::{
        Context, Ending, GateStatus, Halt, PhasePatch, PhaseRemoval, Saver, Signals, Warnings,
        WorkerGate, await_none, keep_crds, permissions, strip_stuck_finalizers,
    },
    kueue::{self, Engine},
    model::StayReason,
    output::text,
    report,
};

/// How often the worker is checked for a rollback, besides before each round of writes.
const WATCH_EVERY: Duration = Duration::from_millis(250);

pub type Report = report::Report<kueue::WorkReport>;

struct Sweep<'a> {
    engine: Engine<'a>,
    saver: Saver<'a>,
    /// The steps that look after people's work.
    work: kueue::Steps,
    schedule: Schedule,
    phase_times: Vec<Duration>,
    /// In a dry run, the size that the backup would have.
    previewed_backup: u64,
    /// In a dry run, how the real run would end.
    forecast: Option<Forecast>,
}

/// Connects, sweeps, and saves the report in the cluster.
pub async fn run(
    connection: Result<Connection, ConnectionError>,
    settings: &Settings,
    plan: &Plan,
    budget: &Rc<Budget>,
    signals: &mut Signals,
) -> Report {
    tracing::info!("upgrade-sweep {}, plan {}", env!("CARGO_PKG_VERSION"), plan.name);
    // In a Pod, the chart has made the CronJob.
    let is_by_hand = connection.as_ref().is_ok_and(|connection| !connection.is_in_pod);
    let connecting = async {
        let cluster = connection?.open(settings, budget.clone()).await?;
        Ok((Catalog::discover(plan, &cluster, &kueue::KINDS).await?, cluster))
    };
    let (catalog, cluster) = match signals.unless_signalled(budget, connecting).await {
        Ok(connected) => connected,
        Err(ending) => {
            let seconds = budget.elapsed().as_secs_f64();
            return Report { seconds, ..Report::unstarted(&plan.name, &ending) };
        }
    };
    let (cluster, catalog, warnings) = (&cluster, &catalog, &Warnings::default());
    let context = Context { settings, plan, budget, cluster, catalog, warnings };
    let mut report = sweep(context, signals).await;
    if is_by_hand && settings.busy == Busy::Handover && !settings.follow_up {
        report.follow_up_command = Some(settings.follow_up_command(plan));
    }
    if cluster.has_changed() {
        signals.hurry_if_signalled(budget, report.save(cluster, budget)).await;
    }
    report
}

async fn sweep(context: Context<'_>, signals: &mut Signals) -> Report {
    let Context { plan, budget, cluster, .. } = context;
    let gate = plan.gate.as_ref().map(|gate| WorkerGate::new(cluster, gate));
    let mut sweep = Sweep {
        engine: Engine::new(context, gate.as_ref()),
        saver: Saver::new(context),
        schedule: Schedule::new(context),
        phase_times: vec![Duration::ZERO; plan.phases.len()],
        previewed_backup: 0,
        forecast: None,
        work: kueue::Steps::default(),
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
        keep_crds(&mut self.engine.store).await?;
        self.engine.store.survey().await?;
        let has_forwarders_to_make = self.work.start(&mut self.engine).await?;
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
            let has_time = leftover != StayReason::NoTime && !budget.left().is_zero();
            self.work.review_old_work(&mut self.engine, has_time).await?;

            Ending::Verified { leftover }
        };
        budget.enter(Stage::FinalRead);
        self.work.finish(&mut self.engine, &ending, is_past_the_gate).await?;
        Ok(ending)
    }

    async fn preview(&mut self) -> Result<(), Halt> {
        let Self { engine, saver, work, .. } = self;
        if engine.context.settings.previews_removal() {
            preview::warn_of_gate(engine, work).await;
            work.hold_back_pools(engine).await?;
            self.forecast = Forecast::with_work(engine, work).await?;
            self.previewed_backup =
                preview::warn_of_limits(engine, saver, work, self.forecast.as_ref());
            work.assume_handovers(engine);
        }
        work.lend_labels(engine).await
    }

    /// Whether only kept objects are left, and old work needs nothing.
    async fn is_done(&mut self) -> Result<bool, Halt> {
        Ok(self.engine.decisions().is_clean() && !self.work.are_needed(&mut self.engine).await?)
    }

    /// A follow-up does not wait at the gate, since the next follow-up comes soon.
    async fn gate(&mut self) -> Result<GateStatus, Halt> {
        match self.engine.gate {
            Some(gate) if self.engine.context.settings.follow_up => {
                gate.look(&mut self.engine.store).await
            }
            Some(gate) => gate.wait(&mut self.engine.store).await,
            None => Ok(GateStatus::Open),
        }
    }

    /// Runs in place of the passes: a follow-up deletes no orphan and stops no queue. Returns the
    /// reason to give for any removable orphan that is left.
    async fn follow_up(&mut self) -> Result<StayReason, Halt> {
        strip_stuck_finalizers(&mut self.engine, &mut self.saver).await?;
        Ok(StayReason::NotStarted)
    }

    /// A new read verifies each pass. Returns the reason to give for any removable orphan that is
    /// left.
    async fn passes(&mut self) -> Result<StayReason, Halt> {
        let budget = self.engine.context.budget;
        self.engine.store.survey().await?;
        // This comes first, since the wait for a successor can be long.
        self.work.lend_labels(&mut self.engine).await?;
        while self.schedule.has_a_pass_left() {
            let has_released_pools = self.work.hold_back_pools(&mut self.engine).await?;
            let resumes = self.schedule.begin_pass(has_released_pools);
            let decisions = self.engine.decisions();
            if !decisions.has_writes() && !resumes && !self.engine.has_pending_wait() {
                break;
            }
            let had_time = self.pass_while_the_worker_is_unchanged(decisions, resumes).await?;
            if had_time && self.schedule.is_cut_short {
                continue;
            }
            let worker = self.engine.check_worker();
            budget.enter(Stage::FinalRead);
            tokio::try_join!(self.engine.store.survey(), worker)?;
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
        resumes: bool,
    ) -> Result<bool, Halt> {
        let interval = WATCH_EVERY.max(self.engine.context.settings.request_interval * 10);
        let result = match self.engine.gate {
            Some(gate) => tokio::select! {
                result = self.pass(decisions, resumes) => result,
                halt = gate.watch(interval) => Err(halt),
            },
            None => self.pass(decisions, resumes).await,
        };
        self.engine.end_pass();
        match result {
            Err(Halt::Request(error)) if error.is_transient() => {
                if error.cause != Cause::OutOfTime {
                    self.engine.context.warn(error.to_string());
                }
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }

    /// `resumes`: this pass continues one that ended early.
    async fn pass(&mut self, decisions: Decisions, resumes: bool) -> Result<(), Halt> {
        self.prepare(decisions, resumes).await?;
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

    /// Checks the limits and the permissions for all of the run's writes, unless an earlier pass
    /// has. Then saves the backup.
    async fn prepare(&mut self, decisions: Decisions, resumes: bool) -> Result<(), Halt> {
        let Self { engine, saver, work, .. } = self;
        engine.check_limit(decisions.to_remove())?;
        let writes = if resumes {
            Writes::default()
        } else if let Some(forecast) = Forecast::of(engine) {
            let writes = forecast.writes(engine);
            engine.check_limit(&writes.deletes)?;
            saver.size_after(&engine.store, &decisions, &writes)?;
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

        permissions::check(engine.context, saver, &writes, &work.writes(engine, &decisions))
            .await?;
        engine.begin_pass(&decisions);
        let unsaved = saver.unsaved(&decisions);
        drop((decisions, writes));
        saver.save(&engine.store, &unsaved).await
    }

    /// Stops, drains, removes and forwards the pools, wave by wave. The drain comes before any
    /// delete, since work is evicted through the very objects that are to be deleted.
    async fn remove_pools(&mut self, phases: RangeInclusive<usize>) -> Result<(), Halt> {
        kueue::await_stuck_local_queues(&mut self.engine).await?;
        while timed(
            &mut self.phase_times[*phases.end()],
            self.work.clear_next_wave(&mut self.engine),
        )
        .await?
        {
            for phase in phases.clone() {
                self.remove(phase).await?;
                self.work.make_forwarders(&mut self.engine).await?;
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
            schedule.note_changes(phase, engine.state(), &engine.next_decisions());
        }
        Ok(())
    }

    async fn expect(&mut self, phase: usize) -> Result<(), Halt> {
        let Self { engine, schedule, phase_times, .. } = self;
        timed(&mut phase_times[phase], await_none(engine, phase)).await?;
        schedule.note_changes(phase, engine.state(), &engine.next_decisions());
        Ok(())
    }

    /// Resumes the stopped queues that stay, however the run has ended. The ending can still
    /// change: a signal may come, and a queue that remains stopped is a failure.
    async fn shut_down(&mut self, signals: &mut Signals, ending: Ending) -> Ending {
        let (gate, Self { engine, saver, work, .. }) = (self.engine.gate, self);
        let context @ Context { settings, plan, budget, .. } = engine.context;
        budget.enter(Stage::Shutdown);
        engine.forget_failed_writes();
        // Under an old worker, or one that never came up, the labels are not stale yet.
        let is_upgraded = matches!(ending, Ending::Verified { .. } | Ending::Previewed);
        let stale_labels = plan.stale_node_labels.as_ref().filter(|_| is_upgraded);

        let resuming = async {
            let problems = match ending.allows_writes(settings) {
                true => work.resume(engine).await,
                false => Vec::new(),
            };
            (problems, saver.seal(engine.view()).await)
        };
        let checking_nodes = async { kueue::stale_node_labels(context, gate, stale_labels?).await };
        let both = async { tokio::join!(resuming, checking_nodes) };
        let (finished, signal) = signals.hurry_if_signalled(budget, both).await;
        let cut_off = || ((vec!["the time ran out during the shutdown".to_owned()], None), None);
        let ((problems, seal_warning), node_warning) = finished.unwrap_or_else(cut_off);

        let next_run = |problem| format!("{problem}; the next run resumes what is stopped");
        problems
            .iter()
            .map(next_run)
            .chain(seal_warning)
            .chain(node_warning)
            .for_each(|warning| engine.context.warn(warning));
        let fails = || settings.fail_on_residue && !engine.next_decisions().is_clean();
        match (signal, problems.into_iter().next()) {
            (Some(signal), _) => Ending::Interrupted(signal),
            (None, Some(problem)) if ending.exit_code(fails()) == 0 => {
                Ending::Halted(Halt::NotUndone(problem))
            }
            _ => ending,
        }
    }
}

/// Adds the time that `step` takes to `total`.
async fn timed<T>(total: &mut Duration, step: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let result = step.await;
    *total += started.elapsed();
    result
}
