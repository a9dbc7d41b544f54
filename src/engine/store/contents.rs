//! Reads what deleting orphans would cascade to, where the run's other reads do not show it.

use std::{collections::BTreeSet, rc::Rc};

use futures::future::try_join_all;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::PersistentVolumeClaim,
};
use tokio::time::Instant;

use super::{FEW_NAMESPACES, Store};
use crate::{
    cluster::{Access, Error, Query, Scope},
    config::plan::{Phase, defined_by},
    decide::keep_markers,
    engine::Context,
    model::{Content, Detail, Metadata, ObjectName, Record, Resource, ResourceName, shared},
};

const WITHOUT_THE_GUARDS: &str =
    "the guards need this read, unless the phase has `allow: [contents, data]`";

type Namespace = Option<Rc<str>>;
type Lists = BTreeSet<(ResourceName, Namespace)>;

pub struct ContentReads {
    /// The kind ids of these resources follow those of the catalog.
    resources: Vec<Resource>,
}

impl Default for ContentReads {
    fn default() -> Self {
        let resources = vec![
            Resource::built_in::<PersistentVolumeClaim>(),
            Resource::built_in::<Deployment>(),
            Resource::built_in::<StatefulSet>(),
        ];
        Self { resources }
    }
}

impl Store<'_> {
    /// Reads what the guards `contents` and `data` need for the `records` that a phase deletes, or
    /// may delete once they are patched.
    pub async fn read_contents(&mut self, records: Vec<Rc<Record>>) -> Result<(), Error> {
        let context @ Context { plan, catalog, .. } = self.context;
        let by_phase = by_deleting_phase(context, records);
        let (mut lists, mut beside_claims) = (Lists::new(), BTreeSet::new());
        let phases = || plan.phases.iter().zip(&by_phase);
        for (phase, orphans) in phases() {
            for namespace in namespaces_of(phase, orphans) {
                lists.extend(
                    plan.content_reads(phase).into_iter().map(|read| (read, namespace.clone())),
                );
                lists.extend(plan.storage_read(phase).map(|read| (read, None)));
                beside_claims.extend(plan.inspects_contents(phase).then_some(namespace));
            }
        }
        let of_crds =
            phases().filter(|(phase, _)| phase.resource.is_crds() && plan.inspects_contents(phase));
        for crd in of_crds.flat_map(|(_, crds)| crds) {
            let Some(defined) = defined_by(&crd.key.name) else { continue };
            match self.content_resource(&defined).await? {
                Some(_) => self.snapshot.unserved_crds.remove(&crd.key.name),
                None => self.snapshot.unserved_crds.insert(crd.key.name.clone()),
            };
            lists.insert((defined, None));
        }
        self.read_lists(context, lists).await?;

        let mut owned = self.snapshot.namespaces_of_owned_claims(catalog);
        if !beside_claims.contains(&None) {
            owned.retain(|namespace| beside_claims.contains(namespace));
        } else if owned.len() > FEW_NAMESPACES {
            owned = [None].into();
        }
        let owners = owned
            .iter()
            .flat_map(|namespace| plan.claim_owner_reads().map(|read| (read, namespace.clone())));
        self.read_lists(context, owners.collect()).await
    }

    async fn read_lists(&mut self, context: Context<'_>, lists: Lists) -> Result<(), Error> {
        let (mut scopes, writes, first) =
            (Vec::new(), context.cluster.writes(), context.catalog.kinds.len());
        for (name, namespace) in &lists {
            let is_covered = namespace.is_some() && lists.contains(&(name.clone(), None));
            if !is_covered
                && !is_listed_anyway(context, name, namespace)
                && let Some(index) = self.content_resource(name).await?
            {
                scopes.push(Scope { kind: first + index, namespace: namespace.clone() });
            }
        }
        scopes.retain(|scope| !self.freshness.is_fresh(scope, writes));
        let reads = scopes.into_iter().map(async |scope| {
            let resource = &self.content_reads.resources[scope.kind - first];
            let found = list(context, resource, scope.namespace.as_deref()).await;
            let found = found.map_err(|error| error.if_denied_add(WITHOUT_THE_GUARDS))?;
            Ok::<_, Error>((shared(&resource.name.to_string()), scope, found, Instant::now()))
        });
        for (resource, scope, found, finished) in try_join_all(reads).await? {
            let contents = &mut self.snapshot.contents;
            contents.retain(|(own, namespace), _| {
                *own != resource || (scope.namespace.is_some() && *namespace != scope.namespace)
            });
            for content in found {
                let place = (resource.clone(), content.name.key.namespace.clone());
                contents.entry(place).or_default().push(content);
            }
            self.freshness.note_read(&scope, writes, finished);
        }
        Ok(())
    }

    /// An object of this CRD that has finalizers, with them. `None` also if the run may not read
    /// it.
    pub async fn held_object_of(&mut self, crd: &Record) -> Option<(ObjectName, Vec<String>)> {
        let cluster = self.context.cluster;
        let index = self.content_resource(&defined_by(&crd.key.name)?).await.ok()??;
        let resource = &self.content_reads.resources[index];
        let access = Access { verb: "list", resource: &resource.name, namespace: None, name: None };
        cluster.allows(access).await.ok().filter(|&is_allowed| is_allowed)?;
        let held = |own: Metadata| {
            (!own.finalizers.is_empty()).then(|| (name_of(resource, &own), own.finalizers))
        };
        cluster.search_metadata(resource, None, held).await.ok()?.into_iter().next()
    }

    /// `None` if the cluster does not serve it.
    async fn content_resource(&mut self, name: &ResourceName) -> Result<Option<usize>, Error> {
        let Context { catalog, cluster, .. } = self.context;
        let known = &mut self.content_reads.resources;
        if !known.iter().any(|resource| resource.name == *name) && !catalog.unserved.contains(name)
        {
            known.extend(match catalog.find(name) {
                Some(kind) => Some(catalog.kinds[kind].resource.clone()),
                None => cluster.discover(std::slice::from_ref(name)).await?.find(name).cloned(),
            });
        }
        Ok(known.iter().position(|resource| resource.name == *name))
    }
}

