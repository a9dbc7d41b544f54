//! The annotations and labels by which other tools mark an object that must not be deleted.

use std::collections::BTreeMap;

use crate::model::{KeepMarker, Metadata, Resource};

type Markers = &'static [(&'static str, &'static str)];

/// Helm puts this annotation on each object that it applies.
pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub const HELM_KEEP: (&str, &str) = ("helm.sh/resource-policy", "keep");

const ANNOTATIONS: Markers = &[
    HELM_KEEP,
    ("cli-utils.sigs.k8s.io/on-remove", "keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ("kapp.k14s.io/delete-strategy", "orphan"),
];
/// Flux prunes no object that has one of these, as an annotation or as a label.
const FLUX: Markers = &[
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ignore"),
];
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// `confirm` asks for a person, and a hook has none.
const ARGO_KEEPS: [&str; 4] = ["Prune=false", "Delete=false", "Prune=confirm", "Delete=confirm"];

pub fn find(metadata: &Metadata) -> Option<KeepMarker> {
    // Helm, too, ignores case and spaces.
    let is = |value: &str, keep: &str| value.trim().eq_ignore_ascii_case(keep);
    let first = |markers: Markers, map: &BTreeMap<String, String>| {
        let mut set = markers.iter();
        Some(set.find(|(key, keep)| map.get(*key).is_some_and(|value| is(value, keep)))?.0)
    };
    let Metadata { annotations, labels, .. } = metadata;
    let mut options = annotations.get(ARGO_OPTIONS).into_iter().flat_map(|list| list.split(','));
    let argo_keeps = options.any(|option| ARGO_KEEPS.iter().any(|keep| is(option, keep)));
    let annotation = first(ANNOTATIONS, annotations).or_else(|| first(FLUX, annotations));
    annotation
        .map(KeepMarker::Annotation)
        .or_else(|| first(FLUX, labels).map(KeepMarker::Label))
        .or(argo_keeps.then_some(KeepMarker::InList(ARGO_OPTIONS)))
}

/// A Deployment copies its annotations to its ReplicaSets, and never removes them there.
pub fn are_copied(resource: &Resource, metadata: &Metadata) -> bool {
    resource.name.is("replicasets", "apps") && metadata.controller().is_some()
}
