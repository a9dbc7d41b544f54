//! Compares the cluster with the snapshot, and waits for what Kubernetes is still removing.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Ignored, Release, SnapshotFile,
    findings::{Findings, KindFindings, Labels, NewObject, Treatment, key_of, labels_of},
    ignored::Cause,
    marks,
    marks::{ByName, Marked},
    order, ownership,
    scan::{ANY_KIND, PATIENCE, Scan, scan},
    selection,
};
use crate::{
    cluster::{Cluster, Error, Query},
    model::{Key, Metadata, Owner, Resource, ResourceName, Uid, shared},
    output::text,
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Search<'a> {
    pub cluster: &'a Cluster,
    pub concurrency: usize,
    pub snapshot: &'a SnapshotFile,
    pub ignored: &'a Ignored,
    pub release: Option<&'a Release>,
}

/// The objects of one kind.
#[derive(Default)]
struct Listed<'a> {
    /// Every object, and whether the snapshot has it.
    uids: Vec<(Uid, bool)>,
    new: Vec<NewObject>,
    /// New objects that are ignored if their cause exists.
    caused: Vec<(NewObject, &'a Cause)>,
    others: Vec<(Key, Labels)>,
    marked: ByName<Marked>,
}

/// The objects of one kind that are Terminating, or that the garbage collector will delete.
struct Departing {
    resource: Resource,
    objects: HashMap<Uid, Key>,
}

impl<'a> Search<'a> {
    /// Right after an uninstall, many objects are still being deleted. This waits for them, up to
    /// `until`.
    pub async fn run(&self, until: Instant) -> Result<Findings, Error> {
        loop {
            let findings = self.compare(self.read().await?);
            let departing = departing(&findings);
            if departing.is_empty() || Instant::now() >= until {
                self.warn_of_unknown_resources(&findings);
                return Ok(findings);
            }
            drop(findings);
            let count =
                text::count(departing.iter().map(|kind| kind.objects.len()).sum(), "object");
            tracing::info!("waiting for {count} that Kubernetes is still removing");
            self.await_departure(departing, until).await;
        }
    }

