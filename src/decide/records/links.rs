//! What an object uses: by the plan's references, and by its Namespace, CRD and `depends-on`.

use serde_json::Value;

use super::selectors;
use crate::{
    config::plan::Naming,
    decide::Reducer,
    model::{Key, KindId, Link, Metadata, Owner, OwnerLink, shared},
};

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

impl Reducer<'_> {
    pub(in crate::decide) fn references(
        &self,
        id: KindId,
        own: &Metadata,
        object: &Value,
    ) -> Vec<Link> {
        let mut links = Vec::new();
        for &(index, kind) in &self.catalog.kinds[id].references {
            let reference = &self.plan.references[index];
            if reference.unless.as_ref().is_some_and(|all| selectors::fields_match(all, object)) {
                continue;
            }
            let is_namespaced = self.catalog.kinds[kind].resource.namespaced;
            for named in reference.paths.iter().flat_map(|path| path.named(object)) {
                let other = named.namespace.filter(|_| !reference.same_namespace).map(Into::into);
                let namespace = other
                    .or_else(|| own.namespace.as_deref().map(shared))
                    .filter(|_| is_namespaced);
                let name = match reference.naming {
                    Some(Naming::StatefulsetClaim) => {
                        format!("{}-{}-", named.name, own.name).into()
                    }
                    None => shared(named.name),
                };
                let (is_numbered, is_guard) = (reference.naming.is_some(), reference.is_guard);
                links.push(Link { kind, key: Key { namespace, name }, is_numbered, is_guard });
            }
        }
        links.dedup();
        links
    }

    /// An orphan uses its Namespace, its CRD, and what its `depends-on` annotation names.
    pub(in crate::decide) fn implied_uses(&self, id: KindId, own: &Metadata) -> Vec<Link> {
        let link = |group: &str, kind: &str, namespace: Option<&str>, name: &str| {
            let kind = self.catalog.find_kind(group, kind)?;
            let key = Key::new(namespace, name);
            Some(Link { kind, key, is_numbered: false, is_guard: false })
        };
        let namespace = own.namespace.as_ref().and_then(|name| link("", "Namespace", None, name));
        let crd = self.catalog.kinds[id].resource_name();
        let crd = link("apiextensions.k8s.io", "CustomResourceDefinition", None, crd);
        let listed = own.annotations.get(DEPENDS_ON).into_iter().flat_map(|list| list.split(','));
        let listed =
            listed.filter_map(|item| match item.trim().split('/').collect::<Vec<_>>()[..] {
                [group, kind, name] => link(group, kind, None, name),
                [group, "namespaces", namespace, kind, name] => {
                    link(group, kind, Some(namespace), name)
                }
                _ => None,
            });
        namespace.into_iter().chain(crd).chain(listed).collect()
    }

    pub(in crate::decide) fn owners(
        &self,
        id: KindId,
        own: &Metadata,
        names_controller: bool,
    ) -> Box<[OwnerLink]> {
        let may_lead_to_a_claim = !self.catalog.kinds[id].is_work();
        let links = own.owner_references.iter().map(|owner| OwnerLink {
            uid: shared(&owner.uid),
            kind: self.catalog.find_kind(owner.group(), &owner.kind),
            controller: (names_controller && owner.controller == Some(true))
                .then(|| format!("{} {}", owner.kind, owner.name).into()),
        });
        // By the kind alone, since a reference may name a group that the kind has since left.
        let is_read =
            |owner: &Owner| self.catalog.kinds.iter().any(|kind| kind.resource.kind == *owner.kind);
        // `contents` and `data` also follow owners of kinds that only they read.
        let is_guarded = || {
            may_lead_to_a_claim
                && self.plan.phases.iter().any(|phase| self.plan.inspects_contents(phase))
        };
        let matters = |owner| is_read(owner) || is_guarded();
        if names_controller || own.owner_references.iter().any(matters) {
            links.collect()
        } else {
            Box::default()
        }
    }

    /// If the plan deletes some objects of a kind, the others were spared on purpose, and keep
    /// their owners. The replicas of Kubernetes' own controllers are an exception.
    pub(in crate::decide) fn is_deleted_with_owner(&self, id: KindId, own: &Metadata) -> bool {
        let kind = &self.catalog.kinds[id];
        own.controller().is_some_and(|controller| {
            let is_replica = matches!(controller.group(), "apps" | "batch")
                && matches!(&*kind.resource.kind, "Pod" | "ReplicaSet" | "Job");
            kind.drained.is_none() && (is_replica || kind.phases.is_empty())
        })
    }
}
