//! What a follow-up does about objects that an earlier run has deleted.

use crate::engine::{Engine, Halt, Saver, await_unused};

/// Strips the plan's finalizers from the orphans that are Terminating and stay unused for the grace.
pub async fn strip_stuck_finalizers(
    engine: &mut Engine<'_>,
    saver: &mut Saver<'_>,
) -> Result<(), Halt> {
    // Once a queue has gone, its flavors are unused in turn.
    loop {
        let decisions = engine.decisions();
        let stuck = decisions.removals().filter(|(orphan, removal)| {
            orphan.is_terminating
                && removal.is_ready()
                && engine.context.stripping(orphan).is_some()
        });
        let stuck: Vec<_> = stuck.map(|(orphan, _)| orphan.clone()).collect();
        if stuck.is_empty() {
            return Ok(());
        }
        engine.pass.planned.extend(stuck.iter().map(|orphan| (orphan.uid.clone(), orphan.clone())));
        saver.save_changed(engine, stuck.iter()).await?;
        await_unused(engine, stuck).await?;
    }
}
