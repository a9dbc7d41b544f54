//! The guards and ownership, checked by playing whole runs on seeded random clusters.

use std::{collections::BTreeMap, rc::Rc};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Decisions, Fate, Snapshot, world::World};
use crate::{
    config::{Plan, Settings},
    model::{Record, StayReason},
};

const KINDS: [&str; 3] = ["ConfigMap", "Pod", "Widget"];
const GUARDS: [&str; 4] = ["in-use", "controlled", "helm-managed", "unfinished-phase"];

/// Objects are named by their index, and can be owned only by an earlier one.
#[derive(Clone, Debug)]
struct Object {
    kind: &'static str,
    /// `None` for one that no phase selects. Each phase has one kind.
    phase: Option<usize>,
    /// An index past the last object is a controller of a kind that the run does not read.
    controller: Option<usize>,
    mounts: Option<usize>,
    is_helms: bool,
    is_marked: bool,
    /// It stays Terminating once it is deleted.
    gets_stuck: bool,
    is_terminating: bool,
}

struct Case {
    world: World,
    all: Vec<Object>,
    left: BTreeMap<usize, Object>,
    guards: Vec<&'static str>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut order = KINDS;
        rng.shuffle(&mut order);
        let (guards, allowed): (Vec<_>, Vec<_>) = GUARDS.into_iter().partition(|_| rng.u8(..4) > 0);
        let phases = order
            .map(|kind| json!({"resource": format!("{}s", kind.to_lowercase()), "labels": "old"}));
        let plan = json!({"apiVersion": "upgrade-sweep/v2", "allow": allowed, "phases": phases});
        let settings = Settings::read([]).0;
        let plan = Plan::parse(&plan.to_string(), &settings).unwrap();
        let world = World::new(plan, settings, &KINDS.map(|kind| (kind, "", true)), &[]);
        Self { world, all: Vec::new(), left: BTreeMap::new(), guards }
    }

    fn fill(&mut self, rng: &mut Rng) {
        let size = rng.usize(2..9);
        let object = |index: usize| {
            let phase = rng.usize(..KINDS.len());
            let plural = &self.world.plan.phases[phase].resource.plural;
            let kind =
                KINDS.into_iter().find(|kind| plural.starts_with(&kind.to_lowercase())).unwrap();
            Object {
                kind,
                phase: (rng.u8(..5) > 0).then_some(phase),
                controller: [(index > 0).then(|| rng.usize(..index.max(1))), None, None]
                    [rng.usize(..3)]
                .or((rng.u8(..20) == 0).then_some(size)),
                mounts: (kind == "Pod").then(|| rng.usize(..size)),
                is_helms: rng.u8(..15) == 0,
                is_marked: rng.u8(..20) == 0,
                gets_stuck: rng.u8(..12) == 0,
                is_terminating: false,
            }
        };
        self.all = (0..size).map(object).collect();
        self.left = self.all.iter().cloned().enumerate().collect();
        self.world.state = Default::default();
    }

    fn manifest(&self, object: &Object) -> Value {
        let owner = object.controller.map(|index| {
            let kind = self.all.get(index).map_or("Operator", |owner| owner.kind);
            let name = index.to_string();
            json!({"apiVersion": "v1", "kind": kind, "name": name, "uid": name, "controller": true})
        });
        let marks = [
            ("helm.sh/resource-policy", object.is_marked),
            ("meta.helm.sh/release-name", object.is_helms),
        ];
        let marks = marks.into_iter().filter(|mark| mark.1).map(|mark| (mark.0, "keep"));
        json!({
            "metadata": {
                "labels": BTreeMap::from_iter(object.phase.map(|_| ("old", ""))),
                "annotations": BTreeMap::from_iter(marks),
                "ownerReferences": Vec::from_iter(owner),
                "deletionTimestamp": object.is_terminating.then_some("now"),
            },
            "spec": {"volumes": [{"configMap": {"name": object.mounts.map(|index| index.to_string())}}]},
        })
    }

    fn decisions(&mut self) -> Decisions {
        self.world.snapshot = Snapshot::new(&self.world.catalog);
        for scope in self.world.catalog.everything() {
            self.world.snapshot.replace(&scope, Default::default());
        }
        for (index, object) in &self.left {
            let manifest = self.manifest(object);
            self.world.put(object.kind, &index.to_string(), manifest);
        }
        self.world.decisions()
    }

    /// The object, with all that the garbage collector would delete with it.
    fn family(&self, index: usize) -> Vec<usize> {
        let mut family = vec![index];
        for (&other, object) in &self.left {
            family.extend(object.controller.filter(|owner| family.contains(owner)).map(|_| other));
        }
        family
    }

    fn users(&self, used: usize) -> impl Iterator<Item = usize> {
        let is_used = move |user: &&usize| {
            self.left[user].mounts == Some(used) && self.left[&used].kind == "ConfigMap"
        };
        self.left.keys().filter(is_used).copied()
    }

    /// Deletes what is ready, phase by phase. `check` sees each batch before its delete.
    fn play(&mut self, check: &impl Fn(&Self, &Decisions, &[usize])) {
        for phase in 0..KINDS.len() {
            loop {
                let decisions = self.decisions();
                let ready = decisions
                    .removals()
                    .filter(|(_, removal)| removal.is_ready() && removal.phase <= phase);
                let batch: Vec<_> = ready.map(|(record, _)| index_of(record)).collect();
                if batch.is_empty() {
                    break;
                }
                check(self, &decisions, &batch);
                batch.into_iter().for_each(|index| self.delete(index));
            }
        }
    }

    fn delete(&mut self, index: usize) {
        match self.left.get_mut(&index) {
            Some(object) if object.gets_stuck => {
                object.is_terminating = true;
                self.world
                    .state
                    .setbacks
                    .given_up
                    .insert(index.to_string().into(), StayReason::KeepsChanging);
            }
            _ => self.family(index).iter().for_each(|gone| _ = self.left.remove(gone)),
        }
    }
}

