//! Reads what a delete would cascade to, and logs that before the delete.

use std::rc::Rc;

use super::{Context, Engine, Halt};
use crate::model::{NO_BACKUP_OF_DATA, Record};

impl Engine<'_> {
    /// Reads what the guards `contents` and `data` need for the `records` that a phase deletes, or
    /// may delete once they are patched.
    pub(super) async fn read_contents(&mut self, records: Vec<Rc<Record>>) -> Result<(), Halt> {
        let Context { plan, catalog, .. } = self.context;
        let mut by_phase = vec![Vec::new(); plan.phases.len()];
        // A Namespace or a CRD that is Terminating is being emptied already.
        for record in
            records.iter().filter(|own| !(own.is_terminating && catalog.is_container(own)))
        {
            let phases = match record.excerpt {
                Some(_) => &catalog.kinds[record.kind].phases,
                None => record.phase.as_slice(),
            };
            phases.iter().for_each(|&phase| by_phase[phase].push(record.clone()));
        }
        Ok(self.store.read_contents(&by_phase).await?)
    }

    /// Notes what deleting these orphans cascades to. A real run logs whatever is new.
    pub fn announce_contents<'r>(&mut self, orphans: impl IntoIterator<Item = &'r Rc<Record>>) {
        let Context { plan, catalog, settings, .. } = self.context;
        let news = self.state.deletes.note_contents((&self.store.snapshot, catalog, plan), orphans);
        for (orphan, also) in news.into_iter().filter(|_| !settings.dry_run) {
            tracing::warn!("{} also removes {also}, not backed up", catalog.name_of(orphan));
            also.bound_claims
                .iter()
                .for_each(|claim| tracing::warn!("{claim}: {NO_BACKUP_OF_DATA}"));
        }
    }
}
