//! Refuses plans that are well-formed but cannot mean what they say, or would do too much.

use std::collections::BTreeSet;

use super::{Allowance, Gate, Phase, Plan, Selectors, drain, effect, mistake::Mistake};
use crate::{config::Settings, model::is_dns_name, output::text};

/// Comparing thousands of long names would take seconds.
const MOST_SUGGESTIONS: usize = 200;

pub fn plan(plan: &Plan, settings: &Settings) -> Result<(), Mistake> {
    plan.gate.iter().try_for_each(gate)?;
    dns_names("keepCrds", &plan.keep_crds)?;
    if let Some(inventory) = &plan.inventory {
        dns_names("inventory.namespace", [&inventory.namespace])?;
        dns_names("inventory.name", [&inventory.name])?;
        if plan.names.old.is_some() || plan.names.current.is_some() {
            let message = "the inventory selects the objects; remove one of the two";
            return Err(Mistake::at("names", message));
        }
    }
    for (index, phase) in plan.phases.iter().enumerate() {
        let place = format!("phases[{index}]");
        exact_names(&place, plan.selectors(phase))?;
        if let Some(except) = &phase.except {
            exact_names(&format!("{place}.except"), except.selectors())?;
        }
        let flaw = flaw_in_selection(plan, phase).or_else(|| flaw_in_effect(plan, index, settings));
        flaw.map_or(Ok(()), |message| Err(Mistake::at(place, message)))?;
    }
    let deleting = plan.phases.iter().filter(|phase| phase.deletes());
    let deleted: BTreeSet<_> = deleting.map(|phase| phase.resource.to_string()).collect();
    for (index, reference) in plan.references.iter().enumerate() {
        let place = format!("references[{index}]");
        dns_names(&format!("{place}.namespaces"), reference.namespaces.iter().flatten())?;
        let to = reference.to.to_string();
        if !deleted.contains(&to) {
            let candidates = deleted.iter().take(MOST_SUGGESTIONS).map(String::as_str);
            let fix = match text::closest(&to, candidates) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "`from` uses `to`, and `to` is what a phase removes".to_owned(),
            };
            return Err(Mistake::at(place + ".to", format!("{to} is in no phase; {fix}")));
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
    let Some(name) = names.into_iter().find(|name| !is_dns_name(name)) else { return Ok(()) };
    let message = format!("`{name}` is not a name of lower-case letters, digits, '-' and '.'");
    Err(Mistake::at(place, message))
}

fn exact_names(place: &str, selectors: Selectors<'_>) -> Result<(), Mistake> {
    dns_names(&format!("{place}.namespaces"), selectors.namespaces.into_iter().flatten())?;
    let is_no_name = |name: &&String| name.is_empty() || name.trim() != *name || name.contains('*');
    selectors.names.into_iter().flatten().find(is_no_name).map_or(Ok(()), |name| {
        let message = format!("`names` takes exact names, not `{name}`; use `match` for a pattern");
        Err(Mistake::at(place, message))
    })
}

fn flaw_in_selection(plan: &Plan, phase: &Phase) -> Option<String> {
    let resource = &phase.resource;
    if plan.inventory.is_some() {
        let selects = !phase.uses_old_names()
            || phase.name_from.is_some()
            || phase.labels.is_some()
            || phase.fields.is_some()
            || phase.except.is_some();
        return selects
            .then(|| "the inventory selects the objects; select by `namespaces` only".to_owned());
    }
    let is_narrow_enough = phase.expect.is_some()
        || phase.names.is_some()
        || plan.selectors(phase).pattern.is_some_and(|pattern| !pattern.accepts_anything())
        || phase.labels.as_ref().is_some_and(|labels| labels.demands_a_label())
        || phase.fields.iter().flatten().any(|(_, pattern)| !pattern.accepts_anything());
    (!is_narrow_enough && !plan.allows(phase, Allowance::EveryObject)).then(|| {
        format!(
            "this would select all {resource}; narrow it with match, names, labels or fields, \
             or add `allow: [every-object]`"
        )
    })
}

fn flaw_in_effect(plan: &Plan, index: usize, settings: &Settings) -> Option<String> {
    let phase = &plan.phases[index];
    let resource = &phase.resource;
    if let Some((allowance, contents)) = phase.wide_effect()
        && !plan.allows(phase, allowance)
    {
        return Some(format!(
            "{contents} is deleted with it; if you mean that, add `allow: [{}]`",
            resource.plural
        ));
    }
    // The run's own namespace is not known yet. `check_in` checks a phase that names a single
    // namespace.
    let only_namespace = phase.namespaces.iter().flatten().next().map_or("", String::as_str);
    if let Some(flaw) = phase.flaw_in_backup(settings, only_namespace) {
        return Some(flaw);
    }

    if plan.allows(phase, Allowance::KeepMarker) && phase.own_names().is_none() {
        return Some("`allow: [keep-marker]` needs the objects' own `names`".to_owned());
    }
    if phase.deletes() { drain::flaw(phase) } else { effect::flaw(plan, index) }
}

impl Phase {
    /// Other people can read a Secret's copy in another namespace, so the plan must ask for that
    /// backup.
    fn flaw_in_backup(&self, settings: &Settings, own_namespace: &str) -> Option<String> {
        let stays_home =
            self.namespaces.as_ref().is_some_and(|all| all.iter().all(|own| own == own_namespace));
        let is_unasked =
            self.resource.is("secrets", "") && settings.backs_up(self) && self.backup.is_none();
        (is_unasked && !stays_home).then(|| {
            "the backup would copy Secrets of other namespaces into the hook's; add `backup: true` \
             or `backup: false` to this phase"
                .to_owned()
        })
    }
}

impl Plan {
    /// What is wrong with this plan for a run in this namespace.
    pub fn check_in(&self, settings: &Settings, own_namespace: &str) -> Result<(), String> {
        let mut flaws = self.phases.iter().enumerate().filter_map(|(index, phase)| {
            Some(format!(
                "plan {}: phases[{index}]: {}",
                self.name,
                phase.flaw_in_backup(settings, own_namespace)?
            ))
        });
        flaws.next().map_or(Ok(()), Err)
    }
}
