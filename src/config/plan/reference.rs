//! Which objects use which: the plan's own references, and those of the `in-use` guard.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Allowance, FieldPath, NAMESPACE, Phase, Plan, source};
use crate::model::{Pattern, ResourceName};

const IN_USE: &str = include_str!("../../../chart-hook/in-use.yaml");
/// Each of these makes Pods through objects of the second kind.
const MAKE_PODS_THROUGH: [(&str, &str, &str); 2] =
    [("deployments", "replicasets", "apps"), ("cronjobs", "jobs", "batch")];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with from, to and paths")]
pub struct Reference {
    /// The resource whose objects are the users. If it is in no phase, it is only read.
    pub from: ResourceName,
    /// The resource that is used. It must be in a phase.
    pub to: ResourceName,
    /// The fields of `from` that hold names of `to`. A path may also end at an object reference, or
    /// at a map of names. The used object is in the namespace that a `namespace` field beside its
    /// name gives, or else in the user's. For a cluster-scoped user, it may be in any.
    pub paths: Vec<FieldPath>,
    /// The field in which all of `paths` start.
    under: Option<FieldPath>,
    /// Patterns by field path. An object that matches all of them uses nothing.
    pub unless: Option<BTreeMap<FieldPath, Pattern>>,
    /// An object can use only those of its own namespace, so `from` is read only where `to` is.
    #[serde(default)]
    pub same_namespace: bool,
    /// How the name of `to` is made from what the field holds.
    pub naming: Option<Naming>,
    /// Where `from` is read. Defaults to everywhere.
    #[schemars(inner(pattern(NAMESPACE)))]
    pub namespaces: Option<Vec<String>>,
    /// The cluster may lack `from`. Otherwise that is exit 2.
    #[serde(default)]
    pub optional: bool,
    /// The reference comes from the `in-use` guard, and not from the plan's file.
    #[serde(skip)]
    pub is_guard: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Naming {
    /// The field's value, the object's name and any number, joined by dashes: data-db-0.
    StatefulsetClaim,
}

impl Reference {
    pub fn all_paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.paths.iter().chain(self.unless.iter().flat_map(BTreeMap::keys))
    }
}

impl Plan {
    /// Adds the guard's references, and works out the full paths and the namespaces of each.
    pub(super) fn complete_references(&mut self) {
        let mut references = std::mem::take(&mut self.references);
        for own in references.iter_mut().filter(|own| own.same_namespace) {
            own.namespaces =
                own.namespaces.take().or_else(|| namespaces_of(self.deleting(&own.to)));
        }
        if self.phases.iter().any(|phase| !self.allows(phase, Allowance::InUse)) {
            let InUse { references: all, cluster_scoped } =
                source::parse(IN_USE).expect("the guard's references are valid");
            references.extend(all.into_iter().filter_map(|each| self.guard(each, &cluster_scoped)));
        }
        for reference in &mut references {
            if let Some(under) = reference.under.take() {
                reference.paths.iter_mut().for_each(|path| *path = under.join(path));
            }
        }
        self.references = references;
    }

    /// One of the guard's references, with where it is read. `None` if no phase needs it.
    fn guard(&self, reference: Reference, cluster_scoped: &[ResourceName]) -> Option<Reference> {
        let is_guarded = |phase: &&Phase| {
            let is_out_of_reach =
                self.is_confined(phase) && cluster_scoped.contains(&reference.from);
            !self.allows(phase, Allowance::InUse) && !is_out_of_reach
        };
        let phases: Vec<_> = self.deleting(&reference.to).filter(is_guarded).collect();
        if phases.is_empty() || self.drain().is_some_and(|drain| reference.from == drain.work()) {
            return None;
        }
        let is_near =
            reference.same_namespace || phases.iter().all(|phase| self.is_confined(phase));
        let namespaces = namespaces_of(phases.into_iter()).filter(|_| is_near);
        Some(Reference { optional: true, is_guard: true, namespaces, ..reference })
    }

    /// What must be read, and where, to follow a Pod's owners up to an object that a phase deletes.
    pub fn owners_of_pods(&self) -> Vec<(ResourceName, Option<Vec<String>>)> {
        let users = self.references.iter().map(|reference| &reference.from);
        let mut read = self.phases.iter().map(|phase| &phase.resource).chain(users);
        let reads_pods = read.any(|resource| resource.is("pods", ""));
        let owners = MAKE_PODS_THROUGH.into_iter().filter_map(|(top, between, group)| {
            let top = ResourceName::new(top, group);
            self.deleting(&top).next().filter(|_| reads_pods)?;
            Some((ResourceName::new(between, group), namespaces_of(self.deleting(&top))))
        });
        owners.collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InUse {
    references: Vec<Reference>,
    cluster_scoped: Vec<ResourceName>,
}

/// `None` is everywhere.
fn namespaces_of<'a>(phases: impl Iterator<Item = &'a Phase>) -> Option<Vec<String>> {
    let lists: Option<Vec<_>> = phases.map(|phase| phase.namespaces.as_ref()).collect();
    Some(BTreeSet::from_iter(lists?.into_iter().flatten()).into_iter().cloned().collect())
}
