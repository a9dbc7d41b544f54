//! Random ConfigMaps and KAI Queues that use each other, with a plan for them.

use crate::random::Dice;
use crate::scenario::{FINALIZER, Object, Scenario};
use crate::support::Id;

const NAMESPACES: [&str; 3] = ["shop-0", "shop-0", "shop-1"];

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    scenario.plan = Some(plan(dice));
    let objects = &mut scenario.objects;
    for n in 0..dice.between(4, 14) {
        let is_orphan = dice.percent(82);
        let name = format!("{}-{n}", if is_orphan { "old" } else { "live" });
        let id = match dice.percent(60) {
            true => Id::namespaced("ConfigMap", dice.pick(&NAMESPACES), &name),
            false => Id::new("Queue", &name),
        };
        let mut owners: Vec<_> = objects.iter().map(|other| other.id.clone()).collect();
        owners.retain(|owner| owner.namespace.is_empty() || owner.namespace == id.namespace);
        let has_finalizer = dice.percent(15);
        objects.push(Object {
            owner: dice.maybe(15, &owners),
            has_finalizer,
            is_terminating: is_orphan && has_finalizer && dice.percent(30),
            ..Object::new(id, is_orphan)
        });
    }
    for n in 0..dice.between(0, 2) {
        let id = Id::namespaced("PodGroup", dice.pick(&NAMESPACES), &format!("user-{n}"));
        objects.push(Object::new(id, false));
    }
    let ids: Vec<_> = objects.iter().map(|object| object.id.clone()).collect();
    for user in objects.iter_mut() {
        for kind in ["ConfigMap", "Queue"] {
            let home = &user.id.namespace;
            let is_in_reach =
                |id: &&Id| home.is_empty() || id.namespace.is_empty() || id.namespace == *home;
            let targets: Vec<_> =
                ids.iter().filter(|id| id.kind == kind).filter(is_in_reach).cloned().collect();
            let chance = if user.is(kind) || user.is("PodGroup") { 55 } else { 20 };
            user.references.extend(dice.maybe(chance, &targets));
        }
    }
    // The plan does not name their kind, so only the guard `data` can see them.
    for n in 0..dice.between(0, 2) {
        let id =
            Id::namespaced("PersistentVolumeClaim", dice.pick(&NAMESPACES), &format!("data-{n}"));
        let owners = objects.iter().filter(|owner| {
            let is_in_reach =
                owner.is("Queue") || (owner.is("ConfigMap") && owner.id.namespace == id.namespace);
            is_in_reach && !owner.is_terminating
        });
        let owners: Vec<_> = owners.map(|owner| owner.id.clone()).collect();
        objects.push(Object { owner: dice.maybe(70, &owners), ..Object::new(id, false) });
    }
    // It has an old name, but is outside the plan's namespaces.
    objects.push(Object::new(Id::namespaced("ConfigMap", "elsewhere", "old-0"), false));
}

fn plan(dice: &mut Dice) -> String {
    let mut phases = [
        "{resource: configmaps, namespaces: [shop-0, shop-1], match: ^old-}",
        "{resource: queues.scheduling.run.ai, labels: retired=true}",
    ];
    phases.rotate_left(dice.between(0, 1));
    let [first, second] = phases;
    format!(
        "apiVersion: upgrade-sweep/v2
allow: [controlled, unfinished-phase]
phases:
  - {first}
  - {second}
references:
  - {{from: configmaps, to: configmaps, paths: [data.config]}}
  - {{from: configmaps, to: queues.scheduling.run.ai, paths: [data.queue]}}
  - {{from: queues.scheduling.run.ai, to: configmaps, paths: [spec.config]}}
  - {{from: queues.scheduling.run.ai, to: queues.scheduling.run.ai, paths: [spec.parentQueue]}}
  - {{from: podgroups.scheduling.run.ai, to: configmaps, paths: [spec.config]}}
  - {{from: podgroups.scheduling.run.ai, to: queues.scheduling.run.ai, paths: [spec.queue]}}
finalizers: [{FINALIZER}]"
    )
}
