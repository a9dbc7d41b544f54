//! For tests: Kueue's objects as JSON, decided on with no cluster. Orphans' names start with "old",
//! and their work is evicted.

use serde_json::{Value, json};

use super::*;
use crate::{
    decide::{Decisions, world},
    kueue::objects::{self, GROUP},
};

const KINDS: world::Kinds = &[
    ("LocalQueue", GROUP, true),
    ("ClusterQueue", GROUP, false),
    ("Cohort", GROUP, false),
    ("ResourceFlavor", GROUP, false),
    ("Workload", GROUP, true),
];

pub struct KueueWorld {
    pub inner: world::World,
    kueue: KueueState,
}

impl KueueWorld {
    pub fn new() -> Self {
        let settings = Settings::read([
            ("SWEEP_MATCH".into(), "^old".into()),
            ("SWEEP_BUSY".into(), "evict".into()),
        ])
        .0;
        Self {
            inner: world::World::new(
                Plan::load(&settings).unwrap(),
                settings,
                KINDS,
                &objects::KINDS,
            ),
            kueue: KueueState::default(),
        }
    }

    pub fn queues(&self) -> Queues<'_> {
        Queues::of(self.inner.view(), &self.kueue)
    }

    pub fn clear(&mut self, pool: &str) {
        self.inner.state.pass.cleared_pools.insert(pool.into());
    }

    pub fn put(&mut self, kind: &str, name: &str, object: Value) -> Rc<Record> {
        self.inner.put(kind, name, object)
    }

    /// A ClusterQueue, and its LocalQueue `<name>-local`.
    pub fn pool(&mut self, name: &str, queue: Value) {
        self.put("ClusterQueue", name, queue);
        self.put("LocalQueue", &format!("{name}-local"), json!({"spec": {"clusterQueue": name}}));
    }

    pub fn lender(&mut self, name: &str, cohort: &str, flavor: &str) {
        self.put("ClusterQueue", name, json!({"spec": {"cohortName": cohort, "resourceGroups": [{"flavors": [{"name": flavor}]}]}}));
    }

    pub fn waiting(&mut self, name: &str, pool: &str) {
        self.put("Workload", name, json!({"spec": {"queueName": format!("{pool}-local")}}));
    }

    pub fn running(&mut self, name: &str, pool: &str) -> Rc<Record> {
        let admission = json!({"clusterQueue": pool, "podSetAssignments": [{"flavors": {"cpu": "old-flavor"}}]});
        self.put("Workload", name, json!({"spec": {"queueName": format!("{pool}-local")}, "status": {"admission": admission}}))
    }

    pub fn decisions(&self) -> Decisions {
        let mut graph = self.inner.graph();
        add_to_graph(&mut graph, self.queues(), true);
        graph.decide()
    }

    pub fn pools(&self) -> Pools {
        self.queues().pools().with(&self.decisions())
    }

    pub fn fate(&self, name: &str) -> String {
        self.decisions().fate(name)
    }
}

pub fn stopped(status: Value) -> Value {
    json!({"metadata": {"generation": 2}, "spec": {"stopPolicy": "Hold"}, "status": status})
}