fn index_of(record: &Rc<Record>) -> usize {
    record.key.name.parse().unwrap()
}

/// A plan is slow to load, so each serves many clusters.
fn for_each_cluster(check: impl Fn(&mut Case)) {
    for seed in 0..20 {
        let mut case = Case::new(seed);
        for cluster in 0..25 {
            case.fill(&mut Rng::with_seed(seed * 100 + cluster));
            check(&mut case);
        }
    }
}

#[test]
fn no_delete_takes_what_a_guard_protects() {
    let check = |case: &Case, _: &Decisions, batch: &[usize]| {
        let is_on = |guard| case.guards.contains(&guard);
        let taken: Vec<_> = batch.iter().flat_map(|&index| case.family(index)).collect();
        for &index in &taken {
            let (object, about) = (&case.left[&index], format!("{index} of {:#?}", case.left));
            assert!(!object.is_marked && object.phase.is_some(), "{about}");
            assert!(!(is_on("helm-managed") && object.is_helms), "{about}");
            assert!(
                !is_on("in-use") || case.users(index).all(|user| taken.contains(&user)),
                "{about}"
            );
        }
    };
    for_each_cluster(|case| case.play(&check));
}

#[test]
fn what_is_controlled_goes_only_if_its_controller_does() {
    let check = |case: &Case, decisions: &Decisions, batch: &[usize]| {
        for owner in batch.iter().filter_map(|index| case.left[index].controller) {
            let goes = decisions.to_remove().any(|record| index_of(record) == owner);
            assert!(goes || !case.guards.contains(&"controlled"), "{:#?}", case.left);
        }
    };
    for_each_cluster(|case| case.play(&check));
}

#[test]
fn after_a_stuck_object_a_later_phase_deletes_only_what_that_may_wait_for() {
    let check = |case: &Case, _: &Decisions, batch: &[usize]| {
        let stuck = case.left.iter().filter(|(_, object)| object.is_terminating);
        for (&stuck, object) in stuck.filter(|_| case.guards.contains(&"unfinished-phase")) {
            let mut awaited = vec![stuck];
            for _ in 0..case.all.len() {
                let more = awaited.iter().filter(|index| case.left.contains_key(index)).flat_map(
                    |&index| {
                        case.family(index)
                            .into_iter()
                            .chain(case.users(index))
                            .chain(case.left[&index].controller)
                    },
                );
                awaited = std::collections::BTreeSet::from_iter(more).into_iter().collect();
            }
            let mut later = batch.iter().filter(|index| case.left[index].phase > object.phase);
            assert!(later.all(|index| awaited.contains(index)), "{batch:?} of {:#?}", case.left);
        }
    };
    for_each_cluster(|case| case.play(&check));
}

#[test]
fn with_nothing_stuck_the_run_ends_as_its_preview_says() {
    for_each_cluster(|case| {
        case.left.values_mut().for_each(|object| object.gets_stuck = false);
        let preview = case.decisions();
        let staying = preview.orphans().filter(|(_, fate)| matches!(fate, Fate::Stay(_)));
        let mut staying: Vec<_> = staying.map(|(record, _)| index_of(record)).collect();
        staying.sort_unstable();

        case.play(&|_, _, _| {});

        let left = case.left.iter().filter(|(_, object)| object.phase.is_some());
        assert!(left.map(|(index, _)| index).eq(&staying), "{:#?}", case.all);
    });
}
