//! The worker: the Deployment that must have rolled out first, and must not change afterwards.

mod rollout;
mod wait;

use std::{
    cell::{Cell, OnceCell},
    time::Duration,
};

use k8s_openapi::api::{apps::v1::Deployment, core::v1::PodTemplateSpec};
use tokio::time::Instant;

use self::rollout::ImageAge;
use super::Halt;
use crate::{
    cluster::{Cluster, Error, Query},
    config::plan,
    model::Resource,
};

pub struct WorkerGate<'a> {
    cluster: &'a Cluster,
    plan: &'a plan::Gate,
    /// The workers as they were when the gate opened.
    pinned: OnceCell<Vec<Deployment>>,
    /// When the workers were last seen unchanged, and [`Cluster::writes`] before that read.
    checked: Cell<(u64, Instant)>,
}

/// The text names the Deployment, and says what is wrong with it.
pub enum GateStatus {
    Open,
    OldWorker(String),
    Shut(String),
}

impl<'a> WorkerGate<'a> {
    pub fn new(cluster: &'a Cluster, plan: &'a plan::Gate) -> Self {
        Self { cluster, plan, pinned: OnceCell::new(), checked: Cell::new((0, Instant::now())) }
    }

    fn namespace(&self) -> &str {
        self.plan.namespace.as_deref().unwrap_or(self.cluster.own_namespace())
    }

    async fn workers(&self) -> Result<Vec<Deployment>, Error> {
        let resource = Resource::built_in::<Deployment>();
        let labels = self.plan.labels.as_ref().map(ToString::to_string);
        let (namespace, name) = (Some(self.namespace()), self.plan.deployment.as_deref());
        let query = Query { namespace, name, labels: labels.as_deref(), ..Query::all(&resource) };
        self.cluster.list(query).await
    }

    /// The label and the image of a worker of this version.
    fn find<'w>(&self, workers: &'w [Deployment], version: ImageAge) -> Option<(String, &'w str)> {
        let old_tags = self.plan.old_tags.as_ref()?;
        let mut images = workers.iter().map(|worker| (self.label(worker), rollout::image(worker)));
        images.find(|(_, image)| rollout::age(image, old_tags) == version)
    }

    /// Considers only the tag and the rollout.
    fn status(&self, workers: &[Deployment]) -> GateStatus {
        let namespace = self.namespace();
        let mut unfinished =
            workers.iter().map(|worker| (worker, rollout::unfinished_rollout(worker)));
        if let Some((worker, image)) = self.find(workers, ImageAge::Old) {
            GateStatus::OldWorker(format!("{worker} still runs the old image {image}"))
        } else if let Some((worker, Some(lack))) = unfinished.find(|(_, lack)| lack.is_some()) {
            GateStatus::Shut(format!("{} has not rolled out: {lack}", self.label(worker)))
        } else if !workers.is_empty() {
            GateStatus::Open
        } else if let Some(labels) = &self.plan.labels {
            GateStatus::Shut(format!("no Deployment in {namespace} has the labels {labels}"))
        } else {
            let name = self.plan.deployment.as_deref().unwrap_or_default();
            GateStatus::Shut(format!("Deployment {namespace}/{name} does not exist"))
        }
    }

    /// Fails if a worker has changed since the gate opened. It makes no request if that was
    /// checked a moment ago, with no write since.
    pub async fn check_unless_recent(&self) -> Result<(), Halt> {
        let (writes, at) = self.checked.get();
        let is_recent = writes == self.cluster.writes() && at.elapsed() < Duration::from_secs(1);
        if is_recent { Ok(()) } else { self.check().await }
    }

    /// Whether an old worker may still be running. False if there is none, or none can be read.
    pub async fn may_be_old(&self) -> bool {
        let workers = self.workers().await.unwrap_or_default();
        !workers.is_empty() && !matches!(self.status(&workers), GateStatus::Open)
    }

    async fn check(&self) -> Result<(), Halt> {
        let Some(pinned) = self.pinned.get() else { return Ok(()) };
        let (writes, now) = (self.cluster.writes(), self.workers().await?);
        let is_among = |worker: &Deployment, others: &[Deployment]| {
            others.iter().any(|other| name_and_template(other) == name_and_template(worker))
        };
        let gone = pinned.iter().find(|worker| !is_among(worker, &now));
        if let Some(worker) = gone.or(now.iter().find(|worker| !is_among(worker, pinned))) {
            return Err(Halt::WorkerChanged(self.label(worker)));
        }
        self.checked.set((writes, Instant::now()));
        Ok(())
    }

    /// Returns only when the run must stop.
    pub async fn watch(&self, interval: Duration) -> Halt {
        loop {
            tokio::time::sleep(interval).await;
            match self.check().await {
                // The time is up, which the pass notices by itself.
                Err(Halt::Request(error)) if error.is_transient() => {}
                Err(halt) => return halt,
                Ok(()) => {}
            }
        }
    }

    fn label(&self, worker: &Deployment) -> String {
        let name = worker.metadata.name.as_deref().unwrap_or_default();
        format!("Deployment {}/{name}", self.namespace())
    }
}

fn name_and_template(worker: &Deployment) -> (Option<&str>, Option<&PodTemplateSpec>) {
    (worker.metadata.name.as_deref(), worker.spec.as_ref().map(|spec| &spec.template))
}
