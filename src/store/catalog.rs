//! The plan's resources, as this cluster serves them.

use std::{collections::BTreeSet, rc::Rc};

use crate::{
    cluster::Served,
    config::{Plan, plan::FieldPath},
    model::{KindId, ObjectName, Record, Resource, ResourceName},
    text,
};

/// What one list reads. No namespace means all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub kind: KindId,
    pub namespace: Option<Rc<str>>,
}

pub struct Kind {
    pub resource: Resource,
    /// Where it is read; `None` is everywhere.
    namespaces: Option<BTreeSet<String>>,
    /// The phases that remove it.
    pub phases: Vec<usize>,
    /// Its fields that name objects of another kind.
    pub references: Vec<(FieldPath, KindId)>,
    /// The plan's drain reads it.
    pub is_for_drain: bool,
    /// The resource and the kind as text, which all the names in a report share.
    names: (Rc<str>, Rc<str>),
}

#[derive(Default)]
pub struct Catalog {
    pub kinds: Vec<Kind>,
    /// The plan's groups that the cluster does not have.
    pub absent_groups: BTreeSet<String>,
    pub unserved: BTreeSet<ResourceName>,
}

impl Catalog {
    /// The resources that `new` must be told about.
    pub fn wanted(plan: &Plan) -> Vec<ResourceName> {
        let phases = plan.phases.iter().map(|phase| phase.resource.clone());
        let users = plan.references.iter().map(|reference| reference.from.clone());
        let drained = plan.drain().into_iter().flat_map(|drain| drain.reads());
        phases.chain(users).chain(drained.map(|(resource, _)| resource)).collect()
    }

    pub fn new(plan: &Plan, served: &Served) -> Result<Self, String> {
        let unserved = Self::wanted(plan).into_iter().filter(|name| served.find(name).is_none());
        let mut catalog = Self { unserved: unserved.collect(), ..Self::default() };
        for (index, phase) in plan.phases.iter().enumerate() {
            let added =
                catalog.add(served, &phase.resource, phase.namespaces.as_deref(), phase.optional);
            if let Some(kind) = added.map_err(|mistake| format!("phases[{index}]: {mistake}"))? {
                catalog.kinds[kind].phases.push(index);
            }
        }
        for (index, reference) in plan.references.iter().enumerate() {
            let Some(to) = catalog.find(&reference.to) else { continue };
            let optional = reference.optional
                || plan.phases.iter().any(|phase| phase.resource == reference.from);
            let added =
                catalog.add(served, &reference.from, reference.namespaces.as_deref(), optional);
            if let Some(from) = added.map_err(|why| format!("references[{index}]: {why}"))? {
                let paths = reference.paths.iter().map(|path| (path.clone(), to));
                catalog.kinds[from].references.extend(paths);
            }
        }
        let drain = plan.drain().filter(|drain| catalog.find(&drain.queues()).is_some());
        for (resource, optional) in drain.into_iter().flat_map(|drain| drain.reads()) {
            let added = catalog.add(served, &resource, None, optional);
            if let Some(kind) = added.map_err(|mistake| format!("drain: {mistake}"))? {
                catalog.kinds[kind].is_for_drain = true;
            }
        }
        Ok(catalog)
    }

    fn add(
        &mut self,
        served: &Served,
        name: &ResourceName,
        namespaces: Option<&[String]>,
        optional: bool,
    ) -> Result<Option<KindId>, String> {
        if !served.groups.contains(&name.group) {
            self.absent_groups.insert(name.group.clone());
            return Ok(None);
        }
        let Some(resource) = served.find(name) else {
            return if optional { Ok(None) } else { Err(not_served(served, name)) };
        };
        if namespaces.is_some() && !resource.namespaced {
            return Err(format!("{name} are not in namespaces; remove `namespaces`"));
        }
        let id = self.find(name).unwrap_or_else(|| {
            self.kinds.push(Kind {
                resource: resource.clone(),
                namespaces: Some(BTreeSet::new()),
                phases: Vec::new(),
                references: Vec::new(),
                is_for_drain: false,
                names: (name.to_string().into(), resource.kind.as_str().into()),
            });
            self.kinds.len() - 1
        });
        match (&mut self.kinds[id].namespaces, namespaces) {
            (Some(so_far), Some(more)) => so_far.extend(more.iter().cloned()),
            (so_far, _) => *so_far = None,
        }
        Ok(Some(id))
    }

    pub fn find(&self, name: &ResourceName) -> Option<KindId> {
        self.kinds.iter().position(|kind| kind.resource.name == *name)
    }

    pub fn everything(&self) -> Vec<Scope> {
        self.scopes(|_| true)
    }

    /// The lists that read all of the wanted kinds.
    pub fn scopes(&self, is_wanted: impl Fn(KindId) -> bool) -> Vec<Scope> {
        let mut scopes = Vec::new();
        for kind in (0..self.kinds.len()).filter(|&kind| is_wanted(kind)) {
            let scope = |name: &String| Scope { kind, namespace: Some(name.as_str().into()) };
            match &self.kinds[kind].namespaces {
                Some(namespaces) => scopes.extend(namespaces.iter().map(scope)),
                None => scopes.push(Scope { kind, namespace: None }),
            }
        }
        scopes
    }

    pub fn resource_of(&self, record: &Record) -> &Resource {
        &self.kinds[record.kind].resource
    }

    pub fn name_of(&self, record: &Record) -> ObjectName {
        let (resource, kind) = self.kinds[record.kind].names.clone();
        ObjectName { resource, kind, key: record.key.clone() }
    }
}

impl Kind {
    /// False for a kind that only the drain reads.
    pub fn is_in_plan(&self) -> bool {
        !self.phases.is_empty() || !self.references.is_empty()
    }
}

fn not_served(served: &Served, name: &ResourceName) -> String {
    let fix = match probably_meant(served, name) {
        Some(meant) => format!("did you mean {meant}?"),
        None => "check its plural and its group, as in deployments.apps.".to_owned(),
    };
    format!("the cluster serves no {name}; {fix} If it may be missing, add `optional: true`")
}

/// The same resource in the likeliest other group, or else a similar one in the same group.
fn probably_meant(served: &Served, name: &ResourceName) -> Option<ResourceName> {
    let is_namesake = |one: &&Resource| {
        one.name.plural == name.plural || one.kind.eq_ignore_ascii_case(&name.plural)
    };
    let namesakes = served.resources.iter().filter(is_namesake).map(|one| &one.name);
    let namesake = namesakes.min_by_key(|one| strsim::levenshtein(&one.group, &name.group));
    namesake.cloned().or_else(|| {
        let siblings = served.resources.iter().filter(|one| one.name.group == name.group);
        let plural = text::closest(&name.plural, siblings.map(|one| one.name.plural.as_str()))?;
        Some(ResourceName::new(plural, &name.group))
    })
}
