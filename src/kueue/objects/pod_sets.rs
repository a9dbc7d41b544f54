//! What a Workload's Pods need from a queue and from nodes.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use kube::core::{Expression, SelectorExt};
use serde_json::Value;

use super::Labels;
use crate::model::{quantity, shared};

/// An amount for each of some resources.
pub type Amounts = Box<[(Rc<str>, f64)]>;

/// One group of alike Pods.
#[derive(Clone, Debug, PartialEq)]
pub struct PodSet {
    pub name: Rc<str>,
    pub count: usize,
    /// The keys of its node selector, and those that its required node affinity needs to be set.
    pub required_node_labels: Box<[Rc<str>]>,
    /// A node must pass all the tests of one of these terms. Each test comes with its label's key.
    node_terms: Box<[NodeTerm]>,
    /// What each of its Pods requests.
    pub requests: Amounts,
    /// What its reservation counts, for all of its Pods together. `None` without a reservation.
    pub usage: Option<Amounts>,
    /// The priority that the scheduler gives its Pods, where the Workload shows it.
    pub priority: Option<i64>,
}

type NodeTerm = Box<[(String, Expression)]>;

impl PodSet {
    /// Whether no node can have a flavor's labels and also pass the Pods' own selection.
    pub fn contradicts(&self, flavor: &Labels) -> bool {
        let fails =
            |(key, test): &(String, Expression)| flavor.contains_key(key) && !test.matches(flavor);
        self.node_terms.iter().all(|term| term.iter().any(fails))
    }
}

pub fn pod_sets(workload: &Value) -> Rc<[PodSet]> {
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
            count: assignment
                .and_then(|own| own["count"].as_u64())
                .or(set["count"].as_u64())
                .unwrap_or(1) as usize,
            required_node_labels: required_node_labels(pod).map(shared).collect(),
            node_terms: node_terms(pod),
            requests: requests(pod),
            usage: assignment.map(|assignment| usage(&assignment["resourceUsage"])),
            priority: pod["priority"].as_i64().or(priority).or(has_no_class.then_some(0)),
        }
    };
    shared_with_previous(items(&spec["podSets"]).map(pod_set).collect())
}

/// The Workloads of one Deployment or one batch are alike, and follow each other in a list.
fn shared_with_previous(sets: Vec<PodSet>) -> Rc<[PodSet]> {
    thread_local!(static PREVIOUS: RefCell<Rc<[PodSet]>> = RefCell::default());
    PREVIOUS.with_borrow_mut(|previous| {
        if **previous != sets {
            *previous = sets.into();
        }
        previous.clone()
    })
}

fn usage(amounts: &Value) -> Amounts {
    let amounts = keys(amounts).filter_map(|name| Some((shared(name), quantity(&amounts[name])?)));
    amounts.filter(|(_, amount)| *amount > 0.0).collect()
}

/// As the scheduler counts: all that run together, or the largest init container.
fn requests(pod: &Value) -> Amounts {
    let (mut totals, init) = (BTreeMap::<_, f64>::new(), items(&pod["initContainers"]));
    let (sidecars, first): (Vec<_>, Vec<_>) =
        init.partition(|own| own["restartPolicy"] == "Always");
    for (name, amount) in items(&pod["containers"]).chain(sidecars).flat_map(container_requests) {
        *totals.entry(name).or_default() += amount;
    }
    for (name, amount) in first.into_iter().flat_map(container_requests) {
        let total = totals.entry(name).or_default();
        *total = total.max(amount);
    }
    let requested = totals.into_iter().filter(|(_, amount)| *amount > 0.0);
    requested.map(|(name, amount)| (shared(name), amount)).collect()
}

/// A limit with no request counts as the request.
fn container_requests(container: &Value) -> BTreeMap<&str, f64> {
    let maps = ["limits", "requests"].map(|key| &container["resources"][key]);
    let entries = maps.into_iter().filter_map(Value::as_object).flatten();
    entries.filter_map(|(name, amount)| Some((name.as_str(), quantity(amount)?))).collect()
}

/// The labels that a node must have, with exactly these values. `pod` is a Pod's spec.
pub fn selected_node_labels(pod: &Value) -> impl Iterator<Item = (&str, &str)> {
    let selector = &pod["nodeSelector"];
    let selected = keys(selector).filter_map(|key| Some((key, selector[key].as_str()?)));
    let only_term = affinity_terms(pod).next().filter(|_| affinity_terms(pod).count() == 1);
    let tests = only_term.into_iter().flat_map(|term| items(&term["matchExpressions"]));
    selected.chain(tests.filter_map(|test| match &test["values"].as_array()?[..] {
        [only] if test["operator"] == "In" => test["key"].as_str().zip(only.as_str()),
        _ => None,
    }))
}

/// `pod` is a Pod's spec.
pub fn required_node_labels(pod: &Value) -> impl Iterator<Item = &str> {
    let expressions = affinity_terms(pod).flat_map(|term| items(&term["matchExpressions"]));
    let positive = expressions.filter(|expression| {
        !matches!(expression["operator"].as_str(), Some("NotIn" | "DoesNotExist"))
    });
    keys(&pod["nodeSelector"]).chain(positive.filter_map(|expression| expression["key"].as_str()))
}

fn node_terms(pod: &Value) -> Box<[NodeTerm]> {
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
