//! Why an object stays, and with it all that it uses.

use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StayReason {
    KeepMarker(KeepMarker),
    /// This controller neither goes nor is known to be gone.
    Controlled(Rc<str>),
    HelmManaged,
    /// `SWEEP_PROTECT` matches it.
    Protected,
    /// The inventory's policy spares it. Names the inventory that does own it, if any.
    NotOwned(Option<Rc<str>>),
    WorkerIsOld,

    /// It is live and refers to an orphan.
    InUse,
    /// The same, as only the `in-use` guard knows.
    InUseByGuard,
    /// It refers to an orphan, was on its way out, and did not go within this setting's time.
    Lingers(&'static str),
    /// Its phase is unfinished because of this reason, so later phases wait.
    UnfinishedPhase(Option<Rc<StayReason>>),
    /// It is live, and the garbage collector would take it with its owner.
    OwnedByOrphan,
    /// A write to it failed, with this message.
    WriteFailed(Rc<str>),
    /// Someone changed it before every write.
    KeepsChanging,
    /// It was deleted, and did not go in time.
    Terminating(Rc<Finalizers>),
    /// It was deleted, and there was too little time left to wait out the finalizer's grace.
    NoTimeForGrace(Rc<Finalizers>),
    NoTime,
    /// It appeared or changed after its pass was decided.
    NextPass,
    /// The run failed or was interrupted first.
    RunEnded,
    /// It is an inventory, and no phase covers these entries.
    NotInPlan(Rc<str>),
    /// A reason of the engine's extension, which brings its own words.
    Other(Rc<Explanation>),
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

/// A reason to stay, in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    /// The fixed word that programs find in the report.
    pub cause: &'static str,
    pub is_on_purpose: bool,
    /// Follows the object's name: "is live and refers to an orphan".
    pub state: String,
    pub remedy: String,
    /// The kubectl verb with which to begin, such as `edit`.
    pub verb: Option<&'static str>,
}

impl StayReason {
    /// Whether someone wants the object to stay. All other reasons make residue.
    pub fn is_on_purpose(&self) -> bool {
        match self {
            Self::KeepMarker(_) | Self::Protected | Self::NotOwned(_) | Self::WorkerIsOld => true,
            Self::Controlled(_) | Self::HelmManaged => true,
            Self::Other(explanation) => explanation.is_on_purpose,
            _ => false,
        }
    }
}

impl Explanation {
    pub fn new(cause: &'static str, state: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause, is_on_purpose: false, state: state.into(), remedy: remedy.into(), verb: None }
    }

    pub fn with_verb(self, verb: &'static str) -> Self {
        Self { verb: Some(verb), ..self }
    }
}

impl From<Explanation> for StayReason {
    fn from(explanation: Explanation) -> Self {
        Self::Other(Rc::new(explanation))
    }
}
