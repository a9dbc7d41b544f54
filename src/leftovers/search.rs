//! Finds what the cluster has and the snapshot lacks.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
    time::Duration,
};

use tokio::time::Instant;

use super::{
    SnapshotFile, ignored,
    keys::{self, KeysByName},
    order,
    scan::{Scan, scan},
};
use crate::{
    budget::Budget,
    cluster::{Cluster, Error},
    config::Settings,
    model::{Key, Metadata, Owner, Resource, ResourceName, Uid, shared},
    select::keep_markers,
    text,
};

/// Each look reads the whole cluster.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Findings {
    /// In the order of their removal.
    pub(super) kinds: Vec<KindFindings>,
    /// The resources that could not be compared, and why.
    pub unread: BTreeMap<String, String>,
    /// How many of the leftovers may still go by themselves.
    going: usize,
}

pub(super) struct KindFindings {
    pub resource: Resource,
    /// By namespace and name.
    pub left: Vec<NewObject>,
    /// Those with a keep marker.
    pub kept: Vec<NewObject>,
    pub keys: KeysByName,
}

/// An object that the snapshot lacks.
pub(super) struct NewObject {
    pub key: Key,
    /// Each as `key=value`.
    pub labels: Box<[Rc<str>]>,
    pub finalizers: Box<[Rc<str>]>,
    pub is_helms: bool,
    is_kept: bool,
    uid: Uid,
    owners: Box<[Owner]>,
    is_terminating: bool,
}

#[derive(Default)]
struct Compared {
    /// Every object, and whether the snapshot has it.
    uids: Vec<(Uid, bool)>,
    new: Vec<NewObject>,
    keys: KeysByName,
}

/// Right after an uninstall, much is still on its way out. That gets `SWEEP_DRAIN_TIMEOUT` to go.
pub async fn find(
    cluster: &Cluster,
    settings: &Settings,
    budget: &Budget,
    snapshot: &SnapshotFile,
) -> Result<Findings, Error> {
    let (until, mut announced) = (budget.end_of_wait(settings.drain_timeout), 0);
    loop {
        let scanning = scan(cluster, settings.concurrency, |compared, resource, object, keys| {
            let Compared { uids, new, keys: all_keys } = compared;
            let is_expected = snapshot.has(&resource.name, &object);
            uids.push((object.uid.clone(), is_expected));
            all_keys.extend(keys.map(|keys| (object.name.clone(), keys)));
            if !is_expected && !ignored::has_object(&resource.name, &object) {
                new.push(NewObject::from(object));
            }
        });
        let findings = judge(scanning.await?, snapshot);
        if findings.going == 0 || Instant::now() + BETWEEN_LOOKS >= until {
            return Ok(findings);
        }
        if std::mem::replace(&mut announced, findings.going) != findings.going {
            let going = text::count(findings.going, "object");
            tracing::info!("waiting for {going} that Kubernetes is still removing");
        }
        drop(findings);
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

fn judge(mut scan: Scan<Compared>, snapshot: &SnapshotFile) -> Findings {
    // Two groups can serve one object, and the snapshot may know it under only one of them.
    let mut is_expected = HashMap::<Uid, bool>::new();
    for (uid, expected) in
        scan.kinds.iter_mut().flat_map(|(_, kind)| std::mem::take(&mut kind.uids))
    {
        *is_expected.entry(uid).or_default() |= expected;
    }
    let served: Vec<_> = scan.kinds.iter().map(|(resource, _)| resource.clone()).collect();
    let kind_of = |owner: &Owner| {
        served.iter().find(|kind| kind.kind == *owner.kind && kind.name.group == owner.group())
    };
    let may_exist = |owner: &Owner| {
        let is_unread =
            |name: &ResourceName| name.group == owner.group() && kind_of(owner).is_none();
        is_expected.contains_key(&owner.uid) || scan.unread.keys().any(is_unread)
    };
    let is_going = |object: &&NewObject| {
        // The garbage collector leaves an object whose owner it cannot look up.
        let can_own = |kind: &Resource| !kind.namespaced || object.key.namespace.is_some();
        let is_collected = !object.owners.is_empty()
            && object.owners.iter().all(|owner| kind_of(owner).is_some_and(can_own));
        object.is_terminating || is_collected
    };

    let mut findings = Findings::default();
    findings.unread.extend(scan.unread.iter().map(|(name, why)| (name.to_string(), why.clone())));
    for (resource, Compared { new: mut left, keys, .. }) in scan.kinds {
        left.retain(|object| !is_expected[&object.uid] && !object.owners.iter().any(may_exist));
        if snapshot.has_missed(&resource.name) && !(left.is_empty() && keys.is_empty()) {
            let why = format!("{} could not be read for the snapshot", resource.name);
            findings.unread.insert(resource.name.to_string(), why);
            continue;
        }
        left.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let kept = left.extract_if(.., |object| object.is_kept).collect();
        findings.going += left.iter().filter(is_going).count();
        let keys = leftover_keys(&resource.name, snapshot, &keys);
        findings.kinds.push(KindFindings { resource, left, kept, keys });
    }
    findings.kinds.sort_by_cached_key(|kind| order::rank(&kind.resource.name));
    findings
}

fn leftover_keys(resource: &ResourceName, snapshot: &SnapshotFile, now: &KeysByName) -> KeysByName {
    let Some(before) = snapshot.keys.get(&resource.to_string()) else { return KeysByName::new() };
    let mut gained = keys::gained(before, now);
    if resource.is("nodes", "") {
        gained.extend(keys::on_new_nodes(before, now, &gained));
    }
    gained
}

impl Findings {
    /// Each leftover in words. A Node or a Namespace counts once for all of its keys.
    pub fn leftovers(&self) -> impl Iterator<Item = String> {
        self.kinds.iter().flat_map(|KindFindings { resource, left, keys, .. }| {
            let objects = left.iter().map(|object| format!("{} {}", resource.kind, object.key));
            objects.chain(keys.iter().map(|(name, keys)| {
                let keys = text::some_of(keys::entries(keys).map(|(_, key)| key), 3);
                format!("{keys} on {} {name}", resource.kind)
            }))
        })
    }
}

impl From<Metadata> for NewObject {
    fn from(object: Metadata) -> Self {
        let label = |(key, value)| shared(&format!("{key}={value}"));
        Self {
            labels: object.labels.iter().map(label).collect(),
            finalizers: object.finalizers.iter().map(|name| shared(name)).collect(),
            is_helms: object.annotations.contains_key("meta.helm.sh/release-name"),
            is_kept: keep_markers::find(&object).is_some(),
            is_terminating: object.deletion_timestamp.is_some(),
            key: Key { namespace: object.namespace.as_deref().map(shared), name: object.name },
            uid: object.uid,
            owners: object.owner_references.into(),
        }
    }
}