fn by_deleting_phase(context: Context<'_>, records: Vec<Rc<Record>>) -> Vec<Vec<Rc<Record>>> {
    let Context { plan, catalog, .. } = context;
    let mut by_phase = vec![Vec::new(); plan.phases.len()];
    // A Namespace or a CRD that is Terminating is being emptied already.
    for record in records.iter().filter(|own| !(own.is_terminating && catalog.is_container(own))) {
        let phases = match record.excerpt {
            Some(_) => &catalog.kinds[record.kind].phases,
            None => record.phase.as_slice(),
        };
        phases.iter().for_each(|&phase| by_phase[phase].push(record.clone()));
    }
    by_phase
}

/// Where the contents of these orphans can be.
fn namespaces_of(phase: &Phase, orphans: &[Rc<Record>]) -> BTreeSet<Namespace> {
    let namespace = |orphan: &Rc<Record>| match phase.resource.is("namespaces", "") {
        true => Some(orphan.key.name.clone()),
        false => orphan.key.namespace.clone(),
    };
    let own: BTreeSet<_> = orphans.iter().map(namespace).collect();
    if own.len() > FEW_NAMESPACES && phase.namespaces.is_none() { [None].into() } else { own }
}

fn is_listed_anyway(context: Context<'_>, resource: &ResourceName, namespace: &Namespace) -> bool {
    let catalog = context.catalog;
    catalog.find(resource).is_some_and(|kind| catalog.kinds[kind].is_listed_in(namespace))
}

async fn list(
    context: Context<'_>,
    resource: &Resource,
    namespace: Option<&str>,
) -> Result<Vec<Content>, Error> {
    let has_detail = Detail::path_of_data(&resource.name).is_some();
    let counts = context.plan.is_content(&resource.name);
    let add = |found: &mut Vec<Content>, json: &str| {
        let own = Metadata::of(json)?;
        if !is_listed_anyway(context, &resource.name, &own.namespace) {
            found.push(Content {
                name: name_of(resource, &own),
                owners: own.owner_references.iter().map(|owner| shared(&owner.uid)).collect(),
                marker: keep_markers::find(&own)
                    .filter(|_| !keep_markers::are_copied(resource, &own)),
                detail: match has_detail {
                    true => Detail::of_data(&resource.name, &own, &serde_json::from_str(json)?),
                    false => None,
                },
                is_terminating: own.deletion_timestamp.is_some(),
                counts,
                uid: own.uid,
            });
        }
        Ok(())
    };
    let query = Query { namespace, metadata_only: !has_detail, ..Query::all(resource) };
    let add = |found: &mut _, json: &str| {
        add(found, json).map_err(|why| Error::unreadable_object(resource, json, why))
    };
    context.cluster.fold(query, add).await
}

fn name_of(resource: &Resource, own: &Metadata) -> ObjectName {
    let (name, kind) = (shared(&resource.name.to_string()), shared(&resource.kind));
    ObjectName { resource: name, kind, key: own.key() }
}
