//! What a delete of an owner, a CRD or a Namespace cascades to, and the guard `contents`.
//!
//! Every delete is checked for the claims that it would cascade to. For a custom resource, a
//! StatefulSet, a CRD or a Namespace, the check also covers Deployments, StatefulSets, the CRD's
//! objects and each phase's kind. These objects are counted, but not backed up. Other Secrets are
//! not checked, since that would expose every Secret's value to the hook.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use crate::{
    cluster::Catalog,
    config::{
        Plan,
        plan::{Allowance, Phase},
    },
    decide::{GraphBuilder, Relation, Snapshot, state::Deletes},
    model::{AlsoRemoves, Content, Detail, KeepMarker, ObjectName, Record, StayReason, Uid},
};

/// An owner or a container, whose delete cascades to other objects.
#[derive(PartialEq, Eq, Hash)]
enum Parent<'a> {
    Owner(&'a str),
    Namespace(&'a str),
    Crd(&'a str),
}

#[derive(Clone, Copy)]
pub(in crate::decide) enum Item<'a> {
    Record(&'a Record),
    Content(&'a Content),
}

/// All that has been read, indexed by owner and by container.
pub(in crate::decide) struct Index<'a> {
    catalog: &'a Catalog,
    plan: &'a Plan,
    by_parent: HashMap<Parent<'a>, Vec<Item<'a>>>,
    /// This set and the next hold only objects that own another object.
    orphans: HashSet<&'a Uid>,
    known: HashSet<&'a Uid>,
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

    fn as_container<'a>(&self, record: &'a Record) -> Option<Parent<'a>> {
        let (resource, name) = (&self.resource_of(record).name, &*record.key.name);
        let crd = resource.is_crds().then_some(Parent::Crd(name));
        crd.or(resource.is("namespaces", "").then_some(Parent::Namespace(name)))
    }
}

impl<'a> Item<'a> {
    fn uid(self) -> &'a Uid {
        match self {
            Self::Record(record) => &record.uid,
            Self::Content(content) => &content.uid,
        }
    }

    pub fn owners(self) -> Vec<&'a Uid> {
        match self {
            Self::Record(record) => record.owners.iter().map(|owner| &owner.uid).collect(),
            Self::Content(content) => content.owners.iter().collect(),
        }
    }

    fn containers(self, catalog: &'a Catalog) -> impl Iterator<Item = Parent<'a>> {
        let (key, resource) = match self {
            Self::Record(record) => (&record.key, catalog.kinds[record.kind].resource_name()),
            Self::Content(content) => (&content.name.key, &*content.name.resource),
        };
        key.namespace().map(Parent::Namespace).into_iter().chain([Parent::Crd(resource)])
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

    pub fn name(self, catalog: &Catalog) -> ObjectName {
        match self {
            Self::Record(record) => catalog.name_of(record),
            Self::Content(content) => content.name.clone(),
        }
    }

    pub fn detail(self) -> Option<&'a Detail> {
        match self {
            Self::Record(record) => record.detail.as_deref(),
            Self::Content(content) => content.detail.as_ref(),
        }
    }

    pub fn is_orphan(self) -> bool {
        matches!(self, Self::Record(record) if record.is_orphan())
    }

    /// Nobody has deleted it, and the plan does not select it.
    pub fn is_live_and_unselected(self) -> bool {
        match self {
            Self::Record(record) => !record.is_orphan() && !record.is_terminating,
            Self::Content(content) => !content.is_terminating,
        }
    }

    pub fn has_data(self) -> bool {
        matches!(self.detail(), Some(Detail::BoundClaim(_) | Detail::BoundSnapshot(_)))
    }
}

pub(in crate::decide) fn items(snapshot: &Snapshot) -> impl Iterator<Item = Item<'_>> {
    let records = snapshot.records().map(|record| Item::Record(record));
    records.chain(snapshot.contents.values().flatten().map(Item::Content))
}

/// A Namespace or a CRD that is Terminating is being emptied already.
fn has_contents_to_inspect(catalog: &Catalog, plan: &Plan, record: &Record) -> bool {
    record.phase.is_some_and(|phase| plan.inspects_contents(&plan.phases[phase]))
        && !(record.is_terminating && catalog.is_container(record))
}

impl<'a> Index<'a> {
    fn new(snapshot: &'a Snapshot, catalog: &'a Catalog, plan: &'a Plan) -> Self {
        let has_containers = plan.phases.iter().any(Phase::deletes_containers);
        let mut by_parent = HashMap::<_, Vec<_>>::new();
        for item in items(snapshot) {
            let owners = item.owners().into_iter().map(|uid| Parent::Owner(uid));
            for parent in owners.chain(item.containers(catalog).filter(|_| has_containers)) {
                by_parent.entry(parent).or_default().push(item);
            }
        }
        let owners = Vec::from_iter(
            items(snapshot).filter(|item| by_parent.contains_key(&Parent::Owner(item.uid()))),
        );
        let orphans =
            owners.iter().filter(|owner| owner.is_orphan()).map(|owner| owner.uid()).collect();
        Self {
            catalog,
            plan,
            by_parent,
            orphans,
            known: owners.into_iter().map(Item::uid).collect(),
        }
    }

    pub fn objects_of(&self, crd: &'a Record) -> &[Item<'a>] {
        self.by_parent.get(&Parent::Crd(&crd.key.name)).map_or(&[], Vec::as_slice)
    }

