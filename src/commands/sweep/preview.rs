//! The warnings and estimates of a dry run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Forecast;
use crate::{
    backup,
    engine::{Context, GateStatus, Saver},
    kueue::{Engine, Steps},
    model::FieldChange,
    output::text,
};

const MOST_VALUE_CHARS: usize = 200;

/// Warns of what would stop a real run. Returns the size that its backup would have.
pub fn warn_of_limits(
    engine: &mut Engine<'_>,
    saver: &Saver<'_>,
    work: &Steps,
    forecast: Option<&Forecast>,
) -> u64 {
    let Context { plan, budget, .. } = engine.context;
    let mut decisions = engine.decisions();
    if decisions.is_clean() {
        return 0;
    }
    let writes = forecast.map_or_else(|| decisions.writes(), |forecast| forecast.writes(engine));
    if let Err(halt) = engine.check_limit(&writes.deletes) {
        engine.context.warn(format!("a real run would be refused: {halt}"));
    }
    let backup_bytes =
        saver.size_after(&engine.store, &decisions, &writes).unwrap_or_else(|error| {
            engine.context.warn(format!("a real run would be refused, for its backup: {error}"));
            if let backup::Error::OverLimit { size, .. } = error { size } else { 0 }
        });
    if let Some(forecast) = forecast {
        log_patches(engine, forecast);
        // The report on pools and work must describe the objects as the patches leave them.
        engine.assume(forecast.changed.values().cloned(), forecast.state.setbacks.given_up.clone());

        decisions = engine.decisions();
    }
    engine.announce_contents(decisions.to_remove());

    let needed = work.time_needed(engine, &decisions);
    if needed > budget.left() {
        let enough = text::duration(budget.timeout_for(needed));
        engine.context.warn(format!(
            "a real run may not have time for every pool; SWEEP_TIMEOUT={enough} would do"
        ));
    }
    let finalizers = writes.deletes.iter().flat_map(|record| &record.finalizers);
    let foreign: BTreeSet<_> = finalizers.filter(|name| !plan.finalizers.contains(name)).collect();
    if !foreign.is_empty() {
        engine.context.warn(format!(
            "objects with a finalizer that is not the plan's disappear only if its controller \
             releases them: {}",
            text::some_of(foreign, 3)
        ));
    }
    backup_bytes
}

fn log_patches(engine: &Engine<'_>, forecast: &Forecast) {
    let Context { catalog, plan, .. } = engine.context;
    let shown = |value: &Value| {
        let json = value.to_string();
        match json.char_indices().nth(MOST_VALUE_CHARS) {
            Some((end, _)) => format!("{}...", &json[..end]),
            None => json,
        }
    };
    for (record, changes) in &forecast.fields {
        // Values stay hidden if they come from the cluster, as in a list under `remove`, or are a
        // Secret's.
        let kind = &catalog.kinds[record.kind];
        let shows_values = !kind.resource.name.is("secrets", "")
            && kind.all_phases.iter().all(|&phase| plan.phases[phase].remove.is_none());
        for FieldChange { path, after, .. } in changes {
            let change = match after {
                None => "be removed".to_owned(),
                Some(value) if shows_values => format!("change to {}", shown(value)),
                Some(_) => "change".to_owned(),
            };
            tracing::info!("{}: {} would {change}", catalog.name_of(record), path.join("."));
        }
    }

    if !forecast.fields.is_empty() {
        let warning = "the server has not judged the patches; it may refuse one, or find that it \
            changes nothing";
        engine.context.warn(warning.to_owned());
    }
}

/// Warns of what the gate would do. Under an old worker, the preview is of the run after the upgrade.
pub async fn warn_of_gate(engine: &mut Engine<'_>, work: &Steps) {
    let Some(gate) = engine.gate.filter(|_| !engine.decisions().is_clean()) else { return };
    let warning = match engine.context.budget.optional(gate.look(&mut engine.store)).await {
        Some(Ok(GateStatus::Open)) => return,
        Some(Ok(GateStatus::OldWorker(why))) => {
            work.assume_successors(engine);

            format!("a real run would remove nothing (not-upgraded): {why}")
        }
        Some(Ok(GateStatus::Shut(why))) => format!("a real run would wait at the gate: {why}"),
        Some(Err(halt)) => format!("a real run would fail at the gate: {halt}"),
        None => "the worker could not be read in time".to_owned(),
    };
    engine.context.warn(warning);
}
