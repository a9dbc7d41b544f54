//! Saves objects before they are written to.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use futures::future::try_join_all;

use super::{Context, Halt, Store, endpoints};
use crate::{
    backup,
    backup::Backup,
    decide::{Decisions, View, Writes},
    model::Record,
};

pub struct Saver<'a> {
    context: Context<'a>,
    pub backup: Backup<'a>,
}

impl<'a> Saver<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let mut backup = Backup::new(context.cluster, context.settings.max_backup);
        backup.plan = context.plan.name.clone();
        Self { context, backup }
    }

    pub fn needs_backup(&self, record: &Record) -> bool {
        let Context { settings, plan, .. } = self.context;
        record.phases().any(|phase| settings.backs_up(&plan.phases[phase]))
            && !self.backup.has(record.digest)
    }

    /// What a pass saves before its first write. An object that is patched first is saved with its
    /// patch.
    pub fn unsaved(&self, decisions: &Decisions) -> Vec<Rc<Record>> {
        // A Terminating orphan that stays will disappear later, so a restore needs it too.
        let orphans = decisions.orphans().map(|(record, _)| record);
        let removed =
            orphans.filter(|orphan| orphan.is_terminating || decisions.removal(orphan).is_some());
        let unpatched = removed.filter(|orphan| {
            let may_go_sooner = orphan.is_terminating || !orphan.owners.is_empty();
            may_go_sooner || orphan.phases().min() == orphan.phase
        });
        unpatched.filter(|record| self.needs_backup(record)).cloned().collect()
    }

    /// The size that the backup will have after these writes, if it can hold their objects.
    pub fn size_after(
        &self,
        store: &Store<'_>,
        decisions: &Decisions,
        writes: &Writes,
    ) -> Result<u64, backup::Error> {
        let written = writes.deletes.iter().chain(&writes.patches);
        let as_read = written.filter_map(|record| store.last_seen().latest(record));
        let mut records = self.unsaved(decisions);
        records.extend(as_read.filter(|record| self.needs_backup(record)).cloned());
        self.check_size(store, &records)
    }

    fn check_size(&self, store: &Store<'_>, records: &[Rc<Record>]) -> Result<u64, backup::Error> {
        self.backup.check_size(&store.reader.archive, &digests(records))
    }

    pub async fn save(&mut self, store: &Store<'_>, records: &[Rc<Record>]) -> Result<(), Halt> {
        let Context { settings, budget, .. } = self.context;
        let (archive, reader) = (&store.reader.archive, store.reader.clone());
        let mut digests = digests(records);
        let dropped: Vec<_> =
            records.iter().filter(|record| archive.has_dropped(record.digest)).collect();
        if !dropped.is_empty() {
            self.check_size(store, records)?;
            archive.make_room_for(dropped.iter().map(|record| record.digest));
            let read = try_join_all(dropped.iter().map(|record| reader.read_again(record))).await?;
            // An object that has changed since is saved when the run sees it again.
            for (old, now) in dropped.into_iter().zip(read) {
                if now.is_none_or(|now| now.digest != old.digest) {
                    digests.remove(&old.digest);
                }
            }
        }
        if !digests.is_empty() {
            self.backup.companions = endpoints::of(self.context, records).await?;
            let window = || budget.retry_window(settings.drain_timeout);
            self.backup.save(archive, digests, window).await?;
        }
        Ok(())
    }

    /// Seals the backup. A failure is only a warning, since the parts can be restored without a
    /// seal.
    pub async fn seal(&self, View { state, snapshot, .. }: View<'_>) -> Option<String> {
        let budget = self.context.budget;
        let mut also_deleted = BTreeMap::new();
        for (uid, also) in &state.deletes.also_removes {
            let now = state.deletes.planned.get(uid).map(|orphan| snapshot.latest(orphan));
            if now.is_some_and(|now| now.is_none_or(|record| record.is_terminating)) {
                for (kind, count) in &also.by_kind {
                    *also_deleted.entry(kind.to_string()).or_default() += count;
                }
            }
        }
        // Sealing must not use up the time for the shutdown, which would fail the run.
        let limit = budget.left() / 2;
        let sealing = self.backup.seal(also_deleted, budget.retry_window(limit));
        let why = match tokio::time::timeout(limit, sealing).await {
            Ok(sealed) => sealed.err()?.to_string(),
            Err(_) => "the time ran out".to_owned(),
        };
        Some(format!("the backup was not sealed, so a restore cannot tell that it is whole: {why}"))
    }
}

fn digests(records: &[Rc<Record>]) -> HashSet<u64> {
    records.iter().map(|record| record.digest).collect()
}
