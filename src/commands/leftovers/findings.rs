//! How the cluster differs from the snapshot.

use std::{collections::BTreeMap, rc::Rc};

use super::marks::MarkFindings;
use crate::{
    decide::keep_markers,
    model::{Key, Metadata, Owner, Resource, Uid, shared},
    output::text,
};

/// The API server adds five of these letters to a `generateName`. They have no vowel, so they do
/// not match a word in a hand-written name.
pub const GENERATED_LETTERS: &str = "bcdfghjklmnpqrstvwxz2456789";
pub const GENERATED_LENGTH: usize = 5;

/// Each as its key and its value.
pub type Labels = Box<[(Rc<str>, Rc<str>)]>;

#[derive(Default)]
pub struct Findings {
    /// In the order of their removal.
    pub(super) kinds: Vec<KindFindings>,
    /// The resources that could not be compared, and why.
    pub unread: BTreeMap<String, String>,
    /// By kind, what the snapshot has and the cluster lacks.
    pub(super) vanished: BTreeMap<String, Vec<Key>>,
    /// The snapshot has neither label values nor cordons, so those cannot be compared.
    pub(super) lacks_values: bool,
}

pub(super) struct KindFindings {
    pub resource: Resource,
    /// The objects that the snapshot lacks and no live object owns, sorted by namespace and name.
    pub new: Vec<NewObject>,
    /// All other objects, which no phase may select. They have labels only for a release's draft.
    pub others: Vec<(Key, Labels)>,
    pub marks: MarkFindings,
}

pub(super) struct NewObject {
    pub key: Key,
    pub uid: Uid,
    pub labels: Labels,
    pub finalizers: Box<[Rc<str>]>,
    pub owners: Box<[Owner]>,
    pub has_generated_name: bool,
    pub is_terminating: bool,
    /// Its controller is gone, and the garbage collector has not removed it.
    pub has_lost_controller: bool,
    /// Its owner would recreate it, and deleting the owner deletes it. It gets no phase.
    pub is_replica: bool,
    pub treatment: Treatment,
}

/// What the draft does with an object. Each reason is a sentence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Treatment {
    Remove,
    CommentOut(Rc<str>),
    /// The object is kept on purpose or in use, so the draft only names it in a comment.
    OnlyName(Rc<str>),
}

impl Findings {
    /// Each leftover in words. A Node or a Namespace counts once for all that it has gained.
    pub fn leftovers(&self) -> impl Iterator<Item = String> {
        self.kinds.iter().flat_map(|kind @ KindFindings { resource, marks, .. }| {
            let objects = kind.leftovers().map(|object| kind.name_of(object));
            let gained = marks.gained.iter().map(|(name, marks)| {
                let keys = text::some_of(marks.iter().map(|mark| &mark.key), 3);
                format!("{keys} on {} {name}", resource.kind)
            });
            objects.chain(gained).chain(marks.changes.iter().cloned())
        })
    }

    pub(super) fn comments_out_objects_of(&self, crd: &str) -> bool {
        let kinds = self.kinds.iter().filter(|kind| kind.resource.name.to_string() == crd);
        kinds
            .flat_map(|kind| &kind.new)
            .any(|object| matches!(object.treatment, Treatment::CommentOut(_)))
    }
}

impl KindFindings {
    pub fn leftovers(&self) -> impl Iterator<Item = &NewObject> {
        self.new.iter().filter(|object| object.is_counted() && !object.is_replica)
    }

    pub fn name_of(&self, object: &NewObject) -> String {
        format!("{} {}", self.resource.kind, object.key)
    }
}

impl NewObject {
    pub fn new(object: Metadata, resource: &Resource) -> Self {
        let is_kept =
            keep_markers::find(&object).is_some() && !keep_markers::are_copied(resource, &object);
        let suffix =
            object.generate_name.as_ref().and_then(|start| object.name.strip_prefix(start));
        Self {
            labels: labels_of(&object),
            finalizers: object.finalizers.iter().map(|name| shared(name)).collect(),
            has_generated_name: suffix.is_some_and(|suffix| {
                suffix.len() == GENERATED_LENGTH
                    && suffix.chars().all(|letter| GENERATED_LETTERS.contains(letter))
            }),
            is_terminating: object.deletion_timestamp.is_some(),
            has_lost_controller: false,
            is_replica: false,
            treatment: match is_kept {
                true => Treatment::OnlyName(shared("it has a keep marker")),
                false => Treatment::Remove,
            },
            key: key_of(&object),
            uid: object.uid,
            owners: object.owner_references.into(),
        }
    }

    pub fn is_counted(&self) -> bool {
        !matches!(self.treatment, Treatment::OnlyName(_))
    }

    /// What comes before the generated part of its name.
    pub fn prefix(&self) -> Option<&str> {
        self.has_generated_name.then(|| prefix_of(&self.key.name)).flatten()
    }
}

/// The name without the characters that the server would have generated.
pub(super) fn prefix_of(name: &str) -> Option<&str> {
    name.get(..name.len().checked_sub(GENERATED_LENGTH)?)
}

pub(super) fn key_of(object: &Metadata) -> Key {
    Key { namespace: object.namespace.as_deref().map(shared), name: object.name.clone() }
}

pub(super) fn labels_of(object: &Metadata) -> Labels {
    object.labels.iter().map(|(key, value)| (shared(key), shared(value))).collect()
}
