//! The plan: what counts as an orphan, in which order orphans are removed, and what uses what.
//!
//! The doc comments on the keys become the descriptions in `chart-hook/plan.schema.json`.

mod allow;
mod check;
mod contents;
mod drain;
mod effect;
mod field_path;
#[cfg(test)]
mod fuzz;
mod labels;
mod load;
mod mistake;
mod patch_check;
mod reference;
mod selectors;
mod source;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::{
    allow::Allowance,
    contents::defined_by,
    drain::{Drain, QuotaUnit, SuccessorRule},
    effect::{Expect, Remove},
    field_path::FieldPath,
    labels::LabelSelector,
    reference::{Naming, Reference},
    selectors::{Except, Selectors, each_or_any},
    source::objects,
};
use crate::model::{Pattern, ResourceName};

/// For the schema, by which the chart checks a plan before it derives RBAC from it.
const NAMESPACE: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

/// What upgrade-sweep removes. A plan applies no manifests, migrates no storage versions, and does
/// not compare objects, as in "all but the newest".
///
/// A value outside a patch may not be empty, so that a selector which a template rendered to
/// nothing cannot widen a phase. The limits are 1 MiB, 128 levels, about 100,000 values with
/// aliases expanded, and 32 MiB for each compiled regex.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a plan, with apiVersion and phases"
)]
pub struct Plan {
    #[serde(rename = "apiVersion")]
    _version: Version,
    /// Shown in the summary. Defaults to the file's name.
    #[serde(default)]
    pub name: String,
    /// The Deployment that must have rolled out before anything is removed.
    pub gate: Option<Gate>,
    /// Patterns on names, for all phases.
    #[serde(default)]
    pub names: Names,
    /// Removes what this cli-utils inventory lists. The phases then take no selector but
    /// `namespaces`. The inventory is deleted last, and only if nothing that it lists is residue. A
    /// listed object that no phase covers is residue, even if it is gone. A missing inventory means
    /// nothing to do.
    pub inventory: Option<Inventory>,
    /// As `allow` in every phase.
    #[serde(default)]
    allow: Vec<Allowance>,
    /// What to remove, in order.
    pub phases: Vec<Phase>,
    /// Which objects use which. An object that is used stays.
    #[serde(default)]
    pub references: Vec<Reference>,
    /// The only finalizers that may be stripped.
    #[serde(default)]
    pub finalizers: Vec<String>,
    /// Node labels of the old version: to warn of, and to lend to the Nodes of old work.
    pub stale_node_labels: Option<StaleNodeLabels>,
    /// CRDs that a Helm rollback must not delete. If there may be orphans, a run first gives
    /// `helm.sh/resource-policy: keep` to those that a release manages. A dry run and a follow-up
    /// do not. A refusal is only a warning, since a failure would start the rollback.
    #[serde(default)]
    pub keep_crds: Vec<String>,
    /// The text that the plan was read from.
    #[serde(skip)]
    source: String,
}

