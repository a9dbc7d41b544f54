//! A record: the little that a run keeps of each object that it has read.

use std::{any::Any, collections::BTreeMap, fmt::Debug, rc::Rc};

use serde::Deserialize;

use super::{Detail, Key, StayReason, Uid};

/// Marks the hook's own objects and its backups, which no plan can select.
pub const OWN_LABEL: (&str, &str) = ("app.kubernetes.io/name", "upgrade-sweep");
/// Tells those objects apart: `hook`, `backup`, `seal`, `report` or `forwarding`.
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

/// Marks what a run has made in the place of a removed object. No plan can delete it.
pub const FORWARDED_LABEL: &str = "upgrade-sweep/forwarded";

/// An index into the kinds that a run reads.
pub type KindId = usize;

#[derive(Clone, Debug)]
pub struct Record {
    pub kind: KindId,
    pub key: Key,
    pub uid: Uid,
    pub version: Box<str>,
    /// The first deleting phase that selects the object.
    pub phase: Option<usize>,
    /// The patch phases that have yet to change the object.
    pub patches: Box<[PendingPatch]>,
    /// The first phase with `expect: none` that selects the object.
    pub unexpected_in: Option<usize>,
    /// The JSON of the fields that the plan reads or patches, if the run may change one of them.
    pub excerpt: Option<Box<str>>,
    pub is_protected: bool,

    /// Its controller would recreate it, so it may be deleted with that controller.
    pub is_deleted_with_owner: bool,
    pub has_current_name: bool,
    /// A deleting phase would select it if the phase had no `except`. Known only for the head of a
    /// pool.
    pub is_excepted: bool,
    /// Set if the object itself says that it must stay.
    pub reason: Option<StayReason>,
    pub is_terminating: bool,
    pub finalizers: Box<[String]>,
    /// Empty for a live object whose owners do not matter to the run.
    pub owners: Box<[OwnerLink]>,
    pub links: Box<[Link]>,
    pub detail: Option<Box<Detail>>,
    /// For a selected object, a hash of its UID and its manifest.
    pub digest: u64,
    /// Set if the plan's drain reads its kind.
    pub facts: Option<Rc<dyn DrainFacts>>,
}

/// What a drain has read from one of its objects. Only the drain knows the concrete type.
pub trait DrainFacts: Any + Debug {
    /// The name of the pool that the object is a part of. The parts of a pool stay or are removed together.
    fn pool(&self) -> Option<&Rc<str>>;

    /// Compares only what the manifest does not show, since the record's digest covers the rest.
    fn is_same_for_deciding(&self, newer: &dyn DrainFacts) -> bool;

    /// Reverts in the object's JSON what a run has changed, so that the backup has the original.
    fn revert_own_changes(&self, object: &mut serde_json::Value);

    /// Why this live object holds an orphan, if there is more to say than that it uses it.
    fn reason_to_hold(&self, shares_with_it: bool) -> Option<StayReason>;
}

/// A reference to an object of a phase. For a namespaced kind, no namespace means any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub kind: KindId,
    pub key: Key,
    /// The key's name is a prefix, and the link means that prefix followed by any number.
    pub is_numbered: bool,
    /// The link comes from the `in-use` guard, and not from the plan's references.
    pub is_guard: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnerLink {
    pub uid: Uid,
    /// `None` for a kind that the run does not read.
    pub kind: Option<KindId>,
    /// The kind and the name of an orphan's controller, unless its phase allows `controlled`.
    pub controller: Option<Rc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PendingPatch {
    pub phase: usize,
    /// False if the run has sent the patch, and the phase no longer selects the object.
    pub is_selected: bool,
    /// A hash of the fields that the patch names, unless they have the patch's values.
    pub differing: Option<u64>,
    /// The run's entry in `managedFields` would make someone's next apply fail.
    pub blocks_apply: bool,
}

/// The part of an object's metadata that a record is made from.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: Rc<str>,
    pub generate_name: Option<String>,
    pub namespace: Option<Rc<str>>,
    pub uid: Uid,
    pub resource_version: Box<str>,
    #[serde(default)]
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    #[serde(default)]
    pub finalizers: Vec<String>,
    #[serde(default)]
    pub owner_references: Vec<Owner>,
    #[serde(default)]
    pub managed_fields: Vec<FieldManager>,
}

#[derive(Debug, Deserialize)]
pub struct FieldManager {
    #[serde(default)]
    pub manager: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub name: Rc<str>,
    pub uid: Uid,
    pub controller: Option<bool>,
}

impl Record {
    pub fn is_orphan(&self) -> bool {
        self.phase.is_some()
    }

    /// The phases that would write to it.
    pub fn phases(&self) -> impl Iterator<Item = usize> {
        let selected = self.patches.iter().filter(|patch| patch.is_selected);
        selected.map(|patch| patch.phase).chain(self.phase)
    }

    pub fn is_selected(&self) -> bool {
        self.phases().next().is_some()
    }

    pub fn pending_patch(&self, phase: usize) -> Option<PendingPatch> {
        self.patches.iter().copied().find(|patch| patch.phase == phase)
    }

    /// Null if it has no excerpt.
    pub fn fields(&self) -> serde_json::Value {
        self.excerpt.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// Whether one of the plan's own references names exactly `other`.
    pub fn refers_to(&self, other: &Self) -> bool {
        let mut exact = self.links.iter().filter(|link| !link.is_guard && !link.is_numbered);
        exact.any(|link| link.kind == other.kind && link.key == other.key)
    }

    pub fn pool(&self) -> Option<&Rc<str>> {
        self.facts.as_ref()?.pool()
    }

    /// Whether it is the part of a pool that the pool is named after.
    pub fn heads_a_pool(&self) -> bool {
        self.key.namespace.is_none() && self.pool() == Some(&self.key.name)
    }

    pub fn is_bound_claim(&self) -> bool {
        matches!(self.detail.as_deref(), Some(Detail::BoundClaim(_)))
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// Whether a decision about `self` holds for `newer`, as it does after a mere status update.
    pub fn is_same_for_deciding(&self, newer: &Self) -> bool {
        let mut facts = self.facts.iter().zip(&newer.facts);
        (&self.uid, self.digest, self.phase, &self.reason)
            == (&newer.uid, newer.digest, newer.phase, &newer.reason)
            && (&self.owners, &self.links, &self.patches, &self.detail)
                == (&newer.owners, &newer.links, &newer.patches, &newer.detail)
            && facts.all(|(old, new)| old.is_same_for_deciding(&**new))
    }
}

impl Owner {
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

impl Metadata {
    pub fn of(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct WithMetadata {
            metadata: Metadata,
        }
        serde_json::from_str(json).map(|object: WithMetadata| object.metadata)
    }

    pub fn key(&self) -> Key {
        Key { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }
}
