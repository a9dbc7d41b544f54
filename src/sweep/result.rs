//! Puts the result of a run together.

use std::time::Duration;

use super::{Sweep, warnings};
use crate::engine::{Context, Ending, RunResult, account};

pub fn of(sweep: &Sweep<'_>, ending: Ending) -> RunResult {
    let (engine, backup) = (&sweep.engine, &sweep.saver.backup);
    let Context { settings, plan, budget, .. } = engine.context;
    let (enough_time, decisions) = (enough_time(sweep), engine.next_decisions());
    let (objects, holders) = account(engine, &decisions, sweep.planned.records(), &ending);
    let resources = plan.phases.iter().map(|phase| phase.resource.to_string());
    let mut result = RunResult {
        exit_code: ending.exit_code(settings.fail_on_residue && !decisions.is_clean()),
        run: backup.run().to_owned(),
        elapsed: budget.elapsed(),
        phases: resources.zip(sweep.phase_times.iter().copied()).collect(),
        warnings: warnings::all(engine, &ending, &objects),
        backup: backup.location(),
        backup_bytes: backup.saved_bytes().max(sweep.previewed_backup),
        enough_time,
        objects,
        holders,
        ..RunResult::unstarted(&plan.name, ending)
    };
    sweep.work_report().add_to(&mut result, &decisions);
    result
}

/// A `SWEEP_TIMEOUT` with which a new run could remove what is left.
fn enough_time(Sweep { engine, drainer, .. }: &Sweep<'_>) -> Duration {
    let Context { settings, plan, budget, .. } = engine.context;
    let decisions = engine.decisions_of_a_new_run();
    let outside_pools = decisions.to_remove().filter(|orphan| orphan.pool().is_none()).count();
    let graces = settings.finalizer_grace * plan.phases.len().min(2) as u32;
    let pools = drainer.time_needed(engine, &decisions);
    budget.timeout_for(pools + engine.pace.cautious().for_removal(outside_pools) + graces)
}
