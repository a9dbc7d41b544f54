//! The one way to add what must happen around a removal, such as draining a queue.

use std::{rc::Rc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;

use super::{Engine, Halt, RunResult};
use crate::{
    decide::Relation,
    model::{Explanation, Facts, KindId, Metadata, Record},
    select::{Decisions, GraphBuilder},
};

/// The methods are in the order of a run. Each does nothing by default.
#[async_trait(?Send)]
#[allow(unused_variables, reason = "the defaults ignore their arguments")]
pub trait Extension {
    /// Reads the extension's facts from an object. It also takes the extension's own changes out
    /// of `object`, so that they are not backed up.
    fn inspect(
        &self,
        kind: KindId,
        metadata: &Metadata,
        json: &str,
        object: &mut Value,
    ) -> serde_json::Result<Option<Box<dyn Facts>>> {
        Ok(None)
    }

    /// `in_pass` is false when the graph is for a pass that has not begun.
    fn add_to_graph(&self, graph: &mut GraphBuilder<'_>, in_pass: bool) {}

    /// False if `user` need not be read again before objects of `removed` are deleted.
    fn can_hold(&self, user: KindId, removed: KindId) -> bool {
        true
    }

    /// The objects that the extension will write to, for the permission check.
    fn drained(&self, engine: &Engine<'_>, decisions: &Decisions) -> Vec<Rc<Record>> {
        Vec::new()
    }

    /// How long a new run would take to remove the objects that are in groups.
    fn time_needed(&self, engine: &Engine<'_>, decisions: &Decisions) -> Duration {
        Duration::ZERO
    }

    /// After the first read. Returns whether it has work of its own, for which the gate must open.
    async fn start(&self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        Ok(false)
    }

    /// Also called once in a dry run. Returns whether it has just released objects that it made
    /// wait. The pass for those does not count toward the limit of passes.
    async fn before_pass(&self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        Ok(false)
    }

    /// May remove this phase and later ones in steps, with [`Engine::remove_phase`].
    async fn before_phase(&self, engine: &mut Engine<'_>, phase: usize) -> Result<(), Halt> {
        Ok(())
    }

    /// Whether the objects of this group may be deleted now.
    fn is_cleared(&self, group: &str) -> bool {
        true
    }

    /// After the last pass, unless the run has failed. Also called in a dry run.
    async fn finish(&self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        Ok(())
    }

    /// Undoes its changes to what stays, however the run has ended. Returns what it could not undo.
    async fn shut_down(&self, engine: &mut Engine<'_>) -> Vec<String> {
        Vec::new()
    }

    /// Why a live object holds an orphan, where the extension can say more than "it refers to it".
    fn explain(&self, holder: &Record, relation: Option<Relation>) -> Option<Explanation> {
        None
    }

    fn add_to_result(&self, engine: &Engine<'_>, decisions: &Decisions, result: &mut RunResult) {}
}

pub struct NoExtension;

impl Extension for NoExtension {}
