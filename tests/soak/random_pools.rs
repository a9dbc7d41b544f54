//! Random Kueue pools with their work, for the built-in plan.

use crate::random::Dice;
use crate::scenario::{Disturbance, Job, JobState, Object, Scenario};
use crate::support::Id;
use crate::support::fixtures::{local_queue_name, team};

const DEVICES: [&str; 2] = ["nvidia-tesla-t4", "nvidia-a10g"];

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    scenario.busy = Some(
        dice.pick(&["evict", "evict", "move", "move", "handover", "handover", "handover", "skip"]),
    );
    let choices = if scenario.needs_successors() { ["used", "all"] } else { ["none", "all"] };
    scenario.forward = dice.maybe(50, &choices);
    scenario.kueue_keeps_finalizers = dice.percent(15);
    let flavors = add_flavors(scenario, dice);
    let cohorts = add_cohorts(scenario, dice, &flavors);
    add_old_queues(scenario, dice, &flavors, &cohorts);
    add_users_queues(scenario, dice, &flavors, &cohorts);
    add_successors(scenario, dice);
    add_local_queues(scenario, dice);
    add_jobs(scenario, dice);
    delete_some_flavors(scenario, dice);
}

fn unit(n: usize) -> String {
    format!("gpustack--generic-ln-x64-{}c-{}g", 4 * (n + 1), 16 * (n + 1))
}

fn push(scenario: &mut Scenario, object: Object) -> Id {
    let id = object.id.clone();
    scenario.objects.push(object);
    id
}

fn add_flavors(scenario: &mut Scenario, dice: &mut Dice) -> Vec<Id> {
    let flavor = |n| Object::new(Id::new("ResourceFlavor", &format!("{}-98g", unit(n))), true);
    (0..dice.between(1, 4)).map(|n| push(scenario, flavor(n))).collect()
}

fn add_cohorts(scenario: &mut Scenario, dice: &mut Dice, flavors: &[Id]) -> Vec<Id> {
    let mut cohorts = Vec::new();
    if dice.percent(30) {
        cohorts.push(push(scenario, Object::new(Id::new("Cohort", "org"), false)));
    }
    for n in 0..dice.between(1, 3) {
        let mut cohort = Object::new(Id::new("Cohort", &unit(n)), true);
        cohort.references.extend(dice.maybe(35, &cohorts));
        cohort.references.extend(dice.maybe(20, flavors));
        cohort.has_quota = cohort.reference("ResourceFlavor").is_some();
        cohorts.push(push(scenario, cohort));
    }
    cohorts
}

fn add_old_queues(scenario: &mut Scenario, dice: &mut Dice, flavors: &[Id], cohorts: &[Id]) {
    for n in 0..dice.between(1, 4) {
        // A sliced pool never has a successor.
        let device = dice.maybe(85, &DEVICES);
        let suffix =
            device.map_or(format!("{}-1d-4s", DEVICES[0]), |device| format!("{device}-1d"));
        let cohort = dice.maybe(80, cohorts);
        let queue = Object {
            references: [dice.pick(flavors)].into_iter().chain(cohort.clone()).collect(),
            owner: cohort.filter(|_| dice.percent(60)),
            has_quota: dice.percent(80),
            stop_policy: dice.maybe(25, &["Hold", "HoldAndDrain"]),
            device,
            ..Object::new(Id::new("ClusterQueue", &format!("{}--{suffix}", unit(n))), true)
        };
        push(scenario, queue);
    }
}

fn add_users_queues(scenario: &mut Scenario, dice: &mut Dice, flavors: &[Id], cohorts: &[Id]) {
    for n in 0..dice.pick(&[0, 0, 1, 1, 2]) {
        let name = format!("research-{n}");
        let own_flavor = || push(scenario, Object::new(Id::new("ResourceFlavor", &name), false));
        let flavor = dice.maybe(50, flavors).unwrap_or_else(own_flavor);
        let queue = Object {
            references: [flavor].into_iter().chain(dice.maybe(60, cohorts)).collect(),
            has_quota: dice.percent(60),
            stop_policy: dice.maybe(15, &["Hold"]),
            ..Object::new(Id::new("ClusterQueue", &name), false)
        };
        push(scenario, queue);
    }
}

