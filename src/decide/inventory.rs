//! What an inventory's policy spares, and when the inventory itself may be deleted.

use std::rc::Rc;

use super::{GraphBuilder, ListedObject, Listing, Relation};
use crate::{
    cluster::Catalog,
    config::{Plan, plan::InventoryPolicy},
    model::{Metadata, StayReason},
    output::text,
};

const OWNER_ANNOTATION: &str = "config.k8s.io/owning-inventory";

pub fn spares(policy: InventoryPolicy, listing: &Listing, listed: &Metadata) -> Option<StayReason> {
    let owner = listed.annotations.get(OWNER_ANNOTATION).map(String::as_str);
    let may_be_deleted = match policy {
        InventoryPolicy::Strict => owner == Some(&listing.id),
        InventoryPolicy::Adopt => owner.is_none_or(|owner| owner == listing.id),
        InventoryPolicy::ForceAdopt => true,
    };
    (!may_be_deleted).then(|| StayReason::NotOwned(owner.map(Rc::from)))
}

/// Orders the inventory after all that it lists. Returns the entries that no phase covers.
pub fn add_to(graph: &mut GraphBuilder<'_>) -> Vec<ListedObject> {
    let (snapshot, catalog, plan) = (graph.snapshot, graph.catalog, graph.plan);
    let Some(listing) = &snapshot.inventory else { return Vec::new() };
    let uncovered =
        listing.entries.iter().filter(|entry| !is_covered(entry, listing, plan, catalog));
    let uncovered: Vec<_> = uncovered.cloned().collect();
    let orphans = snapshot.records().filter(|record| record.is_orphan());
    let (itself, listed): (Vec<_>, Vec<_>) =
        orphans.partition(|record| listing.is_itself(catalog.resource_of(record), &record.key));
    for inventory in itself {
        listed.iter().for_each(|record| graph.add_use(record, inventory, Relation::Inventory));
        let reason = &mut graph.node(inventory).reason;
        if !uncovered.is_empty() {
            let entries = uncovered.iter().map(|entry| format!("{} {}", entry.kind, entry.key));
            reason.get_or_insert(StayReason::NotInPlan(text::some_of(entries, 2).into()));
        } else if *inventory.version != *listing.version {
            reason.get_or_insert(StayReason::NextPass);
        }
    }
    uncovered
}

fn is_covered(entry: &ListedObject, listing: &Listing, plan: &Plan, catalog: &Catalog) -> bool {
    catalog.kinds.iter().any(|kind| {
        let resource = &kind.resource;
        let mut phases = kind.phases.iter().map(|&index| &plan.phases[index]);
        (&resource.name.group, &resource.kind) == (&entry.group, &entry.kind)
            && resource.namespaced == entry.key.namespace.is_some()
            && (listing.is_itself(resource, &entry.key)
                || phases.any(|phase| {
                    !phase.is_inventory && plan.selectors(phase).cover(entry.key.namespace())
                }))
    })
}
