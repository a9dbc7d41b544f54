//! Which LocalQueues the forwarding record must list, and when an entry may be dropped.

use std::{collections::BTreeSet, rc::Rc};

use super::record::{Entries, RemovedQueue};
use crate::{
    config::Forward,
    kueue::{
        objects::KueueKind,
        pools::{Pool, Queues},
    },
    model::{Key, Record, Uid},
};

/// The entries that must be saved before this pool loses anything. `named` are the LocalQueues
/// that any Workload names.
pub fn entries_of(queues: Queues<'_>, pool: &Pool, named: &BTreeSet<Key>) -> Entries {
    let uid = pool.queue.as_ref().map(|queue| queue.uid.clone());
    let local_queues =
        pool.local_queues.iter().filter_map(|queue| entry_for(queues, queue, uid.clone(), named));
    // Work can run on after its LocalQueue was deleted, and needs that name to come back.
    let missing = pool.running.iter().filter_map(|workload| workload.queue_key());
    let missing = missing.filter(|key| !key.name.is_empty() && queues.local_queue(key).is_none());
    let wanted = queues.settings.forwards();
    let entry = RemovedQueue {
        cluster_queue: pool.name.clone(),
        cluster_queue_uid: uid.clone(),
        used: true,
        wanted,
        details: None,
    };
    local_queues.chain(missing.map(|key| (key, entry.clone()))).collect()
}

pub fn entry_for(
    queues: Queues<'_>,
    record: &Rc<Record>,
    cluster_queue_uid: Option<Uid>,
    named: &BTreeSet<Key>,
) -> Option<(Key, RemovedQueue)> {
    let (queue, is_named) = (record.local_queue()?, named.contains(&record.key));
    // `default` is used by every Job that names no queue.
    let used = is_named
        || &*record.key.name == "default"
        || queue.details.as_ref().is_some_and(|details| details.hand_made);
    let wanted = covers(queues.settings.forward, used);
    (wanted || is_named).then(|| {
        let (cluster_queue, details) = (queue.cluster_queue.clone(), queue.details.clone());
        (
            record.key.clone(),
            RemovedQueue { cluster_queue, cluster_queue_uid, used, wanted, details },
        )
    })
}

/// Whether the entry needs no forwarder: a live LocalQueue has its name, or its old ClusterQueue
/// was restored.
pub fn is_settled(queues: Queues<'_>, key: &Key, entry: &RemovedQueue) -> bool {
    let local_queue = queues.local_queue(key);
    let queue = queues.named(KueueKind::ClusterQueue, &entry.cluster_queue);
    local_queue.is_some_and(|queue| !queue.is_orphan() && !queue.is_terminating)
        || queue.is_some_and(|queue| Some(&queue.uid) != entry.cluster_queue_uid.as_ref())
}

pub fn covers(forward: Forward, used: bool) -> bool {
    forward == Forward::All || (forward == Forward::Used && used)
}

impl RemovedQueue {
    pub fn pool_if_hand_made(&self) -> Option<Rc<str>> {
        self.is_hand_made().then(|| self.cluster_queue.clone())
    }

    pub fn is_hand_made(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.hand_made)
    }
}

/// Adds `new` to `entries`, without losing what an earlier run or pass knew.
pub fn merge(entries: &mut Entries, new: &Entries) {
    for (key, new) in new {
        let is_same_pool = |old: &RemovedQueue| {
            old.cluster_queue == new.cluster_queue
                && (new.cluster_queue_uid.is_none()
                    || old.cluster_queue_uid == new.cluster_queue_uid)
        };
        let Some(old) = entries.get_mut(key).filter(|old| is_same_pool(old)) else {
            entries.insert(key.clone(), new.clone());
            continue;
        };
        (old.used, old.wanted) = (old.used || new.used, old.wanted || new.wanted);
        // Otherwise this is another object: the first was deleted, and something recreated it.
        if new.details.is_some() && old.is_hand_made() == new.is_hand_made() {
            old.details = new.details.clone();
        }
    }
}
