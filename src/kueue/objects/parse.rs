//! Reads the facts of a Kueue object from its JSON, in any of its API versions.

use std::{collections::BTreeMap, rc::Rc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::{
    ClusterQueue, Cohort, DEACTIVATED_LABEL, Details, FORWARDED_FROM_ANNOTATION, Facts, Flavor,
    Forwarded, KueueKind, Labels, LocalQueue, PLACEHOLDER_LABEL, Placeholder, STOP_ANNOTATION,
    StopPolicy, Timestamp, Workload, pod_sets::pod_sets,
};
use crate::model::{FORWARDED_LABEL, Metadata, quantity, shared};

const ELASTIC_ANNOTATION: &str = "kueue.x-k8s.io/elastic-job";
const REPLACES_ANNOTATION: &str = "kueue.x-k8s.io/workload-slice-replacement-for";
/// What Kueue writes, with no queue's name, in the moment before its cache has a new LocalQueue.
const NOT_YET_CACHED: &str = "ClusterQueue  doesn't exist";

/// The fields of all the kinds together. None of their names clash.
#[derive(Default, Deserialize)]
#[serde(default)]
struct KueueObject {
    metadata: Times,
    spec: Spec,
    status: KueueStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Times {
    creation_timestamp: Timestamp,
    managed_fields: Vec<LastWrite>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LastWrite {
    subresource: String,
    time: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "cohort", alias = "parentName", alias = "parent")]
    cohort_name: Option<Rc<str>>,
    resource_groups: Vec<ResourceGroup>,
    namespace_selector: Option<LabelSelector>,
    stop_policy: Option<StopPolicy>,
    cluster_queue: Rc<str>,
    preemption: Preemption,
    node_labels: Labels,
    topology_name: Option<Rc<str>>,
    queue_name: Rc<str>,
    priority: Option<i32>,
    active: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preemption {
    within_cluster_queue: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceGroup {
    flavors: Vec<FlavorQuota>,
}

#[derive(Deserialize)]
struct FlavorQuota {
    name: Rc<str>,
    #[serde(default)]
    resources: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KueueStatus {
    conditions: Vec<Condition>,
    reserving_workloads: usize,
    admission: Option<Admission>,
    cluster_name: Option<Rc<str>>,
    nominated_cluster_names: Vec<Rc<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: Option<i64>,
    last_transition_time: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Admission {
    cluster_queue: Rc<str>,
    pod_set_assignments: Vec<Assignment>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Assignment {
    flavors: BTreeMap<String, Rc<str>>,
}

impl Facts {
    /// Pod sets are most of a Workload's JSON, so they are read only `with_pod_sets`.
    pub fn parse(
        kind: KueueKind,
        metadata: &Metadata,
        json: &str,
        with_pod_sets: bool,
    ) -> serde_json::Result<Self> {
        let object = || serde_json::from_str::<KueueObject>(json);
        Ok(match kind {
            KueueKind::LocalQueue => Self::LocalQueue(local_queue(metadata, json)?),
            KueueKind::ClusterQueue => {
                Self::ClusterQueue(Box::new(cluster_queue(metadata, object()?)))
            }
            KueueKind::Workload => {
                let mut workload = workload(metadata, object()?);
                if with_pod_sets && !workload.is_finished {
                    workload.pod_sets = pod_sets(&serde_json::from_str(json)?);
                }
                Self::Workload(Box::new(workload))
            }
            KueueKind::Cohort => {
                let spec = object()?.spec;
                let lent = spec.flavors().filter(|flavor| flavor.has_quota());
                let lent_flavors = lent.map(|flavor| flavor.name.clone()).collect();
                Self::Cohort(Box::new(Cohort { parent: spec.cohort(), lent_flavors }))
            }
            KueueKind::Flavor => Self::Flavor(Box::new(Flavor::parse(json)?)),
        })
    }
}

impl Flavor {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let spec = serde_json::from_str::<KueueObject>(json)?.spec;
        Ok(Self { node_labels: spec.node_labels, has_topology: spec.topology_name.is_some() })
    }
}

fn local_queue(metadata: &Metadata, json: &str) -> serde_json::Result<LocalQueue> {
    #[derive(Deserialize)]
    struct Whole {
        #[serde(default)]
        spec: serde_json::Map<String, Value>,
    }
    let mut spec = serde_json::from_str::<Whole>(json)?.spec;
    let cluster_queue =
        shared(spec.remove("clusterQueue").as_ref().and_then(Value::as_str).unwrap_or_default());
    let stop_policy =
        spec.get("stopPolicy").map(Option::deserialize).transpose()?.flatten().unwrap_or_default();
    if stop_policy == StopPolicy::None {
        spec.remove("stopPolicy");
    }
    let mut owners = metadata.owner_references.iter();
    let hand_made =
        !owners.any(|owner| &*owner.kind == "ClusterQueue" && owner.name == cluster_queue);
    let if_hand_made = |map: &Labels| if hand_made { map.clone() } else { Labels::new() };
    let details = (hand_made || !spec.is_empty()).then(|| {
        let (labels, annotations) =
            (if_hand_made(&metadata.labels), if_hand_made(&metadata.annotations));
        Box::new(Details { hand_made, spec, labels, annotations })
    });
    let from =
        || shared(metadata.annotations.get(FORWARDED_FROM_ANNOTATION).map_or("", String::as_str));
    let mut forwarded = None;
    if metadata.labels.contains_key(FORWARDED_LABEL)
        && !metadata.labels.contains_key(PLACEHOLDER_LABEL)
    {
        let at = serde_json::from_str::<KueueObject>(json)?.metadata.creation_timestamp;
        forwarded = Some(Box::new(Forwarded { from: from(), at }));
    }
    let placeholder = metadata.labels.get(PLACEHOLDER_LABEL).map(|original| {
        Box::new(Placeholder { from: from(), is_for_hand_made: original == "hand-made" })
    });
    Ok(LocalQueue { cluster_queue, stop_policy, details, forwarded, placeholder })
}

fn cluster_queue(
    metadata: &Metadata,
    KueueObject { spec, status, .. }: KueueObject,
) -> ClusterQueue {
    let seen = status.condition("Active").and_then(|active| active.observed_generation);
    let note = metadata.annotations.get(STOP_ANNOTATION);
    let has_quota = spec.flavors().any(FlavorQuota::has_quota);
    ClusterQueue {
        name: metadata.name.clone(),
        labels: metadata.labels.clone(),
        cohort: spec.cohort(),
        flavors: spec.flavors().map(|flavor| flavor.name.clone()).collect(),
        has_quota,
        preempts: spec.preemption.within_cluster_queue.as_ref().is_some_and(|when| when != "Never"),
        limits: spec.limits(),
        stop_policy: spec.stop_policy,
        namespace_selector: spec.namespace_selector,
        note: note.and_then(|note| serde_json::from_str(note).ok()),
        is_active: status.is_true("Active"),
        is_status_behind: seen.is_some_and(|seen| seen < metadata.generation),
        reservations: status.reserving_workloads,
    }
}

fn workload(metadata: &Metadata, object: KueueObject) -> Workload {
    let (why_pending, KueueObject { spec, status, .. }) = (object.why_pending(), object);
    let admission = status.admission.as_ref().filter(|_| !status.is_true("Finished"));
    let assignments = admission.iter().flat_map(|admission| &admission.pod_set_assignments);
    // A StatefulSet's Workload has no controller, and is owned by its Pods too.
    let owners = &metadata.owner_references;
    let pods = owners.iter().filter(|owner| &*owner.kind == "Pod");
    let replaces = metadata.annotations.get(REPLACES_ANNOTATION);
    Workload {
        local_queue: spec.queue_name,
        reserved_in: admission.map(|admission| admission.cluster_queue.clone()),
        flavors: assignments.flat_map(|assignment| assignment.flavors.values().cloned()).collect(),
        is_admitted: admission.is_some() && status.is_true("Admitted"),
        is_finished: status.is_true("Finished"),
        has_failed_to_start: status
            .condition("Finished")
            .is_some_and(|finished| finished.reason == "FailedToStart"),
        is_evicted: status.is_true("Evicted"),
        is_active: spec.active != Some(false),
        is_deactivated_by_a_run: metadata.labels.contains_key(DEACTIVATED_LABEL),
        is_elastic: metadata
            .annotations
            .get(ELASTIC_ANNOTATION)
            .is_some_and(|value| value == "true"),
        is_remote: status.cluster_name.is_some() || !status.nominated_cluster_names.is_empty(),
        priority: spec.priority.unwrap_or_default(),
        replaces: replaces.and_then(|key| key.rsplit('/').next()).map(Rc::from),
        owner: metadata
            .controller()
            .or(owners.iter().min_by_key(|owner| &*owner.kind == "Pod"))
            .cloned(),
        pods: pods.map(|pod| pod.uid.clone()).collect(),
        why_pending,
        pod_sets: Rc::default(),
    }
}

impl KueueObject {
    fn why_pending(&self) -> Option<(Rc<str>, Timestamp)> {
        let reserved = self.status.condition("QuotaReserved")?;
        let message = match &*reserved.status {
            "False" if &*reserved.message == NOT_YET_CACHED => return None,
            "False" => &reserved.message,
            _ if self.status.is_true("Admitted") => return None,
            _ => "it has quota, and waits for an AdmissionCheck",
        };
        // A new message does not move the condition's own time.
        let writes =
            self.metadata.managed_fields.iter().filter(|write| write.subresource == "status");
        let time = writes.map(|write| &write.time).chain([&reserved.last_transition_time]).max()?;
        Some((message.into(), time.clone()))
    }
}

impl Spec {
    fn limits(&self) -> BTreeMap<String, Vec<f64>> {
        let mut limits = BTreeMap::<_, Vec<_>>::new();
        for quota in self.flavors().flat_map(|flavor| &flavor.resources) {
            let borrowed =
                self.cohort().map(|_| quantity(&quota["borrowingLimit"]).unwrap_or(f64::INFINITY));
            let most = quantity(&quota["nominalQuota"]).unwrap_or(0.0) + borrowed.unwrap_or(0.0);
            limits.entry(quota["name"].as_str().unwrap_or_default().into()).or_default().push(most);
        }
        limits
    }

    fn cohort(&self) -> Option<Rc<str>> {
        self.cohort_name.clone().filter(|name| !name.is_empty())
    }

    fn flavors(&self) -> impl Iterator<Item = &FlavorQuota> {
        self.resource_groups.iter().flat_map(|group| &group.flavors)
    }
}

impl FlavorQuota {
    fn has_quota(&self) -> bool {
        self.resources.iter().any(|resource| quantity(&resource["nominalQuota"]) > Some(0.0))
    }
}

impl KueueStatus {
    fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    fn is_true(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition.status == "True")
    }
}
