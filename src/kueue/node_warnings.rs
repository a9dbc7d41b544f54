//! Warns of node labels that the old version left, and of old flavors whose labels are gone.

use std::rc::Rc;

use super::{
    Engine,
    nodes::{flavors_with_nodes, read_node_labels},
    objects::{KueueKind, Labels},
    pools::{Pool, Queues},
};
use crate::{
    config::plan::StaleNodeLabels,
    engine::{Context, WorkerGate},
    model::Record,
    output::text,
};

pub async fn stale_node_labels(
    context: Context<'_>,
    gate: Option<&WorkerGate<'_>>,
    stale: &StaleNodeLabels,
) -> Option<String> {
    let first_stale = |labels: Labels| labels.into_keys().find(|key| stale.pattern.is_match(key));
    let found = match read_node_labels(context, first_stale).await {
        Ok(found) => found,
        Err(why) => return Some(format!("node labels were not checked: {why}")),
    };
    let (_, key) = found.first()?;
    // An old worker still uses the labels, and the remedy would do it harm.
    if let Some(gate) = gate
        && context.budget.optional(gate.may_be_old()).await.unwrap_or(true)
    {
        return None;
    }
    let names = text::some_of(found.iter().map(|(node, _)| node), 3);
    let nodes = text::count(found.len(), "node");
    Some(format!("stale node labels, such as {key}, on {nodes}: {names}. {}", stale.remedy))
}

/// The new worker removes the node labels that old flavors select.
pub async fn flavors_without_nodes(engine: &Engine<'_>) -> Option<String> {
    let queues = engine.queues();
    queues.all(KueueKind::ClusterQueue).find(|queue| queue.is_orphan())?;
    let pools = queues.pools().with(&engine.decisions());
    let staying = pools.iter().filter(|pool| pool.removal.is_none() && !pool.is_finishing);
    let staying: Vec<_> =
        staying.filter_map(|pool| Some((&pool.name, selective_flavors(queues, pool)?))).collect();
    staying.first()?;
    // If nodes cannot be read, the check of stale node labels warns of that.
    let placed = flavors_with_nodes(engine.context, &queues.flavors()).await.ok()?;
    let unplaced = staying
        .iter()
        .filter(|(_, flavors)| !flavors.iter().any(|flavor| placed.contains(&flavor.key.name)));
    let names = text::some_of(unplaced.map(|(pool, _)| pool), 3);
    (!names.is_empty()).then(|| {
        format!(
            "these pools stay, but their flavors match no node, so they admit work that can \
             never start: {names}"
        )
    })
}

/// The flavors of an old queue that still admits work. `None` if one of them accepts any node.
fn selective_flavors<'a>(queues: Queues<'a>, pool: &Pool) -> Option<Vec<&'a Rc<Record>>> {
    let queue = pool.queue.as_ref().filter(|queue| queue.is_orphan() && !queue.is_terminating)?;
    let flavors = queue.cluster_queue()?.flavors.iter();
    let flavors: Vec<_> =
        flavors.filter_map(|name| queues.named(KueueKind::Flavor, name)).collect();
    let mut facts = flavors.iter().filter_map(|flavor| flavor.flavor());
    (!flavors.is_empty() && facts.all(|flavor| !flavor.node_labels.is_empty())).then_some(flavors)
}