fn add_successors(scenario: &mut Scenario, dice: &mut Dice) {
    // The wait for a missing successor needs a short drain timeout, and a restart a long one.
    let restarts =
        matches!(scenario.disturbance, Disturbance::Restart(_) | Disturbance::StartWhileDown);
    for device in DEVICES {
        if dice.percent(80) || (restarts && scenario.needs_successors()) {
            let name = format!("gpustack--{device}-linux-amd64");
            let flavor = Object::new(Id::new("ResourceFlavor", &format!("{name}-1d")), false);
            let queue = Object {
                references: vec![push(scenario, flavor)],
                has_quota: true,
                device: Some(device),
                ..Object::new(Id::new("ClusterQueue", &name), false)
            };
            push(scenario, queue);
        }
    }
}

fn add_local_queues(scenario: &mut Scenario, dice: &mut Dice) {
    let queues: Vec<_> =
        scenario.of_kind("ClusterQueue").map(|queue| (queue.id.clone(), queue.is_orphan)).collect();
    for (n, (queue, is_orphan)) in queues.into_iter().enumerate() {
        let mut places: Vec<_> = (0..dice.between(usize::from(is_orphan), 2))
            .map(|namespace| (team(namespace), local_queue_name(&queue.name), true))
            .collect();
        if dice.percent(25) {
            places.push((team(0), format!("hand-made-{n}"), false));
        }
        if n < 2 && dice.percent(15) {
            places.push((team(n), "default".into(), true));
        }
        for (namespace, name, is_owned) in places {
            let local_queue = Object {
                references: vec![queue.clone()],
                owner: is_owned.then(|| queue.clone()),
                // A drain cannot reach the work on a stopped LocalQueue.
                stop_policy: dice.maybe(12, &["Hold"]),
                ..Object::new(Id::namespaced("LocalQueue", &namespace, &name), is_orphan)
            };
            push(scenario, local_queue);
        }
    }
}

fn add_jobs(scenario: &mut Scenario, dice: &mut Dice) {
    use JobState::{Finished, Pending, Running};
    let local_queues: Vec<_> =
        scenario.of_kind("LocalQueue").map(|queue| queue.id.clone()).collect();
    for n in 0..dice.between(0, 5) {
        let local_queue = dice.pick(&local_queues);
        let state = match can_run_work(scenario, scenario.queue_of(&local_queue)) {
            true => dice.pick(&[Running, Running, Running, Pending, Finished]),
            false => Pending,
        };
        scenario.jobs.push(Job { name: format!("job-{n}"), local_queue, state });
    }
}

/// The stand-in for Kueue lends only among the queues of one Cohort.
fn can_run_work(scenario: &Scenario, queue: &Object) -> bool {
    let lends = |other: &Object| other.has_quota && other.references == queue.references;
    let borrows =
        queue.reference("Cohort").is_some() && scenario.of_kind("ClusterQueue").any(lends);
    (queue.has_quota || borrows) && queue.stop_policy != Some("HoldAndDrain")
}

/// The new worker deletes old flavors. Kueue holds one back for a queue, but not for a Cohort.
fn delete_some_flavors(scenario: &mut Scenario, dice: &mut Dice) {
    for n in 0..scenario.objects.len() {
        let flavor = &scenario.objects[n];
        let is_used_by =
            |kind| scenario.of_kind(kind).any(|user| user.references.contains(&flavor.id));
        if flavor.is("ResourceFlavor")
            && flavor.is_orphan
            && is_used_by("ClusterQueue")
            && !is_used_by("Cohort")
        {
            scenario.objects[n].is_terminating = dice.percent(35);
        }
    }
}
