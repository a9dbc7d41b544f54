//! For tests: objects as JSON, decided on with no cluster.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Decisions, Fate, GraphBuilder, Reducer, RunState, Snapshot, View};
use crate::{
    cluster::{Catalog, DrainedKind, Served},
    config::{Plan, Settings},
    model::{Metadata, Record, Resource, ResourceName, StayReason},
};

/// The kind, the group, and whether it is namespaced.
pub type Kinds<'a> = &'a [(&'a str, &'a str, bool)];

/// An object's name is its UID too. Namespaced objects are in `team`.
pub struct World {
    pub plan: Plan,
    pub settings: Settings,
    pub catalog: Catalog,
    pub snapshot: Snapshot,
    pub state: RunState,
}

impl World {
    pub fn with_plan(body: &str) -> Self {
        let settings = Settings::read([]).0;
        let plan = Plan::parse(&format!("apiVersion: upgrade-sweep/v1\n{body}"), &settings);
        Self::new(plan.unwrap(), settings, &[("ConfigMap", "", true), ("Node", "", false)], &[])
    }

    pub fn new(
        plan: Plan,
        settings: Settings,
        kinds: Kinds<'_>,
        drained: &'static [DrainedKind],
    ) -> Self {
        let resources = kinds.iter().map(|&(kind, group, namespaced)| Resource {
            name: ResourceName::new(&format!("{}s", kind.to_lowercase()), group),
            version: "v1".to_owned(),
            kind: kind.to_owned(),
            namespaced,
            is_status_data: false,
        });
        let groups = kinds.iter().map(|(_, group, _)| group.to_string()).collect();
        let catalog =
            Catalog::new(&plan, &Served { groups, resources: resources.collect() }, drained)
                .unwrap();
        Self {
            snapshot: Snapshot::new(&catalog),
            plan,
            settings,
            catalog,
            state: RunState::default(),
        }
    }

    pub fn put(&mut self, kind: &str, name: &str, mut object: Value) -> Rc<Record> {
        let Self { plan, settings, catalog, snapshot, .. } = self;
        let kind = catalog.kinds.iter().position(|known| known.resource.kind == kind).unwrap();
        let metadata = &mut object["metadata"];
        metadata["namespace"] = json!(catalog.kinds[kind].resource.namespaced.then_some("team"));
        (metadata["name"], metadata["uid"]) = (name.into(), name.into());
        metadata["resourceVersion"] = "1".into();
        let (reducer, json) = (
            Reducer {
                plan,
                settings,
                catalog,
                listing: snapshot.inventory.as_deref(),
                sent: &Default::default(),
            },
            object.to_string(),
        );
        let metadata = Metadata::of(&json).unwrap();
        let reduced = reducer.reduce(kind, metadata, &json);
        let record = Rc::new(reduced.unwrap().0);
        snapshot.put(record.clone());
        record
    }

    pub fn view(&self) -> View<'_> {
        let Self { settings, plan, catalog, snapshot, state } = self;
        View { settings, plan, catalog, snapshot, state }
    }

    pub fn graph(&self) -> GraphBuilder<'_> {
        GraphBuilder::new(self.view(), true)
    }

    pub fn decisions(&self) -> Decisions {
        self.graph().decide()
    }
}

impl Decisions {
    /// "ready", "later", the reason for which it stays, or the live object that holds it.
    pub fn fate(&self, name: &str) -> String {
        let (record, fate) = self.orphans().find(|(record, _)| &*record.key.name == name).unwrap();
        assert_eq!(
            self.to_remove().any(|orphan| orphan.uid == record.uid),
            self.removal(record).is_some()
        );
        match (fate, self.removal(record)) {
            (Fate::Stay(stay), None) => match self.holder(stay) {
                (_, Some(StayReason::OfDrain(_, words))) => words.cause.to_owned(),
                (_, Some(reason)) => format!("{reason:?}").split('(').take(1).collect(),
                (live, None) => live.key.name.to_string(),
            },
            (_, removal) => if removal.unwrap().is_ready() { "ready" } else { "later" }.to_owned(),
        }
    }
}
