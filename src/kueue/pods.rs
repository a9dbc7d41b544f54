//! The Pods behind Workloads. Evicting a Pod deletes it, so it matters whether it is made again.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
    time::Duration,
};

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod as PodObject;

use super::Kueue;
use crate::{
    cluster::{Cause, Cluster, Error},
    engine::Context,
    model::{Metadata, Record, Resource, Uid, WorkOwner},
};

/// Outside `move`, Pods are read only to name their controllers, which is not worth a long wait.
const LONGEST_OPTIONAL_READ: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Pods {
    /// Every Pod that was seen, also if it has been deleted since.
    seen: HashMap<Uid, Pod>,
    is_forbidden: bool,
}

#[derive(Clone)]
pub struct Pod {
    pub name: Rc<str>,
    /// A Deployment stands in for its ReplicaSet.
    pub controller: Option<WorkOwner>,
    /// It is Terminating, or it was gone at the last read.
    pub is_leaving: bool,
}

impl Pod {
    fn new(metadata: &Metadata) -> Self {
        let controller = metadata.controller().map(|owner| {
            let hash =
                metadata.labels.get("pod-template-hash").filter(|_| &*owner.kind == "ReplicaSet");
            match hash.and_then(|hash| owner.name.strip_suffix(&format!("-{hash}"))) {
                Some(name) => WorkOwner { kind: "Deployment".into(), name: name.into() },
                None => WorkOwner { kind: owner.kind.clone(), name: owner.name.clone() },
            }
        });
        Self {
            name: metadata.name.clone(),
            controller,
            is_leaving: metadata.deletion_timestamp.is_some(),
        }
    }

    pub fn is_made_again(&self) -> bool {
        let kind = self.controller.as_ref().map(|controller| &*controller.kind);
        matches!(kind, Some("Deployment" | "ReplicaSet" | "StatefulSet"))
    }
}

impl Kueue<'_> {
    /// The Pods of this Workload that have been seen.
    pub(super) fn pods_of(&self, workload: &Record) -> Vec<Pod> {
        let uids = workload.workload().into_iter().flat_map(|workload| &workload.pods);
        uids.filter_map(|uid| self.pods.borrow().seen.get(uid).cloned()).collect()
    }

    /// Reads the Pods that own any of these Workloads.
    pub(super) async fn read_pods(
        &self,
        cluster: &Cluster,
        workloads: &[&Rc<Record>],
    ) -> Result<(), Error> {
        let uids = |record: &'_ Rc<Record>| {
            record.workload().map(|one| one.pods.clone()).unwrap_or_default()
        };
        let wanted: BTreeSet<_> = workloads.iter().flat_map(|one| uids(one)).collect();
        let with_pods = workloads.iter().filter(|one| !uids(one).is_empty());
        let namespaces: BTreeSet<_> = with_pods.map(|one| one.key.namespace()).collect();
        let resource = Resource::built_in::<PodObject>();
        let lists = namespaces.into_iter().map(|namespace| {
            cluster.search_metadata(&resource, namespace, |pod| {
                wanted.contains(&pod.uid).then(|| (pod.uid.clone(), Pod::new(&pod)))
            })
        });
        let found = try_join_all(lists).await?;
        let seen = &mut self.pods.borrow_mut().seen;
        seen.iter_mut()
            .filter(|(uid, _)| wanted.contains(*uid))
            .for_each(|(_, pod)| pod.is_leaving = true);
        seen.extend(found.into_iter().flatten());
        Ok(())
    }

    /// As [`Self::read_pods`], for those not seen yet, and only if the run is allowed to.
    pub(super) async fn try_to_read_pods(
        &self,
        context: Context<'_>,
        mut workloads: Vec<&Rc<Record>>,
    ) {
        workloads.retain(|one| self.pods_of(one).is_empty() && !self.pods.borrow().is_forbidden);
        let until = context.budget.end_of_wait(LONGEST_OPTIONAL_READ);
        let read =
            tokio::time::timeout_at(until, self.read_pods(context.cluster, &workloads)).await;
        if let Ok(Err(error)) = read {
            self.pods.borrow_mut().is_forbidden = error.cause == Cause::Denied;
        }
    }
}
