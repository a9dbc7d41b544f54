//! Lists objects, and turns each into a record as its page arrives.

use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};

use crate::{
    backup::Archive,
    cluster,
    cluster::{Query, Scope},
    config::plan::each_or_any,
    decide::{Bodies, Listing, Reducer, SentPatches, Snapshot, Table},
    engine::{Context, Halt},
    model::{Key, KindId, Metadata, OWN_LABEL, Record},
};

/// This many orphans are always read, since most may turn out to stay. The read ends past both this
/// number and `SWEEP_MAX_DELETES`, which bounds the memory.
const ORPHANS_ALWAYS_READ: usize = 250_000;

/// Up to this many objects are read by name even if that is most of their list.
const FEW: usize = 8;

#[derive(Default)]
struct Listed {
    table: Table,
    /// The objects that are not in the table, because their bodies are needed.
    bodiless: Vec<Key>,
    orphans: usize,
    version: Option<u64>,
}

#[derive(Clone)]
pub struct Reader<'a> {
    pub(super) context: Context<'a>,
    pub archive: Rc<Archive>,
    pub sent: Rc<SentPatches>,
    pub(super) inventory: Option<Rc<Listing>>,
    /// The inventory has changed during the run.
    has_new_inventory: bool,
}

impl<'a> Reader<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let archive = Rc::new(Archive::new(context.settings.max_backup));
        Self { context, archive, sent: Rc::default(), inventory: None, has_new_inventory: false }
    }

    pub fn reducer(&self) -> Reducer<'_> {
        let Context { plan, settings, catalog, .. } = self.context;
        Reducer { plan, settings, catalog, listing: self.inventory.as_deref(), sent: &self.sent }
    }

    /// Reads the object again by name. It may be another object by now, or gone.
    pub async fn read_again(&self, record: &Record) -> Result<Option<Record>, cluster::Error> {
        self.by_name(record.kind, &record.key).await
    }

    pub async fn by_name(&self, kind: KindId, key: &Key) -> Result<Option<Record>, cluster::Error> {
        let metadata_only = self.reducer().bodies(kind) == Bodies::None;
        let (namespace, name) = (key.namespace(), Some(&*key.name));
        let query = Query { namespace, name, metadata_only, ..self.query(kind) };
        let add =
            |found: &mut _, json: &str| self.record(kind, json).map(|record| *found = Some(record));
        self.context.cluster.fold(query, add).await
    }

    pub fn record(&self, kind: KindId, json: &str) -> Result<Record, cluster::Error> {
        let record = Metadata::of(json).and_then(|metadata| self.reduce(kind, metadata, json));
        record.map_err(|error| self.unreadable(kind, json, error))
    }

    pub(super) async fn read_inventory(&mut self, is_first_read: bool) -> Result<(), Halt> {
        if let Some(inventory) = &self.context.plan.inventory
            && let key = Key::new(Some(&inventory.namespace), &inventory.name)
            && let Some(found) = self.context.cluster.config_map(&key).await?
        {
            let listing = Listing::new(inventory, found).map_err(Halt::CannotStart)?;
            self.has_new_inventory |= match &self.inventory {
                Some(earlier) => earlier.version != listing.version,
                None => !is_first_read,
            };
            self.inventory = Some(Rc::new(listing));
        }
        Ok(())
    }

    /// Whether the server can narrow every phase of this kind down, by its labels or its few names.
    pub(super) fn can_probe(&self, id: KindId) -> bool {
        let Context { plan, catalog, .. } = self.context;
        let mut phases = catalog.kinds[id].all_phases.iter().map(|&index| &plan.phases[index]);
        // The gate and the drain also look at the objects that no phase selects.
        plan.names.current.is_none()
            && plan.inventory.is_none()
            && catalog.kinds[id].drained.is_none()
            && phases.all(|phase| {
                phase.names_to_read().is_none()
                    && (phase.labels.is_some()
                        || phase.own_names().is_some_and(|all| all.len() <= FEW))
            })
    }

    /// Whether any object of this kind has the labels or a name that one of its phases asks for.
    pub(super) async fn probe(&self, kind: KindId) -> Result<bool, Halt> {
        let (Context { plan, catalog, cluster, .. }, mut probes) = (self.context, Vec::new());
        for phase in catalog.kinds[kind].all_phases.iter().map(|&index| &plan.phases[index]) {
            let names = phase.own_names().filter(|names| names.len() <= FEW);
            for namespace in each_or_any(phase.namespaces.as_deref()) {
                probes.extend(each_or_any(names).map(|name| async move {
                    let labels = phase.labels.as_ref().map(ToString::to_string);
                    let labels = labels.as_deref();
                    let query =
                        Query { namespace, name, labels, metadata_only: true, ..self.query(kind) };
                    cluster.has_any(query).await
                }));
            }
        }
        // A few at a time, since the first object that is found settles it.
        Ok(stream::iter(probes).buffer_unordered(FEW).try_any(async |found| found).await?)
    }

    pub(super) async fn list(
        &self,
        scope: &Scope,
        labels: Option<&str>,
        known: &Snapshot,
    ) -> Result<Table, Halt> {
        let kind = &self.context.catalog.kinds[scope.kind];
        // Backups are large, and no plan can select them.
        let is_config_map = kind.resource.name.is("configmaps", "");
        let not_own = is_config_map.then(|| format!("{}!={}", OWN_LABEL.0, OWN_LABEL.1));
        let labels = labels.or(not_own.as_deref());
        let lists = kind.lists(&scope.namespace);
        let tables = lists.iter().map(|(namespace, name)| {
            let (namespace, name) = (namespace.as_deref(), name.as_deref());
            let query = Query { namespace, name, labels, ..self.query(scope.kind) };
            self.list_once(scope.kind, query, known)
        });
        let tables = try_join_all(tables).await?.into_iter();
        Ok(tables.reduce(|all, more| all.into_iter().chain(more).collect()).unwrap_or_default())
    }

    /// Every whole object of a kind, and the version of that list.
    pub(super) async fn list_with_version(
        &self,
        kind: KindId,
        known: &Snapshot,
    ) -> Result<(Table, Option<u64>), Halt> {
        let Listed { table, version, .. } = self.fold(kind, self.query(kind), known).await?;
        Ok((table, version))
    }

    /// Reads the metadata first where that tells which bodies are needed.
    async fn list_once(
        &self,
        kind: KindId,
        query: Query<'_>,
        known: &Snapshot,
    ) -> Result<Table, Halt> {
        let metadata_only = self.reducer().bodies(kind) != Bodies::All;
        let Listed { mut table, bodiless, .. } =
            self.fold(kind, Query { metadata_only, ..query }, known).await?;
        // An object to delete is read by one run. An object to patch is read by every later run
        // too.
        let own = &self.context.catalog.kinds[kind];
        let is_patched = own.phases.len() < own.all_phases.len();
        if bodiless.len() > if is_patched { FEW } else { FEW.max(table.len() / 10) } {
            drop((table, bodiless));
            return Ok(self.fold(kind, query, known).await?.table);
        }
        let records = try_join_all(bodiless.iter().map(|key| self.by_name(kind, key))).await?;
        table.extend(
            records.into_iter().flatten().map(|record| (record.key.clone(), Rc::new(record))),
        );
        Ok(table)
    }

    async fn fold(&self, kind: KindId, query: Query<'_>, known: &Snapshot) -> Result<Listed, Halt> {
        let may_lack_bodies =
            query.metadata_only && self.reducer().bodies(kind) == Bodies::Selected;
        let add = |listed: &mut Listed, json: &str| {
            let metadata = Metadata::of(json)?;

            let is_unchanged = |earlier: &&Rc<Record>| {
                (&earlier.uid, &earlier.version) == (&metadata.uid, &metadata.resource_version)
            };
            // A new inventory can change whether an unchanged object is an orphan.
            let record = match known.get(kind, &metadata.key()).filter(is_unchanged) {
                Some(earlier) if !self.has_new_inventory => earlier.clone(),
                _ if may_lack_bodies && self.reducer().needs_body(kind, &metadata, json)? => {
                    listed.orphans += 1;
                    listed.bodiless.push(metadata.key());
                    return Ok(());
                }
                _ => Rc::new(self.reduce(kind, metadata, json)?),
            };
            listed.orphans += usize::from(record.is_orphan());
            listed.table.insert(record.key.clone(), record);
            Ok(())
        };
        let add_unless_full = |listed: &mut Listed, json: &str| {
            add(listed, json).map_err(|error| self.unreadable(kind, json, error))?;
            let limit = self.context.settings.max_deletes;
            match limit.max(ORPHANS_ALWAYS_READ) {
                most if listed.orphans > most => {
                    Err(Halt::TooMany { found: format!("more than {most}"), limit })
                }
                _ => Ok(()),
            }
        };
        let (listed, version) =
            self.context.cluster.fold_with_version(query, add_unless_full).await?;
        Ok(Listed { version, ..listed })
    }

    fn reduce(&self, kind: KindId, metadata: Metadata, json: &str) -> serde_json::Result<Record> {
        let (record, manifest) = self.reducer().reduce(kind, metadata, json)?;
        manifest.inspect(|manifest| self.archive.add(&record, manifest));
        Ok(record)
    }

    fn query(&self, kind: KindId) -> Query<'a> {
        Query::all(&self.context.catalog.kinds[kind].resource)
    }

    fn unreadable(&self, kind: KindId, json: &str, error: serde_json::Error) -> cluster::Error {
        cluster::Error::unreadable_object(&self.context.catalog.kinds[kind].resource, json, error)
    }
}
