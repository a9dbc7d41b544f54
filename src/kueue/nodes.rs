//! Reads the labels of nodes, and those that flavors select, which tell where work can still start.

use std::{collections::HashSet, rc::Rc};

use k8s_openapi::api::core::v1::Node;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cluster::{Error, Query},
    engine::{Context, Engine},
    model::{
        Metadata, Resource, ResourceName,
        kueue::{KueueKind, Labels},
    },
    pools::LabelsByName,
};

/// The name of each node in whose labels `find` finds something, with that. The error is a sentence.
pub async fn read_node_labels<T>(
    context: Context<'_>,
    find: impl Fn(Labels) -> Option<T>,
) -> Result<Vec<(Rc<str>, T)>, String> {
    let resource = Resource::built_in::<Node>();
    let find = |node: Metadata| Some((node.name, find(node.labels)?));
    let search = context.cluster.search_metadata(&resource, None, find);
    let found = context.budget.optional(search).await.ok_or("listing the nodes took too long")?;
    found.map_err(|error| error.to_string())
}

/// The names of those `flavors` whose node labels some node has.
pub async fn flavors_with_nodes(
    context: Context<'_>,
    flavors: &LabelsByName,
) -> Result<HashSet<Rc<str>>, String> {
    let fitting = |node: Labels| {
        let fits = |wanted: &Labels| wanted.iter().all(|(key, value)| node.get(key) == Some(value));
        let names = flavors.iter().filter(|(_, wanted)| fits(wanted));
        Some(Vec::from_iter(names.map(|(name, _)| name.clone())))
    };
    let found = read_node_labels(context, fitting).await?;
    Ok(found.into_iter().flat_map(|(_, names)| names).collect())
}

/// The node labels of every flavor. They are listed only if the plan does not read them anyway.
pub async fn read_flavors(engine: &Engine<'_>) -> Result<LabelsByName, Error> {
    let Context { catalog, cluster, .. } = engine.context;
    let queues = catalog.find_kueue(KueueKind::ClusterQueue).map(|id| &catalog.kinds[id].resource);
    let is_read =
        catalog.find_kueue(KueueKind::Flavor).is_some_and(|id| engine.last_seen().has_read(id));
    let Some(queues) = queues.filter(|_| !is_read) else { return Ok(engine.queues().flavors()) };
    let name = ResourceName::new("resourceflavors", &queues.name.group);
    let flavors: Vec<Value> =
        cluster.list(Query::all(&Resource { name, ..queues.clone() })).await?;
    let labels = |flavor: &Value| {
        let labels = Labels::deserialize(&flavor["spec"]["nodeLabels"]).unwrap_or_default();
        Some((flavor["metadata"]["name"].as_str()?.into(), labels))
    };
    Ok(flavors.iter().filter_map(labels).collect())
}
