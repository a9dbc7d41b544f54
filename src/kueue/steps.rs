//! The steps of a run that look after people's work. The command `sweep` calls them in order.

use std::{ops::RangeInclusive, time::Duration};

use tokio::time::Instant;

use super::{
    Drainer, Engine, Forwarding, Handover, QUEUES_AND_WORK, WorkReport,
    events::tell_owners,
    hold_back::HoldBack,
    node_warnings,
    objects::KueueKind,
    pools::{Pods, Pool, Queues, knows_successors},
    report::Observer,
    resume::{UnseenChanges, resume_everything},
    try_to_read_pods,
};
use crate::{
    cluster::{Catalog, Waiting},
    decide::Decisions,
    engine::{self, Context, Ending, Halt, permissions::DrainWrites},
    report::Report,
};

/// How long the final read waits for Kueue's answer about work that has just been forwarded.
const TIME_FOR_KUEUE: Duration = Duration::from_secs(2);
const ASSUMES_SUCCESSORS: &str = "the worker is still old, so this preview assumes that each pool which a rule \
    or SWEEP_SUCCESSORS covers gets a successor, and that its work fits there";

#[derive(Default)]
pub struct Steps {
    hold_back: HoldBack,
    drainer: Drainer,
    forwarding: Forwarding,
    handover: Handover,
    pub(super) pods: Pods,
}

impl Steps {
    /// Reads what earlier runs have recorded. Returns whether there are forwarders to make.
    pub async fn start(&mut self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        self.forwarding.start(engine).await
    }

    /// With no orphan left to remove: whether old work needs a label, or must be moved.
    pub async fn are_needed(&mut self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        self.handover.note_finishing(engine);
        let may_have_loans =
            has_old_work(engine.queues()) || self.forwarding.has_work_to_watch(engine.queues());
        if may_have_loans && self.handover.loans.need_a_write(engine).await? {
            return Ok(true);
        }
        self.handover.review(engine.context, engine.queues(), &mut self.pods).await?;
        Ok(!self.handover.stalled_to_move.is_empty())
    }

    /// In a dry run, it only notes what it would lend.
    pub async fn lend_labels(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        match (has_old_work(engine.queues()), engine.context.settings.dry_run) {
            (false, _) => Ok(()),
            (true, false) => self.handover.loans.settle(engine).await,
            (true, true) => self.handover.loans.need_a_write(engine).await.map(drop),
        }
    }

    /// See [`HoldBack::before_pass`].
    pub async fn hold_back_pools(&mut self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        self.hold_back.before_pass(engine, &mut self.pods).await
    }

    /// For the check of permissions.
    pub fn writes(&self, engine: &Engine<'_>, decisions: &Decisions) -> DrainWrites {
        let pools = engine.queues().pools().with(decisions);
        let running = pools.to_remove().flat_map(|pool| &pool.running);
        let evicted = running.filter(|_| engine.context.settings.busy.evicts());
        let is_busy_handover = |pool: &Pool| pool.is_handed_over && !pool.running.is_empty();
        DrainWrites {
            objects: pools
                .to_remove()
                .flat_map(|pool| &pool.queue)
                .chain(evicted)
                .cloned()
                .collect(),
            lends_labels: pools.to_remove().any(is_busy_handover),
        }
    }

    /// Stops and drains the next pools, so that the pass may delete them. Returns false if there are no more.
    pub async fn clear_next_wave(&mut self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        let Some(wave) = self.drainer.next_wave(engine) else { return Ok(false) };
        self.drainer.clear(engine, &wave, &mut self.forwarding, &mut self.pods).await?;
        Ok(true)
    }

    pub async fn make_forwarders(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        self.forwarding.make_forwarders(engine).await
    }

    /// Call it after the read that verifies the removal.
    pub async fn review_old_work(
        &mut self,
        engine: &mut Engine<'_>,
        has_time: bool,
    ) -> Result<(), Halt> {
        self.handover.note_finishing(engine);
        if has_time {
            self.forwarding.make_forwarders(engine).await?;
            self.handover.loans.settle(engine).await?;
            self.handover.send_stalled(engine, &mut self.pods).await?;
        }
        Ok(())
    }

