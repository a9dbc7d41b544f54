//! What a phase's `drain` asks of a plan and of a cluster.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{LabelSelector, Phase, Plan};
use crate::model::{Pattern, ResourceName};

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Drain {
    Kueue,
}

impl Drain {
    pub fn resource(self, plural: &str) -> ResourceName {
        ResourceName::new(plural, "kueue.x-k8s.io")
    }

    /// The resource whose phase must have this drain.
    pub fn queues(self) -> ResourceName {
        self.resource("clusterqueues")
    }

    pub fn work(self) -> ResourceName {
        self.resource("workloads")
    }

    /// What the drain reads in the whole cluster, and whether the cluster may lack each.
    pub fn reads(self) -> [(ResourceName, bool); 4] {
        [("localqueues", false), ("clusterqueues", false), ("cohorts", true), ("workloads", false)]
            .map(|(plural, is_optional)| (self.resource(plural), is_optional))
    }
}

/// How the new queues count a resource that Pods request, after Kueue has transformed it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with resource and each")]
pub struct QuotaUnit {
    /// The resource that the queues cover.
    pub resource: String,
    /// How much of that resource each requested unit takes.
    pub each: NonZeroU64,
}

/// Finds the ClusterQueue that takes over from an old one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with match and labels")]
pub struct SuccessorRule {
    /// A pattern on the old queue's name.
    #[serde(rename = "match")]
    pattern: Pattern,
    /// A selector as kubectl -l takes it. ${name} stands for the pattern's group of that name.
    labels: String,
}

impl SuccessorRule {
    /// `None` if the rule is not for this queue.
    pub fn selector(&self, old_name: &str) -> Option<Result<LabelSelector, String>> {
        Some(self.fill(self.pattern.groups(old_name)?))
    }

    fn fill(&self, groups: Vec<(&str, &str)>) -> Result<LabelSelector, String> {
        let fill = |text: String, (name, value)| text.replace(&format!("${{{name}}}"), value);
        match groups.into_iter().fold(self.labels.clone(), fill) {
            text if text.contains('$') => {
                Err(format!("`{text}` uses a group that `match` lacks; name one as (?<device>...)"))
            }
            text => serde_json::Value::from(text).try_into(),
        }
    }
}

impl Plan {
    pub fn drain_phases(&self) -> impl Iterator<Item = &Phase> {
        self.phases.iter().filter(|phase| phase.drain.is_some())
    }

    pub fn quota_unit(&self, requested: &str) -> Option<&QuotaUnit> {
        self.drain_phases().find_map(|phase| phase.quota_units.get(requested))
    }

    pub fn is_stale_node_label(&self, key: &str) -> bool {
        self.stale_node_labels.as_ref().is_some_and(|stale| stale.pattern.is_match(key))
    }

    /// The ConfigMap of this plan's record `forwarding` or `names`. The chart derives the same name.
    pub fn record_name(&self, component: &str) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, self.name.as_bytes());
        let hash: String = digest.as_ref()[..5].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("upgrade-sweep-{component}-{hash}")
    }
}

impl Phase {
    /// Whether the phase has a key that is valid only with `drain`.
    pub(super) fn has_drain_keys(&self) -> bool {
        !self.successors.is_empty()
            || self.changed_resources.is_some()
            || !self.quota_units.is_empty()
    }
}

pub(super) fn flaw(phase: &Phase) -> Option<String> {
    let queues = Drain::Kueue.queues();
    match (phase.resource == queues, phase.drain.is_some()) {
        (true, false) => {
            Some("a queue must not be deleted while work runs in it; add `drain: kueue`".to_owned())
        }
        (false, true) => Some(format!("`drain: kueue` belongs on {queues}")),
        (false, false) if phase.has_drain_keys() => Some(
            "`successors`, `changedResources` and `quotaUnits` belong beside `drain: kueue`"
                .to_owned(),
        ),
        _ => phase.successors.iter().find_map(|rule| {
            let examples = rule.pattern.group_names().map(|name| (name, "x")).collect();
            Some(format!("successors: {}", rule.fill(examples).err()?))
        }),
    }
}
