//! Lends the Nodes of old work the labels that its Pods select, and removes the labels afterwards.
//!
//! The new worker removes those labels. Without them, a Job's retry or a StatefulSet's new replica
//! would stay Pending forever, while the other Pods hold their GPUs.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use k8s_openapi::api::core::v1::Node;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Engine, QUEUES_AND_WORK,
    pods::read_placements,
    pools::{NodeLabels, Pools, WantedLabel},
};
use crate::{
    cluster::{Cause, Waiting},
    engine::{Context, Halt, Store, patch_metadata},
    model::{Metadata, Record, Resource},
};

#[derive(Default)]
pub struct Loans {
    /// The pools whose work has been lent a label by this run, or would be.
    pub lent_to: BTreeSet<Rc<str>>,
    lent_at: Option<Instant>,
    /// Some Node still records a loan.
    pub are_open: bool,
}

/// What the old work needs of the Nodes.
struct Needs {
    pools: Pools,
    by_node: HashMap<String, Vec<WantedLabel>>,
    /// The totals over the Nodes that have been checked.
    found: RefCell<Loans>,
}

impl Loans {
    /// Whether a Node needs a write. In a dry run, this also notes what would be lent.
    pub async fn need_a_write(&mut self, engine: &mut Engine<'_>) -> Result<bool, Halt> {
        let Some(needs) = Needs::read(engine).await? else { return Ok(false) };
        let (cluster, nodes) = (engine.context.cluster, Resource::built_in::<Node>());
        let pending =
            cluster.search_metadata(&nodes, None, |mut node| needs.patch_for(&mut node)).await?;
        if engine.context.settings.dry_run {
            self.lent_to = needs.found.borrow().lent_to.clone();
            self.lent_to
                .iter()
                .for_each(|pool| tracing::info!("would lend node labels to the work in {pool}"));
        }
        Ok(!pending.is_empty())
    }

    /// Records, lends and removes labels. If a loan is refused, the work that stalls is reported.
    pub async fn settle(&mut self, engine: &mut Engine<'_>) -> Result<(), Halt> {
        let Some(needs) = Needs::read(engine).await? else { return Ok(()) };
        engine.check_worker().await?;
        let nodes = Resource::built_in::<Node>();
        let failed = patch_metadata(engine.context, &nodes, |node| needs.patch_for(node)).await?;
        let found = needs.found.into_inner();
        self.are_open = found.are_open || !failed.is_empty();
        for pool in found.lent_to {
            tracing::info!("lending node labels to the work in {pool}");
            self.lent_to.insert(pool);
            self.lent_at = Some(Instant::now());
        }
        match failed.into_values().next() {
            Some(error) if error.cause == Cause::Denied => return Err(error.into()),
            Some(error) => engine
                .context
                .warn(format!("node labels for old work were not lent or removed: {error}")),
            None => {}
        }
        Ok(())
    }

    /// Gives the scheduler time for the Pods that were waiting for a label which has now been lent.
    pub async fn await_scheduler(&self, pools: &Pools, store: &mut Store<'_>) -> Result<(), Halt> {
        let context @ Context { settings, budget, .. } = store.context;
        let Some(lent_at) = self.lent_at else { return Ok(()) };
        // The scheduler's back-off is ten seconds at most, and this wait is thirty by default.
        let until = budget.end_of_wait((lent_at + settings.drain_timeout / 4) - Instant::now());
        let mut waiting = Waiting::default();
        let helped = self.lent_to.iter().filter_map(|name| pools.get(name));
        let work: Vec<_> = helped.flat_map(|pool| pool.reservations()).collect();
        while Instant::now() < until
            && read_placements(context, &work)
                .await?
                .values()
                .any(|pods| pods.has_unschedulable_pod && pods.stale_label.is_some())
        {
            store.pause(&mut waiting, "old work's Pods to be scheduled", until).await;
        }
        Ok(())
    }
}

impl Needs {
    /// `None` if there is no old work, and no Node records a loan.
    async fn read(engine: &mut Engine<'_>) -> Result<Option<Self>, Halt> {
        let context @ Context { settings, plan, catalog, cluster, .. } = engine.context;
        if plan.stale_node_labels.is_none() || !settings.redirects_work() || !catalog.has_kueue() {
            return Ok(None);
        }
        let old_work = |pools: &Pools| -> Vec<Rc<Record>> {
            let handed_over = pools.iter().filter(|pool| pool.is_handed_over);
            handed_over.flat_map(|pool| pool.reservations()).cloned().collect()
        };
        if old_work(&engine.queues().pools()).is_empty() {
            let with_loans =
                |mut node: Metadata| NodeLabels::of(&mut node).has_loans().then_some(());
            if cluster
                .search_metadata(&Resource::built_in::<Node>(), None, with_loans)
                .await?
                .is_empty()
            {
                return Ok(None);
            }
            engine.store.read(&catalog.kueue_scopes(&QUEUES_AND_WORK)).await?;
        }
        let (pools, mut by_node) = (engine.queues().pools(), HashMap::<_, Vec<_>>::new());
        let work = old_work(&pools);
        let mut placements = read_placements(context, &Vec::from_iter(&work)).await?;
        for record in &work {
            let Some((pods, queue)) = placements.remove(&record.uid).zip(record.reserved_in())
            else {
                continue;
            };
            for (node, key, value) in pods.stale_labels_by_node {
                by_node.entry(node).or_default().push(WantedLabel {
                    key,
                    value,
                    cluster_queue: queue.clone(),
                });
            }
        }
        Ok(Some(Self { pools, by_node, found: RefCell::default() }))
    }

    fn patch_for(&self, node: &mut Metadata) -> Option<Value> {
        let wanted = self.by_node.get(&*node.name).map_or(&[][..], Vec::as_slice);
        let has_work =
            |queue: &str| self.pools.get(queue).is_some_and(|pool| pool.work().next().is_some());
        let (change, mut found) =
            (NodeLabels::of(node).settle(wanted, has_work), self.found.borrow_mut());
        found.lent_to.extend(change.lent_to);
        found.are_open |= change.leaves_a_loan;
        change.patch
    }
}
