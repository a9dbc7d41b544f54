//! Node labels that are lent to old work, so that its next Pod still finds a node.
//!
//! A label is lent only if it matches the plan's `staleNodeLabels`, and a Pod selects it with a
//! single value.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{kueue::objects::Labels, model::Metadata};

/// On a Node. Its value is a JSON map from a label's key to its [`Loan`]. The name has the format's
/// version, and later releases must be able to read this version.
const LOANS_ANNOTATION: &str = "upgrade-sweep/label-loans.v1";

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Loan {
    value: String,
    /// False while the Node still has the label by itself.
    lent: bool,
    /// The old queues whose work selects the label.
    cluster_queues: BTreeSet<Rc<str>>,
}

/// A label that a Pod of this old queue selects, on the Node where that Pod is or was.
pub struct WantedLabel {
    pub key: String,
    pub value: String,
    pub cluster_queue: Rc<str>,
}

/// A Node's labels, and which of them are loans.
pub struct NodeLabels {
    labels: Labels,
    loans: BTreeMap<String, Loan>,
}

/// What brings a Node's loans up to date.
#[derive(Default)]
pub struct LoanChange {
    /// `None` if the loans are up to date.
    pub patch: Option<Value>,
    /// The queues whose work gets a label by this patch.
    pub lent_to: BTreeSet<Rc<str>>,
    pub leaves_a_loan: bool,
}

impl NodeLabels {
    pub fn of(node: &mut Metadata) -> Self {
        let recorded = node.annotations.get(LOANS_ANNOTATION);
        let loans = recorded.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        Self { labels: std::mem::take(&mut node.labels), loans }
    }

    pub fn has_loans(&self) -> bool {
        !self.loans.is_empty()
    }

    /// The labels that the Node would have without any loan.
    pub fn into_own(mut self) -> Labels {
        let is_lent = |key: &str, value: &str| {
            self.loans.get(key).is_some_and(|loan| loan.lent && loan.value == value)
        };
        self.labels.retain(|key, value| !is_lent(key, value));
        self.labels
    }

    /// Records what is `wanted`, lends what is recorded and missing, and removes loans whose queues
    /// have no work. It never overwrites a label.
    pub fn settle(&self, wanted: &[WantedLabel], has_work: impl Fn(&str) -> bool) -> LoanChange {
        let (mut loans, mut labels, mut change) =
            (self.loans.clone(), Map::new(), LoanChange::default());
        for WantedLabel { key, value, cluster_queue } in wanted {
            let new =
                || Loan { value: value.clone(), lent: false, cluster_queues: BTreeSet::new() };
            loans
                .entry(key.clone())
                .or_insert_with(new)
                .cluster_queues
                .insert(cluster_queue.clone());
        }
        loans.retain(|key, loan| {
            loan.cluster_queues.retain(|queue| has_work(queue));
            let is_needed = !loan.cluster_queues.is_empty();
            match self.labels.get(key) {
                None if is_needed => {
                    loan.lent = true;
                    labels.insert(key.clone(), loan.value.as_str().into());
                    change.lent_to.extend(loan.cluster_queues.iter().cloned());
                }
                Some(value) if *value != loan.value => loan.lent = false,
                Some(_) if loan.lent && !is_needed => _ = labels.insert(key.clone(), Value::Null),
                _ => {}
            }
            is_needed
        });
        change.leaves_a_loan = !loans.is_empty();
        if loans != self.loans || !labels.is_empty() {
            let record = change.leaves_a_loan.then(|| json!(loans).to_string());
            change.patch = Some(
                json!({"metadata": {"labels": labels, "annotations": {LOANS_ANNOTATION: record}}}),
            );
        }
        change
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(lent: bool) -> Value {
        format!(r#"{{"old":{{"clusterQueues":["q"],"lent":{lent},"value":"v"}}}}"#).into()
    }

    fn node(label: Option<&str>, lent: Option<bool>) -> NodeLabels {
        let labels = Value::from_iter(label.map(|value| ("old", value)));
        let annotations = Value::from_iter(lent.map(|lent| (LOANS_ANNOTATION, record(lent))));
        let own = json!({"name": "n", "uid": "n", "resourceVersion": "1", "labels": labels, "annotations": annotations});
        NodeLabels::of(&mut Metadata::deserialize(own).unwrap())
    }

    #[test]
    fn a_label_is_lent_only_where_it_is_missing_and_taken_back_only_if_it_was_lent() {
        let patch = |labels: Value, record: Value| {
            Some(json!({"metadata": {"labels": labels, "annotations": {LOANS_ANNOTATION: record}}}))
        };
        for (label, lent, has_work, expected) in [
            (None, None, true, patch(json!({"old": "v"}), record(true))),
            (Some("v"), None, true, patch(json!({}), record(false))),
            (Some("theirs"), None, true, patch(json!({}), record(false))),
            (None, Some(false), true, patch(json!({"old": "v"}), record(true))),
            (None, Some(true), true, patch(json!({"old": "v"}), record(true))),
            (Some("v"), Some(true), true, None),
            (Some("v"), Some(true), false, patch(json!({"old": null}), Value::Null)),
            (Some("v"), Some(false), false, patch(json!({}), Value::Null)),
            (Some("theirs"), Some(true), false, patch(json!({}), Value::Null)),
            (None, Some(false), false, patch(json!({}), Value::Null)),
        ] {
            let wanted =
                WantedLabel { key: "old".into(), value: "v".into(), cluster_queue: "q".into() };
            let wanted = Vec::from_iter(lent.is_none().then_some(wanted));
            let change = node(label, lent).settle(&wanted, |_| has_work);
            assert_eq!(change.patch, expected, "{label:?} {lent:?} {has_work}");
        }
    }

    #[test]
    fn a_lent_label_is_not_the_nodes_own() {
        assert!(node(Some("v"), Some(true)).into_own().is_empty());
        assert!(node(Some("v"), Some(false)).into_own().contains_key("old"));
        assert!(node(Some("theirs"), Some(true)).into_own().contains_key("old"));
    }
}
