//! Recreates one object. If that fails, it puts back whatever it removed to make room.

use std::time::Duration;

use serde_json::Value;

use super::{
    batch::{Addresses, Batch},
    entry::Entry,
    generated,
    live::Live,
    step,
};
use crate::{
    backup,
    cluster::{Backoff, Cause, Error, Query},
    model::{Key, Metadata, json},
};

impl Batch<'_> {
    /// Fails if the server would refuse the saved object. Call it before removing `obstacle`.
    pub(super) async fn check_create(
        &self,
        entry: &mut Entry,
        obstacle: Option<Value>,
    ) -> Result<(), Error> {
        let super::Restore { cluster, settings, budget, .. } = self.restore;
        let (object, window) = (
            step::new_object(&entry.saved, &self.owners),
            budget.retry_window(settings.drain_timeout),
        );
        cluster.try_create(&self.live.resource, &entry.saved.key, object, window).await?;
        entry.cleared = obstacle.map(Box::new);
        Ok(())
    }

    pub(super) async fn create(&self, entry: &mut Entry) -> Result<(), Error> {
        match self.create_at_a_free_address(entry).await {
            Ok(()) => (entry.was_created, entry.cleared) = (true, None),
            Err(error) => {
                if let Some(cleared) =
                    entry.cleared.as_deref().filter(|_| error.cause != Cause::AlreadyExists)
                    && let Err(why) = self.put_back(&entry.saved.key, cleared).await
                {
                    tracing::warn!(
                        "what had the name of {} could not be put back: {why}",
                        entry.saved
                    );
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// Recreates a removed forwarder, or a queue that was Terminating and held by its finalizer.
    async fn put_back(&self, key: &Key, cleared: &Value) -> Result<(), Error> {
        let mut object = cleared.clone();
        backup::strip(&mut object, false);
        json::set(
            &mut object,
            &["metadata", "finalizers"],
            cleared["metadata"].get("finalizers").cloned(),
        );
        match self.put(&self.live.resource, key, object).await {
            Err(error) if error.cause == Cause::AlreadyExists => return Ok(()),
            created => created?,
        }
        let mut backoff = Backoff::default();
        while cleared["metadata"]["deletionTimestamp"].is_string() {
            let now =
                Live::read(self.restore.cluster, self.live.resource.clone(), [key.clone()]).await?;
            let Some(now) = now.get(key)? else { break };
            match self.delete(key, &now).await {
                Err(error) if error.cause == Cause::Conflict => {
                    backoff.pause(Duration::ZERO, self.restore.budget.deadline()).await
                }
                deleted => return deleted,
            }
        }
        Ok(())
    }

    async fn create_at_a_free_address(&self, entry: &mut Entry) -> Result<(), Error> {
        let mut object = step::new_object(&entry.saved, &self.owners);
        let (key, automatic) = (&entry.saved.key, &entry.saved.extras.automatic);
        if automatic.is_empty() {
            return self.put(&self.live.resource, key, object).await;
        }
        while let Err(mut error) = self.put(&self.live.resource, key, object.clone()).await {
            let refused = generated::refused_addresses(&object, automatic, &error.to_string());
            if refused.is_empty() {
                return Err(error);
            }
            // A concurrent restore may hold the address while it creates this same Service.
            if error.to_string().contains("already allocated")
                && let Some(holders) = self.addresses.get_or_init(|| self.read_addresses()).await
            {
                let mut values = refused
                    .iter()
                    .filter_map(|pointer| object.pointer(pointer))
                    .flat_map(each_value);
                if !values.any(|value| holders.get(&value).is_some_and(|holder| holder != key)) {
                    error.cause = Cause::Transient;
                    return Err(error);
                }
            }
            refused.iter().for_each(|pointer| json::remove(&mut object, pointer));
            entry.has_new_address = true;
        }
        Ok(())
    }

    /// `None` if the Services of the whole cluster cannot be listed.
    async fn read_addresses(&self) -> Option<Addresses> {
        let resource = &self.live.resource;
        let add = |found: &mut Addresses, json: &str| {
            let (key, service) = (Metadata::of(json)?.key(), serde_json::from_str::<Value>(json)?);
            for (pointer, _) in backup::pickable(&service) {
                found.extend(
                    service
                        .pointer(&pointer)
                        .into_iter()
                        .flat_map(each_value)
                        .map(|value| (value, key.clone())),
                );
            }
            Ok(())
        };
        let add = |found: &mut _, json: &str| {
            add(found, json).map_err(|why| Error::unreadable(resource, why))
        };
        self.restore.cluster.fold(Query::all(resource), add).await.ok()
    }
}

fn each_value(field: &Value) -> Vec<String> {
    field
        .as_array()
        .map_or(std::slice::from_ref(field), Vec::as_slice)
        .iter()
        .map(Value::to_string)
        .collect()
}
