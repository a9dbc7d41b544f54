//! From an object's JSON to its record and, for the backup, its manifest.
//!
//! The JSON parser reads 128 levels. A deeper object fails a run that needs its fields.

mod details;
mod excerpt;
mod links;
mod selectors;

use std::{
    cell::RefCell,
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use super::{
    Listing, MergePatch, guards::helm_managed, inventory, keep_markers, patches::merge_patch,
};
use crate::{
    backup::manifest,
    cluster::Catalog,
    config::{
        Plan, Settings,
        plan::{Allowance, FieldPath, Phase},
    },
    model::{
        FORWARDED_LABEL, Key, KindId, Metadata, OWN_LABEL, PendingPatch, Record, StayReason, Uid,
        shared,
    },
};

/// For which objects of a kind the plan needs more than the metadata.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bodies {
    None,
    Selected,
    All,
}

/// Each object with a phase whose patch was sent to it. The object is checked against that patch
/// even once the phase no longer selects it, since the patch itself may have caused that.
pub type SentPatches = RefCell<HashSet<(Uid, usize)>>;

pub struct Reducer<'a> {
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub catalog: &'a Catalog,
    pub listing: Option<&'a Listing>,
    pub sent: &'a SentPatches,
}

impl Reducer<'_> {
    /// The record, and the manifest if the object is to be backed up.
    pub fn reduce(
        &self,
        id: KindId,
        metadata: Metadata,
        json: &str,
    ) -> serde_json::Result<(Record, Option<String>)> {
        let (plan, kind) = (self.plan, &self.catalog.kinds[id]);
        let mut object = self.fields(id, json)?;
        let names = self.phases(id).map(|(_, phase)| plan.selectors(phase));
        let names =
            names.flat_map(|selectors| selectors::judged_names(selectors, &metadata, &object));
        let mut names: Vec<_> = names.collect();
        names.dedup();
        let has_current_name = names.iter().any(|name| selectors::is_current(plan, name));
        let is_protected = self.settings.protect.iter().any(|pattern| {
            pattern.is_match(&metadata.name) || names.iter().any(|name| pattern.is_match(name))
        });

        let (mut selected, mut patches, mut unexpected_in) = (None, Vec::new(), None);
        let depends_on_owners = self.depends_on_owners(id, &metadata);
        for (index, phase) in self.phases(id) {
            let is_selected = self.selects(id, phase, &metadata, &object);
            if !is_selected && !self.has_sent(&metadata, index) {
                continue;
            }
            // No later phase runs while this one selects the object.
            if phase.expect.is_some() {
                unexpected_in = Some(index);
                break;
            }
            if object.is_null() {
                object = serde_json::from_str(json)?;
            }
            // The items of a built-in kind's list come without these two, and a patch may name them.
            object["apiVersion"] = kind.resource.api_version().into();
            object["kind"] = kind.resource.kind.as_str().into();
            let Some(patch) = MergePatch::of(phase, &object) else {
                selected.get_or_insert((index, phase));
                continue;
            };
            let differing = (!patch.is_applied(&object)).then(|| patch.fingerprint(&object));
            let blocks_apply = merge_patch::disown_patch(&object).is_some();
            if differing.is_some() || blocks_apply {
                patches.push(PendingPatch { phase: index, is_selected, differing, blocks_apply });
            }
        }

        let phase = selected.map(|(_, phase)| phase);
        let mut links = self.references(id, &metadata, &object);
        links.extend(phase.into_iter().flat_map(|_| self.implied_uses(id, &metadata)));
        let guards_controller =
            phase.is_some_and(|phase| !plan.allows(phase, Allowance::Controlled));
        let facts = kind.drained.map(|kind| (kind.read_facts)(&metadata, json, self.settings));

        let mut record = Record {
            kind: id,
            key: Key {
                namespace: metadata.namespace.as_deref().map(shared),
                name: shared(&metadata.name),
            },
            uid: metadata.uid.clone(),
            version: metadata.resource_version.clone(),
            phase: selected.map(|(index, _)| index),
            excerpt: (depends_on_owners || !patches.is_empty()).then(|| self.excerpt(id, &object)),
            patches: patches.into(),
            unexpected_in,
            is_protected,
            is_deleted_with_owner: self.is_deleted_with_owner(id, &metadata),
            has_current_name,
            is_excepted: false,

            reason: self.reason(id, phase, &metadata, is_protected),
            is_terminating: metadata.deletion_timestamp.is_some(),
            finalizers: metadata.finalizers.as_slice().into(),
            owners: self.owners(id, &metadata, guards_controller),
            links: links.into(),
            detail: self.detail(id, &metadata, &object).map(Box::new),
            digest: 0,
            facts: facts.transpose()?,
        };
        let excepts = |(_, own): (_, &Phase)| {
            own.deletes() && selectors::is_excepted(plan, own, &metadata, &object)
        };
        record.is_excepted =
            phase.is_none() && record.heads_a_pool() && self.phases(id).any(excepts);
        if !record.is_selected() {
            return Ok((record, None));
        }
        record.facts.iter().for_each(|facts| facts.revert_own_changes(&mut object));
        let manifest = manifest(object, &kind.resource);
        let mut digest = DefaultHasher::new();
        (&metadata.uid, &manifest).hash(&mut digest);
        record.digest = digest.finish();
        // A kept object needs no backup, unless it is patched or is Terminating already.
        let is_kept =
            record.reason.is_some() && !record.is_terminating && record.patches.is_empty();
        let is_backed_up = record.phases().any(|index| self.settings.backs_up(&plan.phases[index]));
        Ok((record, (is_backed_up && !is_kept).then_some(manifest)))
    }

    pub fn bodies(&self, id: KindId) -> Bodies {
        if self.catalog.kinds[id].drained.is_some()
            || self.path_of_detail(id).is_some()
            || self.paths(id).any(|path| !path.is_in_metadata())
        {
            Bodies::All
        } else if self.phases(id).any(|(_, phase)| self.reads_bodies(phase)) {
            Bodies::Selected
        } else {
            Bodies::None
        }
    }

    /// Under [`Bodies::Selected`]: whether the plan needs more than this object's metadata.
    pub fn needs_body(
        &self,
        id: KindId,
        metadata: &Metadata,
        json: &str,
    ) -> serde_json::Result<bool> {
        let object = self.fields(id, json)?;
        let mut phases = self.phases(id).filter(|(_, phase)| self.reads_bodies(phase));
        Ok(phases.any(|(index, phase)| {
            self.selects(id, phase, metadata, &object) || self.has_sent(metadata, index)
        }))
    }

    fn has_sent(&self, metadata: &Metadata, phase: usize) -> bool {
        let sent = self.sent.borrow();
        !sent.is_empty() && sent.contains(&(metadata.uid.clone(), phase))
    }

    pub(in crate::decide) fn phases(&self, kind: KindId) -> impl Iterator<Item = (usize, &Phase)> {
        self.catalog.kinds[kind].all_phases.iter().map(|&index| (index, &self.plan.phases[index]))
    }

    fn reads_bodies(&self, phase: &Phase) -> bool {
        self.settings.backs_up(phase) || phase.patches()
    }

    /// Every field of this kind that the plan looks at.
    pub(in crate::decide) fn paths(&self, id: KindId) -> impl Iterator<Item = &FieldPath> {
        let references = self.catalog.kinds[id].references.iter();
        let references = references.flat_map(|&(index, _)| self.plan.references[index].all_paths());
        let selectors = self.phases(id).flat_map(|(_, phase)| {
            phase.except.iter().map(|except| except.selectors()).chain([self.plan.selectors(phase)])
        });
        references.chain(selectors.flat_map(|selectors| selectors.paths()))
    }

    /// Null if the plan looks at no field, since parsing is most of the cost of a read.
    fn fields(&self, id: KindId, json: &str) -> serde_json::Result<Value> {
        let is_needed = self.paths(id).next().is_some() || self.path_of_detail(id).is_some();
        if is_needed { serde_json::from_str(json) } else { Ok(Value::Null) }
    }

    fn selects(&self, id: KindId, phase: &Phase, metadata: &Metadata, object: &Value) -> bool {
        let resource = &self.catalog.kinds[id].resource;
        let is_own = metadata.labels.get(OWN_LABEL.0).is_some_and(|name| name == OWN_LABEL.1);
        let is_spared = phase.deletes() && metadata.labels.contains_key(FORWARDED_LABEL);
        let is_candidate = self.plan.inventory.is_none()
            || self.listing.is_some_and(|listing| {
                match listing.is_itself(resource, &metadata.key()) {
                    true => phase.is_inventory,
                    false => !phase.is_inventory && listing.lists(resource, &metadata.key()),
                }
            });
        !is_own
            && !is_spared
            && is_candidate
            && selectors::selects(self.plan, phase, metadata, object)
    }

    /// Why the object's own metadata makes it stay. `phase` is the phase that would delete it.
    fn reason(
        &self,
        id: KindId,
        phase: Option<&Phase>,
        metadata: &Metadata,
        is_protected: bool,
    ) -> Option<StayReason> {
        let (resource, key) = (&self.catalog.kinds[id].resource, metadata.key());
        let ignores_markers = match phase {
            Some(phase) => self.plan.allows(phase, Allowance::KeepMarker),
            None => keep_markers::are_copied(resource, metadata),
        };
        let listing =
            self.listing.filter(|all| all.lists(resource, &key) && !all.is_itself(resource, &key));
        let marker = keep_markers::find(metadata).filter(|_| !ignores_markers);
        marker
            .map(StayReason::KeepMarker)
            .or(is_protected.then_some(StayReason::Protected))
            .or_else(|| inventory::spares(self.plan.inventory.as_ref()?.policy, listing?, metadata))
            .or_else(|| helm_managed::reason(self.plan, phase?, resource, metadata))
    }
}