    async fn read(&self) -> Result<Scan<Listed<'a>>, Error> {
        let add = |listed: &mut Listed<'a>,
                   resource: &Resource,
                   object: Metadata,
                   marked: Option<_>| {
            let (is_expected, key) = (self.snapshot.has(&resource.name, &object), key_of(&object));
            listed.uids.push((object.uid.clone(), is_expected));
            listed.marked.extend(marked.map(|marked| (object.name.clone(), marked)));
            let ignored = || self.ignored.find(&resource.name, &key, &object.labels);
            match if is_expected { Some(None) } else { ignored() } {
                None => listed.new.push(NewObject::new(object, resource)),
                Some(Some(cause)) => listed.caused.push((NewObject::new(object, resource), cause)),
                Some(None) => {
                    let labels = self.release.map(|_| labels_of(&object)).unwrap_or_default();
                    listed.others.push((key, labels));
                }
            }
        };
        let mut scan = scan(self.cluster, self.concurrency, add).await?;
        ignore_what_has_its_cause(&mut scan);
        Ok(scan)
    }

    fn compare(&self, mut scan: Scan<Listed<'_>>) -> Findings {
        let mut findings = Findings {
            vanished: self.vanished(&scan),
            lacks_values: !self.snapshot.has_values(),
            ..Findings::default()
        };
        let unread = scan.unread.iter().filter(|(name, _)| !self.ignored.has_all_of(name));
        findings.unread.extend(unread.map(|(name, why)| (name.to_string(), why.clone())));
        // Two groups can serve one object, and the snapshot may know it under only one of them.
        let mut is_expected = HashMap::<Uid, bool>::new();
        for (uid, expected) in
            scan.kinds.iter_mut().flat_map(|(_, kind)| std::mem::take(&mut kind.uids))
        {
            *is_expected.entry(uid).or_default() |= expected;
        }
        let read: Vec<_> = scan.kinds.iter().map(|(resource, _)| resource.clone()).collect();
        for (resource, Listed { mut new, mut others, marked, .. }) in scan.kinds {
            new.retain(|object| !is_expected[&object.uid]);
            if self.snapshot.has_missed(&resource.name) && !(new.is_empty() && marked.is_empty()) {
                let why = format!("{} could not be read for the snapshot", resource.name);
                findings.unread.insert(resource.name.to_string(), why);
                others.extend(new.drain(..).map(|object| (object.key, object.labels)));
            }
            new.sort_unstable_by(|a, b| a.key.cmp(&b.key));
            let marks = marks::compare(&resource, self.snapshot, &marked, self.ignored);
            findings.kinds.push(KindFindings { resource, new, others, marks });
        }
        findings.kinds.sort_by_cached_key(|kind| order::rank(&kind.resource.name));

        ownership::exclude_owned_by_live(&mut findings.kinds, |owner| {
            let is_unread = |name: &ResourceName| {
                name.group == owner.group() && !read.iter().any(|kind| is_kind_of(owner, kind))
            };
            is_expected.contains_key(&owner.uid) || scan.unread.keys().any(is_unread)
        });
        self.comment_out_what_is_unsafe(&mut findings.kinds);
        ownership::treat_families_alike(&mut findings.kinds);
        findings
    }

    fn warn_of_unknown_resources(&self, findings: &Findings) {
        let is_known =
            |name: &&ResourceName| findings.kinds.iter().any(|kind| kind.resource.name == **name);
        for name in self.ignored.resources_in_flags().filter(|name| !is_known(name)) {
            tracing::warn!(
                "--ignore {name}: no such resource was read; it takes the plural and the API group"
            );
        }
    }

    fn comment_out_what_is_unsafe(&self, kinds: &mut [KindFindings]) {
        for KindFindings { resource, new, .. } in kinds {
            let holds_data = order::holds_data(&resource.name);
            for object in new.iter_mut().filter(|object| !object.is_replica) {
                // The guard `data` keeps a CRD for as long as any release has objects of it.
                let may_be_shared = |release| {
                    !resource.name.is_crds()
                        && !selection::is_tied(release, self.ignored, resource, object)
                };
                let why = match holds_data {
                    true => "deleting it can destroy data",
                    false if self.release.is_some_and(may_be_shared) => selection::MAY_BE_SHARED,
                    false => continue,
                };
                object.treatment.raise_to(Treatment::CommentOut(shared(why)));
            }
        }
    }

    fn vanished(&self, scan: &Scan<Listed<'_>>) -> BTreeMap<String, Vec<Key>> {
        let of_one_kind = |(name, keys): (&str, _)| {
            let name = ResourceName::try_from(name.to_owned()).ok()?;
            let kind = scan.kinds.iter().find(|(resource, _)| resource.name == name);
            let unread = [name.clone(), ResourceName::new(ANY_KIND, &name.group)];
            if kind.is_none() && unread.iter().any(|name| scan.unread.contains_key(name)) {
                return None;
            }
            let present: HashSet<_> =
                kind.iter().flat_map(|(_, listed)| &listed.others).map(|(key, _)| key).collect();
            let gone = Iterator::filter(keys, |key: &Key| {
                !present.contains(key) && self.ignored.find(&name, key, &BTreeMap::new()).is_none()
            });
            let title =
                kind.map_or_else(|| name.to_string(), |(resource, _)| resource.kind.clone());
            Some((title, Vec::from_iter(gone))).filter(|(_, gone)| !gone.is_empty())
        };
        let mut vanished = BTreeMap::<_, Vec<_>>::new();
        for (title, keys) in self.snapshot.objects().filter_map(of_one_kind) {
            vanished.entry(title).or_default().extend(keys);
        }
        vanished
    }

    /// Polls one kind at a time until its objects are gone. A failed read ends the wait for that
    /// kind, and the next comparison reports the failure.
    async fn await_departure(&self, departing: Vec<Departing>, until: Instant) {
        let mut pause = FIRST_PAUSE;
        for Departing { resource, mut objects } in departing {
            while !objects.is_empty() && Instant::now() < until {
                let only = objects.values().next().filter(|_| objects.len() == 1);
                let query = Query {
                    namespace: only.and_then(Key::namespace),
                    name: only.map(|key| &*key.name),
                    metadata_only: true,
                    patience: Some(PATIENCE),
                    ..Query::all(&resource)
                };
                let listing = self.cluster.fold(query, |uids: &mut HashSet<Uid>, json| {
                    let object =
                        Metadata::of(json).map_err(|why| Error::unreadable(&resource, why))?;
                    uids.extend(Some(object.uid).filter(|uid| objects.contains_key(uid)));
                    Ok::<_, Error>(())
                });
                let present = listing.await.unwrap_or_default();
                objects.retain(|uid, _| present.contains(uid));
                if !objects.is_empty() {
                    tokio::time::sleep_until(until.min(Instant::now() + pause)).await;
                    pause = LONGEST_PAUSE.min(pause.mul_f64(1.5));
                }
            }
        }
    }
}

