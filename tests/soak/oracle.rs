//! What must become of each object, by docs/safety.md and docs/moving-work.md.
//!
//! It sees only the description, and shares no code with the product.

use std::collections::{BTreeMap, BTreeSet};

use crate::scenario::{Job, JobState, Object, Scenario};
use crate::support::Id;

pub struct Expected {
    pub gone: BTreeSet<Id>,
    /// Those of `gone` that stay, after a handover, until the running Jobs have ended.
    pub finishing: BTreeSet<Id>,
    /// The orphans that stay, and not on purpose.
    pub residue: BTreeSet<Id>,
    /// Each LocalQueue that is made again, with the ClusterQueue that it then points at.
    pub forwarders: BTreeMap<Id, Id>,
}

impl Expected {
    pub fn of(scenario: &Scenario) -> Self {
        let uses = |object: &Object| used_by(scenario, object);
        let all = || scenario.objects.iter();
        let kept = reach(scenario, all().filter(|object| is_kept(scenario, object)), uses);
        let holders = all().filter(|object| !object.is_orphan || cannot_move(scenario, object));
        // A bound claim is live, so by the guard `data` it holds its owner as a live child does.
        let held = reach(scenario, holders, uses);
        let orphans = all().filter(|object| object.is_orphan).map(|object| object.id.clone());
        let (residue, gone): (BTreeSet<_>, _) =
            orphans.filter(|id| !kept.contains(id)).partition(|id| held.contains(id));
        let forwarders = scenario
            .of_kind("LocalQueue")
            .filter(|queue| gone.contains(&queue.id) && is_to_be_forwarded(scenario, queue))
            .filter_map(|queue| {
                Some((
                    queue.id.clone(),
                    successor(scenario, scenario.queue_of(&queue.id))?.id.clone(),
                ))
            })
            .collect();
        let running = scenario.jobs.iter().filter(|job| job.state == JobState::Running);
        let busy = running.map(|job| scenario.queue_of(&job.local_queue));
        let finishing = busy
            .filter(|queue| scenario.hands_over() && gone.contains(&queue.id))
            .flat_map(|queue| [Some(&queue.id), queue.reference("ResourceFlavor")])
            .flatten()
            .filter(|id| gone.contains(id))
            .cloned()
            .collect();
        Self { gone, finishing, residue, forwarders }
    }

    pub fn outcome(&self) -> &'static str {
        if self.residue.is_empty() { "clean" } else { "residue" }
    }
}

/// Whether `user` must be gone before `used` is deleted. A cycle goes together, and nothing is
/// asked of the order between an owner and its child.
pub fn goes_first(scenario: &Scenario, user: &Object, used: &Object) -> bool {
    let linked = |object: &Object| {
        let children =
            scenario.objects.iter().filter(|child| child.owner.as_ref() == Some(&object.id));
        let children = children.map(|child| &child.id);
        object.references.iter().chain(&object.owner).chain(children).cloned().collect()
    };
    user.references.contains(&used.id) && !reach(scenario, [used], linked).contains(&user.id)
}

/// Whether a run may spend its whole drain timeout on waiting for a successor.
pub fn may_wait_for_a_successor(scenario: &Scenario) -> bool {
    let lacks_one = |queue: &Object| queue.device.is_some() && successor(scenario, queue).is_none();
    scenario.needs_successors() && scenario.of_kind("ClusterQueue").any(lacks_one)
}

fn reach<'a>(
    scenario: &'a Scenario,
    roots: impl IntoIterator<Item = &'a Object>,
    next: impl Fn(&Object) -> Vec<Id>,
) -> BTreeSet<Id> {
    let (mut reached, mut open) = (BTreeSet::new(), Vec::from_iter(roots));
    while let Some(object) = open.pop() {
        if reached.insert(object.id.clone()) {
            open.extend(next(object).iter().map(|id| scenario.object(id)));
        }
    }
    reached
}

/// What stays if `user` does: its references, its owner, the rest of its pool, and its lenders.
fn used_by(scenario: &Scenario, user: &Object) -> Vec<Id> {
    let is_held = |other: &&Object| {
        let is_in_pool = other.is("LocalQueue") && other.references.contains(&user.id);
        user.is("ClusterQueue") && (is_in_pool || can_borrow(scenario, user, other))
    };
    let others = scenario.objects.iter().filter(is_held).map(|other| &other.id);
    user.references.iter().chain(&user.owner).chain(others).cloned().collect()
}

/// The lender is another queue, or a Cohort with quota of its own.
fn can_borrow(scenario: &Scenario, queue: &Object, lender: &Object) -> bool {
    queue.reference("Cohort").is_some()
        && queue.reference("ResourceFlavor") == lender.reference("ResourceFlavor")
        && root(scenario, queue) == root(scenario, lender)
}

fn root<'a>(scenario: &'a Scenario, object: &'a Object) -> &'a Id {
    object.reference("Cohort").map_or(&object.id, |parent| root(scenario, scenario.object(parent)))
}

fn is_kept(scenario: &Scenario, object: &Object) -> bool {
    let is_skipped = scenario.busy == Some("skip") && work(scenario, object).next().is_some();
    object.keep_marker.is_some() || (object.is_orphan && is_skipped)
}

fn cannot_move(scenario: &Scenario, queue: &Object) -> bool {
    let is_stuck = |job: &Job| {
        successor(scenario, queue).is_none()
            || scenario.object(&job.local_queue).stop_policy.is_some()
    };
    scenario.busy == Some("move") && work(scenario, queue).any(is_stuck)
}

fn work<'a>(scenario: &'a Scenario, queue: &'a Object) -> impl Iterator<Item = &'a Job> {
    let unfinished = scenario.jobs.iter().filter(|job| job.state != JobState::Finished);
    unfinished.filter(|job| scenario.queue_of(&job.local_queue).id == queue.id)
}

pub fn successor<'a>(scenario: &'a Scenario, old: &Object) -> Option<&'a Object> {
    let device = old.device?;
    scenario.of_kind("ClusterQueue").find(|new| !new.is_orphan && new.device == Some(device))
}

fn is_to_be_forwarded(scenario: &Scenario, local_queue: &Object) -> bool {
    let is_used = scenario.jobs.iter().any(|job| job.local_queue == local_queue.id)
        || local_queue.id.name == "default"
        || local_queue.owner.is_none();
    match scenario.forward {
        Some("all") => true,
        Some("none") => false,
        _ => is_used,
    }
}
