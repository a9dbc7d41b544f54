//! Waits for objects that the run does not delete itself.

use std::rc::Rc;

use tokio::time::Instant;

use super::{Context, Engine, Failed, Halt, Store, holders::scopes_of};
use crate::{
    cluster::Waiting,
    model::{Record, StayReason},
    output::text,
};

/// Waits for the live objects that hold an orphan but are being deleted. Returns once one of them
/// is gone or has changed. If that does not happen in time, returns all of them to be given up on.
pub async fn await_departure(
    store: &mut Store<'_>,
    departing: Vec<Rc<Record>>,
) -> Result<Failed, Halt> {
    let Context { catalog, .. } = store.context;
    let (until, limit) = end_of_drain_wait(store.context);
    let mut waiting = Waiting::default();
    let names = text::some_of(departing.iter().map(|record| catalog.name_of(record)), 1);
    let scopes = scopes_of(catalog, &departing);
    while Instant::now() < until {
        store.pause(&mut waiting, &format!("{names} to disappear"), until).await;
        store.read(&scopes).await?;
        let is_as_it_was = |record: &Rc<Record>| {
            store.last_seen().latest(record).is_some_and(|now| now.is_same_for_deciding(record))
        };
        if !departing.iter().all(is_as_it_was) {
            return Ok(Vec::new());
        }
    }
    Ok(departing.into_iter().map(|record| (record, StayReason::StillDeparting(limit))).collect())
}

/// Waits until a phase with `expect: none` selects nothing, unless an earlier such phase is unmet.
/// A phase that has timed out does not wait again.
pub async fn await_none<R>(engine: &mut Engine<'_, R>, phase: usize) -> Result<(), Halt> {
    let Context { catalog, .. } = engine.context;
    let (until, limit) = end_of_drain_wait(engine.context);
    let scopes = catalog.scopes(|kind| catalog.kinds[kind].all_phases.contains(&phase));
    let mut waiting = Waiting::default();
    loop {
        engine.store.read(&scopes).await?;
        let unmet =
            engine.store.last_seen().unmet_expectation().filter(|&(first, _)| first == phase);
        let Some(name) = unmet.map(|(_, record)| catalog.name_of(record)) else { return Ok(()) };
        if Instant::now() >= until || engine.state.setbacks.timed_out.contains_key(&phase) {
            engine.state.setbacks.timed_out.entry(phase).or_insert(limit);
            return Ok(());
        }
        engine.store.pause(&mut waiting, &format!("{name} to disappear"), until).await;
    }
}

/// The deadline of a wait for another controller, and the setting that it comes from.
pub fn end_of_drain_wait(Context { settings, budget, .. }: Context<'_>) -> (Instant, &'static str) {
    let wanted = Instant::now() + settings.drain_timeout;
    let until = budget.end_of_wait(settings.drain_timeout);
    (until, if until < wanted { "SWEEP_TIMEOUT" } else { "SWEEP_DRAIN_TIMEOUT" })
}
