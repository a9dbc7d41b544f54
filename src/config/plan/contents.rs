//! Which phases the `contents` guard looks into, and what it reads for them.
//! chart-hook/templates/_contents.tpl does the same for the RBAC.

use super::{Allowance, Phase, Plan, Propagation};
use crate::model::ResourceName;

/// Each is followed by `.k8s.io`. Other groups that end so, such as the Gateway API's, are CRDs.
const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration certificates \
    coordination discovery events flowcontrol.apiserver internal.apiserver networking node \
    rbac.authorization resource scheduling storage storagemigration";
const ALWAYS_READ: [(&str, &str); 3] =
    [("persistentvolumeclaims", ""), ("deployments", "apps"), ("statefulsets", "apps")];

fn is_custom(resource: &ResourceName) -> bool {
    let is_built_in = |group| BUILT_IN_GROUPS.split(' ').any(|own| own == group);
    resource.group.contains('.') && !resource.group.strip_suffix(".k8s.io").is_some_and(is_built_in)
}

/// The resource that the CRD of this name defines.
pub fn defined_by(crd: &str) -> Option<ResourceName> {
    ResourceName::try_from(crd.to_owned()).ok().filter(is_custom)
}

impl Plan {
    pub fn guards_contents(&self, phase: &Phase) -> bool {
        let resource = &phase.resource;
        let owns = is_custom(resource) || resource.is("statefulsets", "apps");
        // No propagation spares what is in a Namespace, or the objects of a CRD.
        let takes_along = (owns && phase.propagation != Propagation::Orphan)
            || resource.is("namespaces", "")
            || resource.is_crds();
        takes_along && phase.deletes() && !self.allows(phase, Allowance::Contents)
    }

    /// Whether the guard looks at objects of this resource.
    pub fn is_content(&self, resource: &ResourceName) -> bool {
        ALWAYS_READ.iter().any(|(plural, group)| resource.is(plural, group))
            || self.phases.iter().any(|phase| phase.resource == *resource)
    }

    /// What the guard lists wherever its phases act. It never widens the right to read Secrets.
    pub fn content_reads(&self) -> impl Iterator<Item = ResourceName> {
        let always = ALWAYS_READ.iter().map(|(plural, group)| ResourceName::new(plural, group));
        let in_namespaces = self.phases.iter().filter(|phase| phase.namespaces.is_some());
        let named = in_namespaces.map(|phase| phase.resource.clone());
        always.chain(named.filter(|resource| !resource.is("secrets", "")))
    }
}
