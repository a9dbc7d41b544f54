//! Takes the next step for the objects of one kind.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::core::v1::PersistentVolume;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    Restore,
    entry::{Entry, MOST_WRITES, Status},
    live::{Live, Owners},
    step,
    step::Need,
    volumes,
    volumes::Binding,
};
use crate::{
    cluster::{Change, Error, Target},
    config::plan::Propagation,
    kueue,
    model::{Key, Resource},
};

/// Which Service has each address or port. The keys are JSON.
pub type Addresses = HashMap<String, Key>;

/// What has been read for the entries of one kind.
pub struct Batch<'a> {
    pub(super) restore: Restore<'a>,
    pub(super) live: Live,
    pub(super) owners: Owners,
    saved_volumes: &'a BTreeSet<Key>,
    /// The addresses that Services use. Read once a Service finds its own address taken.
    pub(super) addresses: OnceCell<Option<Addresses>>,
    /// The entries' queues that exist and admit work again.
    queues_back: BTreeSet<Key>,
    /// The entries' queues that are still stopped, Terminating or not yet restored.
    queues_awaited: BTreeSet<Key>,
}

impl<'a> Batch<'a> {
    /// `None` if the kind is not served.
    pub async fn read(
        restore: Restore<'a>,
        entries: &[Entry],
        by_name: bool,
        saved_queues: &BTreeSet<Key>,
        saved_volumes: &'a BTreeSet<Key>,
    ) -> Result<Option<Self>, Error> {
        let (cluster, type_name) = (restore.cluster, &entries[0].saved.type_name);
        let Some(resource) = cluster.find_kind(&type_name.api_version, &type_name.kind).await?
        else {
            return Ok(None);
        };
        let live = Live::read_with(
            cluster,
            resource,
            entries.iter().map(|entry| entry.saved.key.clone()),
            by_name,
        )
        .await?;
        let owners = Owners::read(cluster, entries).await?;
        let (mut queues_back, mut queues_awaited) = (BTreeSet::new(), BTreeSet::new());
        let names =
            BTreeSet::from_iter(entries.iter().filter_map(|entry| entry.saved.queue.clone()));
        if !names.is_empty()
            && let Some(resource) =
                cluster.find_kind(&type_name.api_version, kueue::restore::QUEUE_KIND).await?
        {
            let queues = Live::read(cluster, resource, names.clone()).await?;
            for key in names {
                let (queue, is_saved) = (queues.get(&key)?, saved_queues.contains(&key));
                if queue.as_ref().is_some_and(kueue::restore::is_back)
                    || (is_saved && restore.options.dry_run)
                {
                    queues_back.insert(key);
                } else if queue.is_some() || is_saved {
                    queues_awaited.insert(key);
                }
            }
        }
        Ok(Some(Self {
            restore,
            live,
            owners,
            saved_volumes,
            addresses: OnceCell::new(),
            queues_back,
            queues_awaited,
        }))
    }

    pub async fn advance(&self, entry: &mut Entry) -> Result<Status, Error> {
        let Restore { cluster, options, .. } = self.restore;
        let (saved, live) = (&entry.saved, self.live.get(&entry.saved.key)?);
        let (mut resource, mut key) = (self.live.resource.clone(), saved.key.clone());
        let mut step = step::next(entry, live.as_ref(), &self.owners, options.overwrite);
        if let (Need::Done, Some(live)) = (&step, &live)
            && live["metadata"]["uid"] != saved.extras.uid
        {
            match volumes::binding(cluster, saved, live).await? {
                Binding::Sound => {}
                Binding::Broken(why) => step = Need::Refuse(why),
                Binding::Rebind(name, volume) => {
                    (resource, key, step) =
                        (Resource::built_in::<PersistentVolume>(), name, Need::Update(volume));
                }
            }
        }
        if matches!(step, Need::Create)
            && let Some((volume, why)) = volumes::obstacle_to_claim(cluster, saved).await?
            && !(options.dry_run && self.saved_volumes.contains(&volume))
        {
            step = Need::Refuse(why);
        }
        let missing_queue = saved.queue.as_ref().filter(|queue| match step {
            Need::Create => self.queues_awaited.contains(queue),
            Need::ReplaceForwarder => !self.queues_back.contains(queue),
            _ => false,
        });
        if let Some(queue) = missing_queue {
            return Ok(Status::Failed(format!(
                "its {} {queue} is not back",
                kueue::restore::QUEUE_KIND
            )));
        }
        entry.needed_a_write |= !matches!(
            step,
            Need::Done | Need::LeaveOut(_) | Need::Refuse(_) | Need::AwaitRemoval(_)
        );
        match step {
            Need::Done => return Ok(Status::Restored),
            Need::LeaveOut(why) => return Ok(Status::LeftOut(why)),
            Need::Refuse(why) => return Ok(Status::Failed(why)),
            Need::AwaitRemoval(why) => return Ok(Status::Obstructed(why)),
            _ if options.dry_run => {
                let verb = match step {
                    Need::Create => "create",
                    Need::Update(_) => "update",
                    _ => "replace",
                };
                tracing::info!("would {verb} {saved}");
                return Ok(Status::Unverified);
            }
            _ if entry.attempts >= MOST_WRITES => {
                return Ok(Status::Failed("something else keeps changing it".to_owned()));
            }
            Need::Update(object) => self.put(&resource, &key, object).await?,
            Need::Create => self.create(entry).await?,
            Need::Release(object) => {
                self.check_create(entry, live).await?;
                self.put(&resource, &key, object).await?;
                self.create(entry).await?;
            }
            Need::ReplaceForwarder => {
                self.check_create(entry, live.clone()).await?;
                self.delete(&key, &live.unwrap_or_default()).await?;
                self.create(entry).await?;
            }
        }
        (entry.attempts, entry.was_written) = (entry.attempts + 1, true);
        Ok(Status::Unverified)
    }

    pub(super) async fn put(
        &self,
        resource: &Resource,
        key: &Key,
        object: Value,
    ) -> Result<(), Error> {
        let Restore { cluster, settings, budget, .. } = self.restore;
        cluster.put(resource, key, object, budget.retry_window(settings.drain_timeout)).await
    }

    pub(super) async fn delete(&self, key: &Key, live: &Value) -> Result<(), Error> {
        let Restore { cluster, settings, budget, .. } = self.restore;
        let [uid, version] = ["uid", "resourceVersion"]
            .map(|field| live["metadata"][field].as_str().unwrap_or_default());
        let target = Target { resource: &self.live.resource, key, uid, version };
        let window = budget.retry_window(settings.drain_timeout);
        cluster.write(target, Change::Delete(Propagation::Background), window).await.map(drop)
    }
}
