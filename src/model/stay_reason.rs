//! Why an object stays. Everything that it uses then stays too.

use std::rc::Rc;

use super::ObjectName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StayReason {
    KeepMarker(KeepMarker),
    /// Deleting it would also delete this object, which has a keep marker.
    KeptContent(Rc<ObjectName>, KeepMarker),
    /// Its controller, named here, stays or may still exist.
    Controlled(Rc<str>),
    /// It belongs to this manager, such as "a Helm release".
    HelmManaged(&'static str),
    /// It is a CRD with these objects, which are not orphans.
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
    /// It refers to an orphan and is being deleted, but outlasted the time limit in this setting.
    StillDeparting(&'static str),
    /// Its phase is unfinished because of this reason, so later phases wait.
    UnfinishedPhase(Option<Rc<StayReason>>),
    /// Its phase expects none, and it outlasted the time limit in this setting.
    StillExists(&'static str),
    /// An earlier phase expects none, and selects this object.
    AwaitsNone(Rc<ObjectName>),
    /// It is live, and the garbage collector would delete it with its owner.
    OwnedByOrphan,
    /// Deleting it would delete the data of a volume or of a snapshot.
    HasData,
    /// Deleting it would also delete this claim or snapshot.
    CascadesToData(Rc<ObjectName>),
    /// It is a CRD that serves no version, so its objects cannot be seen.
    NotServed,
    /// It is the Namespace that the run's backup is in.
    HoldsBackup,
    /// A write to it failed with this message. The command repeats that write as a dry run.
    WriteFailed(Rc<str>, Option<Rc<str>>),
    /// Someone changed it before every write.
    KeepsChanging,
    /// It was deleted, and is still Terminating after the wait.
    Terminating(Rc<Finalizers>),
    /// It is a deleted CRD, and this object of the CRD is still Terminating after the wait.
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

    /// An ordinary run would remove it, and this is a follow-up.
    NotStarted,

    /// A reason that the drain gives, with its own explanation.
    OfDrain(Intent, Rc<Explanation>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Residue,
    Kept,
    /// It has been deleted, and exists only until its running work ends.
    Finishing,
}

/// A reason to stay, in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    /// The fixed word that programs find in the report.
    pub cause: &'static str,
    /// Follows the object's name: "is live and refers to an orphan".
    pub state: String,
    /// Sentences that lead up to the state, if it needs any.
    pub preface: Option<Rc<str>>,
    pub remedy: String,
    /// The kubectl verb with which to begin, such as `edit`.
    pub verb: Option<&'static str>,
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
    /// The object to blame, if it is not the object that has this reason.
    pub fn culprit(&self) -> Option<&ObjectName> {
        match self {
            Self::KeptContent(name, _)
            | Self::CascadesToData(name)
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
                | Self::OfDrain(Intent::Kept | Intent::Finishing, _)
        )
    }

    pub fn is_finishing(&self) -> bool {
        matches!(self, Self::OfDrain(Intent::Finishing, _))
    }
}
