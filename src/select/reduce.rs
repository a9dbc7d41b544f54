//! From an object's JSON to its record and its manifest.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{inventory, keep_markers, selectors};
use crate::{
    backup::manifest,
    config::{Plan, Settings, plan::Phase},
    model::{Facts, Key, KindId, Link, Metadata, OWN_LABEL, Owner, Record, StayReason},
    store::{Catalog, Listing, Reduce},
};

/// The `inspect` of the engine's extension.
pub type Inspect<'a> =
    &'a dyn Fn(KindId, &Metadata, &str, &mut Value) -> serde_json::Result<Option<Box<dyn Facts>>>;

pub struct Reducer<'a> {
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub catalog: &'a Catalog,
    pub inspect: Inspect<'a>,
}

impl Reduce for Reducer<'_> {
    fn reduce(
        &self,
        id: KindId,
        metadata: Metadata,
        json: &str,
        listing: Option<&Listing>,
    ) -> serde_json::Result<(Record, Option<String>)> {
        let (plan, kind, key) = (self.plan, &self.catalog.kinds[id], metadata.key());
        let mut object = if kind.is_in_plan() { serde_json::from_str(json)? } else { Value::Null };
        let is_inventory = listing.is_some_and(|listing| listing.is_itself(&kind.resource, &key));
        let listed_in = listing.filter(|all| all.lists(&kind.resource, &key) && !is_inventory);
        let is_own = metadata.labels.get(OWN_LABEL.0).is_some_and(|name| name == OWN_LABEL.1);
        let selected = self.phases(id).filter(|_| !is_own).find(|(_, phase)| {
            let is_candidate = plan.inventory.is_none()
                || if phase.is_inventory { is_inventory } else { listed_in.is_some() };
            is_candidate && selectors::selects(plan, phase, &metadata, &object)
        });

        let names =
            self.phases(id).map(|(_, one)| selectors::judged_names(one, &metadata, &object));
        let names: Vec<_> = names.flatten().collect();
        let has_current_name = names.iter().any(|name| selectors::is_current(plan, name));
        let is_protected = self.settings.protect.iter().any(|pattern| {
            pattern.is_match(&key.name) || names.iter().any(|name| pattern.is_match(name))
        });
        let reason = keep_markers::find(&metadata)
            .or(is_protected.then_some(StayReason::Protected))
            .or_else(|| inventory::spares(plan.inventory.as_ref()?.policy, listed_in?, &metadata));

        let links = self.links(id, &key, &object);
        let facts = (self.inspect)(id, &metadata, json, &mut object)?;
        let manifest = selected.map(|_| manifest(object, &kind.resource));
        let mut digest = DefaultHasher::new();
        (&metadata.uid, &manifest).hash(&mut digest);
        let owners = metadata.owner_references.into_iter().filter(|owner| self.may_remove(owner));
        let record = Record {
            kind: id,
            key,
            uid: metadata.uid,
            version: metadata.resource_version,
            phase: selected.map(|(index, _)| index),
            has_current_name,
            reason,
            is_terminating: metadata.deletion_timestamp.is_some(),
            finalizers: metadata.finalizers.into(),
            owners: owners.map(|owner| owner.uid).collect(),
            links,
            digest: digest.finish(),
            facts,
        };
        let is_backed_up = selected.is_some_and(|(_, phase)| self.settings.backs_up(phase));
        Ok((record, manifest.filter(|_| is_backed_up)))
    }

    fn needs_whole_objects(&self, id: KindId) -> bool {
        let kind = &self.catalog.kinds[id];
        let selector_paths = self.phases(id).flat_map(|(_, phase)| {
            phase.name_from.iter().chain(phase.fields.iter().flat_map(|fields| fields.keys()))
        });
        let mut paths = selector_paths.chain(kind.references.iter().map(|(path, _)| path));
        kind.is_for_drain
            || self.phases(id).any(|(_, phase)| self.settings.backs_up(phase))
            || paths.any(|path| !path.is_in_metadata())
    }
}

impl Reducer<'_> {
    fn phases(&self, kind: KindId) -> impl Iterator<Item = (usize, &Phase)> {
        self.catalog.kinds[kind].phases.iter().map(|&index| (index, &self.plan.phases[index]))
    }

    fn links(&self, id: KindId, own: &Key, object: &Value) -> Box<[Link]> {
        let mut links = Vec::new();
        for &(ref path, kind) in &self.catalog.kinds[id].references {
            let is_namespaced = self.catalog.kinds[kind].resource.namespaced;
            links.extend(path.named(object).into_iter().map(|named| {
                let namespace = named.namespace.or(own.namespace()).filter(|_| is_namespaced);
                Link { kind, key: Key::new(namespace, named.name) }
            }));
        }
        links.into()
    }

    fn may_remove(&self, owner: &Owner) -> bool {
        let mut kinds = self.catalog.kinds.iter();
        kinds.any(|kind| kind.resource.kind == *owner.kind && !kind.phases.is_empty())
    }
}
