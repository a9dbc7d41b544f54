//! From a seed to a scenario.

use fastrand::Rng;

use crate::oracle::Expected;
use crate::scenario::{Disturbance, Scenario};
use crate::{random_pools, random_references};

const KEEP_MARKERS: [(&str, &str); 4] = [
    ("helm.sh/resource-policy", "keep"),
    ("cli-utils.sigs.k8s.io/on-remove", "keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ("kapp.k14s.io/delete-strategy", "orphan"),
];

pub struct Dice(Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.0.u32(..100) < chance
    }

    pub fn between(&mut self, least: usize, most: usize) -> usize {
        self.0.usize(least..=most)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    pub fn maybe<T: Clone>(&mut self, chance: u32, choices: &[T]) -> Option<T> {
        (!choices.is_empty() && self.percent(chance)).then(|| self.pick(choices))
    }
}

pub fn scenario(seed: u64) -> Scenario {
    let dice = &mut Dice::new(seed);
    let disturbance = match dice.between(0, 99) {
        0..4 => Disturbance::StartWhileDown,
        4..12 => Disturbance::Restart(1),
        12..37 => Disturbance::Sigkill(1),
        37..52 => Disturbance::Sigterm(1),
        52..70 => Disturbance::SecondRun,
        _ => Disturbance::FaultsOnly,
    };
    let mut scenario = Scenario {
        seed,
        disturbance,
        concurrency: dice.pick(&[1, 2, 16, 16]),
        fault_percent: dice.pick(&[0, 5, 10, 10, 20]),
        ..Scenario::default()
    };
    if dice.percent(65) {
        random_pools::add(&mut scenario, dice);
    } else {
        random_references::add(&mut scenario, dice);
    }
    // A keep marker cannot call back a delete that someone else has made.
    for object in scenario.objects.iter_mut().filter(|object| !object.is_terminating) {
        object.keep_marker = dice.maybe(4, &KEEP_MARKERS);
    }
    // A later write might never come. A run writes its backup, and stops and deletes each queue.
    let gone = Expected::of(&scenario).gone;
    let queues = gone.iter().filter(|id| id.kind == "ClusterQueue").count();
    if let Disturbance::Restart(write) | Disturbance::Sigkill(write) | Disturbance::Sigterm(write) =
        &mut scenario.disturbance
    {
        *write = dice.between(1, 1 + gone.len() + queues);
    }
    scenario
}
