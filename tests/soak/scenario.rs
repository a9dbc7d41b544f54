//! The description of one seed: its cluster, its settings, and what goes wrong.

use std::fmt;

use crate::support::Id;

/// The finalizer that the generated plans name.
pub const FINALIZER: &str = "example.com/retired";

#[derive(Default)]
pub struct Scenario {
    pub seed: u64,
    /// Each owner comes before what it owns.
    pub objects: Vec<Object>,
    pub jobs: Vec<Job>,
    /// `None` is the built-in plan, on a cluster with Kueue.
    pub plan: Option<String>,
    pub busy: Option<&'static str>,
    pub forward: Option<&'static str>,
    pub concurrency: usize,
    /// Kueue never takes its finalizer off, so the run has to.
    pub kueue_keeps_finalizers: bool,
    /// The share of requests that meet a fault.
    pub fault_percent: u32,
    pub disturbance: Disturbance,
}

/// A number is that of the write after which it happens, counted from one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Disturbance {
    #[default]
    FaultsOnly,
    Sigkill(usize),
    Sigterm(usize),
    SecondRun,
    Restart(usize),
    StartWhileDown,
}

pub struct Object {
    pub id: Id,
    /// The plan selects it.
    pub is_orphan: bool,
    pub references: Vec<Id>,
    pub owner: Option<Id>,
    pub keep_marker: Option<(&'static str, &'static str)>,
    /// An admin's own.
    pub stop_policy: Option<&'static str>,
    pub has_finalizer: bool,
    pub is_terminating: bool,
    pub has_quota: bool,
    /// A live ClusterQueue is the successor of the old ones with the same device.
    pub device: Option<&'static str>,
}

pub struct Job {
    pub name: String,
    pub local_queue: Id,
    pub state: JobState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobState {
    Running,
    /// It asks for more than any queue has.
    Pending,
    Finished,
}

impl Object {
    pub fn new(id: Id, is_orphan: bool) -> Self {
        Self {
            id,
            is_orphan,
            references: Vec::new(),
            owner: None,
            keep_marker: None,
            stop_policy: None,
            has_finalizer: false,
            is_terminating: false,
            has_quota: false,
            device: None,
        }
    }

    pub fn is(&self, kind: &str) -> bool {
        self.id.kind == kind
    }

    /// No object refers to more than one of a kind.
    pub fn reference(&self, kind: &str) -> Option<&Id> {
        self.references.iter().find(|id| id.kind == kind)
    }
}

impl Scenario {
    pub fn object(&self, id: &Id) -> &Object {
        self.objects.iter().find(|object| object.id == *id).expect("the object is described")
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.is(kind))
    }

    pub fn queue_of(&self, local_queue: &Id) -> &Object {
        self.object(&self.object(local_queue).references[0])
    }

    pub fn hands_over(&self) -> bool {
        self.busy == Some("handover")
    }

    pub fn needs_successors(&self) -> bool {
        self.hands_over() || self.busy == Some("move")
    }

    pub fn headline(&self) -> String {
        let subject = match self.busy {
            Some(busy) => format!("pools, {busy}, forward {}", self.forward.unwrap_or("unset")),
            None => "references".into(),
        };
        format!("{subject}, {}% faults, {:?}", self.fault_percent, self.disturbance)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "=== seed {}, concurrency {}", self.seed, self.concurrency)?;
        if self.kueue_keeps_finalizers {
            write!(f, ", Kueue keeps its finalizers")?;
        }
        self.objects.iter().try_for_each(|object| write!(f, "\n{object}"))?;
        for Job { name, local_queue, state } in &self.jobs {
            write!(f, "\n{state:?} Job {name} on {local_queue}")?;
        }
        self.plan.iter().try_for_each(|plan| write!(f, "\n{plan}"))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_orphan { "orphan" } else { "live  " }, self.id)?;
        self.references.iter().try_for_each(|id| write!(f, ", uses {id}"))?;
        self.owner.iter().try_for_each(|id| write!(f, ", owned by {id}"))?;
        let notes = [
            self.keep_marker.map(|(key, _)| key),
            self.stop_policy,
            self.has_finalizer.then_some(FINALIZER),
            self.is_terminating.then_some("Terminating"),
            self.has_quota.then_some("has quota"),
            self.device,
        ];
        notes.iter().flatten().try_for_each(|note| write!(f, ", {note}"))
    }
}
