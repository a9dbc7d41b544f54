//! Lists objects, and turns each into a record as its page arrives.

use std::rc::Rc;

use super::{Catalog, Error, Listing, Scope, Snapshot, snapshot::Table};
use crate::{
    backup::Archive,
    cluster::{self, Cluster, Query},
    config::{Plan, Settings},
    model::{KindId, Metadata, Record},
};

/// This many orphans are always read, since most may turn out to stay. Past both this and
/// `SWEEP_MAX_DELETES` the read ends, which bounds the memory.
const ORPHANS_ALWAYS_READ: usize = 250_000;

pub trait Reduce {
    /// The record, and the manifest if the object is to be backed up.
    fn reduce(
        &self,
        kind: KindId,
        metadata: Metadata,
        json: &str,
        inventory: Option<&Listing>,
    ) -> serde_json::Result<(Record, Option<String>)>;

    /// Whether `reduce` needs more of this kind than its metadata.
    fn needs_whole_objects(&self, kind: KindId) -> bool;
}

#[derive(Clone)]
pub struct Reader<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) catalog: &'a Catalog,
    plan: &'a Plan,
    reducer: &'a dyn Reduce,
    most_orphans: usize,
    pub(super) archive: Rc<Archive>,
    pub(super) inventory: Option<Rc<Listing>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        cluster: &'a Cluster,
        catalog: &'a Catalog,
        plan: &'a Plan,
        settings: &Settings,
        reducer: &'a dyn Reduce,
    ) -> Self {
        let most_orphans = settings.max_deletes.max(ORPHANS_ALWAYS_READ);
        let archive = Rc::default();
        Self { cluster, catalog, plan, reducer, most_orphans, archive, inventory: None }
    }

    /// Whatever has this record's name now.
    pub async fn again(&self, record: &Record) -> Result<Option<Record>, cluster::Error> {
        let (namespace, name) = (record.key.namespace(), Some(&*record.key.name));
        let query = Query { namespace, name, ..self.query(record.kind) };
        let add = |found: &mut _, json: &str| {
            self.record(record.kind, json).map(|record| *found = Some(record))
        };
        self.cluster.fold(query, add).await
    }

    pub fn record(&self, kind: KindId, json: &str) -> Result<Record, cluster::Error> {
        let record = Metadata::of(json).and_then(|metadata| self.reduce(kind, metadata, json));
        record.map_err(|error| self.unreadable(kind, error))
    }

    pub(super) async fn read_inventory(&mut self) -> Result<(), Error> {
        if let Some(inventory) = &self.plan.inventory
            && let Some(listing) = Listing::read(self.cluster, inventory).await?
        {
            self.inventory = Some(Rc::new(listing));
        }
        Ok(())
    }

    pub(super) async fn list(
        &self,
        scope: &Scope,
        labels: Option<&str>,
        known: &Snapshot,
    ) -> Result<Table, Error> {
        let kind = scope.kind;
        let query = Query { namespace: scope.namespace.as_deref(), labels, ..self.query(kind) };
        let add = |(table, orphans): &mut (Table, usize), json: &str| {
            let record = self.reuse_or_reduce(kind, json, known);
            let record = record.map_err(|error| self.unreadable(kind, error))?;
            *orphans += usize::from(record.is_orphan());
            table.insert(record.key.clone(), record);
            if *orphans > self.most_orphans {
                Err(Error::TooMany(self.most_orphans))
            } else {
                Ok(())
            }
        };
        Ok(self.cluster.fold(query, add).await?.0)
    }

    fn reuse_or_reduce(
        &self,
        kind: KindId,
        json: &str,
        known: &Snapshot,
    ) -> serde_json::Result<Rc<Record>> {
        let metadata = Metadata::of(json)?;
        let is_unchanged = |earlier: &&Rc<Record>| {
            (&earlier.uid, &earlier.version) == (&metadata.uid, &metadata.resource_version)
        };
        // An inventory can change whether an unchanged object is an orphan.
        match known.get(kind, &metadata.key()).filter(is_unchanged) {
            Some(earlier) if self.inventory.is_none() => Ok(earlier.clone()),
            _ => self.reduce(kind, metadata, json).map(Rc::new),
        }
    }

    fn reduce(&self, kind: KindId, metadata: Metadata, json: &str) -> serde_json::Result<Record> {
        let inventory = self.inventory.as_deref();
        let (record, manifest) = self.reducer.reduce(kind, metadata, json, inventory)?;
        manifest.inspect(|manifest| self.archive.add(&record, manifest));
        Ok(record)
    }

    fn query(&self, kind: KindId) -> Query<'a> {
        let metadata_only = !self.reducer.needs_whole_objects(kind);
        Query { metadata_only, ..Query::all(&self.catalog.kinds[kind].resource) }
    }

    fn unreadable(&self, kind: KindId, error: serde_json::Error) -> cluster::Error {
        cluster::Error::unreadable(&self.catalog.kinds[kind].resource, error)
    }
}
