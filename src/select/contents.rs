//! The guard `contents`: what goes along with a deleted owner, CRD or Namespace.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use super::{GraphBuilder, PassState, Snapshot};
use crate::{
    catalog::Catalog,
    config::{Plan, plan::Propagation},
    decide::Relation,
    model::{AlsoRemoves, Content, KeepMarker, ObjectName, Record, StayReason, Uid},
};

/// What can take an object along.
#[derive(PartialEq, Eq, Hash)]
enum Taker<'a> {
    Owner(&'a str),
    Namespace(&'a str),
    Crd(&'a str),
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Record(&'a Record),
    Content(&'a Content),
}

/// All that has been read, by what would take it along.
struct Index<'a> {
    catalog: &'a Catalog,
    plan: &'a Plan,
    taken_by: HashMap<Taker<'a>, Vec<Item<'a>>>,
    orphans: HashSet<&'a Uid>,
}

impl Catalog {
    /// Whether it is a Namespace or a CRD.
    pub fn is_container(&self, record: &Record) -> bool {
        self.as_container(record).is_some()
    }

    /// Whether `outer` is the Namespace or the CRD of `inner`.
    pub fn contains(&self, outer: &Record, inner: &Record) -> bool {
        let outer = self.as_container(outer);
        Item::Record(inner).containers(self).any(|own| Some(own) == outer)
    }

    fn as_container<'a>(&self, record: &'a Record) -> Option<Taker<'a>> {
        let (resource, name) = (&self.resource_of(record).name, &*record.key.name);
        let crd = resource.is_crds().then_some(Taker::Crd(name));
        crd.or(resource.is("namespaces", "").then_some(Taker::Namespace(name)))
    }
}

impl<'a> Item<'a> {
    fn uid(self) -> &'a Uid {
        match self {
            Self::Record(record) => &record.uid,
            Self::Content(content) => &content.uid,
        }
    }

    fn owners(self) -> Vec<&'a Uid> {
        match self {
            Self::Record(record) => record.owners.iter().map(|owner| &owner.uid).collect(),
            Self::Content(content) => content.owners.iter().collect(),
        }
    }

    fn containers(self, catalog: &'a Catalog) -> impl Iterator<Item = Taker<'a>> {
        let (key, resource) = match self {
            Self::Record(record) => (&record.key, catalog.kinds[record.kind].resource_name()),
            Self::Content(content) => (&content.name.key, &*content.name.resource),
        };
        key.namespace().map(Taker::Namespace).into_iter().chain([Taker::Crd(resource)])
    }

    fn marker(self) -> Option<KeepMarker> {
        match self {
            Self::Record(Record { reason: Some(StayReason::KeepMarker(marker)), .. }) => {
                Some(*marker)
            }
            Self::Record(_) => None,
            Self::Content(content) => content.marker,
        }
    }

    /// Its name and whether it is a bound claim. `None` for an orphan, which is reported by itself.
    fn as_loss(self, catalog: &Catalog) -> Option<(ObjectName, bool)> {
        match self {
            Self::Record(record) if record.is_orphan() => None,
            Self::Record(record) => Some((catalog.name_of(record), record.is_bound_claim())),
            Self::Content(content) => Some((content.name.clone(), content.is_bound_claim)),
        }
    }
}

fn items(snapshot: &Snapshot) -> impl Iterator<Item = Item<'_>> {
    let records = snapshot.records().map(|record| Item::Record(record));
    records.chain(snapshot.contents.values().flatten().map(Item::Content))
}

/// A Namespace or a CRD that is Terminating is being emptied already.
fn is_guarded(catalog: &Catalog, plan: &Plan, record: &Record) -> bool {
    record.phase.is_some_and(|phase| plan.guards_contents(&plan.phases[phase]))
        && !(record.is_terminating && catalog.is_container(record))
}

impl<'a> Index<'a> {
    fn new(snapshot: &'a Snapshot, catalog: &'a Catalog, plan: &'a Plan) -> Self {
        let mut taken_by = HashMap::<_, Vec<_>>::new();
        for item in items(snapshot) {
            let owners = item.owners().into_iter().map(|uid| Taker::Owner(uid));
            for taker in owners.chain(item.containers(catalog)) {
                taken_by.entry(taker).or_default().push(item);
            }
        }
        let orphans = snapshot.records().filter(|record| record.is_orphan());
        Self { catalog, plan, taken_by, orphans: orphans.map(|orphan| &orphan.uid).collect() }
    }