// Both versions mean the same.
#[derive(Debug, Deserialize, JsonSchema)]
enum Version {
    #[serde(rename = "upgrade-sweep/v1")]
    V1,
    #[serde(rename = "upgrade-sweep/v2")]
    V2,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a map with deployment or labels"
)]
pub struct Gate {
    /// Defaults to the namespace that the hook runs in. As a dependency, the chart ignores the
    /// namespace of a shipped plan.
    #[schemars(pattern(NAMESPACE))]
    pub namespace: Option<String>,
    /// The Deployment by name.
    pub deployment: Option<String>,
    /// The Deployment by its labels. If several match, all must have rolled out.
    pub labels: Option<LabelSelector>,
    /// Image tags of the version that still uses the objects.
    pub old_tags: Option<Pattern>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with old and current")]
pub struct Names {
    /// The names of orphans, in phases that have neither `match` nor `names`.
    pub old: Option<Pattern>,
    /// Names that are never orphans.
    pub current: Option<Pattern>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with namespace and name")]
pub struct Inventory {
    /// The namespace of the inventory's ConfigMap.
    #[schemars(pattern(NAMESPACE))]
    pub namespace: String,
    /// The name of the inventory's ConfigMap.
    pub name: String,
    /// Compared with each object's annotation `config.k8s.io/owning-inventory`.
    #[serde(default)]
    pub policy: InventoryPolicy,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InventoryPolicy {
    /// Only objects that this inventory owns.
    #[default]
    Strict,
    /// Also objects that no inventory owns.
    Adopt,
    /// Every listed object.
    ForceAdopt,
}

/// An object must pass every selector that its phase has. The backups and the hook's own objects
/// are never selected.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with resource")]
pub struct Phase {
    pub resource: ResourceName,
    /// A pattern on the name, in place of `names.old`.
    #[serde(rename = "match")]
    pub pattern: Option<Pattern>,
    /// Exact names, in place of `names.old`. Other Secrets are then not read, even if these own
    /// them.
    pub names: Option<Vec<String>>,
    /// A field that is judged in place of the object's own name.
    pub name_from: Option<FieldPath>,
    /// Where to look. Defaults to everywhere.
    #[schemars(inner(pattern(NAMESPACE)))]
    pub namespaces: Option<Vec<String>>,
    pub labels: Option<LabelSelector>,
    /// Patterns by field path. One of the values at each path must match.
    pub fields: Option<BTreeMap<FieldPath, Pattern>>,
    /// Selectors again. An object that passes all of them is not selected. A ClusterQueue that is
    /// spared is live, and so are its LocalQueues.
    pub except: Option<Except>,
    /// A JSON merge patch, sent in place of the delete: null removes a field, and a list replaces
    /// the whole list. Any phase may delete what a patch has marked.
    ///
    /// The API server first tries it as a dry run. If it refuses a field or would not store it, the
    /// object stays unchanged, as residue. A value in another form, such as 2 for 2000m, counts as
    /// patched already.
    pub patch: Option<Map<String, Value>>,
    /// In place of the delete, removes the matching entries from each object.
    pub remove: Option<Remove>,
    /// In place of the delete, waits up to SWEEP_DRAIN_TIMEOUT until the phase selects nothing.
    /// What remains is residue, even with a keep marker, and no later phase runs. A dry run does
    /// not wait.
    pub expect: Option<Expect>,
    #[serde(default)]
    pub propagation: Propagation,
    /// The cluster may serve the API group without this resource. Otherwise that is exit 2, once a
    /// new CRD has had six seconds to appear, and so is a group that looks misspelt. A group that
    /// is not installed is always skipped, with a warning.
    #[serde(default)]
    pub optional: bool,
    /// Stops and drains Kueue's ClusterQueues before they are deleted.
    pub drain: Option<Drain>,
    /// With `drain`: how to find each old queue's successor. The first rule that matches counts.
    #[serde(default)]
    pub successors: Vec<SuccessorRule>,
    /// With `drain`: a pattern on the resources that mean something else in the new queues.
    pub changed_resources: Option<Pattern>,
    /// With `drain`: by the resource that Pods request, how the new queues count it.
    #[serde(default)]
    pub quota_units: BTreeMap<String, QuotaUnit>,
    /// `false` deletes without a backup. Secrets outside the hook's namespace need `true` or `false`.
    pub backup: Option<bool>,
    /// The guards and the refusals to lift for this phase. `every-object` is needed to select a
    /// whole kind, even in one namespace or by a pattern such as `.+`. For a phase of CRDs without
    /// `names`, the chart cannot grant the guards' reads, so it must allow `contents` and `data`.
    #[serde(default)]
    allow: Vec<Allowance>,
    /// The last phase of a plan with an inventory, which the loader adds.
    #[serde(skip)]
    pub is_inventory: bool,
}

/// What becomes of the objects that a deleted object owns. Orphan does not spare the contents of a
/// Namespace or a CRD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Propagation {
    #[default]
    #[serde(alias = "background")]
    Background,
    #[serde(alias = "foreground")]
    Foreground,
    #[serde(alias = "orphan")]
    Orphan,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with match")]
pub struct StaleNodeLabels {
    /// A pattern on label keys.
    #[serde(rename = "match")]
    pub pattern: Pattern,
    /// What the warning tells the admin to do.
    #[serde(default)]
    pub remedy: String,
}

impl Plan {
    pub fn drain(&self) -> Option<Drain> {
        self.phases.iter().find_map(|phase| phase.drain)
    }

    /// The phases that delete objects of this resource.
    pub fn deleting(&self, resource: &ResourceName) -> impl Iterator<Item = &Phase> {
        self.phases.iter().filter(move |phase| phase.resource == *resource && phase.deletes())
    }
}

impl Phase {
    pub fn is_backed_up(&self) -> bool {
        self.backup != Some(false) && self.expect.is_none()
    }

    /// Under `nameFrom`, `names` are values of that field and not the objects' own names.
    pub fn own_names(&self) -> Option<&[String]> {
        self.names.as_deref().filter(|_| self.name_from.is_none())
    }

    /// The names to read one by one, if any. This avoids listing all Secrets.
    pub fn names_to_read(&self) -> Option<&[String]> {
        self.own_names().filter(|_| self.resource.is("secrets", ""))
    }

    fn uses_old_names(&self) -> bool {
        self.pattern.is_none() && self.names.is_none()
    }

    /// If deleting these objects also deletes others: the word that allows it, and what else is
    /// deleted.
    pub fn wide_effect(&self) -> Option<(Allowance, &'static str)> {
        match (self.resource.plural.as_str(), self.resource.group.as_str()) {
            _ if !self.deletes() => None,
            ("namespaces", "") => Some((Allowance::Namespaces, "everything in a Namespace")),
            ("nodes", "") => Some((Allowance::Nodes, "every Pod on a Node")),
            ("customresourcedefinitions", "apiextensions.k8s.io") => {
                Some((Allowance::CustomResourceDefinitions, "every object of a CRD"))
            }
            _ => None,
        }
    }
}
