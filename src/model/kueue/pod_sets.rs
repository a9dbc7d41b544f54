//! Reads what a Workload's Pods need from its JSON.

use serde_json::Value;

use super::PodSet;
use crate::model::shared;

pub fn pod_sets(workload: &Value) -> Box<[PodSet]> {
    let pods = items(&workload["spec"]["podSets"]).map(|set| &set["template"]["spec"]);
    let pod_set = |pod| PodSet {
        required_node_labels: required_node_labels(pod).map(shared).collect(),
        requested: requested(pod).map(shared).collect(),
    };
    pods.map(pod_set).collect()
}

fn requested(pod: &Value) -> impl Iterator<Item = &str> {
    let containers = items(&pod["containers"]).chain(items(&pod["initContainers"]));
    let resources = containers.map(|container| &container["resources"]);
    resources.flat_map(|resources| keys(&resources["requests"]).chain(keys(&resources["limits"])))
}

fn required_node_labels(pod: &Value) -> impl Iterator<Item = &str> {
    let required =
        &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let expressions =
        items(&required["nodeSelectorTerms"]).flat_map(|term| items(&term["matchExpressions"]));
    let positive = expressions.filter(|expression| {
        !matches!(expression["operator"].as_str(), Some("NotIn" | "DoesNotExist"))
    });
    keys(&pod["nodeSelector"]).chain(positive.filter_map(|expression| expression["key"].as_str()))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flat_map(|map| map.keys()).map(String::as_str)
}
