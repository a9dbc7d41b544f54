//! The plan's resources, as this cluster serves them.

mod counting;
mod kind;

mod path_check;
mod spelling;

use std::{collections::BTreeSet, time::Duration};

pub use self::kind::{DrainedKind, Scope};
use self::{kind::Kind, spelling::not_served};
use super::{Cluster, Served};
use crate::{
    config::{
        Plan,
        plan::{Reference, defined_by},
    },
    model::{KindId, ObjectName, Record, Resource, ResourceName},
};

/// A CRD that Helm has just created can take five seconds to be served.
const NEW_CRD_POLLS: usize = 6;
const NEW_CRD_POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(transparent)]
    Request(#[from] super::Error),
    /// The plan names a resource or a field that this cluster lacks.
    #[error("plan {plan}: {place}: {why}")]
    Unknown { plan: String, place: String, why: Mismatch },
}

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("{message}")]
    NotServed { resource: ResourceName, message: String },
    #[error("{0}")]
    Misspelt(String),
}

fn unknown(plan: &Plan, place: impl Into<String>) -> impl FnOnce(Mismatch) -> CatalogError {
    move |why| CatalogError::Unknown { plan: plan.name.clone(), place: place.into(), why }
}

#[derive(Default)]
pub struct Catalog {
    pub kinds: Vec<Kind>,
    /// The plan's groups that the cluster does not have.
    pub absent_groups: BTreeSet<String>,
    pub unserved: BTreeSet<ResourceName>,
    /// A warning for each kind whose paths could not be checked.
    pub warnings: Vec<String>,
}

impl Catalog {
    pub async fn discover(
        plan: &Plan,
        cluster: &Cluster,
        drained: &'static [DrainedKind],
    ) -> Result<Self, CatalogError> {
        let mut polls = 0;
        let (mut served, mut catalog) = loop {
            let served = cluster.discover(&Self::wanted(plan)).await?;
            match Self::new(plan, &served, drained) {
                Err(CatalogError::Unknown {
                    why: Mismatch::NotServed { resource, .. }, ..
                }) if polls < NEW_CRD_POLLS
                    && defined_by(&resource.to_string()).is_some()
                    && cluster.budget.left() > NEW_CRD_POLL_INTERVAL * 2 =>
                {
                    polls += 1
                }
                catalog => break (served, catalog),
            }
            tokio::time::sleep(NEW_CRD_POLL_INTERVAL).await;
        };
        let is_sound = |catalog: &Self| {
            !catalog.absent_groups.iter().any(|group| spelling::is_suspect(&served, group))
        };

        if !catalog.as_ref().is_ok_and(is_sound) {
            // With all groups known, the error can say what was probably meant.
            served.resources.extend(cluster.discover_all().await);
            catalog = Self::new(plan, &served, drained);
        }
        let mut catalog = catalog?;
        catalog.check_paths(plan, cluster).await?;

        Ok(catalog)
    }

    fn wanted(plan: &Plan) -> Vec<ResourceName> {
        let phases = plan.phases.iter().map(|phase| phase.resource.clone());
        let users = plan.references.iter().map(|reference| reference.from.clone());
        let drained = plan.drain().into_iter().flat_map(|drain| drain.reads());
        let owners = plan.owners_of_pods().into_iter().map(|(resource, _)| resource);
        let all = phases.chain(users).chain(drained.map(|(resource, _)| resource)).chain(owners);
        BTreeSet::from_iter(all).into_iter().collect()
    }

