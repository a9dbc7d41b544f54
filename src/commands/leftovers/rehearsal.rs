//! Asks the engine what a run of the draft would leave, so that no phase of the draft ends in
//! residue.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{
    Ignored, draft,
    findings::{Findings, Treatment},
    ownership,
};
use crate::{
    cluster::{Budget, Catalog, Cluster},
    config::{Plan, Settings},
    decide::Fate,
    engine::{Context, Halt, Warnings},
    kueue::{self, Engine},
    model::{StayReason, Uid, shared},
    report,
};

/// Comments out what a guard would hold, and only names what is in use. If a kind could not be
/// read, a run could not read it either, so the findings are left unchanged.
pub async fn rehearse(
    findings: &mut Findings,
    ignored: &Ignored,
    cluster: &Cluster,
    budget: &Budget,
) {
    let mut leftovers = findings.kinds.iter().flat_map(|kind| kind.leftovers());
    if !findings.unread.is_empty() || !leftovers.any(|object| object.treatment == Treatment::Remove)
    {
        return;
    }
    drop(leftovers);
    match held(findings, ignored, cluster, budget).await {
        Ok(mut held) => {
            for object in findings.kinds.iter_mut().flat_map(|kind| &mut kind.new) {
                held.remove(&object.uid).into_iter().for_each(|own| object.treatment.raise_to(own));
            }
            ownership::treat_families_alike(&mut findings.kinds);
        }
        Err(halt) => {
            _ = findings.unread.insert("what uses the leftovers".to_owned(), halt.to_string())
        }
    }
}

async fn held(
    findings: &Findings,
    ignored: &Ignored,
    cluster: &Cluster,
    budget: &Budget,
) -> Result<HashMap<Uid, Treatment>, Halt> {
    // With no backup, the engine needs no leftover's body.
    let settings = &Settings::read([("SWEEP_BACKUP".into(), "false".into())]).0;
    let plan = &Plan::parse(&draft(findings, None, ignored), settings)
        .map_err(|why| Halt::CannotStart(why.to_string()))?;
    let catalog = &Catalog::discover(plan, cluster, &kueue::KINDS).await?;
    let warnings = &Warnings::default();
    let mut engine =
        Engine::new(Context { settings, plan, budget, cluster, catalog, warnings }, None);
    engine.store.survey().await?;
    let decisions = engine.next_decisions();

    let stays = decisions.orphans().filter_map(|(orphan, fate)| match fate {
        Fate::Stay(stay) => Some((orphan, decisions.holder(stay))),
        _ => None,
    });
    // The draft explains this case, and the CRD is deleted once those phases are uncommented.
    let stays = stays.filter(|(orphan, (_, reason))| {
        let waits = catalog.resource_of(orphan).name.is_crds()
            && findings.comments_out_objects_of(&orphan.key.name);
        !waits || matches!(reason, Some(StayReason::HelmManaged(_)))
    });
    let stays: Vec<_> = stays.collect();
    let holders: HashSet<_> = stays.iter().map(|(_, (holder, _))| &holder.uid).collect();
    let new = findings.kinds.iter().flat_map(|kind| &kind.new);
    let counted = new.filter(|object| object.is_counted() && holders.contains(&object.uid));
    let counted: HashSet<_> = counted.map(|object| &object.uid).collect();
    let treatments = stays.iter().map(|&(orphan, (holder, reason))| {
        let subject = match reason.and_then(StayReason::culprit) {
            Some(culprit) => culprit.to_string(),
            None if holder.uid == orphan.uid => "it".to_owned(),
            None => catalog.name_of(holder).to_string(),
        };
        let state =
            reason.map_or("uses it".into(), |why| report::explain(why, Duration::ZERO).state);
        let why = shared(&format!("{subject} {state}"));
        let is_for_others =
            matches!(reason, Some(StayReason::HasObjects(_) | StayReason::KeptContent(..)));
        let is_a_leftover = counted.contains(&holder.uid) && !is_for_others;
        (
            orphan.uid.clone(),
            if is_a_leftover { Treatment::CommentOut(why) } else { Treatment::OnlyName(why) },
        )
    });
    Ok(treatments.collect())
}
