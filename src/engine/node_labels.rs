//! Looks for node labels that the old version left.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;

use super::{Context, gate::Gate};
use crate::{
    config::plan::StaleNodeLabels,
    model::{Metadata, Resource},
    text,
};

/// Nodes are read only for warnings, which must not hold up the upgrade.
const LONGEST: Duration = Duration::from_secs(10);

impl Context<'_> {
    /// What `find` finds in the metadata of each node. The error is a sentence.
    pub async fn search_nodes<T>(
        self,
        find: impl Fn(Metadata) -> Option<T>,
    ) -> Result<Vec<T>, String> {
        let resource = Resource::built_in::<Node>();
        let search = self.cluster.search_metadata(&resource, None, find);
        match tokio::time::timeout_at(self.budget.end_of_wait(LONGEST), search).await {
            Ok(found) => found.map_err(|error| error.to_string()),
            Err(_) => Err("listing the nodes took too long".to_owned()),
        }
    }
}

pub async fn warning(
    context: Context<'_>,
    gate: Option<&Gate<'_>>,
    stale: &StaleNodeLabels,
) -> Option<String> {
    let find = |node: Metadata| {
        node.labels.into_keys().find(|key| stale.pattern.is_match(key)).map(|key| (node.name, key))
    };
    let found = match context.search_nodes(find).await {
        Ok(found) => found,
        Err(why) => return Some(format!("node labels were not checked: {why}")),
    };
    let (_, key) = found.first()?;
    // An old worker still uses the labels, and the remedy would do it harm.
    if let Some(gate) = gate
        && tokio::time::timeout(LONGEST, gate.may_be_old()).await.unwrap_or(true)
    {
        return None;
    }
    let names = text::some_of(found.iter().map(|(node, _)| node), 3);
    let nodes = text::count(found.len(), "node");
    Some(format!("stale node labels, such as {key}, on {nodes}: {names}. {}", stale.remedy))
}
