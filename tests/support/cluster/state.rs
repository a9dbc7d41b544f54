//! The cluster's content as one value, to compare end states and to explain a failure.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde_json::{Value, json};

use super::Cluster;
use crate::support::api::{Id, items, text};
use crate::support::kueue::REPLACEMENT_FOR;
use crate::support::kueue::real_manager;

/// The kinds that scenarios are about.
pub const CONTENT: [&str; 19] = [
    "CronJob",
    "Job",
    "Workload",
    "LocalQueue",
    "ClusterQueue",
    "Cohort",
    "ResourceFlavor",
    "AdmissionCheck",
    "PodGroup",
    "Queue",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "Pod",
    "Service",
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "Node",
];

/// What each object says, without what differs from run to run: uids, versions, times, status,
/// backups, saved reports, and the generated ends of the names of Workloads and Pods.
#[derive(Clone, PartialEq)]
pub struct State(pub BTreeMap<Id, Value>);

impl Cluster {
    pub fn state(&self) -> State {
        let objects = self.made_by_tests(&CONTENT).expect("the cluster can be listed");
        let is_a_runs_own = |object: &Value| {
            let component = &object["metadata"]["labels"]["app.kubernetes.io/component"];
            (object["kind"] == "ConfigMap" || object["kind"] == "Secret")
                && ["backup", "seal", "report", "forwarding", "names"]
                    .iter()
                    .any(|own| component == own)
        };
        let names = stable_names(&objects);
        let objects = objects.iter().filter(|object| !is_a_runs_own(object));
        State(objects.map(|object| comparable(object, &names)).collect())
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
            let (_, mut shown) = comparable(object, &StableNames::new());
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

/// For each generated name, one that is the same in every run.
type StableNames = HashMap<String, String>;

fn stable_names(objects: &[Value]) -> StableNames {
    let mut names = StableNames::new();
    // Pods first, since a Workload's name holds its owner's.
    for kind in ["Pod", "Workload"] {
        for object in objects.iter().filter(|object| object["kind"] == kind) {
            let metadata = &object["metadata"];
            let (name, owner) = (text(&metadata["name"]), &metadata["ownerReferences"][0]);
            let (owner_kind, owner) = (text(&owner["kind"]).to_lowercase(), text(&owner["name"]));
            if kind == "Pod" && owner_kind == "replicaset" {
                names.insert(name.into(), format!("{owner}-pod"));
            } else if kind == "Pod" && owner_kind == "job" {
                let index =
                    text(&metadata["annotations"]["batch.kubernetes.io/job-completion-index"]);
                names.insert(name.into(), format!("{owner}-pod{index}"));
            } else if kind == "Workload" && name.starts_with(&format!("{owner_kind}-{owner}-")) {
                let owner = names.get(owner).map_or(owner, String::as_str);
                let is_scale_up = metadata["annotations"][REPLACEMENT_FOR].is_string();
                let suffix = if is_scale_up { "-scale-up" } else { "" };
                names.insert(name.into(), format!("{owner_kind}-{owner}{suffix}"));
            }
        }
    }
    names
}

fn comparable(object: &Value, names: &StableNames) -> (Id, Value) {
    let metadata = &object["metadata"];
    let mut id = Id::of(object);
    id.name = names.get(&id.name).unwrap_or(&id.name).clone();
    let mut owners: Vec<_> =
        items(&metadata["ownerReferences"]).iter().map(|owner| text(&owner["name"])).collect();
    owners.sort();
    // A replaced Pod of a StatefulSet stays an owner until the garbage collector notices.
    owners.dedup();
    // The real Kueue gives a StatefulSet's Workload a finalizer only some of the time.
    let finalizers_vary =
        real_manager().is_some() && id.kind == "Workload" && id.name.starts_with("statefulset-");
    let content = json!({
        "spec": object["spec"],
        "data": object["data"],
        "labels": metadata["labels"],
        "annotations": metadata["annotations"],
        "finalizers": (!finalizers_vary).then_some(&metadata["finalizers"]),
        "owners": owners,
        "terminating": metadata["deletionTimestamp"].is_string().then_some(true),
    });
    (id, without_blanks(without_generated(content, names)))
}

/// Drops what is generated inside specs and labels, such as a Job's uid in its selector.
fn without_generated(mut value: Value, names: &StableNames) -> Value {
    let generated = |key: &str| {
        key.ends_with("-uid")
            || key.starts_with("clusterIP")
            || key.starts_with("kueue.x-k8s.io/workload")
    };
    match &mut value {
        Value::Object(map) => {
            map.retain(|key, _| !generated(key));
            map.values_mut().for_each(|inner| *inner = without_generated(inner.take(), names));
        }
        Value::Array(list) => {
            list.iter_mut().for_each(|inner| *inner = without_generated(inner.take(), names))
        }
        Value::String(name) if names.contains_key(name) => *name = names[name].clone(),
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
        let only_in = |state: &Self, other: &Self| {
            let differing = state.0.iter().filter(|&(id, object)| other.0.get(id) != Some(object));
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
