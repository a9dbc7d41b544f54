//! Refuses plans that are well-formed but cannot mean what they say, or would do too much.

use super::{Allowance, Gate, Phase, Plan, drain, mistake::Mistake};
use crate::{config::Settings, model::is_dns_name, text};

pub fn plan(plan: &Plan, settings: &Settings) -> Result<(), Mistake> {
    plan.gate.iter().try_for_each(gate)?;
    if let Some(inventory) = &plan.inventory {
        dns_names("inventory.namespace", [&inventory.namespace])?;
        dns_names("inventory.name", [&inventory.name])?;
        if plan.names.old.is_some() || plan.names.current.is_some() {
            return Err(Mistake::at(
                "names",
                "the inventory says what goes; remove one of the two",
            ));
        }
    }
    for (index, phase) in plan.phases.iter().enumerate() {
        let place = format!("phases[{index}]");
        dns_names(&format!("{place}.namespaces"), phase.namespaces.iter().flatten())?;
        let flaw = flaw_in_selection(plan, phase).or_else(|| flaw_in_effect(phase, settings));
        flaw.map_or(Ok(()), |message| Err(Mistake::at(place, message)))?;
    }
    let deleted: Vec<_> = plan.phases.iter().map(|phase| phase.resource.to_string()).collect();
    for (index, reference) in plan.references.iter().enumerate() {
        dns_names(
            &format!("references[{index}].namespaces"),
            reference.namespaces.iter().flatten(),
        )?;
        let to = reference.to.to_string();
        if !deleted.contains(&to) {
            let fix = match text::closest(&to, deleted.iter().map(String::as_str)) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "`from` uses `to`, and `to` is what a phase removes".to_owned(),
            };
            return Err(Mistake::at(
                format!("references[{index}].to"),
                format!("{to} is in no phase; {fix}"),
            ));
        }
    }
    Ok(())
}

fn gate(gate: &Gate) -> Result<(), Mistake> {
    dns_names("gate.namespace", &gate.namespace)?;
    dns_names("gate.deployment", &gate.deployment)?;
    if gate.deployment.is_some() == gate.labels.is_some() {
        return Err(Mistake::at("gate", "name the Deployment by either `deployment` or `labels`"));
    }
    Ok(())
}

fn dns_names<'a>(place: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), Mistake> {
    match names.into_iter().find(|name| !is_dns_name(name)) {
        Some(name) => Err(Mistake::at(
            place,
            format!("`{name}` is not a name of lower-case letters, digits, '-' and '.'"),
        )),
        None => Ok(()),
    }
}

fn flaw_in_selection(plan: &Plan, phase: &Phase) -> Option<String> {
    let resource = &phase.resource;
    if plan.inventory.is_some() {
        let selects = !phase.uses_old_names()
            || phase.name_from.is_some()
            || phase.labels.is_some()
            || phase.fields.is_some();
        return selects
            .then(|| "the inventory says what goes; select by `namespaces` only".to_owned());
    }
    let is_no_name = |name: &&String| name.is_empty() || name.trim() != *name || name.contains('*');
    if let Some(name) = phase.names.iter().flatten().find(is_no_name) {
        return Some(format!("`names` takes exact names, not `{name}`; use `match` for a pattern"));
    }
    let narrows = phase.names.is_some()
        || plan.name_pattern(phase).is_some_and(|pattern| !pattern.accepts_anything())
        || phase.labels.as_ref().is_some_and(|labels| labels.demands_a_label())
        || phase.fields.iter().flatten().any(|(_, pattern)| !pattern.accepts_anything());
    (!narrows && !phase.allow.contains(&Allowance::EveryObject)).then(|| {
        format!(
            "this would select all {resource}; narrow it with match, names, labels or fields, \
             or add `allow: [every-object]`"
        )
    })
}

fn flaw_in_effect(phase: &Phase, settings: &Settings) -> Option<String> {
    let resource = &phase.resource;
    if let Some((allowance, contents)) = phase.wide_effect()
        && !phase.allow.contains(&allowance)
    {
        return Some(format!(
            "{contents} goes with it; if you mean that, add `allow: [{}]`",
            resource.plural
        ));
    }
    if resource.is("secrets", "") && settings.backup && phase.is_backed_up() {
        return Some(
            "Secrets are never copied into a backup ConfigMap; add `backup: false` to this phase, \
             or set SWEEP_BACKUP=false"
                .to_owned(),
        );
    }
    drain::flaw(phase)
}
