//! The reads that released RBAC may not cover. A run that may not make one goes on with a warning.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::Catalog;
use crate::{
    cluster::{Access, Cluster, Error, Served},
    config::{Plan, plan::each_or_any},
    model::{KindId, ResourceName},
    text,
};

impl Catalog {
    /// Adds the users of the `in-use` guard that are read only if that is permitted.
    pub(super) async fn add_optional_references(
        &mut self,
        plan: &Plan,
        served: &Served,
        cluster: &Cluster,
    ) -> Result<(), Error> {
        let applying = plan.references.iter().enumerate().filter_map(|(index, reference)| {
            served.find(&reference.from).filter(|_| !reference.is_required())?;
            Some((index, reference, self.find(&reference.to)?))
        });
        let checks = applying.map(async |(index, reference, to)| {
            let places = may_list(cluster, &reference.from, &reference.namespaces).await?;
            Ok::<_, Error>((index, reference, to, places))
        });
        let mut skipped = BTreeSet::new();
        for (index, reference, to, places) in try_join_all(checks).await? {
            if let Some(id) = self.add_where_allowed(served, &reference.from, &places) {
                self.kinds[id].references.push((index, to));
            }
            if places.iter().any(|(_, is_allowed)| !is_allowed) {
                skipped.insert((reference.is_granted(), reference.from.to_string()));
            }
        }
        for (is_granted, note) in
            [(true, ""), (false, " (the chart grants it only to a plan that acts cluster-wide)")]
        {
            let users = skipped.iter().filter(|user| user.0 == is_granted).map(|user| &user.1);
            let users = text::some_of(users, skipped.len());
            if !users.is_empty() {
                self.warnings.push(format!(
                    "without the permission to list {users}{note}, `in-use` does not see what they use"
                ));
            }
        }
        Ok(())
    }

    /// Adds the kinds between a Pod and an orphan that owns it.
    pub(super) async fn add_owners_of_pods(
        &mut self,
        plan: &Plan,
        served: &Served,
        cluster: &Cluster,
    ) -> Result<(), Error> {
        for (resource, namespaces) in plan.owners_of_pods() {
            let places = may_list(cluster, &resource, &namespaces).await?;
            self.add_where_allowed(served, &resource, &places);
            if places.iter().any(|(_, is_allowed)| !is_allowed) {
                self.warnings.push(format!(
                    "without the permission to list {resource}, a Pod counts as live even if its owner goes"
                ));
            }
        }
        Ok(())
    }

    fn add_where_allowed(
        &mut self,
        served: &Served,
        resource: &ResourceName,
        places: &[(Option<&str>, bool)],
    ) -> Option<KindId> {
        for (namespace, _) in places.iter().filter(|(_, is_allowed)| *is_allowed) {
            let namespaces = namespace.map(|name| vec![name.to_owned()]);
            if let Ok(Some(kind)) = self.add(served, resource, namespaces.as_deref(), true) {
                kind.read_in(namespaces.as_deref(), None);
            }
        }
        self.find(resource)
    }
}

/// Each of the namespaces, or `None` for all, and whether the run may list the resource there.
async fn may_list<'a>(
    cluster: &Cluster,
    resource: &ResourceName,
    namespaces: &'a Option<Vec<String>>,
) -> Result<Vec<(Option<&'a str>, bool)>, Error> {
    let checks = each_or_any(namespaces.as_deref()).map(async |namespace| {
        let access = Access { verb: "list", resource, namespace, name: None };
        Ok((namespace, cluster.allows(access).await?))
    });
    try_join_all(checks).await
}
