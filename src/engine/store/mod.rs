//! What has been read from the cluster. The store alone decides when a read must be repeated.

mod contents;
mod freshness;
mod reader;
mod work;

use std::time::Duration;

use futures::future::try_join_all;
use tokio::time::Instant;

pub use self::reader::Reader;
use self::{contents::ContentReads, freshness::Freshness, work::WorkReads};
use super::{Context, Halt};
use crate::{
    cluster::{Error, Scope, Waiting},
    decide::Snapshot,
    model::{Key, KindId, Metadata, Record},
};

/// Past this many namespaces, one list of the whole cluster is cheaper than one of each.
pub const FEW_NAMESPACES: usize = 4;

pub struct Store<'a> {
    pub context: Context<'a>,
    pub(super) reader: Reader<'a>,
    pub(super) snapshot: Snapshot,
    pub(super) freshness: Freshness,
    content_reads: ContentReads,
    work_reads: WorkReads,
}

impl<'a> Store<'a> {
    pub(super) fn new(context: Context<'a>) -> Self {
        let (reader, snapshot) = (Reader::new(context), Snapshot::new(context.catalog));
        Self {
            context,
            reader,
            snapshot,
            freshness: Freshness::default(),
            content_reads: ContentReads::default(),
            work_reads: WorkReads::default(),
        }
    }

    /// The last read, with the run's own writes since. It may be stale, so use it to plan, to undo
    /// and to report, and read again before a delete.
    pub fn last_seen(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Looks for what the phases select. If there is any, reads all that could hold it.
    pub async fn survey(&mut self) -> Result<(), Halt> {
        if self.read_selected().await? {
            self.read(&self.context.catalog.everything()).await?;
            self.read_contents(self.snapshot.records().cloned().collect()).await?;
        }
        Ok(())
    }

    /// Sleeps between two reads of a wait, for at least as long as the last read took.
    pub async fn pause(&mut self, waiting: &mut Waiting, awaited: &str, until: Instant) {
        waiting.pause(awaited, self.freshness.forget_all(), until).await;
    }

    /// Brings the snapshot up to date within `scopes`. Only what may have changed is read again.
    pub async fn read(&mut self, scopes: &[Scope]) -> Result<(), Halt> {
        // One list may be retried for so long that the other lists become stale. Those are read
        // once more.
        for _ in 0..2 {
            let writes = self.context.cluster.writes();
            let stale = scopes.iter().filter(|scope| !self.freshness.is_fresh(scope, writes));
            let stale: Vec<_> = stale.collect();
            if !stale.is_empty() {
                self.read_side_by_side(&stale, writes).await?;
            }
        }
        Ok(())
    }

    /// As [`Self::read`], but only age makes a read stale, and not a write.
    pub(super) async fn read_if_older(
        &mut self,
        scopes: &[Scope],
        age: Duration,
    ) -> Result<(), Halt> {
        let old = scopes.iter().filter(|scope| self.freshness.is_older(scope, age));
        self.read(&old.cloned().collect::<Vec<_>>()).await
    }

    /// Reads the kinds that have a phase. Where the server can tell by labels or names that a
    /// phase selects nothing, it only asks that. Returns whether anything may be selected.
    pub(super) async fn read_selected(&mut self) -> Result<bool, Halt> {
        let catalog = self.context.catalog;
        let has_any = |snapshot: &Snapshot| {
            snapshot.records().any(|record| record.is_selected() || record.unexpected_in.is_some())
        };
        let had_any = has_any(&self.snapshot) || !self.reader.sent.borrow().is_empty();
        let (probed, listed): (Vec<_>, Vec<_>) = (0..catalog.kinds.len())
            .filter(|&kind| !catalog.kinds[kind].all_phases.is_empty())
            .partition(|&kind| !had_any && self.reader.can_probe(kind));
        let probes = try_join_all(probed.iter().map(|&kind| self.reader.probe(kind))).await?;
        self.read(&catalog.scopes(|kind| listed.contains(&kind))).await?;
        Ok(probes.contains(&true) || has_any(&self.snapshot))
    }

    async fn read_side_by_side(&mut self, scopes: &[&Scope], writes: u64) -> Result<(), Halt> {
        let (started, retries) = (Instant::now(), self.context.cluster.retries());
        self.reader.read_inventory(self.snapshot.records().next().is_none()).await?;
        self.snapshot.inventory = self.reader.inventory.clone();
        let catalog = self.context.catalog;
        let reads = scopes.iter().map(async |&scope| {
            let is_all_work = scope.namespace.is_none() && catalog.kinds[scope.kind].is_work();
            let (table, progress) = match is_all_work {
                true => self.work_reads.read(&self.reader, scope.kind, &self.snapshot).await?,
                false => (self.reader.list(scope, None, &self.snapshot).await?, None),
            };
            Ok::<_, Halt>((scope, table, progress, Instant::now()))
        });
        for (scope, table, progress, finished) in try_join_all(reads).await? {
            self.snapshot.replace(scope, table);
            self.work_reads.accept(progress);
            self.freshness.note_read(scope, writes, finished);
        }
        self.snapshot.spare_excepted_pools();

        if self.context.cluster.retries() == retries {
            let is_everything = catalog.everything().iter().eq(scopes.iter().copied());
            self.freshness.note_read_time(started.elapsed(), is_everything);
        }
        Ok(())
    }

    /// Adds the objects of a kind that carry a label, for a caller that needs no others.
    pub async fn read_labelled(&mut self, kind: KindId, label: &str) -> Result<(), Halt> {
        let scope = Scope { kind, namespace: None };
        let table = self.reader.list(&scope, Some(label), &self.snapshot).await?;
        table.into_values().for_each(|record| self.snapshot.put(record));
        Ok(())
    }

    /// Reads one object, without changing what was last seen.
    pub async fn read_by_name(&self, kind: KindId, key: &Key) -> Result<Option<Record>, Error> {
        self.reader.by_name(kind, key).await
    }

    /// The record that an object of this kind would have.
    pub fn record_of(&self, kind: KindId, json: &str) -> serde_json::Result<Record> {
        Ok(self.reader.reducer().reduce(kind, Metadata::of(json)?, json)?.0)
    }
}
