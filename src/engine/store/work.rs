//! Reads all of the drain's work. A list costs the server a millisecond for each object, whatever
//! its selector. So once a list has been slow, a watch brings it up to date.

use std::{cell::Cell, rc::Rc, time::Duration};

use tokio::time::{Instant, timeout};

use super::Reader;
use crate::{
    decide::{Snapshot, Table},
    engine::Halt,
    model::KindId,
};

/// A watch needs a second or two to show that it has caught up, so a quicker list is repeated.
const SLOW_LIST: Duration = Duration::from_secs(2);
/// A shorter list is slow only while the server is busy, which says nothing about the next list.
const LONG_LIST: usize = 500;

/// The version up to which every change has been seen, and how long the last list took.
pub type Progress = Option<(u64, Duration)>;

#[derive(Default)]
pub struct WorkReads {
    seen: Cell<Progress>,
    /// A watch that has failed is not tried again.
    has_watch_failed: Cell<bool>,
}

impl WorkReads {
    pub async fn read(
        &self,
        reader: &Reader<'_>,
        kind: KindId,
        known: &Snapshot,
    ) -> Result<(Table, Progress), Halt> {
        let settings = reader.context.settings;
        // A dry run needs only the permission to list. An inventory can change unchanged objects.
        let may_watch =
            !self.has_watch_failed.get() && !settings.dry_run && reader.inventory.is_none();
        if let Some((since, list_time)) =
            self.seen.get().filter(|&(_, took)| may_watch && took >= SLOW_LIST)
        {
            let mut table: Table =
                known.of_kind(kind).map(|record| (record.key.clone(), record.clone())).collect();
            let apply = |json: &str, exists| {
                let record = reader.record(kind, json)?;
                match exists {
                    true => table.insert(record.key.clone(), Rc::new(record)),
                    false => table.remove(&record.key),
                };
                Ok(())
            };
            let resource = &reader.context.catalog.kinds[kind].resource;
            let why =
                match timeout(list_time, reader.context.cluster.catch_up(resource, since, apply))
                    .await
                {
                    Ok(Ok(version)) => return Ok((table, Some((version, list_time)))),
                    Ok(Err(error)) => error.to_string(),
                    Err(_) => "the watch did not show that it had caught up".to_owned(),
                };
            tracing::info!("listing the {}s again: {why}", resource.kind);
            self.has_watch_failed.set(true);
        }
        let started = Instant::now();
        let (table, version) = reader.list_with_version(kind, known).await?;
        let version = version.filter(|_| table.len() >= LONG_LIST);
        Ok((table, version.map(|version| (version, started.elapsed()))))
    }

    /// Call it when the table of that read has gone into the snapshot.
    pub fn accept(&self, progress: Progress) {
        self.seen.set(progress.or(self.seen.get()));
    }
}
