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
    /// The resource that uses. If it is in no phase, it is only read.
    pub from: ResourceName,
    /// The resource that is used. It must be in a phase.
    pub to: ResourceName,
    /// The fields of `from` that hold names of `to`.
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
    /// The cluster may lack `from`.
    #[serde(default)]
    pub optional: bool,
    /// It comes from the `in-use` guard, and not from the plan's file.
    #[serde(skip)]
    pub is_guard: bool,
    #[serde(skip)]
    need: Need,
}

/// How much a run needs the permission to read a reference's users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Need {
    #[default]
    Required,
    /// Without it, the reference is skipped with a warning.
    Optional,
    /// As `Optional`, and the chart does not grant it: the plan stays in its namespaces, and their
    /// admin could not install a ClusterRole.
    NotGranted,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Naming {
    /// The field's value, the object's name and any number, joined by dashes: data-db-0.
    StatefulsetClaim,
}

impl Reference {
    /// Whether a run fails if it may not read the users.
    pub fn is_required(&self) -> bool {
        self.need == Need::Required
    }

    /// Whether the chart lets a run read the users.
    pub fn is_granted(&self) -> bool {
        self.need != Need::NotGranted
    }

    pub fn all_paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.paths.iter().chain(self.unless.iter().flat_map(BTreeMap::keys))
    }
}

impl Plan {
    /// Adds the guard's references, and works out the full paths and the namespaces of each.
    pub(super) fn complete_references(&mut self) {
        let is_guarded = |phase: &&Phase| !self.allows(phase, Allowance::InUse);
        let mut references = Vec::new();
        if self.phases.iter().any(|phase| is_guarded(&phase)) {
            references = guard_references();
            references.retain(|guard| self.deleting(&guard.to).any(|phase| is_guarded(&phase)));
            references.retain(|guard| self.drain().is_none_or(|drain| guard.from != drain.work()));
        }
        references.splice(..0, std::mem::take(&mut self.references));
        for reference in &mut references {
            if let Some(under) = reference.under.take() {
                reference.paths.iter_mut().for_each(|path| *path = under.join(path));
            }
            if reference.same_namespace && reference.namespaces.is_none() {
                let phases = self.deleting(&reference.to);
                let is_exempt = |phase| reference.is_guard && self.allows(phase, Allowance::InUse);
                reference.namespaces = namespaces_of(phases.filter(|phase| !is_exempt(*phase)));
            }
        }
        let is_everywhere = |reference: &Reference| reference.namespaces.is_none();
        let is_cluster_wide = self.phases.iter().any(|phase| phase.namespaces.is_none())
            || references.iter().filter(|reference| reference.is_required()).any(is_everywhere);
        for reference in references.iter_mut().filter(|reference| is_everywhere(reference)) {
            if !is_cluster_wide {
                reference.need = Need::NotGranted;
            }
        }
        self.references = references;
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

fn guard_references() -> Vec<Reference> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct File {
        references: Vec<Reference>,
        if_permitted: Vec<Reference>,
    }
    let file: File = source::parse(IN_USE).expect("the guard's references are valid");
    let built_in = |references: Vec<_>, need| {
        let guard =
            move |reference| Reference { optional: true, is_guard: true, need, ..reference };
        references.into_iter().map(guard)
    };
    built_in(file.references, Need::Required)
        .chain(built_in(file.if_permitted, Need::Optional))
        .collect()
}

/// `None` is everywhere.
fn namespaces_of<'a>(phases: impl Iterator<Item = &'a Phase>) -> Option<Vec<String>> {
    let lists: Option<Vec<_>> = phases.map(|phase| phase.namespaces.as_ref()).collect();
    Some(BTreeSet::from_iter(lists?.into_iter().flatten()).into_iter().cloned().collect())
}
