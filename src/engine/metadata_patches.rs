//! Patches the labels and annotations of objects that are in no phase, and so have no record.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use serde_json::Value;

use super::Context;
use crate::{
    cluster::{Backoff, Cause, Change, Error, Target},
    model::{Key, Metadata, Resource},
};

/// Lists the resource, and sends each object the patch that `patch_for` gives it. After a conflict
/// it lists again. Returns the objects whose patch failed.
pub async fn patch_metadata(
    Context { settings, budget, cluster, .. }: Context<'_>,
    resource: &Resource,
    patch_for: impl Fn(&mut Metadata) -> Option<Value>,
) -> Result<BTreeMap<Key, Error>, Error> {
    let (mut failed, mut window, mut backoff) = (BTreeMap::new(), None, Backoff::default());
    loop {
        let pending = |mut own: Metadata| {
            let patch = patch_for(&mut own).filter(|_| !failed.contains_key(&own.key()))?;
            Some((own.key(), own.uid, own.resource_version, patch))
        };
        let pending = cluster.search_metadata(resource, None, pending).await?;
        let window = *window.get_or_insert_with(|| budget.retry_window(settings.drain_timeout));
        let writes = pending.into_iter().map(async |(key, uid, version, patch)| {
            let target = Target { resource, key: &key, uid: &uid, version: &version };
            let error = cluster.write(target, Change::Patch(patch), window).await.err();
            Some(key).zip(error)
        });
        let errors = join_all(writes).await.into_iter().flatten();
        let (to_repeat, for_good): (Vec<_>, Vec<_>) = errors.partition(|(_, error)| {
            (error.is_transient() || error.cause == Cause::Conflict) && !window.is_over()
        });
        failed.extend(for_good);
        if to_repeat.is_empty() {
            return Ok(failed);
        }
        backoff.pause(Duration::ZERO, window.until).await;
    }
}
