//! Suggests what the plan meant, when the cluster does not serve one of its resources.

use super::Mismatch;
use crate::{
    cluster::Served,
    model::{Resource, ResourceName},
    output::text,
};

pub fn not_served(served: &Served, name: &ResourceName) -> Mismatch {
    let fix = match probably_meant(served, name) {
        Some(meant) => format!("did you mean {meant}?"),
        None => "check its plural and its group, as in deployments.apps.".to_owned(),
    };
    let message =
        format!("the cluster serves no {name}; {fix} If it may be missing, add `optional: true`");
    Mismatch::NotServed { resource: name.clone(), message }
}

/// Whether this unserved group may be misspelt, so that discovering all groups is worthwhile.
pub fn is_suspect(served: &Served, typed: &str) -> bool {
    served.groups.iter().any(|group| is_typo_for(typed, group))
}

/// Tells a misspelt group from one that is not installed. The plural alone cannot: many groups
/// have `queues` or `clusters`.
pub fn has_misspelt_group(served: &Served, name: &ResourceName) -> bool {
    !served.groups.contains(&name.group)
        && namesakes(served, name).any(|namesake| is_typo_for(&name.group, &namesake.group))
}

fn is_typo_for(typed: &str, group: &str) -> bool {
    // A CRD's group has a dot. Of Kubernetes' own groups without one, only this has been removed.
    let cannot_exist = !typed.contains('.') && typed != "extensions";
    let is_cut_short = group.strip_prefix(typed).is_some_and(|rest| rest.starts_with('.'));
    // Not the other way round: a group that has left x-k8s.io for k8s.io is another group.
    let lacks_the_x = typed == group.replace(".x-k8s.io", ".k8s.io");
    cannot_exist || is_cut_short || lacks_the_x || strsim::damerau_levenshtein(typed, group) == 1
}

/// The same resource in the likeliest other group, or else a similar one in the same group.
fn probably_meant(served: &Served, name: &ResourceName) -> Option<ResourceName> {
    let unlikeness = |namesake: &&ResourceName| {
        let group = &namesake.group;
        (!is_typo_for(&name.group, group), strsim::levenshtein(group, &name.group))
    };
    namesakes(served, name).min_by_key(unlikeness).cloned().or_else(|| {
        let siblings = served.resources.iter().filter(|resource| resource.name.group == name.group);
        let plural =
            text::closest(&name.plural, siblings.map(|sibling| sibling.name.plural.as_str()))?;
        Some(ResourceName::new(plural, &name.group))
    })
}

fn namesakes<'a>(
    served: &'a Served,
    name: &ResourceName,
) -> impl Iterator<Item = &'a ResourceName> {
    let is_namesake = move |resource: &&Resource| {
        resource.name.plural == name.plural || resource.kind.eq_ignore_ascii_case(&name.plural)
    };
    served.resources.iter().filter(is_namesake).map(|resource| &resource.name)
}
