//! The steps of the command `move`: listing the work in old queues, and moving one piece of it.

mod list;
mod pod_by_pod;
mod restart;
mod target;

use std::{collections::HashSet, rc::Rc};

pub use self::target::Target;
use super::{
    Engine, move_check,
    objects::KueueKind,
    pools::{Pods, Queues, route},
    read_pods, resume_workloads,
};
use crate::{
    cluster::Scope,
    engine::{Context, Halt},
    model::{Record, Uid},
    output::text,
};

/// How a move has ended, in words.
pub enum Verdict {
    Moved(String),
    NotMoved(String),
}

pub struct Mover<'a> {
    engine: Engine<'a>,
    pods: Pods,
    /// `None` is all.
    namespace: Option<Rc<str>>,
    /// What to print above the verdict.
    pub lines: Vec<String>,
    /// The Workloads that must not be left inactive, however the command ends.
    to_resume: HashSet<Uid>,
}

impl<'a> Mover<'a> {
    pub fn new(context: Context<'a>, namespace: Option<&str>) -> Result<Self, Halt> {
        if !context.catalog.has_kueue() {
            return Err(Halt::Invalid(
                "the plan has no phase with `drain: kueue`, or the cluster has no Kueue".into(),
            ));
        }
        let (engine, namespace) = (Engine::new(context, None), namespace.map(Rc::from));
        Ok(Self {
            engine,
            pods: Pods::default(),
            namespace,
            lines: Vec::new(),
            to_resume: HashSet::new(),
        })
    }

    /// Activates the Workloads that the command has deactivated. Returns what could not be resumed.
    pub async fn resume(&mut self) -> Vec<String> {
        resume_workloads(&mut self.engine, &self.to_resume).await
    }

    pub async fn move_work(&mut self, target: &Target) -> Result<Verdict, Halt> {
        let work = self.work_of(target);
        let Some(first) = work.first() else {
            let namespace = self.namespace.as_deref().unwrap_or_default();
            return Err(Halt::Invalid(format!(
                "{target} has no unfinished Workload in the namespace {namespace}; `upgrade-sweep move` lists what can be moved"
            )));
        };
        let queues = self.engine.queues();
        let old: Vec<_> =
            work.iter().filter_map(|work| Some((work, old_queue_of(queues, work)?))).collect();
        let check = move_check(self.engine.context.cluster, queues, &mut self.pods, &old).await?;
        for (work, pool) in &old {
            let mut obstacles = check.forecast(work, pool);
            obstacles.extend(
                route(queues, work, pool)
                    .err()
                    .map(|why| format!("cannot be sent on, since {why}")),
            );
            if work.workload().is_some_and(|own| !own.is_active && !own.is_deactivated_by_a_run) {
                obstacles.push("has been deactivated".to_owned());
            }
            if !obstacles.is_empty() {
                return Ok(Verdict::NotMoved(format!(
                    "Workload {} {}; nothing was changed",
                    work.key,
                    obstacles.join(", and ")
                )));
            }
        }

        let controller = self
            .pods
            .service_of(first)
            .filter(|_| first.workload().is_some_and(|own| own.is_single_pod()));
        let effect = match (old.len(), &controller) {
            (0, _) => None,
            (1, Some(_)) => Some(
                "its Pod is evicted, and is out of service until the new one is ready".to_owned(),
            ),
            (pods, Some(_)) => Some(format!(
                "its {pods} Pods are evicted one at a time, each once the one before is replaced"
            )),
            (_, None) => Some("all of its Pods restart".to_owned()),
        };
        if self.engine.context.settings.dry_run {
            return Ok(Verdict::Moved(match effect {
                Some(effect) => {
                    format!("dry-run: {target} can be moved: {effect}; nothing was changed")
                }
                None => format!("dry-run: {target} is in no old queue"),
            }));
        }
        effect.inspect(|effect| tracing::warn!("moving {target}: {effect}"));
        match controller {
            Some(controller) => self.move_pod_by_pod(target, &controller).await,
            None => self.restart(target).await,
        }
    }

    /// Reads the ClusterQueues and flavors, and the namespace's LocalQueues, Workloads and their Pods.
    pub async fn read(&mut self) -> Result<(), Halt> {
        let Context { catalog, cluster, .. } = self.engine.context;
        let mut scopes = catalog.kueue_scopes(&[KueueKind::ClusterQueue]);
        let own = catalog.kueue_scopes(&[KueueKind::LocalQueue, KueueKind::Workload]).into_iter();
        scopes.extend(own.map(|scope| Scope { namespace: self.namespace.clone(), ..scope }));
        self.engine.store.read(&scopes).await?;
        Ok(read_pods(cluster, &mut self.pods, &Vec::from_iter(self.engine.queues().work())).await?)
    }

    /// The target's unfinished Workloads.
    fn work_of(&self, target: &Target) -> Vec<Rc<Record>> {
        self.engine.queues().work().filter(|work| target.has(work, &self.pods)).cloned().collect()
    }

    /// The verdict, if Kueue has admitted all of this work in live queues.
    fn verdict_if_admitted(&self, target: &Target, work: &[Rc<Record>]) -> Option<Verdict> {
        let queues = self.engine.queues();
        let is_moved = |work: &Rc<Record>| {
            work.is_admitted() && !work.is_evicted() && old_queue_of(queues, work).is_none()
        };
        let names = std::collections::BTreeSet::from_iter(
            work.iter().filter_map(|work| work.reserved_in()),
        );
        (!work.is_empty() && work.iter().all(is_moved)).then(|| {
            Verdict::Moved(format!("moved: {target} is admitted in {}", text::some_of(names, 3)))
        })
    }
}

/// The old ClusterQueue in which the Workload runs or waits. A forwarder names it, whatever the
/// plan.
fn old_queue_of<'a>(queues: Queues<'a>, work: &'a Record) -> Option<&'a Rc<str>> {
    let queue = work.reserved_in().or_else(|| queues.local_queue_of(work)?.pool())?;
    let is_forwarded = queues.forwarder_of(work).is_some_and(|forwarder| forwarder.from == *queue);
    (is_forwarded || queues.is_old(queue)).then_some(queue)
}

/// What Kueue says of the first of these Workloads that it has not admitted.
fn why_pending(work: &[Rc<Record>]) -> Option<&str> {
    work.iter().find_map(|work| Some(&*work.workload()?.why_pending.as_ref()?.0))
}
