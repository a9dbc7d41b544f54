//! What a run has done and learned so far, beyond what a read shows. Only the engine writes it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use super::Decisions;
use crate::model::{AlsoRemoves, Record, StayReason, Uid};

#[derive(Clone, Default)]
pub struct RunState {
    pub pass: Pass,
    pub deletes: Deletes,
    pub patches: PatchResults,
    pub setbacks: Setbacks,
}

/// The present pass. It is empty between passes.
#[derive(Clone, Default)]
pub struct Pass {
    /// The orphans that the pass may still remove, or has removed. `None` between passes.
    pub remaining: Option<foldhash::HashSet<Uid>>,
    /// The pools that the drain has stopped and seen empty. Only these may be deleted.
    pub cleared_pools: HashSet<Rc<str>>,
}

/// What the run has deleted, or is about to delete.
#[derive(Clone, Default)]
pub struct Deletes {
    pub planned: HashMap<Uid, Rc<Record>>,
    /// By orphan, what Kubernetes deletes with it.
    pub also_removes: HashMap<Uid, Rc<AlsoRemoves>>,
    /// The pools that have lost an object or some work. They are finished before another pool is
    /// begun.
    pub begun_pools: HashSet<Rc<str>>,
}

#[derive(Clone, Default)]
pub struct PatchResults {
    /// The objects that the run has patched, each with the phases that did.
    pub patched: HashMap<Uid, (Rc<Record>, BTreeSet<usize>)>,
    /// By object and phase, the fingerprint of values that count as patched although they differ
    /// from the patch: the server's form of the values, or a later phase's change to them.
    pub accepted: HashMap<(Uid, usize), u64>,
}

/// What has gone wrong, and is not tried again.
#[derive(Clone, Default)]
pub struct Setbacks {
    pub given_up: HashMap<Uid, StayReason>,
    /// The phases with `expect: none` whose wait has timed out, each with the setting that limited
    /// it.
    pub timed_out: HashMap<usize, &'static str>,
    /// Webhook configurations that are deleted ahead of their phases, since they are dead and refuse writes.
    pub dead_webhooks: HashSet<Uid>,
}

impl RunState {
    /// From now on, only what these decisions remove may be deleted.
    pub fn begin_pass(&mut self, decisions: &Decisions) {
        let orphans = || decisions.to_remove().map(|orphan| (orphan.uid.clone(), orphan.clone()));
        self.pass.remaining = Some(orphans().map(|(uid, _)| uid).collect());
        self.deletes.planned.extend(orphans());
    }
}
