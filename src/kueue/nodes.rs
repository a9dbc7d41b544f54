//! Reads the labels of nodes, which tell where work can still start.

use std::{collections::HashSet, rc::Rc, time::Duration};

use k8s_openapi::api::core::v1::Node;

use crate::{
    engine::Context,
    model::{Metadata, Record, Resource, kueue::Labels},
};

/// A run can do without the nodes, so they must not hold up the upgrade.
const LONGEST: Duration = Duration::from_secs(10);

/// The name of each node in whose labels `find` finds something, with that. The error is a sentence.
pub async fn read_node_labels<T>(
    context: Context<'_>,
    find: impl Fn(Labels) -> Option<T>,
) -> Result<Vec<(Rc<str>, T)>, String> {
    let resource = Resource::built_in::<Node>();
    let find = |node: Metadata| Some((node.name, find(node.labels)?));
    let search = context.cluster.search_metadata(&resource, None, find);
    match tokio::time::timeout_at(context.budget.end_of_wait(LONGEST), search).await {
        Ok(found) => found.map_err(|error| error.to_string()),
        Err(_) => Err("listing the nodes took too long".to_owned()),
    }
}

/// The names of those `flavors` whose node labels some node has.
pub async fn flavors_with_nodes(
    context: Context<'_>,
    flavors: Vec<&Rc<Record>>,
) -> Result<HashSet<Rc<str>>, String> {
    let fitting = |node: Labels| {
        let fits = |flavor: &&&Rc<Record>| {
            let mut wanted = flavor.flavor().into_iter().flat_map(|flavor| &flavor.node_labels);
            wanted.all(|(key, value)| node.get(key) == Some(value))
        };
        Some(Vec::from_iter(flavors.iter().filter(fits).map(|flavor| flavor.key.name.clone())))
    };
    let found = read_node_labels(context, fitting).await?;
    Ok(found.into_iter().flat_map(|(_, names)| names).collect())
}
