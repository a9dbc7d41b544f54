//! Reads the labels of nodes, and those that flavors select, which tell where work can still start.

use std::{collections::HashSet, rc::Rc};

use k8s_openapi::api::core::v1::Node;

use super::{
    objects::{Flavor, KueueKind, Labels},
    pools::{Flavors, NodeLabels, Queues},
};
use crate::{
    cluster::{Cluster, Error, Query},
    engine::Context,
    model::{Metadata, Resource, ResourceName},
};

/// Calls `find` on each node's labels, without lent labels. Returns each result with its node's
/// name. The error is a sentence.
pub async fn read_node_labels<T>(
    context: Context<'_>,
    find: impl Fn(Labels) -> Option<T>,
) -> Result<Vec<(Rc<str>, T)>, String> {
    let resource = Resource::built_in::<Node>();
    let find =
        |mut node: Metadata| Some((node.name.clone(), find(NodeLabels::of(&mut node).into_own())?));
    let search = context.cluster.search_metadata(&resource, None, find);
    let found = context.budget.optional(search).await.ok_or("listing the nodes took too long")?;
    found.map_err(|error| error.to_string())
}

/// The names of those `flavors` whose node labels some node has.
pub async fn flavors_with_nodes(
    context: Context<'_>,
    flavors: &Flavors,
) -> Result<HashSet<Rc<str>>, String> {
    let fitting = |node: Labels| {
        let fits = |wanted: &Labels| wanted.iter().all(|(key, value)| node.get(key) == Some(value));
        let names = flavors.iter().filter(|(_, flavor)| fits(&flavor.node_labels));
        Some(Vec::from_iter(names.map(|(name, _)| name.clone())))
    };
    let found = read_node_labels(context, fitting).await?;
    Ok(found.into_iter().flat_map(|(_, names)| names).collect())
}

/// Every flavor. They are listed only if the plan does not read them anyway.
pub async fn read_flavors(cluster: &Cluster, queues: Queues<'_>) -> Result<Flavors, Error> {
    let Queues { catalog, snapshot, .. } = queues;
    let sibling = catalog.find_kueue(KueueKind::ClusterQueue).map(|id| &catalog.kinds[id].resource);
    let is_read = catalog.find_kueue(KueueKind::Flavor).is_some_and(|id| snapshot.has_read(id));
    let Some(sibling) = sibling.filter(|_| !is_read) else { return Ok(queues.flavors()) };
    let name = ResourceName::new("resourceflavors", &sibling.name.group);
    let resource = Resource { name, ..sibling.clone() };
    let add = |all: &mut Flavors, json: &str| {
        let parsed = Metadata::of(json).and_then(|own| Ok((own.name, Flavor::parse(json)?)));
        all.extend([parsed.map_err(|why| Error::unreadable(&resource, why))?]);
        Ok(())
    };
    cluster.fold(Query::all(&resource), add).await
}
