//! For tests: Kueue's objects as JSON, decided on with no cluster. Orphans' names start with "old".

use serde_json::json;

use super::*;
use crate::select::world;

const GROUP: &str = "kueue.x-k8s.io";
const KINDS: world::Kinds = &[
    ("LocalQueue", GROUP, true),
    ("ClusterQueue", GROUP, false),
    ("Cohort", GROUP, false),
    ("ResourceFlavor", GROUP, false),
    ("Workload", GROUP, true),
];

pub struct World {
    pub inner: world::World,
    /// The same plan and catalog, for the extension to borrow while `inner` changes.
    setup: world::World,
    cleared: HashSet<Rc<str>>,
}

impl World {
    pub fn new() -> Self {
        let [inner, setup] = [(); 2].map(|()| {
            let settings = Settings::read([("SWEEP_MATCH".into(), "^old".into())]).0;
            world::World::new(Plan::load(&settings).unwrap(), settings, KINDS)
        });
        Self { inner, setup, cleared: HashSet::new() }
    }

    pub fn kueue(&self) -> Kueue<'_> {
        let kueue =
            Kueue::new(&self.setup.plan, &self.inner.settings, &self.setup.catalog).unwrap();
        kueue.progress.borrow_mut().cleared = self.cleared.clone();
        kueue
    }

    pub fn clear(&mut self, pool: &str) {
        self.cleared.insert(pool.into());
    }

    pub fn put(&mut self, kind: &str, name: &str, object: Value) -> Rc<Record> {
        self.setup.settings.busy = self.inner.settings.busy;
        let kueue =
            Kueue::new(&self.setup.plan, &self.setup.settings, &self.setup.catalog).unwrap();
        self.inner.put_with(kind, name, object, &|a, b, c, d| kueue.inspect(a, b, c, d))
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
        self.kueue().add_to_graph(&mut graph, true);
        graph.decide()
    }

    pub fn pools(&self) -> Pools {
        Pools::of(&self.inner.snapshot, self.kueue().kinds).with(&self.decisions())
    }

    pub fn fate(&self, name: &str) -> String {
        self.decisions().fate(name)
    }
}

pub fn stopped(status: Value) -> Value {
    json!({"metadata": {"generation": 2}, "spec": {"stopPolicy": "Hold"}, "status": status})
}
