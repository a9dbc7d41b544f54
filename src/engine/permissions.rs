//! Finds every missing permission, so that the admin can grant them all at once.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use futures::future::try_join_all;

use super::{Context, Halt, Saver};
use crate::{
    cluster::{Access, Cluster, Error},
    config::{
        permissions,
        permissions::{Permission, Purpose},
    },
    decide::Writes,
    model::{Key, Record, ResourceName},
    output::text,
};

/// Names by namespace. `None` is every namespace, or every name.
type Places<'a> = BTreeMap<Option<&'a str>, BTreeSet<Option<&'a str>>>;

#[derive(Default)]
struct Questions<'a>(BTreeMap<(&'static str, &'a ResourceName), (Places<'a>, BTreeSet<Purpose>)>);

/// What the drain is going to write to.
pub struct DrainWrites {
    /// The objects that the drain stops or evicts.
    pub objects: Vec<Rc<Record>>,
    pub lends_labels: bool,
}

/// Checks the plan's writes for the selected objects. The reads have worked already.
pub async fn check(
    context: Context<'_>,
    saver: &Saver<'_>,
    writes: &Writes,
    drain: &DrainWrites,
) -> Result<(), Halt> {
    let needed = needed_here(context);
    let to_remove = || writes.deletes.iter().map(Rc::as_ref);
    let to_patch = || writes.patches.iter().map(Rc::as_ref);
    let mut questions = Questions::default();
    let mut by_purpose = BTreeMap::<_, Vec<_>>::new();
    needed
        .iter()
        .for_each(|permission| by_purpose.entry(permission.purpose).or_default().push(permission));
    for (purpose, permissions) in by_purpose {
        let objects: Vec<&Record> = match purpose {
            Purpose::Delete => to_remove().filter(|record| !record.is_terminating).collect(),
            Purpose::Patch => to_patch().collect(),
            Purpose::StripFinalizers => {
                to_remove().filter(|record| context.finalizer_patch(record).is_some()).collect()
            }
            Purpose::Drain => drain.objects.iter().map(Rc::as_ref).collect(),
            Purpose::Backup
                if !to_remove().chain(to_patch()).any(|record| saver.needs_backup(record)) =>
            {
                continue;
            }
            Purpose::Forward if drain.objects.is_empty() => continue,
            Purpose::LendLabels if !drain.lends_labels => continue,
            Purpose::Backup | Purpose::Forward | Purpose::LendLabels => {
                permissions.into_iter().for_each(|permission| questions.add_whole(permission));
                continue;
            }
            Purpose::Read | Purpose::Guard(_) | Purpose::Optional => continue,
        };
        let objects = objects
            .into_iter()
            .map(|record| (&context.catalog.resource_of(record).name, &record.key));
        questions.add_for_objects(&permissions, objects);
    }

    match questions.denied(context.cluster).await {
        Ok(denied) if denied.is_empty() => Ok(()),
        Ok(denied) => Err(Halt::MissingPermissions(denied)),
        // The webhook may be the very thing that the run is here to remove.
        Err(error) if error.failed_webhook().is_some() => {
            tracing::warn!("the permissions are not checked ahead: {error}");
            Ok(())
        }
        Err(error) => Err(error.into()),
    }
}

/// After a denied request there may be no snapshot, so this checks all that the plan needs.
pub async fn explain_denial(context: Context<'_>, denial: Error) -> Halt {
    let (needed, mut questions) = (needed_here(context), Questions::default());
    for permission in needed.iter().filter(|permission| permission.purpose != Purpose::Optional) {
        questions.add_whole(permission);
    }
    match context.budget.optional(questions.denied(context.cluster)).await {
        Some(Ok(denied)) if !denied.is_empty() => {
            Halt::MissingPermissions(format!("{denied}. First seen as: {denial}"))
        }
        _ => denial.into(),
    }
}

fn needed_here(context: Context<'_>) -> BTreeSet<Permission> {
    let Context { settings, plan, cluster, catalog, .. } = context;
    let mut needed = permissions::needed(plan, settings, cluster.own_namespace());
    needed.retain(|permission| !catalog.unserved.contains(&permission.resource));
    needed
}

impl<'a> Questions<'a> {
    fn add(&mut self, what: &'a Permission, namespace: Option<&'a str>, name: Option<&'a str>) {
        let (places, purposes) = self.0.entry((what.verb, &what.resource)).or_default();
        purposes.insert(what.purpose);
        places.entry(namespace).or_default().insert(name);
    }

    fn add_whole(&mut self, what: &'a Permission) {
        self.add(what, what.namespace.as_deref(), what.name.as_deref());
    }

    /// Asks, for each object, about those of `permissions` that cover it.
    fn add_for_objects(
        &mut self,
        permissions: &[&'a Permission],
        objects: impl Iterator<Item = (&'a ResourceName, &'a Key)>,
    ) {
        let mut by_place = HashMap::<_, Vec<_>>::new();
        for &own in permissions {
            by_place
                .entry((&own.resource, own.namespace.as_deref(), own.name.as_deref()))
                .or_default()
                .push(own);
        }
        for (resource, key) in objects {
            let (namespace, name) = (key.namespace(), Some(&*key.name));
            let places = [(None, None), (None, name), (namespace, None), (namespace, name)];
            let covering = places
                .into_iter()
                .filter_map(|(namespace, name)| by_place.get(&(resource, namespace, name)));
            covering.flatten().for_each(|permission| self.add(permission, namespace, name));
        }
    }

    /// The denied permissions, in words. Empty if there is none.
    async fn denied(&self, cluster: &Cluster) -> Result<String, Error> {
        let checks = self.0.iter().map(async |(&(verb, resource), (places, purposes))| {
            let everywhere = Access { verb, resource, namespace: None, name: None };
            let denied = denied_namespaces(cluster, everywhere, places).await?;
            let place = match text::some_of(denied.iter().flatten(), 3) {
                none if none.is_empty() => none,
                namespaces => format!(" in {namespaces}"),
            };
            Ok((!denied.is_empty())
                .then(|| format!("{verb} {resource}{place}{}", words_that_lift(purposes))))
        });
        Ok(Vec::from_iter(try_join_all(checks).await?.into_iter().flatten()).join("; "))
    }
}

/// The words of `allow` that make a permission unnecessary. Empty unless only guards need it.
fn words_that_lift(purposes: &BTreeSet<Purpose>) -> String {
    let words = purposes.iter().map(|purpose| match purpose {
        Purpose::Guard(words) => Some(*words),
        _ => None,
    });
    let words = words.collect::<Option<Vec<_>>>();
    words.map(|words| format!(" (or `allow: [{}]`)", words.join(", "))).unwrap_or_default()
}

/// Asks for the widest grant first, which settles nearly every case in one request.
async fn denied_namespaces<'a>(
    cluster: &Cluster,
    everywhere: Access<'_>,
    places: &Places<'a>,
) -> Result<Vec<Option<&'a str>>, Error> {
    if places.len() > 1 && cluster.allows(everywhere).await? {
        return Ok(Vec::new());
    }
    let checks = places.iter().map(async |(&namespace, names)| {
        if names.len() > 1 && cluster.allows(Access { namespace, ..everywhere }).await? {
            return Ok(None);
        }
        for &name in names {
            if !cluster.allows(Access { namespace, name, ..everywhere }).await? {
                return Ok(Some(namespace));
            }
        }
        Ok(None)
    });
    Ok(try_join_all(checks).await?.into_iter().flatten().collect())
}
