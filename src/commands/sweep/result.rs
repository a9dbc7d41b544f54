//! Puts the report of a run together.

use std::time::Duration;

use super::{Forecast, Report, Sweep, warnings};
use crate::{
    decide::{RunState, View},
    engine::{Context, Ending},
    kueue::KueueState,
    model::StayReason,
    report::{Account, Holds, PhaseEntry},
};

pub fn of(sweep: &Sweep<'_>, ending: &Ending) -> Report {
    let (engine, backup) = (&sweep.engine, &sweep.saver.backup);
    let Context { settings, plan, budget, catalog, .. } = engine.context;
    let mut holds = Holds { enough_time: enough_time(sweep), ..Holds::default() };
    let decisions = &engine.next_decisions();
    let leftover = ending.leftover().or(settings.follow_up.then_some(StayReason::NotStarted));
    let account = Account {
        catalog,
        snapshot: engine.store.last_seen(),
        state: engine.state(),
        decisions,
        leftover,
    };
    let mut report = Report { is_follow_up: settings.follow_up, ..Report::default() };
    report.objects = match sweep.forecast.as_ref().filter(|_| matches!(ending, Ending::Previewed)) {
        Some(forecast @ Forecast { snapshot, state, rules, .. }) => {
            let decisions = &engine.decide(forecast.view(engine), rules, false);
            Account { snapshot, state, decisions, ..account }.objects(&mut holds)
        }

        None => account.objects(&mut holds),
    };
    report.holds = holds.sorted();
    report.exit_code = ending.exit_code(settings.fail_on_residue && !decisions.is_clean());
    (report.run, report.seconds) = (backup.run.clone(), budget.elapsed().as_secs_f64());
    for (phase, time) in plan.phases.iter().zip(&sweep.phase_times) {
        let (resource, seconds) = (phase.resource.to_string(), time.as_secs_f64());
        report.phases.push(PhaseEntry { resource, seconds, ..PhaseEntry::default() });
    }
    report.warnings = warnings::all(&engine.store, ending, &report.objects);
    report.backup = backup.location();
    report.backup_bytes = backup.saved_bytes.max(sweep.previewed_backup);
    sweep.work.add_to(&mut report, engine, decisions, ending);
    report.concluded(&plan.name, ending)
}

/// A `SWEEP_TIMEOUT` with which a new run could remove what is left.
fn enough_time(Sweep { engine, work, .. }: &Sweep<'_>) -> Duration {
    let Context { settings, plan, budget, .. } = engine.context;
    let as_a_new_run = View { state: &RunState::default(), ..engine.view() };
    let decisions = engine.decide(as_a_new_run, &KueueState::default(), false);
    let outside_pools = decisions.to_remove().filter(|orphan| orphan.pool().is_none()).count();
    let graces = settings.finalizer_grace * plan.phases.len().min(2) as u32;
    let pools = work.time_needed(engine, &decisions);
    budget.timeout_for(pools + engine.pace().cautious().for_removal(outside_pools) + graces)
}
