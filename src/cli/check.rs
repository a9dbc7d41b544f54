//! `--check`: whether settings and plans are valid, with no cluster, and which permissions they need.

use std::collections::BTreeMap;

use super::hooks::Hook;
use crate::{
    config::{Plan, Settings, permissions, permissions::Purpose},
    output::text::printable,
};

/// What to print, or what is wrong.
pub type Verdict = Result<String, String>;

/// Checks this process's own settings.
pub fn environment(settings: &Settings, mistakes: Vec<String>) -> Vec<Verdict> {
    let plan = super::collect_mistakes(Plan::load(settings), mistakes);
    vec![plan.map(|plan| needs(&plan, settings, "<own namespace>"))]
}

/// Checks every hook in the output of `helm template`.
pub fn hooks(hooks: Vec<Hook>) -> Vec<Verdict> {
    let check = |Hook { title, namespace, settings, plan }| {
        let titled = |words| format!("{title}: {words}");
        let plan = plan.and_then(|plan| match &*namespace {
            "" => Ok(plan),
            known => plan.check_in(&settings, known).map(|()| plan),
        });
        plan.map(|plan| needs(&plan, &settings, &namespace)).map(titled).map_err(titled)
    };
    hooks.into_iter().map(check).collect()
}

fn needs(plan: &Plan, settings: &Settings, namespace: &str) -> String {
    let mut is_optional = BTreeMap::new();
    for permission in permissions::needed(plan, settings, namespace) {
        *is_optional.entry(permission.to_string()).or_insert(true) &=
            permission.purpose == Purpose::Optional;
    }
    let lines = is_optional.iter().map(|(words, &optional)| {
        format!("\n  {}{}", printable(words), if optional { " (optional)" } else { "" })
    });
    let unnamed = permissions::phases_with_unnamed_crds(plan).map(|index| {
        format!(
            "\n  list the objects of each CRD that phases[{index}] selects (the chart cannot grant \
             this: give the phase `names`, or lift the guards with `allow: [contents, data]`)"
        )
    });
    format!(
        "plan {} is valid, and needs:{}",
        printable(&plan.name),
        lines.chain(unnamed).collect::<String>()
    )
}
