//! The steps of a run.

use std::rc::Rc;

use super::{
    Context, Ending, Engine, Extension, Halt, Pace, RunResult, Signals,
    gate::{Gate, GateStatus},
    journal::Journal,
};
use crate::{
    backup::Backup,
    budget::{Budget, Stage},
    cluster::{Cause, Cluster, Connection},
    config::{Plan, Settings},
    model::StayReason,
    select::Reducer,
    store::{Catalog, Reader, Store},
};

const MOST_PASSES: usize = 3;

/// Reaches the cluster, and finds out how it serves the plan's resources.
pub async fn connect(
    connection: Connection,
    settings: &Settings,
    plan: &Plan,
    budget: Rc<Budget>,
) -> Result<(Cluster, Catalog), Halt> {
    let cluster = connection.open(settings, budget).await?;
    let mut served = cluster.discover(&Catalog::wanted(plan)).await?;
    let mut catalog = Catalog::new(plan, &served);
    if !catalog.as_ref().is_ok_and(|catalog| catalog.warnings.is_empty()) {
        // With all groups known, the error can say what was probably meant.
        served.resources.extend(cluster.discover_all().await);
        catalog = Catalog::new(plan, &served);
    }
    let invalid = |why| Halt::Invalid(format!("plan {}: {why}", plan.name));
    let mut catalog = catalog.map_err(invalid)?;
    catalog.check_paths(plan, &cluster).await.map_err(invalid)?;
    catalog.add_owners_of_pods(plan, &served, &cluster).await?;
    Ok((cluster, catalog))
}

pub async fn run(
    context: Context<'_>,
    extension: &dyn Extension,
    signals: &mut Signals,
) -> RunResult {
    let Context { settings, plan, budget, cluster, catalog } = context;
    let inspect = |kind, metadata: &_, json: &_, object: &mut _| {
        extension.inspect(kind, metadata, json, object)
    };
    let reducer = Reducer { plan, settings, catalog, inspect: &inspect };
    let gate = plan.gate.as_ref().map(|gate| Gate::new(cluster, gate));
    let phase_times = vec![Default::default(); plan.phases.len()];
    let mut engine = Engine {
        context,
        extension,
        gate: gate.as_ref(),
        is_past_the_gate: false,
        store: Store::new(Reader::new(cluster, catalog, plan, settings, &reducer)),
        backup: Backup::new(cluster, settings.max_backup),
        pass: Default::default(),
        attempts: Default::default(),
        journal: Journal { phase_times, ..Journal::default() },
        pace: Pace::new(settings.request_interval),
    };
    let steps = async {
        match engine.steps().await {
            Err(Halt::Request(error)) if error.cause == Cause::Denied => {
                Err(engine.explain_denial(error).await)
            }
            result => result,
        }
    };
    let ending = signals.unless_signalled(budget, steps).await.unwrap_or_else(|ending| ending);
    let ending = engine.shut_down(signals, ending).await;
    engine.result(ending)
}

impl Engine<'_> {
    async fn steps(&mut self) -> Result<Ending, Halt> {
        self.survey().await?;
        let extension_has_work = self.extension.start(self).await?;
        let ending = if self.context.settings.dry_run {
            self.extension.before_pass(self).await?;
            self.warn_about_the_real_run().await;
            Ending::Previewed
        } else if self.decisions().is_clean() && !extension_has_work {
            Ending::Verified { leftover: StayReason::NextPass }
        } else if let GateStatus::OldWorker(why) = self.wait_at_gate().await? {
            Ending::NotUpgraded(why)
        } else {
            self.is_past_the_gate = true;
            Ending::Verified { leftover: self.passes().await? }
        };
        self.context.budget.enter(Stage::FinalRead);
        self.extension.finish(self).await?;
        Ok(ending)
    }

    /// Each pass is verified by a new read. Returns why anything that could go is still there.
    async fn passes(&mut self) -> Result<StayReason, Halt> {
        let budget = self.context.budget;
        self.survey().await?;
        let mut passes = 0;
        // The pass that ends at a phase's first patch does not count.
        while passes < MOST_PASSES + self.journal.patched_phases.len() {
            passes += usize::from(!self.extension.before_pass(self).await?);
            let decisions = self.decisions();
            if !decisions.has_writes() {
                break;
            }
            let had_time = self.run_pass(decisions).await?;
            let worker = self.check_worker();
            budget.enter(Stage::FinalRead);
            tokio::try_join!(self.survey(), worker)?;
            budget.enter(Stage::Work);
            if !had_time || budget.left().is_zero() {
                return Ok(StayReason::NoTime);
            }
        }
        Ok(StayReason::NextPass)
    }

    /// Looks for what the phases select. If there is any, reads all that could hold it.
    pub async fn survey(&mut self) -> Result<(), Halt> {
        let Context { catalog, settings, .. } = self.context;
        if self.store.read_selected().await.map_err(|error| Halt::from_read(error, settings))? {
            self.read(&catalog.everything()).await?;
        }
        Ok(())
    }
}
