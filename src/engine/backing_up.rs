//! Saves objects before they are written to.

use std::{collections::HashSet, rc::Rc};

use futures::future::try_join_all;

use super::{Context, Engine, Halt};
use crate::{backup, model::Record, select::Decisions};

impl Engine<'_> {
    pub(super) fn needs_backup(&self, record: &Record) -> bool {
        let Context { settings, plan, .. } = self.context;
        record.phases().any(|phase| settings.backs_up(&plan.phases[phase]))
            && !self.backup.has(record.digest)
    }

    /// What a pass saves before its first write.
    pub(super) fn to_back_up(&self, decisions: &Decisions) -> Vec<Rc<Record>> {
        // A Terminating orphan that stays will go by itself later, and a restore needs it too.
        let orphans = decisions.orphans().map(|(record, _)| record);
        let going = orphans.filter(|one| one.is_terminating || decisions.removal(one).is_some());
        let all = going.chain(decisions.to_patch().map(|patch| &patch.record));
        all.filter(|record| self.needs_backup(record)).cloned().collect()
    }

    pub(super) fn check_backup_size(&self, records: &[Rc<Record>]) -> Result<u64, backup::Error> {
        self.backup.check_size(self.store.archive(), &digests(records))
    }

    pub(super) async fn back_up(&mut self, records: &[Rc<Record>]) -> Result<(), Halt> {
        let Context { settings, budget, .. } = self.context;
        let (archive, reader) = (self.store.archive(), self.store.reader());
        let mut digests = digests(records);
        let dropped: Vec<_> =
            records.iter().filter(|one| archive.has_dropped(one.digest)).collect();
        if !dropped.is_empty() {
            self.check_backup_size(records)?;
            archive.make_room_for(dropped.iter().map(|record| record.digest));
            let read = try_join_all(dropped.iter().map(|record| reader.again(record))).await?;
            // One that has changed since is saved when the run sees it again.
            for (old, now) in dropped.into_iter().zip(read) {
                if now.is_none_or(|now| now.digest != old.digest) {
                    digests.remove(&old.digest);
                }
            }
        }
        if !digests.is_empty() {
            let window = || budget.retry_window(settings.drain_timeout);
            self.backup.save(archive, digests, window).await?;
        }
        Ok(())
    }

    /// Saves those that have changed since the pass's backup. Returns whether there were any.
    pub(super) async fn back_up_changed(
        &mut self,
        records: impl Iterator<Item = &Rc<Record>>,
    ) -> Result<bool, Halt> {
        let changed: Vec<_> = records.filter(|one| self.needs_backup(one)).cloned().collect();
        self.back_up(&changed).await?;
        let changing: Vec<_> = changed.iter().filter_map(|one| self.attempts.count(one)).collect();
        self.give_up(changing);
        Ok(!changed.is_empty())
    }
}

fn digests(records: &[Rc<Record>]) -> HashSet<u64> {
    records.iter().map(|record| record.digest).collect()
}
