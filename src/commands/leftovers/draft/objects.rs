//! The phases that delete the leftovers of one kind.

use std::collections::{BTreeMap, BTreeSet};

use super::{Phase, opening};
use crate::{
    commands::leftovers::{
        Ignored, Release,
        findings::{Findings, KindFindings, NewObject, Treatment},
        release::Piece,
        selection::{APPLICATION_LABELS, Chooser, Name, Selector, split_name},
        yaml::{any_of, generated, quoted, template},
    },
    config::plan::defined_by,
    kueue,
    model::Resource,
    output::text,
};

/// A phase reads the Secrets in its `names` one by one.
const MOST_SECRETS_BY_NAME: usize = 8;

/// What the objects of one phase have in common. Its selector's exact name is empty.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Common<'a> {
    treatment: &'a Treatment,
    selector: Selector<'a>,
    has_lost_controller: bool,
    /// A role can have a name that `names` refuses as a likely mistake.
    has_odd_name: bool,
}

pub fn phases(
    findings: &Findings,
    kind: &KindFindings,
    release: Option<&Release>,
    ignored: &Ignored,
) -> Vec<Phase> {
    let (mut chooser, mut groups) =
        (Chooser::new(kind, release, ignored), BTreeMap::<_, Vec<_>>::new());
    for object in kind.leftovers() {
        let (mut selector, mut has_odd_name) = (chooser.choose(object), false);
        if let Name::Exact(name) = &mut selector.name {
            has_odd_name =
                name.trim() != *name || name.contains(['*', char::REPLACEMENT_CHARACTER]);
            *name = "";
        }
        let NewObject { treatment, has_lost_controller, .. } = object;
        let common =
            Common { treatment, selector, has_lost_controller: *has_lost_controller, has_odd_name };
        groups.entry(common).or_default().push(object);
    }
    let phase = |(common, objects): (Common, Vec<_>)| {
        let mut phase = phase(&kind.resource, &common, &objects, release);
        phase.notes.extend(shared_label(&objects).filter(|_| release.is_none()));
        phase.notes.extend(finalizers(&objects, ignored));
        phase.notes.extend(crds_that_wait(findings, &kind.resource, &objects));
        phase
    };
    groups.into_iter().map(phase).collect()
}

fn phase(
    resource: &Resource,
    common: &Common<'_>,
    objects: &[&NewObject],
    release: Option<&Release>,
) -> Phase {
    let Common { treatment, selector, .. } = common;
    let (mut keys, mut notes, mut names) = (opening(resource), Vec::new(), Vec::new());
    if let Some(name) = selector.namespace {
        let pieces =
            release.map_or(vec![Piece::Text(name)], |release| release.split_namespace(name));
        keys += &format!("    namespaces: [{}]\n", template(&pieces));
    }
    keys += &keys_of_the_kind(resource, common.has_lost_controller);
    if let Some(release) = release.filter(|_| !selector.labels.is_empty()) {
        let terms = selector.labels.iter().map(|(key, value)| {
            [release.split_key(key), release.split(value)].join(&Piece::Text("="))
        });
        keys +=
            &format!("    labels: {}\n", template(&Vec::from_iter(terms).join(&Piece::Text(","))));
    }
    let exact: BTreeSet<_> = objects.iter().map(|object| &*object.key.name).collect();
    let exact = exact.into_iter().map(|name| split_name(release, resource, name));
    match selector.name {
        Name::Any => {}
        Name::Generated(prefix) => {
            keys += &format!("    match: {}\n", generated(&split_name(release, resource, prefix)))
        }
        Name::Exact(_) if common.has_odd_name => keys += &format!("    match: {}\n", any_of(exact)),
        Name::Exact(_) => names.extend(exact.map(|name| template(&name))),
    }
    if resource.name.is_crds() && release.is_some() {
        notes.push(
            "A CRD is deleted once it has no objects. Take out any that another chart needs too."
                .into(),
        );
    }
    if resource.name.is("secrets", "") && names.len() > MOST_SECRETS_BY_NAME {
        notes.push(
            "With `nameFrom`, one list reads these Secrets. Without it, each takes a request."
                .into(),
        );
        keys += "    nameFrom: metadata.name\n";
    }
    let objection = match treatment {
        Treatment::CommentOut(why) => Some(why.to_string()),
        _ => None,
    };
    Phase { notes, objection, keys, names }
}

fn keys_of_the_kind(resource: &Resource, has_lost_controller: bool) -> String {
    let required = resource
        .name
        .is("secrets", "")
        .then_some("backup: true")
        .or(kueue::drafts::key_for(&resource.name));
    let mut keys = required.map(|key| format!("    {key}\n")).unwrap_or_default();

    // The kind's CRD may be gone while other CRDs of its group remain.
    if defined_by(&resource.name.to_string()).is_some() {
        keys += "    optional: true\n";
    }
    let holds_others = resource.name.is("namespaces", "") || resource.name.is_crds();
    let allowed = [
        holds_others.then_some(&*resource.name.plural),
        has_lost_controller.then_some("controlled"),
    ];
    match Vec::from_iter(allowed.into_iter().flatten()).join(", ") {
        words if words.is_empty() => keys,
        words => format!("{keys}    allow: [{words}]\n"),
    }
}

fn shared_label(objects: &[&NewObject]) -> Option<String> {
    let labels = objects[0].labels.iter();
    let labels = labels.filter(|label| objects.iter().all(|object| object.labels.contains(label)));
    let rank = |key: &str| APPLICATION_LABELS.iter().position(|telling| *telling == key);
    let (key, value) = labels.min_by_key(|(key, _)| rank(key).unwrap_or(usize::MAX))?;
    Some(format!("Shared label: {}", quoted(&format!("{key}={value}"))))
}

fn finalizers(objects: &[&NewObject], ignored: &Ignored) -> Option<String> {
    let names = objects.iter().flat_map(|object| &object.finalizers);
    let names: BTreeSet<_> = names.filter(|name| !ignored.has_key(name)).collect();
    let names = text::some_of(names.into_iter().map(|name| quoted(name)), 3);
    (!names.is_empty()).then(|| format!("If its controller is gone, add to `finalizers`: {names}"))
}

fn crds_that_wait(findings: &Findings, resource: &Resource, crds: &[&NewObject]) -> Option<String> {
    let names = crds.iter().map(|crd| &*crd.key.name);
    let waiting =
        names.filter(|name| resource.name.is_crds() && findings.comments_out_objects_of(name));
    let waiting = Vec::from_iter(waiting.map(quoted)).join(", ");
    (!waiting.is_empty())
        .then(|| format!("These stay while their objects are commented out: {waiting}"))
}
