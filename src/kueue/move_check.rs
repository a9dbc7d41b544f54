//! Reads all that tells whether work could run in its new queue.

use std::{collections::HashMap, rc::Rc};

use k8s_openapi::api::core::v1::Namespace;

use super::{
    nodes::read_flavors,
    pods::read_pods,
    pools::{MoveCheck, Pods, Queues, destination, namespace_selector},
};
use crate::{
    cluster::{Cluster, Error},
    model::{Metadata, Record, Resource},
};

/// Each Workload comes with the name of its old pool.
pub async fn move_check<'e>(
    cluster: &Cluster,
    queues: Queues<'e>,
    pods: &'e mut Pods,
    work: &[(&Rc<Record>, &Rc<str>)],
) -> Result<MoveCheck<'e>, Error> {
    let flavors = read_flavors(cluster, queues).await?.into();
    read_pods(cluster, pods, &Vec::from_iter(work.iter().map(|&(workload, _)| workload))).await?;
    let new_queues =
        work.iter().filter_map(|(workload, pool)| destination(queues, workload, pool).ok());
    let mut namespaces = HashMap::new();
    if new_queues.filter_map(|queue| namespace_selector(queue)).any(|own| !own.selects_all()) {
        let labels = |namespace: Metadata| Some((namespace.name, namespace.labels));
        namespaces.extend(
            cluster.search_metadata(&Resource::built_in::<Namespace>(), None, labels).await?,
        );
    }
    Ok(MoveCheck { queues, pods, flavors, namespaces: namespaces.into() })
}
