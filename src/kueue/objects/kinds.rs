//! Describes Kueue's kinds to the engine.

use std::rc::Rc;

use super::{Facts, KueueKind};
use crate::{
    cluster::{Catalog, DrainedKind, Scope},
    config::Settings,
    model::{DrainFacts, KindId, Metadata},
};

const FLAVOR_NAMES: &str = "spec.resourceGroups[].flavors[].name";

/// In the order of [`KueueKind`].
pub static KINDS: [DrainedKind; 5] = [
    DrainedKind {
        plural: "clusterqueues",
        read_facts: |own, json, settings| read(KueueKind::ClusterQueue, own, json, settings),
        is_work: false,
        can_be_held_by_work: true,
        paths_of_any_version: &[
            "spec.cohort",
            "spec.cohortName",
            FLAVOR_NAMES,
            "spec.admissionChecksStrategy.admissionChecks[].onFlavors",
        ],
    },
    DrainedKind {
        plural: "localqueues",
        read_facts: |own, json, settings| read(KueueKind::LocalQueue, own, json, settings),
        is_work: false,
        can_be_held_by_work: true,
        paths_of_any_version: &["spec.clusterQueue"],
    },
    DrainedKind {
        plural: "cohorts",
        read_facts: |own, json, settings| read(KueueKind::Cohort, own, json, settings),
        is_work: false,
        can_be_held_by_work: false,
        paths_of_any_version: &["spec.parent", "spec.parentName", FLAVOR_NAMES],
    },
    DrainedKind {
        plural: "resourceflavors",
        read_facts: |own, json, settings| read(KueueKind::Flavor, own, json, settings),
        is_work: false,
        // A new reservation needs a queue that names the flavor, and that queue holds the flavor
        // already.
        can_be_held_by_work: false,
        paths_of_any_version: &[],
    },
    DrainedKind {
        plural: "workloads",
        read_facts: |own, json, settings| read(KueueKind::Workload, own, json, settings),
        is_work: true,
        can_be_held_by_work: true,
        paths_of_any_version: &[],
    },
];

fn read(
    kind: KueueKind,
    own: &Metadata,
    json: &str,
    settings: &Settings,
) -> serde_json::Result<Rc<dyn DrainFacts>> {
    Ok(Rc::new(Facts::parse(kind, own, json, settings.redirects_work())?))
}

impl Catalog {
    /// `None` if the plan drains nothing, or the cluster lacks this kind.
    pub(in crate::kueue) fn find_kueue(&self, wanted: KueueKind) -> Option<KindId> {
        let plural = KINDS[wanted as usize].plural;
        self.kinds.iter().position(|kind| kind.drained.is_some_and(|known| known.plural == plural))
    }

    pub(in crate::kueue) fn has_kueue(&self) -> bool {
        self.find_kueue(KueueKind::ClusterQueue).is_some()
    }

    pub(in crate::kueue) fn kueue_scopes(&self, wanted: &[KueueKind]) -> Vec<Scope> {
        self.scopes(|id| wanted.iter().any(|&kind| self.find_kueue(kind) == Some(id)))
    }
}
