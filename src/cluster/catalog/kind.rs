//! One kind that a run reads, and where it reads it.

use std::{collections::BTreeSet, rc::Rc};

use crate::{
    config::{Settings, plan::each_or_any},
    model::{DrainFacts, Key, KindId, Metadata, ObjectName, Resource},
};

/// What one read covers. No namespace means all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub kind: KindId,
    pub namespace: Option<Rc<str>>,
}

/// A namespace and a name. `None` means any.
type Place = (Option<Rc<str>>, Option<Rc<str>>);

/// What a drain knows about one of the kinds in its API group.
pub struct DrainedKind {
    pub plural: &'static str,
    pub read_facts: fn(&Metadata, &str, &Settings) -> serde_json::Result<Rc<dyn DrainFacts>>,
    /// Objects of this kind are people's work. There may be very many, and none owns a claim.
    pub is_work: bool,
    /// Whether new work can start to use an object of this kind that nothing else holds.
    pub can_be_held_by_work: bool,
    /// Field paths that only some versions of the kind have. They are not misspellings.
    pub paths_of_any_version: &'static [&'static str],
}

pub struct Kind {
    pub resource: Resource,
    places: BTreeSet<Place>,
    /// The phases that delete objects of this kind.
    pub phases: Vec<usize>,
    /// The phases that delete or patch objects of this kind.
    pub all_phases: Vec<usize>,
    /// The plan's references from this kind, each with the kind that it names.
    pub references: Vec<(usize, KindId)>,
    /// Set if the plan's drain reads this kind.
    pub drained: Option<&'static DrainedKind>,
    /// The resource and the kind as text, which all the names in a report share.
    names: (Rc<str>, Rc<str>),
}

impl Kind {
    pub(super) fn new(resource: &Resource) -> Self {
        let (places, phases, all_phases, references, drained) = Default::default();
        let names = (resource.name.to_string().into(), resource.kind.as_str().into());
        Self { resource: resource.clone(), places, phases, all_phases, references, drained, names }
    }

    pub(super) fn read_in(&mut self, namespaces: Option<&[String]>, names: Option<&[String]>) {
        for namespace in each_or_any(namespaces) {
            let place = |name: Option<&str>| (namespace.map(Rc::from), name.map(Rc::from));
            self.places.extend(each_or_any(names).map(place));
        }
    }

    /// Whether a read shows every object of this namespace, and not only some names.
    pub fn is_listed_in(&self, namespace: &Option<Rc<str>>) -> bool {
        self.places.contains(&(None, None)) || self.places.contains(&(namespace.clone(), None))
    }

    /// The namespaces of its scopes.
    pub(super) fn namespaces(&self) -> BTreeSet<Option<Rc<str>>> {
        match self.places.first() {
            Some((None, _)) => [None].into(),
            _ => self.places.iter().map(|(namespace, _)| namespace.clone()).collect(),
        }
    }

    /// The lists that read a scope with this namespace.
    pub fn lists(&self, within: &Option<Rc<str>>) -> BTreeSet<Place> {
        if self.is_listed_in(within) {
            return [(within.clone(), None)].into();
        }
        let places = self
            .places
            .iter()
            .filter(|(own, _)| own.is_none() || within.is_none() || own == within);
        places.map(|(own, name)| (own.clone().or(within.clone()), name.clone())).collect()
    }

    pub fn is_work(&self) -> bool {
        self.drained.is_some_and(|kind| kind.is_work)
    }

    /// False for a kind that only the drain reads.
    pub fn is_in_plan(&self) -> bool {
        !self.all_phases.is_empty() || !self.references.is_empty()
    }

    pub fn resource_name(&self) -> &str {
        &self.names.0
    }

    pub(super) fn name_of(&self, key: &Key) -> ObjectName {
        let (resource, kind) = self.names.clone();
        ObjectName { resource, kind, key: key.clone() }
    }
}
