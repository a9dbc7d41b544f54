//! What a dry run can tell about the real one, beyond its decisions.

use std::{collections::BTreeSet, time::Duration};

use super::warnings;
use crate::{
    backup,
    config::Forward,
    engine::{Context, Engine, GateStatus, Saver},
    kueue::Drainer,
    pools::knows_successors,
    text,
};

/// A dry run does not wait at the gate, and waits only this long for the worker to be read.
const TIME_FOR_THE_GATE: Duration = Duration::from_secs(5);

const ASSUMES_SUCCESSORS: &str = "the worker is still old, so this preview assumes that each pool which a rule \
    or SWEEP_SUCCESSORS covers gets a successor, and that its work fits there";

/// Warns of what would stop a real run. Returns the size that its backup would have.
pub async fn foresee(engine: &mut Engine<'_>, saver: &Saver<'_>, drainer: &Drainer) -> u64 {
    let Context { plan, budget, .. } = engine.context;
    let decisions = engine.decisions();
    if decisions.is_clean() {
        return 0;
    }
    if let Err(halt) = engine.check_limit(&decisions) {
        engine.warn(format!("a real run would be refused: {halt}"));
    }
    let backup_bytes =
        saver.check_size(engine, &saver.unsaved(&decisions)).unwrap_or_else(|error| {
            engine.warn(format!("a real run would be refused, for its backup: {error}"));
            if let backup::Error::OverLimit { size, .. } = error { size } else { 0 }
        });
    warnings::of_guards_left_off(engine, &decisions);
    let needed = drainer.time_needed(engine, &decisions);
    if needed > budget.left() {
        let enough = text::duration(budget.timeout_for(needed));
        engine.warn(format!(
            "a real run may not have time for every pool; SWEEP_TIMEOUT={enough} would do"
        ));
    }
    let finalizers = decisions.to_remove().flat_map(|record| &record.finalizers);
    let foreign: BTreeSet<_> = finalizers.filter(|name| !plan.finalizers.contains(name)).collect();
    if !foreign.is_empty() {
        engine.warn(format!(
            "objects with a finalizer that is not the plan's go only if its controller \
             releases them: {}",
            text::some_of(foreign, 3)
        ));
    }
    backup_bytes
}

/// Warns of what the gate would do. Under an old worker, the preview is of the run after the upgrade.
pub async fn look_at_gate(engine: &mut Engine<'_>) {
    let Some(gate) = engine.gate.filter(|_| !engine.decisions().is_clean()) else { return };
    let warning = match tokio::time::timeout(TIME_FOR_THE_GATE, gate.look(engine)).await {
        Ok(Ok(GateStatus::Open)) => return,
        Ok(Ok(GateStatus::OldWorker(why))) => {
            if engine.context.settings.forward() != Forward::None
                && knows_successors(engine.queues())
            {
                engine.pass.assumes_successors = true;
                engine.warn(ASSUMES_SUCCESSORS.to_owned());
            }
            format!("a real run would remove nothing (not-upgraded): {why}")
        }
        Ok(Ok(GateStatus::Shut(why))) => format!("a real run would wait at the gate: {why}"),
        Ok(Err(halt)) => format!("a real run would fail at the gate: {halt}"),
        Err(_) => "the worker could not be read in time".to_owned(),
    };
    engine.warn(warning);
}

/// From now on, the busy queues that a handover would delete count as deleted.
pub fn hand_over(engine: &mut Engine<'_>) {
    let pools = engine.pools();
    let going = pools.going().filter(|pool| pool.is_handed_over);
    engine.pass.previewed_handovers = going.map(|pool| pool.name.clone()).collect();
}
