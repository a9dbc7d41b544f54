//! Moves a Deployment by evicting one Pod at a time. A rollout would hang on full nodes, since its
//! extra Pod finds no room.

use std::rc::Rc;

use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    core::v1,
};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::{Mover, Target, Verdict, old_queue_of, why_pending};
use crate::{
    cluster::{Cause, Error, Query, RetryWindow, Waiting},
    engine::{Context, Halt},
    kueue::{objects::WorkOwner, pools::Pod},
    model::{Key, Metadata, Record, Resource, Uid},
};

/// A Pod that is neither Terminating nor finished.
struct Replica {
    key: Key,
    uid: Uid,
    is_ready: bool,
}

impl Mover<'_> {
    pub(super) async fn move_pod_by_pod(
        &mut self,
        target: &Target,
        controller: &WorkOwner,
    ) -> Result<Verdict, Halt> {
        let Context { settings, budget, cluster, .. } = self.engine.context;
        let (mut until, mut waiting) =
            (budget.end_of_wait(settings.drain_timeout), Waiting::default());
        loop {
            let (wanted, replicas) = self.read_replicas(controller).await?;
            let (queues, is_complete) = (self.engine.queues(), replicas.len() >= wanted);
            let workload_of = |pod: &Replica| {
                queues
                    .work()
                    .find(|work| work.workload().is_some_and(|own| own.pods.contains(&pod.uid)))
                    .cloned()
            };
            let is_old = |pod: &Replica| {
                workload_of(pod).is_some_and(|work| old_queue_of(queues, &work).is_some())
            };
            let (old, new): (Vec<_>, Vec<_>) = replicas.into_iter().partition(is_old);
            let new_work: Vec<Rc<Record>> = new.iter().filter_map(workload_of).collect();
            let is_target =
                |pod: &&Replica| workload_of(pod).is_some_and(|work| target.has(&work, &self.pods));
            // A Pod that is not ready serves nobody, so it is evicted first.
            let next = old.iter().filter(is_target).min_by_key(|pod| pod.is_ready);

            let unready = new.iter().find(|pod| !pod.is_ready);
            let obstacle = match (unready, next) {
                (Some(pod), _) => {
                    let why =
                        why_pending(&new_work).map(|why| format!(" ({why})")).unwrap_or_default();
                    format!("Pod {} is not ready{why}", pod.key)
                }
                _ if !is_complete => format!("{controller} has made no new Pod"),
                (None, None) => match self.verdict_if_admitted(target, &new_work) {
                    Some(verdict) => return Ok(verdict),
                    None => "Kueue has not admitted the new Pods".to_owned(),
                },
                (None, Some(pod)) => {
                    // Only one attempt, since each eviction must follow a new check of the other
                    // Pods.
                    let once = RetryWindow { since: Instant::now(), until: Instant::now() };
                    match cluster.evict(&pod.key, &pod.uid, once).await {
                        Ok(()) => {
                            tracing::info!("evicted Pod {}", pod.key);
                            until = budget.end_of_wait(settings.drain_timeout);
                            format!("Pod {} has not been replaced", pod.key)
                        }
                        Err(error) if error.is_transient() => error.to_string(),
                        Err(error) if error.cause == Cause::Denied => return Err(error.into()),
                        Err(error) => return Ok(Verdict::NotMoved(error.to_string())),
                    }
                }
            };
            if Instant::now() >= until {
                return Ok(Verdict::NotMoved(format!(
                    "{obstacle}; the other Pods of {target} were left alone. Run it again to continue, \
                     with a longer SWEEP_DRAIN_TIMEOUT and SWEEP_TIMEOUT if Pods start slowly"
                )));
            }
            self.engine
                .store
                .pause(&mut waiting, &format!("the next step ({obstacle})"), until)
                .await;
            self.read().await?;
        }
    }

    /// How many Pods the controller wants, and those that it has.
    async fn read_replicas(&self, controller: &WorkOwner) -> Result<(usize, Vec<Replica>), Error> {
        let (cluster, namespace) = (self.engine.context.cluster, self.namespace.as_deref());
        let resource = match &*controller.kind {
            "Deployment" => Resource::built_in::<Deployment>(),
            _ => Resource::built_in::<ReplicaSet>(),
        };
        let found: Vec<Value> = cluster
            .list(Query { namespace, name: Some(&controller.name), ..Query::all(&resource) })
            .await?;
        let wanted = found.first().and_then(|own| own["spec"]["replicas"].as_u64()).unwrap_or(1);

        let resource = Resource::built_in::<v1::Pod>();
        let add = |replicas: &mut Vec<_>, json: &str| {
            replicas.extend(
                Replica::of(json, controller).map_err(|why| Error::unreadable(&resource, why))?,
            );
            Ok::<_, Error>(())
        };
        Ok((
            wanted as usize,
            cluster.fold(Query { namespace, ..Query::all(&resource) }, add).await?,
        ))
    }
}

impl Replica {
    fn of(json: &str, controller: &WorkOwner) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct WithStatus {
            metadata: Metadata,
            #[serde(default)]
            status: Value,
        }
        let WithStatus { metadata, status } = serde_json::from_str(json)?;
        let (pod, mut conditions) =
            (Pod::new(&metadata), status["conditions"].as_array().into_iter().flatten());
        let counts = pod.controller.as_ref() == Some(controller)
            && !pod.is_leaving
            && !matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"));
        let is_ready = conditions.any(|own| own["type"] == "Ready" && own["status"] == "True");
        Ok(counts.then(|| Self { key: metadata.key(), uid: metadata.uid, is_ready }))
    }
}
