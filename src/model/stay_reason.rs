//! Why an object stays, and with it all that it uses.

use std::rc::Rc;

use super::ObjectName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StayReason {
    KeepMarker(KeepMarker),
    /// This object would go along with it, and has a keep marker.
    KeptContent(Rc<ObjectName>, KeepMarker),
    /// Its controller, named here, stays or may still exist.
    Controlled(Rc<str>),
    /// It belongs to this, such as "a Helm release".
    HelmManaged(&'static str),
    /// It is a CRD, and these objects of it are not orphans.
    HasObjects(Rc<str>),
    /// `SWEEP_PROTECT` matches it.
    Protected,
    /// The inventory's policy spares it. Names the inventory that does own it, if any.
    NotOwned(Option<Rc<str>>),
    WorkerIsOld,

    /// It is live and refers to an orphan.
    InUse,
    /// As `InUse`, by a reference of the `in-use` guard, which a plan can lift.
    InUseByGuard,
    /// It refers to an orphan, was on its way out, and did not go within this setting's time.
    Lingers(&'static str),
    /// Its phase is unfinished because of this reason, so later phases wait.
    UnfinishedPhase(Option<Rc<StayReason>>),
    /// Its phase expects none, and it did not go within this setting's time.
    StillExists(&'static str),
    /// An earlier phase expects none, and selects this object.
    AwaitsNone(Rc<ObjectName>),
    /// It is live, and the garbage collector would take it with its owner.
    OwnedByOrphan,
    /// Deleting it would delete the data of a volume or of a snapshot.
    HasData,
    /// This claim or snapshot would go along with it.
    DataGoesAlong(Rc<ObjectName>),
    /// It is a CRD that serves no version, so its objects cannot be seen.
    NotServed,
    /// It is the Namespace that the run's backup is in.
    HoldsBackup,
    /// A write to it failed with this message. The command repeats that write as a dry run.
    WriteFailed(Rc<str>, Option<Rc<str>>),
    /// Someone changed it before every write.
    KeepsChanging,
    /// It was deleted, and did not go in time.
    Terminating(Rc<Finalizers>),
    /// It is a deleted CRD, and this object of it did not go in time.
    AwaitsObject(Rc<ObjectName>, Rc<Finalizers>),
    /// It was deleted, and there was too little time left to wait out the finalizer's grace.
    NoTimeForGrace(Rc<Finalizers>),
    NoTime,
    /// It appeared or changed after its pass was decided.
    NextPass,
    /// The run failed or was interrupted first.
    RunEnded,
    /// It is an inventory, and no phase covers these entries.
    NotInPlan(Rc<str>),

    /// Its pool has work, under `SWEEP_BUSY=skip`.
    Skipped,
    /// It is a deleted ClusterQueue, which Kueue keeps until its running work has ended.
    Finishing,
    /// It is a busy ClusterQueue that nothing would keep for its work once it is deleted.
    NoFinalizer,
    /// An ordinary run would remove it, and this is a follow-up.
    NotStarted,
    /// The drain of its pool stalled, with these Workloads left.
    StillBusy(Rc<str>),
    /// Work waits in its pool, and the queue's status never confirmed the stop.
    StopUnconfirmed,
    /// It is a Workload with a reservation in this ClusterQueue.
    Reservation(Rc<str>),
    /// It is a live ClusterQueue that can borrow quota from an orphan.
    Borrows,
    /// Its pool needs a successor, and this is why it has none.
    NoSuccessor(Rc<str>),
    /// Its pool runs these services, whose next Pods would have no queue, and why there is none.
    NoSuccessorForServices(Rc<str>, Rc<str>),
    /// The sentences that say why work of its pool would not come back in the successor.
    CannotMove(Rc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeepMarker {
    Annotation(&'static str),
    Label(&'static str),
    /// One item of the list in this annotation.
    InList(&'static str),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Finalizers {
    pub names: Vec<String>,
    /// The plan names them all, so they may be stripped.
    pub are_in_plan: bool,
    /// The setting that limited the wait.
    pub limit: &'static str,
}

impl StayReason {
    /// The object to blame, if that is not the one that has this reason.
    pub fn culprit(&self) -> Option<&ObjectName> {
        match self {
            Self::KeptContent(name, _)
            | Self::DataGoesAlong(name)
            | Self::AwaitsObject(name, _)
            | Self::AwaitsNone(name) => Some(name),
            Self::UnfinishedPhase(why) => why.as_ref()?.culprit(),
            _ => None,
        }
    }

    /// Whether someone wants the object to stay. All other reasons make residue.
    pub fn is_on_purpose(&self) -> bool {
        matches!(
            self,
            Self::KeepMarker(_)
                | Self::KeptContent(..)
                | Self::Controlled(_)
                | Self::HelmManaged(_)
                | Self::HasObjects(_)
                | Self::Protected
                | Self::NotOwned(_)
                | Self::WorkerIsOld
                | Self::Skipped
                | Self::Finishing
        )
    }
}
