//! Which LocalQueues the forwarding record must list, and when it may forget one.

use std::{collections::BTreeSet, rc::Rc};

use super::record::{Entries, Entry};
use crate::{
    config::Forward,
    kueue::{Kueue, pools::Pool},
    model::{Key, Record, Uid},
    store::Snapshot,
};

impl Kueue<'_> {
    /// The LocalQueues that any Workload names, finished or not.
    pub(in crate::kueue) fn named_queues(&self, snapshot: &Snapshot) -> BTreeSet<Key> {
        snapshot.of_kind(self.kinds.workloads).filter_map(|workload| workload.queue_key()).collect()
    }

    /// The entries that must be saved before this pool loses anything.
    pub(in crate::kueue) fn entries_of(
        &self,
        snapshot: &Snapshot,
        pool: &Pool,
        named: &BTreeSet<Key>,
    ) -> Entries {
        let uid = pool.queue.as_ref().map(|queue| queue.uid.clone());
        let local_queues =
            pool.local_queues.iter().filter_map(|one| self.entry_for(one, uid.clone(), named));
        // Work can run on after its LocalQueue was deleted, and needs that name to come back.
        let missing = pool.running.iter().filter_map(|workload| workload.queue_key());
        let missing = missing.filter(|key| {
            !key.name.is_empty() && snapshot.get(self.kinds.local_queues, key).is_none()
        });
        let wanted = self.settings.forward() != Forward::None;
        let entry = Entry {
            cluster_queue: pool.name.clone(),
            cluster_queue_uid: uid.clone(),
            used: true,
            wanted,
            details: None,
        };
        local_queues.chain(missing.map(|key| (key, entry.clone()))).collect()
    }

    pub(super) fn entry_for(
        &self,
        record: &Rc<Record>,
        cluster_queue_uid: Option<Uid>,
        named: &BTreeSet<Key>,
    ) -> Option<(Key, Entry)> {
        let (queue, is_named) = (record.local_queue()?, named.contains(&record.key));
        // `default` is used by every Job that names no queue.
        let used = is_named
            || &*record.key.name == "default"
            || queue.details.as_ref().is_some_and(|one| one.hand_made);
        let wanted = covers(self.settings.forward(), used);
        (wanted || is_named).then(|| {
            let (cluster_queue, details) = (queue.cluster_queue.clone(), queue.details.clone());
            (record.key.clone(), Entry { cluster_queue, cluster_queue_uid, used, wanted, details })
        })
    }

    /// Whether a live LocalQueue has its name, be it the forwarder, or its old queue was restored.
    pub(super) fn is_settled(&self, snapshot: &Snapshot, key: &Key, entry: &Entry) -> bool {
        let local_queue = snapshot.get(self.kinds.local_queues, key);
        let queue = snapshot.get(self.kinds.cluster_queues, &Key::new(None, &entry.cluster_queue));
        local_queue.is_some_and(|one| !one.is_orphan() && !one.is_terminating)
            || queue.is_some_and(|queue| Some(&queue.uid) != entry.cluster_queue_uid.as_ref())
    }
}

pub fn covers(forward: Forward, used: bool) -> bool {
    forward == Forward::All || (forward == Forward::Used && used)
}

impl Entry {
    pub fn is_hand_made(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.hand_made)
    }
}

/// Adds `new` to `entries`, without losing what an earlier run or pass knew.
pub fn merge(entries: &mut Entries, new: &Entries) {
    for (key, new) in new {
        let is_same_pool = |old: &Entry| {
            old.cluster_queue == new.cluster_queue
                && (new.cluster_queue_uid.is_none()
                    || old.cluster_queue_uid == new.cluster_queue_uid)
        };
        let Some(old) = entries.get_mut(key).filter(|old| is_same_pool(old)) else {
            entries.insert(key.clone(), new.clone());
            continue;
        };
        (old.used, old.wanted) = (old.used || new.used, old.wanted || new.wanted);
        // Otherwise this is another object: the first one was deleted, and something made it again.
        if new.details.is_some() && old.is_hand_made() == new.is_hand_made() {
            old.details = new.details.clone();
        }
    }
}
