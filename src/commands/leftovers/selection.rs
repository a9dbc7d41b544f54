//! How a phase selects a leftover, so that on any cluster it finds this release's and no other's.
//!
//! The release's name and namespace are what ties an object to it. A phase selects by the first of
//! these that keeps all of the object's ties, and that selects only leftovers on this cluster:
//!
//! 1. Labels that tie it to the release, with those that name its application.
//! 2. The prefix of a name that Kubernetes has generated.
//! 3. Its exact name.
//!
//! A phase looks in all namespaces only if its selector has both the name and the namespace.

use std::{collections::HashMap, rc::Rc};

use super::{
    Ignored, Release,
    findings::{KindFindings, NewObject, prefix_of},
    release::{Piece, Ties},
};
use crate::model::{Key, Resource};

pub const MAY_BE_SHARED: &str = "nothing ties it to the release, so another release may share it";
/// The labels that name an application, the most telling first.
pub const APPLICATION_LABELS: [&str; 4] =
    ["app.kubernetes.io/instance", "app.kubernetes.io/name", "app.kubernetes.io/part-of", "app"];

type Label = (Rc<str>, Rc<str>);

/// An object must match every part of a selector.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Selector<'a> {
    /// `None` is everywhere.
    pub namespace: Option<&'a str>,
    pub labels: Vec<&'a Label>,
    pub name: Name<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Name<'a> {
    Any,
    /// The prefix, and then what the server has generated.
    Generated(&'a str),
    Exact(&'a str),
}

/// Chooses the selectors for the leftovers of one kind.
pub struct Chooser<'a> {
    kind: &'a KindFindings,
    release: Option<&'a Release>,
    ignored: &'a Ignored,
    /// For each selector that has been tried, whether it selects only objects that are treated alike.
    is_exact: HashMap<Selector<'a>, bool>,
}

impl<'a> Chooser<'a> {
    pub fn new(kind: &'a KindFindings, release: Option<&'a Release>, ignored: &'a Ignored) -> Self {
        Self { kind, release, ignored, is_exact: HashMap::new() }
    }

    /// The most general selector that has all of the object's ties to the release, and selects
    /// nothing else on this cluster.
    pub fn choose(&mut self, object: &'a NewObject) -> Selector<'a> {
        let exact = Name::Exact(&object.key.name);
        let by_name =
            Selector { namespace: object.key.namespace(), labels: Vec::new(), name: exact };
        let resource = &self.kind.resource;
        let Some(release) = self.release.filter(|_| !is_named_by_its_api(resource)) else {
            return by_name;
        };
        let narrowest = narrowest(release, self.ignored, object);
        let is_plain = |(key, value): &&Label| {
            APPLICATION_LABELS.contains(&&**key) || release.is_named_by(value)
        };
        // Another label with the release's name may also hold a hash.
        let plain: Vec<_> = narrowest.labels.iter().copied().filter(is_plain).collect();
        let (all, generated) = (narrowest.labels.clone(), object.prefix().map(Name::Generated));
        let own_name = match generated {
            Some(generated) => (plain.clone(), generated),
            None => (Vec::new(), exact),
        };
        let candidates = [
            (plain, Name::Any),
            own_name,
            (all.clone(), Name::Any),
            (all, generated.unwrap_or(exact)),
            (Vec::new(), exact),
        ];
        for (labels, name) in candidates {
            let here = Selector { labels, name, ..by_name };
            let anywhere = Selector { namespace: None, ..here.clone() };
            // A label that only names the application also matches other releases, and an admin's
            // objects.
            let is_too_wide = name == Name::Any
                && !here.labels.iter().any(|label| tells_releases_apart(release, label, &by_name));
            if is_too_wide || here.ties(release, resource) != narrowest.ties(release, resource) {
                continue;
            }
            // Another cluster has other namespaces.
            let fits_anywhere = by_name.namespace != Some(&release.namespace)
                && anywhere.ties(release, resource) == Ties::BOTH;
            let mut selectors = fits_anywhere.then_some(anywhere).into_iter().chain([here]);
            if let Some(selector) =
                selectors.find(|selector| self.selects_only_same_treatment(selector, object))
            {
                return selector;
            }
        }
        narrowest
    }

    fn selects_only_same_treatment(&mut self, selector: &Selector<'a>, object: &NewObject) -> bool {
        let KindFindings { resource, new, others, .. } = self.kind;
        if matches!(selector.name, Name::Exact(_))
            && selector.namespace.is_some() == resource.namespaced
        {
            return true;
        }
        *self.is_exact.entry(selector.clone()).or_insert_with(|| {
            let unlike = new.iter().filter(|other| {
                other.is_replica
                    || (&other.treatment, other.has_lost_controller)
                        != (&object.treatment, object.has_lost_controller)
            });
            let unlike = unlike.map(|other| (&other.key, &other.labels));
            !others
                .iter()
                .map(|(key, labels)| (key, labels))
                .chain(unlike)
                .any(|(key, labels)| selector.selects(key, labels))
        })
    }
}

impl Selector<'_> {
    fn selects(&self, key: &Key, labels: &[Label]) -> bool {
        let has_name = match self.name {
            Name::Any => true,
            Name::Generated(prefix) => prefix_of(&key.name) == Some(prefix),
            Name::Exact(name) => *key.name == *name,
        };
        has_name
            && self.namespace.is_none_or(|own| key.namespace() == Some(own))
            && self.labels.iter().all(|label| labels.contains(label))
    }

