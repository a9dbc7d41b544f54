//! The warnings about the plan as a whole.

use std::collections::BTreeSet;

use crate::{
    config::plan::{Allowance, Inventory},
    engine::{Context, Ending, Store},
    model::{AlsoRemoves, NO_BACKUP_OF_DATA},
    output::text,
    report::ObjectEntry,
};

pub fn all(store: &Store<'_>, ending: &Ending, objects: &[ObjectEntry]) -> Vec<String> {
    let Context { catalog, plan, warnings, .. } = store.context;
    let mut warnings = [&catalog.warnings[..], &warnings.all()].concat();
    if let Ending::NotUpgraded(why) = ending {
        warnings.insert(0, why.clone());
    }
    warnings.splice(..0, of_losses(objects));
    if let Some(Inventory { namespace, name, .. }) = &plan.inventory
        && store.last_seen().inventory.is_none()
        && matches!(ending, Ending::Verified { .. } | Ending::Previewed)
    {
        warnings.push(format!(
            "the inventory {namespace}/{name} does not exist, so the plan selects nothing"
        ));
    }
    for (index, phase) in plan.phases.iter().enumerate() {
        // The guard `data` lets a CRD be deleted only if the run removes its objects anyway.
        let is_guarded = phase.resource.is_crds() && !plan.allows(phase, Allowance::Data);
        if let Some((_, contents)) = phase.wide_effect().filter(|_| !is_guarded)
            && objects.iter().any(|object| object.phase == Some(index) && object.is_removed())
        {
            warnings.push(format!("{contents} is deleted with it, with no rule and no backup"));
        }
    }
    warnings.extend(catalog.absent_groups.iter().map(|group| {
        format!("the cluster does not serve the API group {group}, so it has no such objects")
    }));
    warnings.dedup();
    warnings
}

/// Warns of what is deleted and is not in the backup.
fn of_losses(objects: &[ObjectEntry]) -> impl Iterator<Item = String> {
    let claims: BTreeSet<_> = objects.iter().flat_map(ObjectEntry::lost_claims).collect();
    let of_claims = format!("{NO_BACKUP_OF_DATA}: {}", text::some_of(&claims, 3));
    let mut total = AlsoRemoves::default();
    for (kind, count) in
        objects.iter().flat_map(|entry| &entry.also_removes).flat_map(|also| &also.by_kind)
    {
        *total.by_kind.entry(kind.clone()).or_default() += count;
    }
    let of_contents = format!("these are deleted with the orphans, and are not backed up: {total}");
    let of_claims = (!claims.is_empty()).then_some(of_claims);
    of_claims.into_iter().chain((!total.by_kind.is_empty()).then_some(of_contents))
}
