//! The reasons for which a pool stays: each with its fixed word, its meaning and its remedy.

use std::rc::Rc;

use super::IN_USE_FINALIZER;
use crate::model::{Explanation, Intent, StayReason};

pub const FINISHING: &str = "finishing";
const STILL_BUSY: &str = "still-busy";
const STOP_UNCONFIRMED: &str = "stop-unconfirmed";
const NO_SUCCESSOR: &str = "no-successor";
const CANNOT_MOVE: &str = "cannot-move";
const NAME_A_SUCCESSOR: &str = "Name a live ClusterQueue for its work: SWEEP_SUCCESSORS=OLD=NEW, or successors.OLD=NEW in the chart.";

pub enum Hold {
    /// The pool has work, under `SWEEP_BUSY=skip`.
    Skipped,
    /// A deleted ClusterQueue, which Kueue keeps until its running work has ended.
    Finishing,
    /// A busy ClusterQueue that nothing would keep for its work once it is deleted.
    NoFinalizer,
    /// The drain stalled, with these Workloads left.
    StillBusy(String),
    /// Work waits in the pool, and the queue's status never confirmed the stop.
    StopUnconfirmed,
    /// A Workload with a reservation in this ClusterQueue.
    Reservation(Rc<str>),
    /// A live ClusterQueue that can borrow quota from an orphan.
    Borrows,
    /// The pool needs a successor, and this is why it has none.
    NoSuccessor(String),
    /// The pool runs these services, whose next Pods would have no queue, and why there is none.
    NoSuccessorForServices(String, String),
    /// The sentences that say why work of the pool would not come back in the successor.
    CannotMove(String),
}

impl Hold {
    /// Whether the reason no longer applies once the pool has no work.
    pub fn ends_with_the_work(reason: &StayReason) -> bool {
        matches!(reason, StayReason::OfDrain(_, words) if [STILL_BUSY, STOP_UNCONFIRMED].contains(&words.cause))
    }

    /// Whether the reason depends on the successor, which may have changed.
    pub fn depends_on_the_successor(reason: &StayReason) -> bool {
        matches!(reason, StayReason::OfDrain(_, words) if [NO_SUCCESSOR, CANNOT_MOVE].contains(&words.cause))
    }
}

impl From<Hold> for StayReason {
    #[rustfmt::skip]
    fn from(hold: Hold) -> Self {
        use Hold::*;
        let (cause, state, remedy, verb): (_, String, &str, _) = match &hold {
            Skipped => ("skipped", "has work, and SWEEP_BUSY is skip".into(), "Run again when the work is done or moved.", None),
            Finishing => (FINISHING, "is deleted, and stays until its running work has ended".into(),
                "Nothing: Kueue then removes it. A flavor that is not Terminating is left for a later run.", None),
            NoFinalizer => ("no-finalizer", format!("has running work, and lacks the finalizer {IN_USE_FINALIZER} that would keep it for that work"),
                "Check that Kueue runs, which adds the finalizer. Or let the work finish.", Some("describe")),
            StillBusy(running) => (STILL_BUSY, format!("was still busy when its drain ran out of time ({running})"),
                "Check that Kueue runs. Let the work finish, or raise SWEEP_DRAIN_TIMEOUT and SWEEP_TIMEOUT.", Some("describe")),
            StopUnconfirmed => (STOP_UNCONFIRMED, "has pending work, and its status never showed that Kueue had stopped admitting".into(),
                "Check that Kueue runs, or move the pending work.", Some("describe")),
            Reservation(queue) => ("reservation", format!("holds a reservation in {queue}"),
                "Let it finish, or stop its owner.", Some("describe")),
            Borrows => ("lends-quota", "is live and can borrow from an old queue or Cohort".into(),
                "Move it to current flavors and a Cohort of its own.", Some("edit")),
            NoSuccessor(why) => (NO_SUCCESSOR, format!("has work, and no successor to move it to: {why}"),
                &format!("{NAME_A_SUCCESSOR} Or let the work finish."), None),
            NoSuccessorForServices(services, why) => (NO_SUCCESSOR, format!("runs {services}, whose next Pod would have no queue: {why}"),
                &format!("{NAME_A_SUCCESSOR} Or delete that work, which never finishes by itself."), None),
            CannotMove(_) => (CANNOT_MOVE, "has work that would not come back".into(),
                "Set SWEEP_BUSY=handover (the chart's busy), which lets running work finish where it is. Or change that work.", None),
        };
        let (intent, preface) = match &hold {
            Skipped => (Intent::Kept, None),
            Finishing => (Intent::Finishing, None),
            CannotMove(obstacles) => (Intent::Residue, Some(obstacles.as_str().into())),
            _ => (Intent::Residue, None),
        };
        Self::OfDrain(intent, Rc::new(Explanation { cause, state, preface, remedy: remedy.into(), verb }))
    }
}
