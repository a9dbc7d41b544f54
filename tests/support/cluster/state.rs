//! The cluster's content as one value, to compare end states and to explain a failure.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::Cluster;
use crate::support::api::{Id, items};

/// The kinds that scenarios are about.
pub const CONTENT: [&str; 15] = [
    "Job",
    "Workload",
    "LocalQueue",
    "ClusterQueue",
    "Cohort",
    "ResourceFlavor",
    "PodGroup",
    "Queue",
    "Deployment",
    "StatefulSet",
    "Pod",
    "Service",
    "ConfigMap",
    "Secret",
    "Node",
];

/// What each object says, without what differs from run to run: uids, versions, times, status
/// and backups. A Job's Workload is filed under the Job's name, as Kueue adds a hash of its uid.
#[derive(Clone, PartialEq)]
pub struct State(pub BTreeMap<Id, Value>);

impl Cluster {
    pub fn state(&self) -> State {
        let objects = self.made_by_tests(&CONTENT).expect("the cluster can be listed");
        let is_backup = |object: &Value| {
            object["metadata"]["labels"]["app.kubernetes.io/component"] == "backup"
        };
        State(objects.iter().filter(|object| !is_backup(object)).map(comparable).collect())
    }

    /// Never panics: it runs while a test is failing.
    pub(super) fn dump(&self) -> String {
        const SHOWN: usize = 80;
        let objects = match self.made_by_tests(&CONTENT) {
            Ok(objects) => objects,
            Err(refusal) => return format!("The cluster cannot be listed. {refusal}"),
        };
        let mut dump = format!("The cluster holds {} objects:", objects.len());
        for object in objects.iter().take(SHOWN) {
            let (_, mut shown) = comparable(object);
            let conditions = items(&object["status"]["conditions"]).iter();
            shown["conditions"] =
                conditions.map(|c| json!([c["type"], c["status"], c["reason"]])).collect();
            shown["reserving"] = object["status"]["reservingWorkloads"].clone();
            shown["admittedBy"] = object["status"]["admission"]["clusterQueue"].clone();
            if let Some(spec) = shown.get_mut("spec").and_then(Value::as_object_mut) {
                spec.retain(|key, _| {
                    !["template", "podSets", "resourceGroups"].contains(&key.as_str())
                });
            }
            dump += &format!("\n  {}: {}", Id::of(object), without_blanks(shown));
        }
        dump
    }
}

fn comparable(object: &Value) -> (Id, Value) {
    let metadata = &object["metadata"];
    let mut id = Id::of(object);
    let owners: Vec<_> =
        items(&metadata["ownerReferences"]).iter().map(|owner| &owner["name"]).collect();
    if let ("Workload", [Value::String(job)]) = (id.kind.as_str(), &owners[..])
        && id.name.starts_with(&format!("job-{job}-"))
    {
        id.name = format!("job-{job}");
    }
    let content = json!({
        "spec": object["spec"],
        "data": object["data"],
        "labels": metadata["labels"],
        "annotations": metadata["annotations"],
        "finalizers": metadata["finalizers"],
        "owners": owners,
        "terminating": metadata["deletionTimestamp"].is_string().then_some(true),
    });
    (id, without_blanks(without_generated(content)))
}

/// Drops what is generated inside specs and labels, such as a Job's uid in its selector.
fn without_generated(mut value: Value) -> Value {
    let generated = |key: &str| {
        key.ends_with("-uid") || key.starts_with("clusterIP") || key == "kueue.x-k8s.io/workload"
    };
    match &mut value {
        Value::Object(map) => {
            map.retain(|key, _| !generated(key));
            map.values_mut().for_each(|inner| *inner = without_generated(inner.take()));
        }
        Value::Array(list) => {
            list.iter_mut().for_each(|inner| *inner = without_generated(inner.take()))
        }
        _ => {}
    }
    value
}

fn without_blanks(mut value: Value) -> Value {
    let blanks = [Value::Null, json!([]), json!({})];
    value.as_object_mut().unwrap().retain(|_, inner| !blanks.contains(inner));
    value
}

impl State {
    pub fn ids(&self) -> Vec<Id> {
        self.0.keys().cloned().collect()
    }

    /// Like `assert_eq!`, but shows only the objects that differ.
    #[track_caller]
    pub fn assert_same_as(&self, expected: &Self) {
        let only_in = |one: &Self, other: &Self| {
            let differing = one.0.iter().filter(|&(id, object)| other.0.get(id) != Some(object));
            Self(differing.map(|(id, object)| (id.clone(), object.clone())).collect())
        };
        let (found, wanted) = (only_in(self, expected), only_in(expected, self));
        assert!(self == expected, "the states differ.\nFound:{found:?}\nExpected:{wanted:?}");
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(id, object)| write!(f, "\n  {id}: {object}"))
    }
}
