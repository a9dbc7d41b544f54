//! Looks at what a delete would take along, and says so first.

use std::rc::Rc;

use super::{Context, Engine, Halt};
use crate::{
    model::{NO_BACKUP_OF_DATA, Record},
    text,
};

impl Engine<'_> {
    /// Those of `records` that the `contents` guard looks into, or may once they are patched.
    pub(super) fn with_contents<'r>(
        &self,
        records: impl Iterator<Item = &'r Rc<Record>>,
    ) -> Vec<Rc<Record>> {
        let Context { plan, catalog, .. } = self.context;
        let guards = Vec::from_iter(plan.phases.iter().map(|phase| plan.guards_contents(phase)));
        let is_guarded = |record: &&Rc<Record>| match record.excerpt {
            Some(_) => catalog.kinds[record.kind].phases.iter().any(|&phase| guards[phase]),
            None => record.phase.is_some_and(|phase| guards[phase]),
        };
        records.filter(is_guarded).cloned().collect()
    }

    pub(super) async fn read_contents(&mut self, orphans: &[Rc<Record>]) -> Result<(), Halt> {
        let denied = self.store.read_contents(orphans).await?;
        if !denied.is_empty() {
            self.warn(format!(
                "without the permission to list {}, `contents` does not see whether any go along",
                text::some_of(&denied, 12)
            ));
        }
        Ok(())
    }

    /// Notes what goes along with these orphans. A real run logs what it has not yet said.
    pub fn announce_contents<'r>(&mut self, orphans: impl IntoIterator<Item = &'r Rc<Record>>) {
        let Context { plan, catalog, settings, .. } = self.context;
        let news = self.pass.note_contents((&self.store.snapshot, catalog, plan), orphans);
        for (orphan, also) in news.into_iter().filter(|_| !settings.dry_run) {
            tracing::warn!("{} also removes {also}, not backed up", catalog.name_of(orphan));
            also.bound_claims
                .iter()
                .for_each(|claim| tracing::warn!("{claim}: {NO_BACKUP_OF_DATA}"));
        }
    }
}
