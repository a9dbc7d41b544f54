//! What a Workload's Pods need from a queue and from nodes.

use std::{collections::BTreeMap, rc::Rc};

use kube::core::{Expression, SelectorExt};
use serde_json::Value;

use super::{Labels, quantity::quantity};
use crate::model::shared;

/// One group of alike Pods.
#[derive(Debug, PartialEq)]
pub struct PodSet {
    pub name: Rc<str>,
    /// The keys of its node selector, and those that its required node affinity needs to be set.
    pub required_node_labels: Box<[Rc<str>]>,
    /// A node must pass all the tests of one of these terms. Each test comes with its label's key.
    node_terms: Vec<Vec<(String, Expression)>>,
    /// The names of the resources that its containers request or limit.
    pub requested: Box<[Rc<str>]>,
    /// What its reservation counts, for all of its Pods together. `None` without a reservation.
    pub usage: Option<BTreeMap<Rc<str>, f64>>,
    /// The priority that the scheduler gives its Pods, where the Workload shows it.
    pub priority: Option<i64>,
}

impl PodSet {
    /// Whether no node can have a flavor's labels and also pass the Pods' own selection.
    pub fn contradicts(&self, flavor: &Labels) -> bool {
        let fails =
            |(key, test): &(String, Expression)| flavor.contains_key(key) && !test.matches(flavor);
        self.node_terms.iter().all(|term| term.iter().any(fails))
    }
}

pub fn pod_sets(workload: &Value) -> Box<[PodSet]> {
    let spec = &workload["spec"];
    // Kueue's own priority classes order its queue, and mean nothing to the scheduler.
    let has_own_class = spec["priorityClassRef"]["kind"] == "WorkloadPriorityClass"
        || spec["priorityClassSource"] == "kueue.x-k8s.io/workloadpriorityclass";
    let priority = spec["priority"].as_i64().filter(|_| !has_own_class);
    let pod_set = |set: &Value| {
        let pod = &set["template"]["spec"];
        let mut assignments = items(&workload["status"]["admission"]["podSetAssignments"]);
        let assignment = assignments.find(|own| own["name"] == set["name"] && own["count"] != 0);
        let has_no_class = pod["priorityClassName"].is_null();
        PodSet {
            name: shared(set["name"].as_str().unwrap_or_default()),
            required_node_labels: required_node_labels(pod).map(shared).collect(),
            node_terms: node_terms(pod),
            requested: requested(pod).map(shared).collect(),
            usage: assignment.map(|assignment| usage(&assignment["resourceUsage"])),
            priority: pod["priority"].as_i64().or(priority).or(has_no_class.then_some(0)),
        }
    };
    items(&spec["podSets"]).map(pod_set).collect()
}

fn usage(amounts: &Value) -> BTreeMap<Rc<str>, f64> {
    let amounts = keys(amounts).filter_map(|name| Some((shared(name), quantity(&amounts[name])?)));
    amounts.filter(|(_, amount)| *amount > 0.0).collect()
}

fn requested(pod: &Value) -> impl Iterator<Item = &str> {
    let containers = items(&pod["containers"]).chain(items(&pod["initContainers"]));
    let resources = containers.map(|container| &container["resources"]);
    resources.flat_map(|resources| keys(&resources["requests"]).chain(keys(&resources["limits"])))
}

/// `pod` is a Pod's spec.
pub fn required_node_labels(pod: &Value) -> impl Iterator<Item = &str> {
    let expressions = affinity_terms(pod).flat_map(|term| items(&term["matchExpressions"]));
    let positive = expressions.filter(|expression| {
        !matches!(expression["operator"].as_str(), Some("NotIn" | "DoesNotExist"))
    });
    keys(&pod["nodeSelector"]).chain(positive.filter_map(|expression| expression["key"].as_str()))
}

fn node_terms(pod: &Value) -> Vec<Vec<(String, Expression)>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let selector = &pod["nodeSelector"];
    let equal = |key: &str| (key.to_owned(), Expression::Equal(key.into(), text(&selector[key])));
    let test = |written: &Value| {
        let (key, values) = (text(&written["key"]), items(&written["values"]).map(text).collect());
        let test = match written["operator"].as_str()? {
            "In" => Expression::In(key.clone(), values),
            "NotIn" => Expression::NotIn(key.clone(), values),
            "DoesNotExist" => Expression::DoesNotExist(key.clone()),
            _ => return None,
        };
        Some((key, test))
    };
    let no_affinity = affinity_terms(pod).next().is_none().then_some(&Value::Null);
    let term = |term: &Value| {
        keys(selector).map(equal).chain(items(&term["matchExpressions"]).filter_map(test)).collect()
    };
    affinity_terms(pod).chain(no_affinity).map(term).collect()
}

fn affinity_terms(pod: &Value) -> impl Iterator<Item = &Value> {
    let affinity = &pod["affinity"]["nodeAffinity"];
    items(&affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flat_map(|map| map.keys()).map(String::as_str)
}
