//! Reads an object's [`Detail`], if the plan has a use for it.

use serde_json::Value;

use super::selectors;
use crate::{
    config::plan::Allowance,
    decide::{Reducer, patches::merge_patch::field},
    model::{Detail, KindId, LabelPairs, Metadata, ResourceName, shared},
};

fn path_of_pod_labels(resource: &ResourceName) -> Option<&'static [&'static str]> {
    match (&*resource.plural, &*resource.group) {
        ("pods", "") => Some(&["metadata", "labels"]),
        ("deployments" | "statefulsets" | "daemonsets" | "replicasets", "apps")
        | ("jobs", "batch") => Some(&["spec", "template", "metadata", "labels"]),
        ("cronjobs", "batch") => {
            Some(&["spec", "jobTemplate", "spec", "template", "metadata", "labels"])
        }
        _ => None,
    }
}

impl Reducer<'_> {
    /// The field that the detail comes from. `None` if the objects of this kind need none.
    pub(in crate::decide) fn path_of_detail(&self, id: KindId) -> Option<&'static [&'static str]> {
        let (plan, resource) = (self.plan, &self.catalog.kinds[id].resource.name);
        let guards = |is_wanted: fn(&ResourceName) -> bool| {
            let mut phases = plan.phases.iter().filter(|phase| is_wanted(&phase.resource));
            phases.any(|phase| phase.deletes() && !plan.allows(phase, Allowance::InUse))
        };
        let has_backends = || {
            guards(|resource| resource.is("services", ""))
                && guards(|resource| path_of_pod_labels(resource).is_some())
        };
        if let Some(path) = Detail::path_of_data(resource) {
            return Some(path);
        }
        match (&*resource.plural, &*resource.group) {
            ("services", "") if !self.catalog.kinds[id].phases.is_empty() => {
                Some(&["spec", "selector"])
            }
            (_, "admissionregistration.k8s.io") => {
                let is_deleted = !self.catalog.kinds[id].phases.is_empty();
                (is_deleted && resource.plural.ends_with("webhookconfigurations"))
                    .then_some(&["webhooks"])
            }
            _ => path_of_pod_labels(resource).filter(|_| has_backends()),
        }
    }

    pub(in crate::decide) fn detail(
        &self,
        id: KindId,
        own: &Metadata,
        object: &Value,
    ) -> Option<Detail> {
        let (kind, path) = (&self.catalog.kinds[id], self.path_of_detail(id)?);
        match (&*kind.resource.kind, field(object, path)) {
            _ if Detail::path_of_data(&kind.resource.name).is_some() => {
                Detail::of_data(&kind.resource.name, own, object)
            }
            ("Service", labels) if kind.resource.name.group.is_empty() => {
                Some(labels.and_then(pairs).map_or(Detail::NoSelector, Detail::Selector))
            }
            (_, Some(Value::Array(webhooks))) => {
                let names = webhooks.iter().filter_map(|webhook| webhook["name"].as_str());
                Some(Detail::Webhooks(names.map(str::to_owned).collect()))
            }
            (_, labels) => {
                // An object that uses nothing, such as a finished Pod, serves no Service either.
                let guards = kind.references.iter().map(|&(index, _)| &self.plan.references[index]);
                let mut unless = guards.filter(|own| own.is_guard).flat_map(|own| &own.unless);
                let is_idle = unless.any(|all| selectors::fields_match(all, object));
                pairs(labels?).filter(|_| !is_idle).map(Detail::PodLabels)
            }
        }
    }
}

fn pairs(labels: &Value) -> Option<LabelPairs> {
    let labels = labels.as_object().filter(|labels| !labels.is_empty())?;
    Some(labels.iter().map(|(key, value)| shared(&format!("{key}={value}"))).collect())
}
