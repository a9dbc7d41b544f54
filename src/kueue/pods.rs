//! Reads the Pods of Workloads.

use std::{collections::BTreeSet, rc::Rc};

use futures::future::try_join_all;
use k8s_openapi::api::core::v1;

use super::pools::{Placements, Pod, PodTies, Pods};
use crate::{
    cluster::{Cause, Cluster, Error, Query},
    engine::Context,
    model::{Record, Resource},
};

/// Past this many, one list of all namespaces costs less than one list of each.
const MOST_NAMESPACES: usize = 8;

/// The namespaces of these objects. `None` is all.
pub fn namespaces_to_list<'r>(
    objects: impl Iterator<Item = &'r Rc<Record>>,
) -> BTreeSet<Option<Rc<str>>> {
    let namespaces: BTreeSet<_> = objects.map(|object| object.key.namespace.clone()).collect();
    if namespaces.len() > MOST_NAMESPACES { [None].into() } else { namespaces }
}

/// Reads the whole of each Pod, to see which are on a node.
pub async fn read_placements(
    context: Context<'_>,
    workloads: &[&Rc<Record>],
) -> Result<Placements, Error> {
    let (mut ties, resource) = (PodTies::default(), Resource::built_in::<v1::Pod>());
    workloads.iter().for_each(|workload| ties.add(workload));
    let place = |found: &mut Placements, json: &str| {
        ties.place(json, context.plan, found).map_err(|why| Error::unreadable(&resource, why))
    };
    let namespaces = namespaces_to_list(workloads.iter().copied());
    let lists = namespaces.iter().map(|namespace| {
        context
            .cluster
            .fold(Query { namespace: namespace.as_deref(), ..Query::all(&resource) }, place)
    });
    Ok(try_join_all(lists).await?.into_iter().flatten().collect())
}

/// Reads the metadata of the Pods that own these Workloads.
pub async fn read_pods<'w>(
    cluster: &Cluster,
    pods: &mut Pods,
    workloads: &[&'w Rc<Record>],
) -> Result<(), Error> {
    let owners =
        |record: &'w Rc<Record>| record.workload().into_iter().flat_map(|facts| &facts.pods);
    let wanted: BTreeSet<_> = workloads.iter().copied().flat_map(owners).collect();
    let owned = workloads.iter().copied().filter(|&record| owners(record).next().is_some());
    let (namespaces, resource) = (namespaces_to_list(owned), Resource::built_in::<v1::Pod>());
    let lists = namespaces.iter().map(|namespace| {
        cluster.search_metadata(&resource, namespace.as_deref(), |pod| {
            wanted.contains(&pod.uid).then(|| (pod.uid.clone(), Pod::new(&pod)))
        })
    });
    pods.note_read(&wanted, try_join_all(lists).await?.into_iter().flatten());
    Ok(())
}

/// As [`read_pods`], but only for Pods not yet seen, and only if the run has the permission.
pub async fn try_to_read_pods(
    context: Context<'_>,
    pods: &mut Pods,
    mut workloads: Vec<&Rc<Record>>,
) {
    workloads.retain(|workload| pods.of(workload).is_empty() && !pods.is_forbidden);
    let read = context.budget.optional(read_pods(context.cluster, pods, &workloads)).await;
    if let Some(Err(error)) = read {
        pods.is_forbidden = error.cause == Cause::Denied;
    }
}