    /// Makes the forwarders that are still missing, and reads what became of people's work.
    pub async fn finish(
        &mut self,
        engine: &mut Engine<'_>,
        ending: &Ending,
        is_past_the_gate: bool,
    ) -> Result<(), Halt> {
        let settings = engine.context.settings;
        if is_past_the_gate {
            self.forwarding.catch_up(engine).await?;
        }
        let is_watching =
            self.drainer.has_evicted() || self.forwarding.has_work_to_watch(engine.queues());
        self.read_work(engine, is_watching && !settings.dry_run).await?;
        engine.give_up(self.handover.just_finished(engine));
        if !matches!(ending, Ending::NotUpgraded(_)) {
            self.handover.review(engine.context, engine.queues(), &mut self.pods).await?;
        }
        let forwarded = if is_past_the_gate {
            self.forwarding.check_none_missing(engine.queues())
        } else {
            Ok(())
        };
        if is_watching && ending.allows_writes(settings) {
            self.forwarding.prune(engine).await;
        }
        if let Some(warning) = node_warnings::flavors_without_nodes(engine).await {
            engine.context.warn(warning);
        }
        if matches!(ending, Ending::Verified { .. })
            && let Some(warning) = tell_owners(
                engine.context,
                engine.queues(),
                &self.observer(engine).stuck_work(ending),
            )
            .await
        {
            engine.context.warn(warning);
        }
        forwarded
    }

    /// Reads the Pods that the report needs and, `with_queues`, the queues and their work again.
    async fn read_work(&mut self, engine: &mut Engine<'_>, with_queues: bool) -> Result<(), Halt> {
        let context @ Context { budget, catalog, .. } = engine.context;
        let has_sent_work = !self.forwarding.made.is_empty() || !self.handover.sent.is_empty();
        let until = budget.end_of_wait(TIME_FOR_KUEUE.min(budget.left() / 4));
        let mut waiting = Waiting::default();
        loop {
            if with_queues {
                engine.store.read(&catalog.kueue_scopes(&QUEUES_AND_WORK)).await?;
            }
            let affected = self.observer(engine).affected_by_pod_deletion();
            try_to_read_pods(context, &mut self.pods, affected.iter().collect()).await;
            if !has_sent_work || Instant::now() >= until || !self.observer(engine).awaits_kueue() {
                return Ok(());
            }
            engine.store.pause(&mut waiting, "Kueue to look at the forwarded work", until).await;
        }
    }

    /// Resumes the queues and the work that a run has stopped. Returns what could not be resumed.
    pub async fn resume(&self, engine: &mut Engine<'_>) -> Vec<String> {
        let unseen = UnseenChanges {
            deactivated_workloads: self.drainer.has_deactivated || !self.handover.sent.is_empty(),
            placeholders: self.forwarding.has_made_placeholders,
        };
        resume_everything(engine, unseen).await
    }

    /// How long a new run would take to remove the pools that these decisions remove.
    pub fn time_needed(&self, engine: &Engine<'_>, decisions: &Decisions) -> Duration {
        self.drainer.time_needed(engine, decisions)
    }

    /// Under an old worker, a dry run previews the run after the upgrade.
    pub fn assume_successors(&self, engine: &mut Engine<'_>) {
        if engine.context.settings.forwards() && knows_successors(engine.queues()) {
            engine.rules.assumed.has_successors = true;
            engine.context.warn(ASSUMES_SUCCESSORS.to_owned());
        }
    }

    /// From now on, a dry run treats the busy queues that a handover would delete as deleted.
    pub fn assume_handovers(&self, engine: &mut Engine<'_>) {
        engine.rules.assumed.handovers = engine.pools().handovers().collect();
    }

    pub fn add_to(
        &self,
        report: &mut Report<WorkReport>,
        engine: &Engine<'_>,
        decisions: &Decisions,
        ending: &Ending,
    ) {
        self.observer(engine).add_to(report, decisions, ending);
    }

    fn observer<'a>(&'a self, engine: &'a Engine<'a>) -> Observer<'a> {
        let Self { drainer, forwarding, handover, pods, .. } = self;
        Observer { engine, drainer, forwarding, handover, pods }
    }
}

fn has_old_work(queues: Queues<'_>) -> bool {
    let pools = queues.pools();
    pools.iter().any(|pool| pool.is_handed_over && pool.reservations().next().is_some())
}

/// From the first to the last phase that removes a part of a pool.
pub fn pool_phases(catalog: &Catalog) -> Option<RangeInclusive<usize>> {
    let kinds = [KueueKind::LocalQueue, KueueKind::ClusterQueue];
    let kinds = kinds.into_iter().filter_map(|kind| catalog.find_kueue(kind));
    let phases = kinds.flat_map(|kind| &catalog.kinds[kind].phases);
    Some(*phases.clone().min()?..=*phases.max()?)
}

/// A LocalQueue that someone else's finalizer holds may stay forever, and then so does its pool.
/// This wait settles that before the pool is stopped or loses any work.
pub async fn await_stuck_local_queues(engine: &mut Engine<'_>) -> Result<(), Halt> {
    let is_foreign = |finalizer| !engine.context.plan.finalizers.contains(finalizer);
    let local_queues = engine.queues().all(KueueKind::LocalQueue);
    let stuck = local_queues
        .filter(|queue| queue.is_terminating && queue.finalizers.iter().any(is_foreign));
    let stuck = stuck.cloned().collect();
    engine::await_unused(engine, stuck).await
}