    fn going_with(&self, orphan: &'a Record) -> Vec<Item<'a>> {
        let Self { catalog, plan, .. } = *self;
        let mut open = vec![Taker::Owner(&orphan.uid)];
        open.extend(catalog.as_container(orphan));
        let (mut seen, mut going) = (HashSet::from([&orphan.uid]), Vec::new());
        while let Some(taker) = open.pop() {
            for &item in self.taken_by.get(&taker).into_iter().flatten() {
                let may_go = |uid| seen.contains(uid) || self.orphans.contains(uid);
                let is_taken =
                    !matches!(taker, Taker::Owner(_)) || item.owners().into_iter().all(may_go);
                if !is_taken || !seen.insert(item.uid()) {
                    continue;
                }
                let (mut counts, mut takes_more) = (true, true);
                if let Item::Record(record) = item {
                    // Pods and other users only lead from an owner to what counts.
                    counts = matches!(taker, Taker::Crd(_))
                        || plan.is_content(&catalog.resource_of(record).name);
                    // An orphan that the guard looks into answers for its own contents.
                    takes_more =
                        record.phase.map(|phase| &plan.phases[phase]).is_none_or(|phase| {
                            !plan.guards_contents(phase) && phase.propagation != Propagation::Orphan
                        });
                    open.extend(catalog.as_container(record).filter(|_| takes_more));
                }
                going.extend(counts.then_some(item));
                open.extend(takes_more.then_some(Taker::Owner(item.uid())));
            }
        }
        going
    }
}

impl GraphBuilder<'_> {
    /// An orphan stays if something with a keep marker would go along with it.
    pub(super) fn guard_contents(&mut self) {
        let Self { snapshot, catalog, plan, .. } = *self;
        if !plan.phases.iter().any(|phase| plan.guards_contents(phase))
            || !items(snapshot).any(|item| item.marker().is_some())
        {
            return;
        }
        let index = Index::new(snapshot, catalog, plan);
        for orphan in snapshot.records().filter(|record| is_guarded(catalog, plan, record)) {
            let mut going = index.going_with(orphan).into_iter();
            match going.find_map(|item| Some((item, item.marker()?))) {
                Some((Item::Record(kept), _)) => self.add_use(kept, orphan, Relation::Reference),
                Some((Item::Content(kept), marker)) => {
                    let reason = &mut self.node(orphan).reason;
                    if !reason.as_ref().is_some_and(StayReason::is_on_purpose) {
                        *reason = Some(StayReason::KeptContent(kept.name.clone().into(), marker));
                    }
                }
                None => {}
            }
        }
    }

    /// The Namespace of the run's backup would take that backup along.
    pub fn guard_backup(&mut self, namespace: &str) {
        let (snapshot, kind) = (self.snapshot, self.catalog.find_kind("", "Namespace"));
        let mut namespaces = kind.into_iter().flat_map(|kind| snapshot.of_kind(kind));
        if let Some(home) = namespaces.find(|record| &*record.key.name == namespace)
            && home.is_orphan()
            && !home.is_terminating
        {
            let reason = &mut self.node(home).reason;
            if !reason.as_ref().is_some_and(StayReason::is_on_purpose) {
                *reason = Some(StayReason::HoldsBackup);
            }
        }
    }
}

impl PassState {
    /// Notes what would now go along with these orphans. Returns those for which that is news.
    pub fn note_contents<'r>(
        &mut self,
        (snapshot, catalog, plan): (&Snapshot, &Catalog, &Plan),
        orphans: impl IntoIterator<Item = &'r Rc<Record>>,
    ) -> Vec<(&'r Rc<Record>, Rc<AlsoRemoves>)> {
        let (mut index, mut news) = (None, Vec::new());
        for orphan in orphans {
            let Some(latest) = snapshot.latest(orphan) else { continue };
            if !is_guarded(catalog, plan, latest) {
                continue;
            }
            let index = index.get_or_insert_with(|| Index::new(snapshot, catalog, plan));
            let mut also = AlsoRemoves::default();
            let going = index.going_with(latest).into_iter();
            for (name, is_bound_claim) in going.filter_map(|item| item.as_loss(catalog)) {
                *also.by_kind.entry(name.kind.clone()).or_default() += 1;
                also.bound_claims.extend(is_bound_claim.then_some(name));
            }
            let earlier = self.also_removes.remove(&orphan.uid);
            if !also.by_kind.is_empty() {
                let also = Rc::new(also);
                news.extend((earlier.as_ref() != Some(&also)).then(|| (orphan, also.clone())));
                self.also_removes.insert(orphan.uid.clone(), also);
            }
        }
        news
    }
}