    fn ties(&self, release: &Release, resource: &Resource) -> Ties {
        let mut pieces =
            self.namespace.map(|name| release.split_namespace(name)).unwrap_or_default();
        if let Name::Generated(name) | Name::Exact(name) = self.name {
            pieces.extend(split_name(Some(release), resource, name));
        }
        self.labels.iter().fold(Ties::of(&pieces), |ties, label| ties | label_ties(release, label))
    }
}

/// Whether its namespace, its name or a label has the release's name or namespace.
pub fn is_tied(
    release: &Release,
    ignored: &Ignored,
    resource: &Resource,
    object: &NewObject,
) -> bool {
    !is_named_by_its_api(resource)
        && narrowest(release, ignored, object).ties(release, resource) != Ties::NONE
}

pub fn split_name<'a>(
    release: Option<&Release>,
    resource: &Resource,
    name: &'a str,
) -> Vec<Piece<'a>> {
    match release.filter(|_| !is_named_by_its_api(resource)) {
        Some(release) if resource.name.is("namespaces", "") => release.split_namespace(name),
        Some(release) => release.split(name),
        None => vec![Piece::Text(name)],
    }
}

/// Such an object has the same name for every release, so all of them share it.
fn is_named_by_its_api(resource: &Resource) -> bool {
    resource.name.is_crds() || resource.name.is("apiservices", "apiregistration.k8s.io")
}

/// The object's own namespace and name, with each label that is specific to the chart.
fn narrowest<'a>(release: &Release, ignored: &Ignored, object: &'a NewObject) -> Selector<'a> {
    let is_telling = |label @ (key, _): &&Label| {
        APPLICATION_LABELS.contains(&&**key)
            || (label_ties(release, label) != Ties::NONE && !ignored.has_key(key))
    };
    let labels = object.labels.iter().filter(is_telling).collect();
    Selector { namespace: object.key.namespace(), labels, name: Name::Exact(&object.key.name) }
}

fn label_ties(release: &Release, (key, value): &Label) -> Ties {
    Ties::of(&release.split_key(key)) | Ties::of(&release.split(value))
}

/// Whether the label ties the object to the release more closely than its namespace does.
fn tells_releases_apart(release: &Release, label: &Label, place: &Selector<'_>) -> bool {
    let of_place =
        Ties::of(&place.namespace.map(|name| release.split_namespace(name)).unwrap_or_default());
    of_place | label_ties(release, label) != of_place
}
