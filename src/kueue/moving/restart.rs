//! Moves work whose Pods share a Workload. Deactivating the Workload stops all of its Pods. Once it
//! is active again, the Workload follows its LocalQueue to the new queue.

use tokio::time::Instant;

use super::{Mover, Target, Verdict, old_queue_of, why_pending};
use crate::{
    cluster::Waiting,
    engine::{Context, Halt},
    kueue::patches,
    model::StayReason,
};

impl Mover<'_> {
    /// Several Workloads, such as the groups of a LeaderWorkerSet, are moved one after another.
    pub(super) async fn restart(&mut self, target: &Target) -> Result<Verdict, Halt> {
        let Context { settings, budget, .. } = self.engine.context;
        let (mut until, mut waiting) =
            (budget.end_of_wait(settings.drain_timeout), Waiting::default());
        loop {
            let (work, queues) = (self.work_of(target), self.engine.queues());
            if let Some(verdict) = self.verdict_if_admitted(target, &work) {
                return Ok(verdict);
            }
            self.to_resume.extend(work.iter().map(|work| work.uid.clone()));
            let (old, rest): (Vec<_>, Vec<_>) =
                work.iter().cloned().partition(|work| old_queue_of(queues, work).is_some());
            let is_stopping = old.iter().any(|work| patches::deactivate(work).is_none());
            if Instant::now() >= until {
                return Ok(Verdict::NotMoved(match why_pending(&rest) {
                    _ if is_stopping => format!(
                        "{target} has not given up its old quota in time; check that Kueue runs"
                    ),
                    Some(why) => {
                        format!("{target} has left its old queue, and waits to be admitted: {why}")
                    }
                    None => format!("{target} has not been admitted in time"),
                }));
            }

            let is_next_due = !is_stopping && rest.iter().all(|work| work.is_admitted());
            let mut failed = self.engine.write_each(rest, patches::resume).await?;
            if let Some(next) = old.into_iter().next().filter(|_| is_next_due) {
                failed.extend(self.engine.write_each(vec![next], patches::deactivate).await?);
                until = budget.end_of_wait(settings.drain_timeout);
            }
            if let Some((work, reason)) = failed.into_iter().next() {
                let why = if let StayReason::WriteFailed(why, _) = &reason {
                    why
                } else {
                    "it keeps changing"
                };
                return Ok(Verdict::NotMoved(format!(
                    "Workload {} could not be changed: {why}",
                    work.key
                )));
            }
            self.engine
                .store
                .pause(&mut waiting, &format!("{target} to be admitted in its new queue"), until)
                .await;
            self.read().await?;
        }
    }
}