    pub fn cascade_of(&self, orphan: &'a Record) -> Vec<Item<'a>> {
        let Self { catalog, plan, .. } = *self;
        let mut open = vec![Parent::Owner(&orphan.uid)];
        open.extend(catalog.as_container(orphan));
        let (mut seen, mut cascade) = (HashSet::from([&orphan.uid]), Vec::new());
        while let Some(parent) = open.pop() {
            for &item in self.by_parent.get(&parent).into_iter().flatten() {
                // An owner that has not been seen may be gone, so it does not protect its child's
                // data.
                let may_be_deleted = |uid| {
                    seen.contains(uid)
                        || self.orphans.contains(uid)
                        || (item.has_data() && !self.known.contains(uid))
                };
                let is_taken = !matches!(parent, Parent::Owner(_))
                    || item.owners().into_iter().all(may_be_deleted);
                if !is_taken || !seen.insert(item.uid()) {
                    continue;
                }
                let (counts, cascades_further) = match item {
                    Item::Record(record) => {
                        // An orphan that both guards inspect has its contents checked in its own
                        // turn.
                        let phase = record.phase.map(|phase| &plan.phases[phase]);
                        let cascades_further = phase.is_none_or(|phase| {
                            phase.cascades()
                                && !(plan.guards_contents(phase) && plan.guards_data(phase))
                        });
                        open.extend(catalog.as_container(record).filter(|_| cascades_further));
                        (plan.is_content(&catalog.resource_of(record).name), cascades_further)
                    }
                    Item::Content(content) => (content.counts, true),
                };
                let counts = counts || matches!(parent, Parent::Crd(_));

                cascade.extend(counts.then_some(item));
                open.extend(cascades_further.then_some(Parent::Owner(item.uid())));
            }
        }
        cascade
    }
}

impl GraphBuilder<'_> {
    /// Applies the guards `contents` and `data`.
    pub(in crate::decide) fn guard_contents(&mut self) {
        let Self { snapshot, catalog, plan, .. } = *self;
        self.guard_own_data();
        let is_precious = |item: Item<'_>| item.marker().is_some() || item.has_data();
        let has_crds = plan.phases.iter().any(|phase| phase.resource.is_crds());
        if !has_crds && !items(snapshot).any(is_precious) {
            return;
        }
        let mut index = None;
        for orphan in
            snapshot.records().filter(|record| has_contents_to_inspect(catalog, plan, record))
        {
            let index = index.get_or_insert_with(|| Index::new(snapshot, catalog, plan));
            let cascade = index.cascade_of(orphan);
            if !self.allows(orphan, Allowance::Contents) {
                match cascade.iter().find_map(|item| Some((item, item.marker()?))) {
                    Some((Item::Record(kept), _)) => {
                        self.add_use(kept, orphan, Relation::Reference)
                    }
                    Some((Item::Content(kept), marker)) => {
                        self.hold(
                            orphan,
                            StayReason::KeptContent(kept.name.clone().into(), marker),
                        );
                    }
                    None => {}
                }
            }
            if catalog.resource_of(orphan).name.is_crds()
                && snapshot.unserved_crds.contains(&orphan.key.name)
            {
                self.hold(orphan, StayReason::NotServed);
            }
            self.guard_data_in(orphan, index, &cascade);
        }
    }

    /// Deleting the Namespace of the run's backup would delete the backup.
    pub fn guard_backup(&mut self, namespace: &str) {
        let (snapshot, kind) = (self.snapshot, self.catalog.find_kind("", "Namespace"));
        let mut namespaces = kind.into_iter().flat_map(|kind| snapshot.of_kind(kind));
        if let Some(home) = namespaces.find(|record| &*record.key.name == namespace)
            && home.is_orphan()
            && !home.is_terminating
        {
            self.hold(home, StayReason::HoldsBackup);
        }
    }
}

impl Snapshot {
    /// The namespaces in which deleting an owner could delete a bound claim, or a claim with a keep
    /// marker.
    pub fn namespaces_of_owned_claims(&self, catalog: &Catalog) -> BTreeSet<Option<Rc<str>>> {
        let precious = items(self).filter(|item| item.has_data() || item.marker().is_some());
        let owned =
            precious.filter(|item| !item.owners().is_empty()).map(|item| item.name(catalog));
        let claims = owned.filter(|name| &*name.resource == "persistentvolumeclaims");
        claims.map(|name| name.key.namespace).collect()
    }
}

impl Deletes {
    /// Notes what deleting these orphans would now cascade to. Returns the orphans for which that
    /// changed.
    pub fn note_contents<'r>(
        &mut self,
        (snapshot, catalog, plan): (&Snapshot, &Catalog, &Plan),
        orphans: impl IntoIterator<Item = &'r Rc<Record>>,
    ) -> Vec<(&'r Rc<Record>, Rc<AlsoRemoves>)> {
        let (mut index, mut news) = (None, Vec::new());
        for orphan in orphans {
            let Some(latest) = snapshot.latest(orphan) else { continue };
            if !has_contents_to_inspect(catalog, plan, latest) {
                continue;
            }
            let index = index.get_or_insert_with(|| Index::new(snapshot, catalog, plan));
            let mut also = AlsoRemoves::default();
            let cascade = index.cascade_of(latest).into_iter();
            // An orphan has its own entry in the report.
            for item in cascade.filter(|item| !item.is_orphan()) {
                let name = item.name(catalog);
                *also.by_kind.entry(name.kind.clone()).or_default() += 1;
                let is_bound_claim = matches!(item.detail(), Some(Detail::BoundClaim(_)));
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
