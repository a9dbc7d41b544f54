//! A slim record of every object that has been read.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use super::Listing;
use crate::{
    cluster::{Catalog, Scope},
    model::{Content, Key, KindId, Record},
};

pub type Table = BTreeMap<Key, Rc<Record>>;
type ResourceAndNamespace = (Rc<str>, Option<Rc<str>>);

/// A record stays here until its object is seen to be gone. No record is filtered out because of
/// another object, so the order in which kinds are read cannot hide an object.
#[derive(Clone)]
pub struct Snapshot {
    tables: Vec<Table>,
    read: HashSet<Scope>,
    /// The inventory as last seen. It is kept for the final read, even after its ConfigMap is gone.
    pub inventory: Option<Rc<Listing>>,
    /// What only the guards `contents` and `data` have read.
    pub contents: BTreeMap<ResourceAndNamespace, Vec<Content>>,
    /// The CRDs whose objects could not be read, since no version is served.
    pub unserved_crds: HashSet<Rc<str>>,
}

impl Snapshot {
    pub fn new(catalog: &Catalog) -> Self {
        let kinds = catalog.kinds.len();
        Self {
            tables: vec![Table::new(); kinds],
            read: HashSet::new(),
            inventory: None,
            contents: BTreeMap::new(),
            unserved_crds: HashSet::new(),
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.tables.iter().flat_map(Table::values)
    }

    /// Whether this kind has ever been read in all namespaces.
    pub fn has_read(&self, kind: KindId) -> bool {
        self.has_read_in(kind, None)
    }

    pub fn has_read_in(&self, kind: KindId, namespace: Option<Rc<str>>) -> bool {
        [namespace, None]
            .into_iter()
            .any(|namespace| self.read.contains(&Scope { kind, namespace }))
    }

    pub fn of_kind(&self, kind: KindId) -> impl Iterator<Item = &Rc<Record>> {
        self.tables[kind].values()
    }

    pub fn in_namespace(
        &self,
        kind: KindId,
        namespace: &Option<Rc<str>>,
    ) -> impl Iterator<Item = &Rc<Record>> + use<'_> {
        self.starting_with(kind, &Key { namespace: namespace.clone(), name: "".into() })
    }

    /// The records in the namespace of `first` whose names start with the name of `first`.
    pub fn starting_with(
        &self,
        kind: KindId,
        first: &Key,
    ) -> impl Iterator<Item = &Rc<Record>> + use<'_> {
        let Key { namespace, name } = first.clone();
        let from_there = self.tables[kind].range(first.clone()..).map(|(_, record)| record);
        from_there.take_while(move |record| {
            record.key.namespace == namespace && record.key.name.starts_with(&*name)
        })
    }

    pub fn get(&self, kind: KindId, key: &Key) -> Option<&Rc<Record>> {
        self.tables[kind].get(key)
    }

    /// The latest record of the same object. Another object by the same name does not count.
    pub fn latest(&self, record: &Record) -> Option<&Rc<Record>> {
        self.get(record.kind, &record.key).filter(|latest| latest.uid == record.uid)
    }

    pub fn put(&mut self, record: Rc<Record>) {
        self.tables[record.kind].insert(record.key.clone(), record);
    }

    pub fn remove(&mut self, record: &Record) {
        self.tables[record.kind].remove(&record.key);
    }

    /// A pool's other parts are selected by the name of its head, and a name does not show that
    /// `except` spares the head. This makes those parts live too.
    pub fn spare_excepted_pools(&mut self) {
        let excepted = self.records().filter(|record| record.is_excepted);
        let excepted: HashSet<_> = excepted.map(|head| head.key.name.clone()).collect();
        if excepted.is_empty() {
            return;
        }
        for record in self.tables.iter_mut().flat_map(Table::values_mut) {
            if record.is_orphan() && record.pool().is_some_and(|pool| excepted.contains(pool)) {
                Rc::make_mut(record).phase = None;
            }
        }
    }

    pub fn replace(&mut self, scope: &Scope, read: Table) {
        self.read.insert(scope.clone());
        if scope.namespace.is_none() {
            self.tables[scope.kind] = read;
            return;
        }
        let earlier: Vec<_> = self.in_namespace(scope.kind, &scope.namespace).cloned().collect();
        earlier.iter().for_each(|record| self.remove(record));
        self.tables[scope.kind].extend(read);
    }
}
