//! Which permissions a plan needs. A test checks the chart's RBAC against this.

use std::{collections::BTreeSet, fmt};

use super::{
    Plan, Settings,
    plan::{defined_by, each_or_any},
};
use crate::model::ResourceName;

/// The kinds that name a LocalQueue for the work that they create later.
const TEMPLATE_KINDS: [(&str, &str); 3] =
    [("cronjobs", "batch"), ("deployments", "apps"), ("statefulsets", "apps")];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub verb: &'static str,
    pub resource: ResourceName,
    /// `None` is every namespace.
    pub namespace: Option<String>,
    /// `None` is every name.
    pub name: Option<String>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Read,
    /// A read for a guard. With these words in `allow`, the run does not need it.
    Guard(&'static str),
    /// Without this permission, the run only warns.
    Optional,
    Delete,
    Patch,
    StripFinalizers,
    Drain,
    Forward,
    LendLabels,
    Backup,
}

impl fmt::Display for Permission {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.verb, self.resource)?;
        self.namespace.iter().try_for_each(|namespace| write!(out, " in {namespace}"))?;
        self.name.iter().try_for_each(|name| write!(out, " named {name}"))
    }
}

/// The phases whose CRDs are known only during the run, so their permissions cannot be derived.
pub fn phases_with_unnamed_crds(plan: &Plan) -> impl Iterator<Item = usize> {
    (0..plan.phases.len()).filter(|&index| {
        let phase = &plan.phases[index];
        phase.resource.is_crds() && plan.inspects_contents(phase) && phase.own_names().is_none()
    })
}

pub fn needed(plan: &Plan, settings: &Settings, own_namespace: &str) -> BTreeSet<Permission> {
    let mut all = BTreeSet::new();
    let mut add = |purpose, verb, resource: &ResourceName, namespaces: &Option<Vec<_>>, names| {
        for (namespace, name) in each_or_any(namespaces.as_deref())
            .flat_map(|namespace| each_or_any(names).map(move |name| (namespace, name)))
        {
            let (namespace, name) = (namespace.map(str::to_owned), name.map(str::to_owned));
            all.insert(Permission { verb, resource: resource.clone(), namespace, name, purpose });
        }
    };
    let only = |namespace: &str| Some(vec![namespace.to_owned()]);
    let (config_maps, home) = (ResourceName::new("configmaps", ""), only(own_namespace));
    let [record, names_record] = ["forwarding", "names"].map(|of| only(&plan.record_name(of)));
    // For the saved report.
    add(Purpose::Optional, "create", &config_maps, &home, None);
    for phase in &plan.phases {
        let (resource, namespaces) = (&phase.resource, &phase.namespaces);
        let names = phase.own_names();
        add(Purpose::Read, "list", resource, namespaces, phase.names_to_read());
        if phase.patches() {
            add(Purpose::Patch, "patch", resource, namespaces, names);
        } else if phase.deletes() {
            add(Purpose::Delete, "delete", resource, namespaces, names);
            if settings.strip_finalizers && !plan.finalizers.is_empty() {
                add(Purpose::StripFinalizers, "patch", resource, namespaces, names);
            }
        }
        if settings.backs_up(phase) {
            add(Purpose::Backup, "create", &ResourceName::new("secrets", ""), &home, None);
            if phase.deletes() && resource.is("services", "") {
                for (plural, group) in [("endpoints", ""), ("endpointslices", "discovery.k8s.io")] {
                    add(Purpose::Read, "list", &ResourceName::new(plural, group), namespaces, None);
                }
            }
        }
        if plan.inspects_contents(phase) {
            let crds = names.into_iter().flatten().filter(|_| resource.is_crds());
            let reads = plan.content_reads(phase).into_iter().chain(plan.claim_owner_reads());
            for read in reads.chain(crds.filter_map(|crd| defined_by(crd))) {
                add(Purpose::Guard("contents, data"), "list", &read, namespaces, None);
            }
        }
        if let Some(storage) = plan.storage_read(phase) {
            add(Purpose::Guard("data"), "list", &storage, &None, None);
        }

        if let Some(drain) = phase.drain {
            for (read, _) in drain.reads() {
                add(Purpose::Read, "list", &read, &None, None);
            }
            // Needed under any SWEEP_BUSY, since a run resumes queues that an earlier one stopped.
            add(Purpose::Drain, "patch", resource, &None, names);
            add(Purpose::Drain, "patch", &drain.work(), &None, None);
        }
    }
    if let Some(drain) = plan.drain() {
        let forwards = settings.forwards();
        let purpose = if forwards { Purpose::Forward } else { Purpose::Optional };
        add(purpose, "create", &config_maps, &home, None);
        for verb in ["list", "patch", "delete"] {
            add(purpose, verb, &config_maps, &home, record.as_deref());
            if forwards {
                add(purpose, verb, &config_maps, &home, names_record.as_deref());
            }
        }
        if forwards {
            add(purpose, "create", &drain.resource("localqueues"), &None, None);
            // To replace what takes a forwarder's name.
            add(purpose, "delete", &drain.resource("localqueues"), &None, None);
            for (plural, group) in TEMPLATE_KINDS {
                add(Purpose::Read, "list", &ResourceName::new(plural, group), &None, None);
            }
        }
        if settings.redirects_work() {
            for plural in ["pods", "namespaces", "nodes"] {
                add(Purpose::Read, "list", &ResourceName::new(plural, ""), &None, None);
            }
            add(Purpose::Read, "list", &drain.resource("resourceflavors"), &None, None);
            if plan.stale_node_labels.is_some() {
                add(Purpose::LendLabels, "patch", &ResourceName::new("nodes", ""), &None, None);
            }
        }
        add(Purpose::Optional, "watch", &drain.work(), &None, None);
        add(Purpose::Optional, "create", &ResourceName::new("events", ""), &None, None);
    }

    if !plan.keep_crds.is_empty() && !settings.follow_up {
        let crds = ResourceName::new("customresourcedefinitions", "apiextensions.k8s.io");
        add(Purpose::Optional, "list", &crds, &None, None);
        add(Purpose::Optional, "patch", &crds, &None, Some(&plan.keep_crds));
    }

    for reference in &plan.references {
        let is_from_afar = reference.namespaces.is_none()
            && plan.deleting(&reference.to).all(|phase| phase.namespaces.is_some());
        let purpose = match (reference.is_guard, is_from_afar) {
            (false, _) => Purpose::Read,
            (true, false) => Purpose::Guard("in-use"),
            (true, true) => Purpose::Guard("cluster-wide-users"),
        };
        add(purpose, "list", &reference.from, &reference.namespaces, None);
    }
    for (resource, namespaces) in plan.owners_of_pods() {
        add(Purpose::Read, "list", &resource, &namespaces, None);
    }

    if let Some(gate) = &plan.gate
        && (settings.wait_for_worker || gate.old_tags.is_some())
    {
        let waits = settings.wait_for_worker && !settings.dry_run;
        let purpose = if waits { Purpose::Read } else { Purpose::Optional };
        let namespace = only(gate.namespace.as_deref().unwrap_or(own_namespace));
        add(purpose, "list", &ResourceName::new("deployments", "apps"), &namespace, None);
    }
    if plan.stale_node_labels.is_some() {
        add(Purpose::Optional, "list", &ResourceName::new("nodes", ""), &None, None);
    }
    let removes = |purpose| matches!(purpose, Purpose::Delete | Purpose::Patch);
    all.retain(|permission| !(settings.follow_up && removes(permission.purpose)));
    all.retain(|permission| permission.verb == "list" || !settings.dry_run);
    all
}
