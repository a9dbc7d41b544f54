//! Which phases the guards `contents` and `data` inspect, and what they read for them.
//! chart-hook/templates/_contents.tpl derives the same for the RBAC.

use super::{Allowance, Phase, Plan, Propagation};
use crate::model::ResourceName;

/// Each is followed by `.k8s.io`. Other groups that end so, such as the Gateway API's, are CRDs.
const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration certificates \
    coordination discovery events flowcontrol.apiserver internal.apiserver networking node \
    rbac.authorization resource scheduling storage storagemigration";
const CLAIMS: &str = "persistentvolumeclaims";
const VOLUMES: &str = "persistentvolumes";
const SNAPSHOTS: &str = "volumesnapshots.snapshot.storage.k8s.io";
const SNAPSHOT_CONTENTS: &str = "volumesnapshotcontents.snapshot.storage.k8s.io";
const COUNTED_WORKLOADS: [&str; 2] = ["deployments.apps", "statefulsets.apps"];
/// These kinds are read only to follow the chain from an owner to a claim.
const OTHER_WORKLOADS: [&str; 5] =
    ["daemonsets.apps", "replicasets.apps", "cronjobs.batch", "jobs.batch", "pods"];

fn named(resource: &str) -> ResourceName {
    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
    ResourceName::new(plural, group)
}

fn is_custom(resource: &ResourceName) -> bool {
    let is_built_in = |group| BUILT_IN_GROUPS.split(' ').any(|own| own == group);
    resource.group.contains('.') && !resource.group.strip_suffix(".k8s.io").is_some_and(is_built_in)
}

/// The resource that the CRD of this name defines.
pub fn defined_by(crd: &str) -> Option<ResourceName> {
    ResourceName::try_from(crd.to_owned()).ok().filter(is_custom)
}

impl Phase {
    /// Whether a delete cascades. No propagation policy spares a Namespace's contents or a CRD's
    /// objects.
    pub fn cascades(&self) -> bool {
        self.deletes() && (self.propagation != Propagation::Orphan || self.deletes_containers())
    }

    pub fn deletes_containers(&self) -> bool {
        self.resource.is("namespaces", "") || self.resource.is_crds()
    }
}

impl Plan {
    pub fn guards_contents(&self, phase: &Phase) -> bool {
        phase.cascades() && !self.allows(phase, Allowance::Contents)
    }

    pub fn guards_data(&self, phase: &Phase) -> bool {
        phase.deletes() && !self.allows(phase, Allowance::Data)
    }

    /// Whether either guard inspects what a delete of this phase's objects cascades to.
    pub fn inspects_contents(&self, phase: &Phase) -> bool {
        phase.cascades() && (self.guards_contents(phase) || self.guards_data(phase))
    }

    /// Whether objects of this resource are counted when a delete cascades to them.
    pub fn is_content(&self, resource: &ResourceName) -> bool {
        [CLAIMS, SNAPSHOTS].iter().chain(&COUNTED_WORKLOADS).any(|own| named(own) == *resource)
            || self.phases.iter().any(|phase| phase.resource == *resource)
    }

    /// What is always listed where this phase's objects are.
    pub fn content_reads(&self, phase: &Phase) -> Vec<ResourceName> {
        let resource = &phase.resource;
        let mut reads = Vec::from_iter(self.inspects_contents(phase).then(|| named(CLAIMS)));
        if self.guards_data(phase) && resource.is("namespaces", "") {
            reads.push(named(SNAPSHOTS));
        }
        let is_usual_owner = is_custom(resource)
            || resource.is("statefulsets", "apps")
            || phase.deletes_containers();
        if self.guards_contents(phase) && is_usual_owner {
            reads
                .extend(COUNTED_WORKLOADS.map(named).into_iter().chain(self.kinds_in_namespaces()));
        }
        reads
    }

    /// What is listed beside a claim that has an owner, to follow that owner up to an orphan.
    pub fn claim_owner_reads(&self) -> impl Iterator<Item = ResourceName> {
        let workloads = COUNTED_WORKLOADS.into_iter().chain(OTHER_WORKLOADS).map(named);
        workloads.chain(self.kinds_in_namespaces())
    }

    /// The cluster-wide kind whose policy says whether the data of this phase's objects is
    /// retained.
    pub fn storage_read(&self, phase: &Phase) -> Option<ResourceName> {
        let pairs = [(CLAIMS, VOLUMES), (SNAPSHOTS, SNAPSHOT_CONTENTS)];
        let (_, storage) = pairs.into_iter().find(|(own, _)| named(own) == phase.resource)?;
        (self.guards_data(phase) && !self.is_confined(phase)).then(|| named(storage))
    }

    /// The other phases list their kinds everywhere already. No guard widens the right to read Secrets.
    fn kinds_in_namespaces(&self) -> impl Iterator<Item = ResourceName> {
        let in_namespaces = self.phases.iter().filter(|phase| phase.namespaces.is_some());
        let resources = in_namespaces.map(|phase| phase.resource.clone());
        resources.filter(|resource| !resource.is("secrets", ""))
    }
}
