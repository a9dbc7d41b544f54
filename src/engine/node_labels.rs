//! Looks for node labels that the old version left.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;

use crate::{
    budget::Budget,
    cluster::{Cluster, Error, Query},
    config::plan::StaleNodeLabels,
    model::{Metadata, Resource},
    text,
};

/// The result is only a warning, and must not hold up the upgrade.
const LONGEST: Duration = Duration::from_secs(10);

pub async fn warning(
    cluster: &Cluster,
    budget: &Budget,
    stale: &StaleNodeLabels,
) -> Option<String> {
    let resource = Resource::built_in::<Node>();
    let query = Query { metadata_only: true, ..Query::all(&resource) };
    let search = cluster.fold(query, |found: &mut Vec<_>, json| {
        let node = Metadata::of(json).map_err(|error| Error::unreadable(&resource, error))?;
        let key = node.labels.into_keys().find(|key| stale.pattern.is_match(key));
        found.extend(key.map(|key| (node.name, key)));
        Ok::<_, Error>(())
    });
    match tokio::time::timeout_at(budget.end_of_wait(LONGEST), search).await {
        Ok(Ok(found)) => found.first().map(|(_, key)| {
            let names = text::some_of(found.iter().map(|(node, _)| node), 3);
            let nodes = text::count(found.len(), "node");
            format!("stale node labels, such as {key}, on {nodes}: {names}. {}", stale.remedy)
        }),
        Ok(Err(error)) => Some(format!("node labels were not checked: {error}")),
        Err(_) => Some("node labels were not checked: listing the nodes took too long".to_owned()),
    }
}
