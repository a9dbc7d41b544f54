//! Waits for the live objects that hold an orphan but are on their way out.

use std::rc::Rc;

use tokio::time::Instant;

use super::{Context, Engine, Halt};
use crate::{
    budget::Backoff,
    model::{Record, StayReason},
    terminal::Waiting,
    text,
};

impl Engine<'_> {
    /// Returns once one of them has gone or changed. Gives up on all if none does in time.
    pub(super) async fn await_departure(&mut self, departing: Vec<Rc<Record>>) -> Result<(), Halt> {
        let Context { catalog, .. } = self.context;
        let (until, limit) = self.end_of_drain_wait();
        let (mut backoff, mut waiting) = (Backoff::default(), Waiting::new());
        let names = text::some_of(departing.iter().map(|record| catalog.name_of(record)), 1);
        let scopes = self.scopes_of(&departing);
        while Instant::now() < until {
            waiting.say(&format!("{names} to go"), until);
            self.pause(&mut backoff, until).await;
            self.read(&scopes).await?;
            let is_as_it_was = |record: &Rc<Record>| {
                self.last_seen().latest(record).is_some_and(|now| now.is_judged_like(record))
            };
            if !departing.iter().all(is_as_it_was) {
                return Ok(());
            }
        }
        self.give_up(departing.into_iter().map(|record| (record, StayReason::Lingers(limit))));
        Ok(())
    }

    /// When a wait for others' work ends, and the setting that makes it end then.
    pub(super) fn end_of_drain_wait(&self) -> (Instant, &'static str) {
        let Context { settings, budget, .. } = self.context;
        let wanted = Instant::now() + settings.drain_timeout;
        let until = budget.end_of_wait(settings.drain_timeout);
        (until, if until < wanted { "SWEEP_TIMEOUT" } else { "SWEEP_DRAIN_TIMEOUT" })
    }
}
