//! The guard `helm-managed`: what Helm, Argo CD or Flux has applied is theirs to remove.
//!
//! It recognises the annotation `meta.helm.sh/release-name`, an `argocd.argoproj.io/tracking-id`
//! that names the object itself, and the label `kustomize.toolkit.fluxcd.io/name` on what
//! `kustomize-controller` has written. Helm's release records stay too, unless the phase asks for
//! their names or for `owner=helm`.

use crate::{
    config::{
        Plan,
        plan::{Allowance, Phase},
    },
    decide::keep_markers::HELM_RELEASE,
    model::{Metadata, Resource, StayReason},
};

const RELEASE_RECORD: &str = "sh.helm.release.v1.";
const ARGO_TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const FLUX_LABEL: &str = "kustomize.toolkit.fluxcd.io/name";
pub const FLUX_MANAGER: &str = "kustomize-controller";

pub fn reason(
    plan: &Plan,
    phase: &Phase,
    resource: &Resource,
    own: &Metadata,
) -> Option<StayReason> {
    let manager = if plan.allows(phase, Allowance::HelmManaged) {
        return None;
    } else if own.annotations.contains_key(HELM_RELEASE) || is_release_record(plan, phase, own) {
        "a Helm release"
    } else if is_tracked_by_argo(resource, own) {
        "an Argo CD application"
    } else if is_applied_by_flux(own) {
        "a Flux Kustomization"
    } else {
        return None;
    };
    Some(StayReason::HelmManaged(manager))
}

/// False if the phase asks for Helm's records.
fn is_release_record(plan: &Plan, phase: &Phase, own: &Metadata) -> bool {
    let is_record = own.name.starts_with(RELEASE_RECORD)
        && own.labels.get("owner").is_some_and(|owner| owner == "helm");
    let is_asked_for = || {
        let selectors = plan.selectors(phase);
        let (name, mut labels) = (own.name.replacen("helm", "x", 1), own.labels.clone());
        labels.remove("owner");
        // The phase selects the object only because of its Helm labels.
        phase.own_names().is_some()
            || selectors
                .pattern
                .is_some_and(|pattern| phase.name_from.is_none() && !pattern.is_match(&name))
            || selectors.labels.is_some_and(|selector| !selector.matches(&labels))
    };
    is_record && !is_asked_for()
}

/// The id is `app:group/Kind:namespace/name`. An operator's copy names another object.
fn is_tracked_by_argo(resource: &Resource, own: &Metadata) -> bool {
    let names_itself = |id: &String| {
        let (_, object) = id.split_once(':')?;
        let key = object.strip_prefix(&format!("{}/{}:", resource.name.group, resource.kind))?;
        let (namespace, name) = key.split_once('/')?;
        // The id of a cluster-wide object has the application's namespace.
        Some(name == &*own.name && own.namespace.as_deref().is_none_or(|own| own == namespace))
    };
    own.annotations.get(ARGO_TRACKING_ID).and_then(names_itself) == Some(true)
}

/// An operator copies the label, but writes under its own name.
fn is_applied_by_flux(own: &Metadata) -> bool {
    own.labels.contains_key(FLUX_LABEL)
        && own.managed_fields.iter().any(|entry| entry.manager == FLUX_MANAGER)
}
