//! One kind that a run reads, and where it reads it.

use std::{collections::BTreeSet, rc::Rc};

use crate::{
    config::plan::each_or_any,
    model::{Key, KindId, ObjectName, Resource, kueue::KueueKind},
};

/// What one read covers. No namespace means all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub kind: KindId,
    pub namespace: Option<Rc<str>>,
}

/// A namespace and a name. `None` is all of them.
type Place = (Option<Rc<str>>, Option<Rc<str>>);

pub struct Kind {
    pub resource: Resource,
    places: BTreeSet<Place>,
    /// The phases that remove it.
    pub phases: Vec<usize>,
    /// The phases that remove or patch it.
    pub all_phases: Vec<usize>,
    /// The plan's references from it, each with the kind that it names.
    pub references: Vec<(usize, KindId)>,
    /// Which of Kueue's kinds it is, if the plan drains queues.
    pub kueue: Option<KueueKind>,
    /// The resource and the kind as text, which all the names in a report share.
    names: (Rc<str>, Rc<str>),
}

impl Kind {
    pub(super) fn new(resource: &Resource) -> Self {
        let (places, phases, all_phases, references, kueue) = Default::default();
        let names = (resource.name.to_string().into(), resource.kind.as_str().into());
        Self { resource: resource.clone(), places, phases, all_phases, references, kueue, names }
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
