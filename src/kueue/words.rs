//! Kueue's reasons for an object to stay, and their remedies.

use super::pools::Pool;
use crate::{
    model::{Explanation, Key},
    text,
};

pub const STILL_BUSY: &str = "still-busy";
pub const STOP_UNCONFIRMED: &str = "stop-unconfirmed";
pub const NO_SUCCESSOR: &str = "no-successor";
pub const CANNOT_MOVE: &str = "cannot-move";

pub fn skipped() -> Explanation {
    let (state, remedy) =
        ("has work, and SWEEP_BUSY is skip", "Run again when the work is done or moved.");
    Explanation { is_on_purpose: true, ..Explanation::new("skipped", state, remedy) }
}

pub fn still_busy(pool: &Pool) -> Explanation {
    let running = text::some_of(pool.running.iter().map(|workload| &workload.key), 2);
    let state = format!("was still busy when its drain ran out of time ({running})");
    let remedy = "Check that Kueue runs. Let the work finish, or raise SWEEP_DRAIN_TIMEOUT and SWEEP_TIMEOUT.";
    Explanation::new(STILL_BUSY, state, remedy).with_verb("describe")
}

pub fn stop_unconfirmed() -> Explanation {
    let state = "has pending work, and its status never showed that Kueue had stopped admitting";
    let remedy = "Check that Kueue runs, or move the pending work.";
    Explanation::new(STOP_UNCONFIRMED, state, remedy).with_verb("describe")
}

pub fn reservation(queue: &str) -> Explanation {
    let state = format!("holds a reservation in {queue}");
    Explanation::new("reservation", state, "Let it finish, or stop its owner.")
        .with_verb("describe")
}

pub fn borrows() -> Explanation {
    let remedy = "Move it to current flavors and a Cohort of its own.";
    Explanation::new("lends-quota", "is live and can borrow from an old queue or Cohort", remedy)
        .with_verb("edit")
}

pub fn no_successor(why: impl std::fmt::Display) -> Explanation {
    let state = format!("has work, and no successor to move it to: {why}");
    let remedy = "Name one in SWEEP_SUCCESSORS (the chart's successors), or let the work finish.";
    Explanation::new(NO_SUCCESSOR, state, remedy)
}

pub fn cannot_move(workload: &Key, why: &str) -> Explanation {
    let state = format!("has work that would not come back: Workload {workload} {why}");
    let remedy =
        "Let that work finish, stop it or change it. SWEEP_BUSY=evict evicts it regardless.";
    Explanation::new(CANNOT_MOVE, state, remedy)
}
