//! What has been read from the cluster. The store alone decides when a read must be repeated.

mod catalog;
mod freshness;
mod inventory;
mod kind;
mod path_check;
mod reader;
mod snapshot;

use std::{rc::Rc, time::Duration};

use futures::future::try_join_all;
use tokio::time::Instant;

use self::freshness::Freshness;
pub use self::{
    catalog::Catalog,
    inventory::{ListedObject, Listing},
    kind::Scope,
    reader::{Bodies, Reader, Reduce},
    snapshot::Snapshot,
};
use crate::{
    backup::Archive,
    budget::Backoff,
    cluster,
    model::{KindId, Record},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] cluster::Error),
    #[error("more than {0} orphans")]
    TooMany(usize),
    #[error("ConfigMap {0} is no inventory: it lacks the label {label}", label = inventory::ID_LABEL)]
    NoInventory(String),
}

pub struct Store<'a> {
    reader: Reader<'a>,
    snapshot: Snapshot,
    freshness: Freshness,
}

impl<'a> Store<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        Self { snapshot: Snapshot::new(reader.catalog), reader, freshness: Freshness::default() }
    }

    /// Brings the snapshot up to date within `scopes`. Only what may have changed is read again.
    pub async fn read(&mut self, scopes: &[Scope]) -> Result<(), Error> {
        // One list may be retried for so long that the others grow old. Those are read once more.
        for _ in 0..2 {
            let writes = self.reader.cluster.writes();
            let stale = scopes.iter().filter(|scope| !self.freshness.is_fresh(scope, writes));
            let stale: Vec<_> = stale.collect();
            if !stale.is_empty() {
                self.read_side_by_side(&stale, writes).await?;
            }
        }
        Ok(())
    }

    /// As [`Self::read`], but only age makes a read stale, and not a write.
    pub async fn read_if_older(&mut self, scopes: &[Scope], age: Duration) -> Result<(), Error> {
        let old = scopes.iter().filter(|scope| self.freshness.is_older(scope, age));
        self.read(&old.cloned().collect::<Vec<_>>()).await
    }

    /// Reads the kinds that have a phase. Where the server can tell by labels or names that a
    /// phase selects nothing, it only asks that. Returns whether anything may be selected.
    pub async fn read_selected(&mut self) -> Result<bool, Error> {
        let catalog = self.reader.catalog;
        let has_any = |snapshot: &Snapshot| snapshot.records().any(|record| record.is_selected());
        let had_any = has_any(&self.snapshot);
        let (probed, listed): (Vec<_>, Vec<_>) = (0..catalog.kinds.len())
            .filter(|&kind| !catalog.kinds[kind].all_phases.is_empty())
            .partition(|&kind| !had_any && self.reader.can_probe(kind));
        let probes = try_join_all(probed.iter().map(|&kind| self.reader.probe(kind))).await?;
        self.read(&catalog.scopes(|kind| listed.contains(&kind))).await?;
        Ok(probes.contains(&true) || has_any(&self.snapshot))
    }

    /// Makes the next read of every scope a new one.
    pub fn forget(&mut self) {
        self.freshness.forget_all();
    }

    async fn read_side_by_side(&mut self, scopes: &[&Scope], writes: u64) -> Result<(), Error> {
        let (started, retries) = (Instant::now(), self.reader.cluster.retries());
        self.reader.read_inventory(self.snapshot.records().next().is_none()).await?;
        self.snapshot.inventory = self.reader.inventory.clone();
        let reads = scopes.iter().map(async |&scope| {
            let table = self.reader.list(scope, None, &self.snapshot).await?;
            Ok::<_, Error>((scope, table, Instant::now()))
        });
        for (scope, table, finished) in try_join_all(reads).await? {
            self.snapshot.replace(scope, table);
            self.freshness.note_read(scope, writes, finished);
        }
        if self.reader.cluster.retries() == retries {
            let is_everything = self.reader.catalog.everything().iter().eq(scopes.iter().copied());
            self.freshness.note_read_time(started.elapsed(), is_everything);
        }
        Ok(())
    }

    /// Adds the objects of a kind that carry a label, for a caller that needs no others.
    pub async fn read_labelled(&mut self, kind: KindId, label: &str) -> Result<(), Error> {
        let scope = Scope { kind, namespace: None };
        let table = self.reader.list(&scope, Some(label), &self.snapshot).await?;
        table.into_values().for_each(|record| self.snapshot.put(record));
        Ok(())
    }

    /// Sleeps between two reads of a wait, at least for as long as the last one took.
    pub async fn pause(&mut self, backoff: &mut Backoff, until: Instant) {
        backoff.pause(self.freshness.forget_all(), until).await;
    }

    /// The last read, with the run's own writes since. It may be stale, so use it to plan, to undo
    /// and to report, and read again before a delete.
    pub fn last_seen(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Notes what a write found under this record's name: a newer object, or none.
    pub fn note_reply(&mut self, record: &Record, now: Option<Record>) {
        match now {
            Some(newer) => self.snapshot.put(Rc::new(newer)),
            None => self.snapshot.remove(record),
        }
    }

    pub fn reader(&self) -> Reader<'a> {
        self.reader.clone()
    }

    pub fn archive(&self) -> &Archive {
        &self.reader.archive
    }

    /// How long it takes to read everything.
    pub fn read_time(&self) -> Duration {
        self.freshness.read_time
    }
}
