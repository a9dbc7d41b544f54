//! Waits until the gate opens.

use std::time::Duration;

use tokio::time::Instant;

use super::{GateStatus, ImageAge, WorkerGate};
use crate::{
    cluster::{Cause, Waiting},
    engine::{Context, Halt, Store},
};

impl WorkerGate<'_> {
    /// Never returns [`GateStatus::Shut`]: it fails instead, when the time is up.
    pub async fn wait(&self, store: &mut Store<'_>) -> Result<GateStatus, Halt> {
        let budget = store.context.budget;
        let (mut waiting, mut why) = (Waiting::default(), None);
        while why.is_none() || budget.left() > Duration::from_millis(50) {
            match self.look(store).await {
                Ok(GateStatus::Shut(reason)) => {
                    let awaited = format!("the worker ({reason})");
                    store.pause(&mut waiting, &awaited, budget.deadline()).await;
                    why = Some(reason);
                }
                // The reason why the gate is shut helps the admin more than the last read's
                // timeout.
                Err(Halt::Request(last)) if last.cause == Cause::OutOfTime && why.is_some() => {
                    break;
                }
                status => return status,
            }
        }
        Err(Halt::GateShut { waited: budget.elapsed(), why: why.unwrap_or_default() })
    }

    /// Once this has found the gate open, a change to the worker ends the run.
    pub async fn look(&self, store: &mut Store<'_>) -> Result<GateStatus, Halt> {
        if !store.context.settings.wait_for_worker {
            return self.check_version_only(store.context).await;
        }
        let workers = self.workers().await?;
        let status = self.status(&workers);
        if !matches!(status, GateStatus::Open) {
            return Ok(status);
        }
        // Without a pattern for current names, nothing more could prove that the worker is new.
        let can_be_proven = store.context.plan.names.current.is_some();
        if let Some((worker, image)) =
            self.find(&workers, ImageAge::Unknown).filter(|_| can_be_proven)
        {
            store.survey().await?;
            if !store.last_seen().records().any(|record| record.has_current_name) {
                return Ok(GateStatus::Shut(format!(
                    "{worker} runs {image}, which tells no version, and no object has a current name"
                )));
            }
        }
        self.pinned.get_or_init(|| workers);
        self.checked.set((store.context.cluster.writes(), Instant::now()));
        Ok(status)
    }

    /// Even with the gate off, a worker that is seen to be old still uses the objects.
    async fn check_version_only(&self, context: Context<'_>) -> Result<GateStatus, Halt> {
        if self.plan.old_tags.is_some() {
            match self.workers().await.map(|workers| self.status(&workers)) {
                Ok(old @ GateStatus::OldWorker(_)) => return Ok(old),
                Ok(_) => {}
                Err(error) if error.cause == Cause::Denied => {
                    context.warn(format!("the worker's version is unknown: {error}"))
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(GateStatus::Open)
    }
}
