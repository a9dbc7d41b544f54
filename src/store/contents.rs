//! Reads what would go along with orphans, where the run's other reads do not show it.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use futures::future::try_join_all;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::PersistentVolumeClaim,
};
use tokio::time::Instant;

use super::{Context, Store};
use crate::{
    catalog::Scope,
    cluster::{Access, Error, Query},
    config::plan::defined_by,
    model::{Content, Detail, Metadata, ObjectName, Record, Resource, ResourceName, shared},
    select::keep_markers,
};

/// Past this many namespaces, one list of the whole cluster is cheaper than one of each.
const FEW_NAMESPACES: usize = 4;

type Namespace = Option<Rc<str>>;

pub struct ContentReads {
    /// Their scopes are numbered on from the catalog's kinds.
    resources: Vec<Resource>,
    is_allowed: HashMap<Scope, bool>,
}

impl Default for ContentReads {
    fn default() -> Self {
        let resources = vec![
            Resource::built_in::<PersistentVolumeClaim>(),
            Resource::built_in::<Deployment>(),
            Resource::built_in::<StatefulSet>(),
        ];
        Self { resources, is_allowed: HashMap::new() }
    }
}

impl Store<'_> {
    /// Returns the lists that the run has no permission for.
    pub async fn read_contents(&mut self, orphans: &[Rc<Record>]) -> Result<Vec<String>, Error> {
        let context @ Context { catalog, cluster, .. } = self.reader.context;
        let (mut scopes, writes) = (Vec::new(), cluster.writes());
        for (name, namespace) in wanted_lists(context, orphans) {
            if !is_listed_anyway(context, &name, &namespace)
                && let Some(index) = self.content_resource(&name).await?
            {
                scopes.push(Scope { kind: catalog.kinds.len() + index, namespace });
            }
        }
        scopes.retain(|scope| !self.freshness.is_fresh(scope, writes));
        let ContentReads { resources, is_allowed } = &self.content_reads;
        let reads = scopes.into_iter().map(async |scope| {
            let resource = &resources[scope.kind - catalog.kinds.len()];
            let (namespace, known) = (scope.namespace.as_deref(), is_allowed.get(&scope).copied());
            let access = Access { verb: "list", resource: &resource.name, namespace, name: None };
            let found =
                match known == Some(true) || (known.is_none() && cluster.allows(access).await?) {
                    true => Some(list(context, resource, namespace).await?),
                    false => None,
                };
            Ok::<_, Error>((shared(&resource.name.to_string()), scope, found, Instant::now()))
        });
        let mut denied = Vec::new();
        for (resource, scope, found, finished) in try_join_all(reads).await? {
            self.content_reads.is_allowed.insert(scope.clone(), found.is_some());
            let Some(found) = found else {
                let place = scope.namespace.map(|namespace| format!(" in {namespace}"));
                denied.push(format!("{resource}{}", place.unwrap_or_default()));
                continue;
            };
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
        Ok(denied)
    }

    /// An object of this CRD that has a finalizer, and those finalizers. `None` too if the run
    /// may not read it.
    pub async fn held_object_of(&mut self, crd: &Record) -> Option<(ObjectName, Vec<String>)> {
        let cluster = self.reader.context.cluster;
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
        let Context { catalog, cluster, .. } = self.reader.context;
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

fn wanted_lists(
    Context { plan, catalog, .. }: Context<'_>,
    orphans: &[Rc<Record>],
) -> BTreeSet<(ResourceName, Namespace)> {
    let (mut lists, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
    for orphan in
        orphans.iter().filter(|orphan| !(orphan.is_terminating && catalog.is_container(orphan)))
    {
        let resource = &catalog.resource_of(orphan).name;
        if resource.is_crds() {
            lists.extend(defined_by(&orphan.key.name).map(|defined| (defined, None)));
        }
        let own = resource.is("namespaces", "").then(|| orphan.key.name.clone());
        namespaces.insert(own.or(orphan.key.namespace.clone()));
    }
    let mut guarded = plan.phases.iter().filter(|phase| plan.guards_contents(phase));
    if namespaces.len() > FEW_NAMESPACES && guarded.any(|phase| phase.namespaces.is_none()) {
        namespaces = [None].into();
    }
    for namespace in namespaces {
        lists.extend(plan.content_reads().map(|resource| (resource, namespace.clone())));
    }
    lists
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
    // A claim's metadata does not tell whether it is bound.
    let is_claim = resource.name.is("persistentvolumeclaims", "");
    let add = |found: &mut Vec<Content>, json: &str| {
        let own = Metadata::of(json)?;
        if !is_listed_anyway(context, &resource.name, &own.namespace) {
            found.push(Content {
                name: name_of(resource, &own),
                owners: own.owner_references.iter().map(|owner| shared(&owner.uid)).collect(),
                marker: keep_markers::find(&own)
                    .filter(|_| !keep_markers::are_copied(resource, &own)),
                is_bound_claim: is_claim
                    && Detail::of_claim(&serde_json::from_str(json)?).is_some(),
                uid: own.uid,
            });
        }
        Ok(())
    };
    let query = Query { namespace, metadata_only: !is_claim, ..Query::all(resource) };
    let add = |found: &mut _, json: &str| {
        add(found, json).map_err(|why| Error::unreadable_object(resource, json, why))
    };
    context.cluster.fold(query, add).await
}

fn name_of(resource: &Resource, own: &Metadata) -> ObjectName {
    let (name, kind) = (shared(&resource.name.to_string()), shared(&resource.kind));
    ObjectName { resource: name, kind, key: own.key() }
}
