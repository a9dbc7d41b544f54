//! Writes to many objects at once, and gives up on those whose writes keep failing.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    rc::Rc,
};

use futures::{StreamExt, stream};

use super::{Engine, Halt, guarded, guarded::WriteResult, round::UnitMember};
use crate::{
    cluster::{Cause, Change, RetryWindow, Stage},
    decide::DrainRules,
    model::{Record, StayReason, Uid},
    output::text,
};

/// An object that needs more writes than this in one pass is being changed back by someone.
const MOST_WRITES: u32 = 12;

/// The objects that the run should give up on, and why.
pub type Failed = Vec<(Rc<Record>, StayReason)>;

/// The writes to each object in this pass.
#[derive(Default)]
pub struct Attempts {
    failing: HashMap<Uid, RetryWindow>,
    counts: HashMap<Uid, u32>,
}

impl Attempts {
    /// Counts a write after which the object still exists. Returns the object if it has had too
    /// many.
    pub fn count(&mut self, record: &Rc<Record>) -> Option<(Rc<Record>, StayReason)> {
        self.failing.remove(&record.uid);
        let count = self.counts.entry(record.uid.clone()).or_default();
        *count += 1;
        (*count > MOST_WRITES).then(|| (record.clone(), StayReason::KeepsChanging))
    }
}

impl<R: DrainRules> Engine<'_, R> {
    /// As [`Self::write_units`], for objects that do not depend on each other.
    pub async fn write_each(
        &mut self,
        mut records: Vec<Rc<Record>>,
        change: impl Fn(&Record) -> Option<Change>,
    ) -> Result<Failed, Halt> {
        records.retain(|record| change(record).is_some());
        if records.is_empty() {
            return Ok(Vec::new());
        }
        if self.context.budget.stage() != Stage::Shutdown {
            self.check_worker().await?;
        }
        self.write_units(records.into_iter().enumerate(), change, |_, _| {}).await
    }

    /// One round of writes. Some objects may stay unwritten, so the caller decides again and
    /// repeats. The caller has just checked the worker.
    ///
    /// After a failed write, the rest of that unit is skipped. An object that has changed ends the
    /// round, since it may now hold any of the others.
    pub(super) async fn write_units(
        &mut self,
        targets: impl Iterator<Item = UnitMember>,
        change: impl Fn(&Record) -> Option<Change>,
        mut on_done: impl FnMut(&Rc<Record>, &WriteResult),
    ) -> Result<Failed, Halt> {
        let context @ super::Context { settings, budget, catalog, .. } = self.context;
        let is_shutting_down = budget.stage() == Stage::Shutdown;
        let (reader, failing) = (self.store.reader.clone(), self.attempts.failing.clone());
        let (is_ended, skipped_units) = (Cell::new(false), RefCell::new(HashSet::new()));
        let unanswered = self.unanswered.clone();
        let writes = targets
            .take_while(|_| !is_ended.get())
            .filter(|(unit, _)| !skipped_units.borrow().contains(unit))
            .map(async |(unit, record)| {
                let window = failing.get(&record.uid).copied();
                let window = window.unwrap_or_else(|| budget.retry_window(settings.drain_timeout));
                unanswered.borrow_mut().insert(record.uid.clone());
                let outcome = guarded::write(context, &reader, &record, &change, window).await;
                if outcome.as_ref().err().is_none_or(|error| error.is_answer) {
                    unanswered.borrow_mut().remove(&record.uid);
                }
                (unit, record, window, outcome)
            });
        let mut writes = stream::iter(writes).buffer_unordered(settings.concurrency);
        let (mut failed, mut denial, mut has_hastened) = (Vec::new(), None, false);
        while let Some((unit, record, window, outcome)) = writes.next().await {
            if let Ok(result) = &outcome
                && !matches!(result, WriteResult::Changed(_))
            {
                on_done(&record, result);
            }
            match outcome {
                Ok(WriteResult::Tried(_)) => {}
                Ok(WriteResult::Gone) => self.store.snapshot.remove(&record),
                Ok(WriteResult::Written(newer)) => {
                    self.store.snapshot.put(Rc::new(newer));
                    failed.extend(self.attempts.count(&record));
                }
                Ok(WriteResult::Changed(newer)) => {
                    tracing::debug!("{} has changed", catalog.name_of(&record));
                    self.store.snapshot.put(Rc::new(newer));
                    failed.extend(self.attempts.count(&record));
                    is_ended.set(true);
                }
                Err(error) if error.cause == Cause::Denied && !is_shutting_down => {
                    denial.get_or_insert(error);
                    is_ended.set(true);
                }
                Err(error)
                    if self.move_dead_webhook_ahead(&error, window)
                        || (has_hastened && error.failed_webhook().is_some()) =>
                {
                    has_hastened = true;
                    self.attempts.failing.clear();
                    is_ended.set(true);
                }
                Err(error) => {
                    skipped_units.borrow_mut().insert(unit);
                    if error.is_transient() && !window.is_over() {
                        self.attempts.failing.insert(record.uid.clone(), window);
                    } else {
                        let trial = change(&record)
                            .map(|change| trial_command(context, &record, change).into());
                        failed.push((
                            record,
                            StayReason::WriteFailed(error.to_string().into(), trial),
                        ));
                    }
                }
            }
        }
        denial.map_or(Ok(failed), |error| Err(error.into()))
    }
}

/// The command by which someone who may see the object gets the server's whole answer.
fn trial_command(context: super::Context<'_>, record: &Record, change: Change) -> String {
    const LONGEST_PATCH: usize = 2000;
    let name = context.catalog.name_of(record);
    let (Change::Patch(patch) | Change::TrialPatch(patch)) = change else {
        return format!("{} --dry-run=server", name.kubectl("delete"));
    };
    let is_the_plans =
        context.plan.phases.iter().any(|phase| phase.patch.as_ref() == patch.as_object());
    let patch = patch.to_string();
    // Any other patch may hold what was read from the object.
    if is_the_plans && &*name.resource != "secrets" && patch.len() <= LONGEST_PATCH {
        let patch = text::shell_word(&patch);
        return format!("{} --type=merge -p {patch} --dry-run=server", name.kubectl("patch"));
    }
    format!("{} -o json | kubectl replace -f - --dry-run=server", name.kubectl("get"))
}
