//! Writes to one object, and only to the version of it that was decided on.

use std::time::Duration;

use super::{Context, store::Reader};
use crate::{
    cluster::{Backoff, Cause, Change, Error, Reply, RetryWindow, Target},
    model::Record,
};

/// How often a write is sent again after a conflict that changed nothing of importance.
const MOST_CONFLICTS: u32 = 8;

pub enum WriteResult {
    Gone,
    Written(Record),
    /// The JSON that the object would have after a trial patch.
    Tried(String),
    /// Nothing was written, because the object has changed or been replaced. Holds the new record.
    Changed(Record),
}

/// After a conflict it reads the object again, and continues only if the decision still holds.
pub async fn write(
    context: Context<'_>,
    reader: &Reader<'_>,
    decided: &Record,
    change: impl Fn(&Record) -> Option<Change>,
    window: RetryWindow,
) -> Result<WriteResult, Error> {
    let resource = context.catalog.resource_of(decided);
    let mut reread = None;
    let mut backoff = Backoff::default();
    for _ in 0..MOST_CONFLICTS {
        let record = reread.as_ref().unwrap_or(decided);
        let Some(change) = change(record) else { break };
        let is_trial = matches!(change, Change::TrialPatch(_));
        let target =
            Target { resource, key: &record.key, uid: &record.uid, version: &record.version };
        let error = match context.cluster.write(target, change, window).await {
            Ok(Reply::Gone) => return Ok(WriteResult::Gone),
            Ok(Reply::Remains(json)) if is_trial => return Ok(WriteResult::Tried(json)),
            Ok(Reply::Remains(json)) => {
                return reader.record(record.kind, &json).map(WriteResult::Written);
            }
            Err(error) if error.is_transient() || error.cause == Cause::Denied => {
                return Err(error);
            }
            Err(error) => error,
        };
        // Only a read tells a refusal from a change: a patch with a stale UID is "invalid" too.
        match reader.read_again(record).await? {
            None => return Ok(WriteResult::Gone),
            Some(same) if same.version == record.version && error.cause != Cause::Conflict => {
                return Err(error);
            }
            Some(newer) if decided.is_same_for_deciding(&newer) => {
                // A single status update is common, so the first write to a newer version does not
                // count as a retry.
                if reread.is_some() || newer.version == record.version {
                    backoff.pause(Duration::ZERO, context.budget.deadline()).await;
                }
                reread = Some(newer);
            }
            Some(newer) => return Ok(WriteResult::Changed(newer)),
        }
    }
    Ok(match reread {
        // The write is no longer needed, as when it took effect and its reply was lost.
        Some(newer) if change(&newer).is_none() => WriteResult::Written(newer),
        Some(newer) => WriteResult::Changed(newer),
        None => unreachable!("callers pass only objects that need the change"),
    })
}
