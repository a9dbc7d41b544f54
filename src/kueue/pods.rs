//! Reads the Pods that own Workloads.

use std::{collections::BTreeSet, rc::Rc, time::Duration};

use futures::future::try_join_all;
use k8s_openapi::api::core::v1;

use crate::{
    cluster::{Cause, Cluster, Error},
    engine::Context,
    model::{Record, Resource},
    pools::{Pod, Pods},
};

/// Outside `move`, Pods are read only to name their controllers, which is not worth a long wait.
const LONGEST_OPTIONAL_READ: Duration = Duration::from_secs(5);

pub async fn read_pods(
    cluster: &Cluster,
    pods: &mut Pods,
    workloads: &[&Rc<Record>],
) -> Result<(), Error> {
    let owners = workloads.iter().flat_map(|record| {
        let uids = record.workload().into_iter().flat_map(|workload| &workload.pods);
        uids.map(|uid| (uid, record.key.namespace()))
    });
    let (wanted, namespaces): (BTreeSet<_>, BTreeSet<_>) = owners.unzip();
    let resource = Resource::built_in::<v1::Pod>();
    let lists = namespaces.into_iter().map(|namespace| {
        cluster.search_metadata(&resource, namespace, |pod| {
            wanted.contains(&pod.uid).then(|| (pod.uid.clone(), Pod::new(&pod)))
        })
    });
    pods.note_read(&wanted, try_join_all(lists).await?.into_iter().flatten());
    Ok(())
}

/// As [`read_pods`], for those not seen yet, and only if the run is allowed to.
pub async fn try_to_read_pods(
    context: Context<'_>,
    pods: &mut Pods,
    mut workloads: Vec<&Rc<Record>>,
) {
    workloads.retain(|workload| pods.of(workload).is_empty() && !pods.is_forbidden);
    let until = context.budget.end_of_wait(LONGEST_OPTIONAL_READ);
    let read = tokio::time::timeout_at(until, read_pods(context.cluster, pods, &workloads)).await;
    if let Ok(Err(error)) = read {
        pods.is_forbidden = error.cause == Cause::Denied;
    }
}
