//! What a phase does in place of a delete: `patch`, `remove` or `expect`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Drain, Phase, Plan, Propagation, patch_check};
use crate::model::Pattern;

/// Removes single entries from an object. Each value is a pattern.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with labels, annotations, taints or finalizers")]
pub struct Remove {
    /// On the keys of labels.
    labels: Option<Pattern>,
    /// On the keys of annotations.
    annotations: Option<Pattern>,
    /// On the keys of a Node's taints.
    taints: Option<Pattern>,
    /// On finalizers.
    finalizers: Option<Pattern>,
    /// On the values of those labels, annotations and taints, which must match too.
    pub values: Option<Pattern>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Expect {
    None,
}

impl Remove {
    /// Each pattern, with the path of the map or the list that it is for.
    pub fn patterns(&self) -> impl Iterator<Item = ([&'static str; 2], &Pattern)> {
        let all = [
            (["metadata", "labels"], &self.labels),
            (["metadata", "annotations"], &self.annotations),
            (["spec", "taints"], &self.taints),
            (["metadata", "finalizers"], &self.finalizers),
        ];
        all.into_iter().filter_map(|(path, pattern)| Some((path, pattern.as_ref()?)))
    }

    fn flaw(&self, phase: &Phase) -> Option<String> {
        if self.taints.is_some() && !phase.resource.is("nodes", "") {
            return Some("only nodes have `taints`".to_owned());
        }
        if self.values.is_some() && self.finalizers.is_some() {
            return Some("finalizers have no `values`; give them a phase of their own".to_owned());
        }
        if self.patterns().next().is_none() {
            return Some(
                "`values` needs a pattern for `labels`, `annotations` or `taints`".to_owned(),
            );
        }
        if self.values.as_ref().is_some_and(|values| !values.accepts_anything()) {
            return None;
        }
        let ([_, entries], _) = self.patterns().find(|(_, pattern)| pattern.accepts_anything())?;
        Some(format!("this would remove all {entries}, other people's too; narrow the pattern"))
    }
}

impl Phase {
    pub fn deletes(&self) -> bool {
        !self.patches() && self.expect.is_none()
    }

    pub fn patches(&self) -> bool {
        self.patch.is_some() || self.remove.is_some()
    }
}

/// For a phase that does not delete.
pub(super) fn flaw(plan: &Plan, index: usize) -> Option<String> {
    let phase = &plan.phases[index];
    let keys = [
        ("patch", phase.patch.is_some()),
        ("remove", phase.remove.is_some()),
        ("expect", phase.expect.is_some()),
    ];
    let mut keys = keys.into_iter().filter_map(|(key, is_there)| is_there.then_some(key));
    let key = keys.next()?;
    if let Some(other) = keys.next() {
        return Some(format!("`{key}` and `{other}` need a phase each"));
    }
    let drains = phase.drain.is_some() || phase.has_drain_keys();
    if drains || phase.propagation != Propagation::default() {
        return Some(format!("`{key}` replaces the delete; remove `propagation` and `drain`"));
    }
    let (before, after) = plan.phases.split_at(index);
    if phase.expect.is_some()
        && plan.drain().is_some()
        && [before, after].into_iter().all(has_queues)
    {
        return Some(
            "a pool's queues are removed together; put `expect` before or after their phases"
                .into(),
        );
    }
    phase.patch.as_ref().and_then(patch_check::flaw).or_else(|| phase.remove.as_ref()?.flaw(phase))
}

fn has_queues(phases: &[Phase]) -> bool {
    let queues = [Drain::Kueue.resource("localqueues"), Drain::Kueue.queues()];
    phases.iter().any(|phase| phase.deletes() && queues.contains(&phase.resource))
}