    pub fn new(
        plan: &Plan,
        served: &Served,
        drained: &'static [DrainedKind],
    ) -> Result<Self, CatalogError> {
        let unserved = Self::wanted(plan).into_iter().filter(|name| served.find(name).is_none());
        let mut catalog = Self { unserved: unserved.collect(), ..Self::default() };
        for (index, phase) in plan.phases.iter().enumerate() {
            if !phase.optional && spelling::has_misspelt_group(served, &phase.resource) {
                return Err(unknown(plan, format!("phases[{index}]"))(not_served(
                    served,
                    &phase.resource,
                )));
            }
            let namespaces = phase.namespaces.as_deref();
            let added = catalog.add(served, &phase.resource, namespaces, phase.optional);
            if let Some(kind) = added.map_err(unknown(plan, format!("phases[{index}]")))? {
                kind.read_in(namespaces, phase.names_to_read());
                kind.all_phases.push(index);
                kind.phases.extend(phase.deletes().then_some(index));
            }
        }
        for (index, reference) in plan.references.iter().enumerate() {
            let added = catalog.add_reference(plan, served, index, reference);
            added.map_err(unknown(plan, format!("references[{index}]")))?;
        }
        for (resource, namespaces) in plan.owners_of_pods() {
            if let Some(kind) = catalog
                .add(served, &resource, namespaces.as_deref(), true)
                .map_err(unknown(plan, "phases"))?
            {
                kind.read_in(namespaces.as_deref(), None);
            }
        }
        let Some(drain) = plan.drain().filter(|drain| catalog.find(&drain.queues()).is_some())
        else {
            return Ok(catalog);
        };
        // An uninstall may have left only the CRDs whose objects have a finalizer.
        let may_lack_any = plan.drain_phases().all(|phase| phase.optional);
        for (resource, optional) in drain.reads() {
            let added = catalog.add(served, &resource, None, optional || may_lack_any);
            if let Some(kind) = added.map_err(unknown(plan, "drain"))? {
                kind.read_in(None, None);
            }
        }
        for known in drained {
            catalog
                .find(&drain.resource(known.plural))
                .inspect(|&id| catalog.kinds[id].drained = Some(known));
        }

        Ok(catalog)
    }

    fn add_reference(
        &mut self,
        plan: &Plan,
        served: &Served,
        index: usize,
        reference: &Reference,
    ) -> Result<(), Mismatch> {
        let Some(to) = self.find(&reference.to) else { return Ok(()) };
        let (from, namespaces) = (&reference.from, reference.namespaces.as_deref());
        let mut its_phases = plan.phases.iter().filter(|phase| phase.resource == *from);
        let optional = reference.optional || its_phases.any(|phase| phase.optional);
        if !served.groups.contains(&from.group) {
            // A cluster often lacks a kind that a guard reads, so that is not worth a warning.
            match (reference.is_guard, optional) {
                (true, _) => return Ok(()),
                (false, false) => return Err(not_served(served, from)),
                (false, true) => {}
            }
        }

        if let Some(kind) = self.add(served, from, namespaces, optional)? {
            kind.read_in(namespaces, None);
            kind.references.push((index, to));
        }
        Ok(())
    }

    fn add(
        &mut self,
        served: &Served,
        name: &ResourceName,
        namespaces: Option<&[String]>,
        optional: bool,
    ) -> Result<Option<&mut Kind>, Mismatch> {
        if !served.groups.contains(&name.group) {
            if let Some(meant) =
                name.without_version().filter(|meant| served.groups.contains(&meant.group))
            {
                return Err(Mismatch::Misspelt(format!(
                    "{name} has a version in it; did you mean {meant}?"
                )));
            }
            self.absent_groups.insert(name.group.clone());
            return Ok(None);
        }
        let Some(resource) = served.find(name) else {
            return if optional { Ok(None) } else { Err(not_served(served, name)) };
        };
        if namespaces.is_some() && !resource.namespaced {
            return Err(Mismatch::Misspelt(format!(
                "{name} are not in namespaces; remove `namespaces`"
            )));
        }
        let id = self.find(name).unwrap_or_else(|| {
            self.kinds.push(Kind::new(resource));
            self.kinds.len() - 1
        });
        Ok(Some(&mut self.kinds[id]))
    }

    pub fn find(&self, name: &ResourceName) -> Option<KindId> {
        self.kinds.iter().position(|kind| kind.resource.name == *name)
    }

    /// By the kind as a manifest has it, such as `Deployment`.
    pub fn find_kind(&self, group: &str, kind: &str) -> Option<KindId> {
        self.kinds
            .iter()
            .position(|known| known.resource.kind == kind && known.resource.name.group == group)
    }

    pub fn everything(&self) -> Vec<Scope> {
        self.scopes(|_| true)
    }

    /// The reads that cover all of the wanted kinds.
    pub fn scopes(&self, is_wanted: impl Fn(KindId) -> bool) -> Vec<Scope> {
        let kinds = (0..self.kinds.len()).filter(|&kind| is_wanted(kind));
        let scopes = kinds.flat_map(|kind| {
            self.kinds[kind]
                .namespaces()
                .into_iter()
                .map(move |namespace| Scope { kind, namespace })
        });
        scopes.collect()
    }

    pub fn resource_of(&self, record: &Record) -> &Resource {
        &self.kinds[record.kind].resource
    }

    pub fn name_of(&self, record: &Record) -> ObjectName {
        self.kinds[record.kind].name_of(&record.key)
    }
}