/// A cause that could not be read may exist.
fn ignore_what_has_its_cause(scan: &mut Scan<Listed<'_>>) {
    for index in 0..scan.kinds.len() {
        let mut keys_of = BTreeMap::new();
        let caused = std::mem::take(&mut scan.kinds[index].1.caused);
        let (ignored, new): (Vec<_>, Vec<_>) = caused.into_iter().partition(|(object, cause)| {
            let kind = scan.kinds.iter().find(|(resource, _)| resource.name == cause.resource);
            let Some((resource, Listed { new, others, .. })) = kind else { return true };
            let keys = keys_of.entry(&resource.name).or_insert_with(|| {
                let others = others.iter().map(|(key, _)| key);
                HashSet::<_>::from_iter(new.iter().map(|object| &object.key).chain(others))
            });
            let namespace = object.key.namespace().filter(|_| resource.namespaced);
            keys.contains(&Key::new(namespace, cause.name.as_deref().unwrap_or(&object.key.name)))
        });
        let listed = &mut scan.kinds[index].1;
        listed.new.extend(new.into_iter().map(|(object, _)| object));
        listed.others.extend(ignored.into_iter().map(|(object, _)| (object.key, object.labels)));
    }
}

fn departing(findings: &Findings) -> Vec<Departing> {
    let new = || findings.kinds.iter().flat_map(|kind| &kind.new);
    let owners: HashSet<_> =
        new().flat_map(|object| &object.owners).map(|owner| &owner.uid).collect();
    let present: HashSet<_> =
        new().map(|object| &object.uid).filter(|uid| owners.contains(uid)).collect();
    let is_departing = |object: &&NewObject| {
        // The garbage collector leaves an object whose owner it cannot look up.
        let is_known_gone = |owner: &Owner| {
            let mut kinds = findings.kinds.iter().map(|kind| &kind.resource);
            !present.contains(&owner.uid)
                && kinds.any(|kind| {
                    is_kind_of(owner, kind) && (!kind.namespaced || object.key.namespace.is_some())
                })
        };
        object.is_terminating
            || (!object.owners.is_empty() && object.owners.iter().all(is_known_gone))
    };
    let kinds = findings.kinds.iter().map(|kind| {
        let objects = kind
            .leftovers()
            .filter(is_departing)
            .map(|object| (object.uid.clone(), object.key.clone()));
        Departing { resource: kind.resource.clone(), objects: objects.collect() }
    });
    kinds.filter(|kind| !kind.objects.is_empty()).collect()
}

fn is_kind_of(owner: &Owner, resource: &Resource) -> bool {
    resource.kind == *owner.kind && resource.name.group == owner.group()
}
