//! The words of `allow`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Phase, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Allowance {
    EveryObject,
    Namespaces,
    Nodes,
    #[serde(rename = "customresourcedefinitions")]
    CustomResourceDefinitions,
    InUse,
    ClusterWideUsers,
    Controlled,
    HelmManaged,
    UnfinishedPhase,
    Contents,
    Data,
    KeepMarker,
}

impl Plan {
    pub fn allows(&self, phase: &Phase, word: Allowance) -> bool {
        phase.allow.contains(&word) || self.allow.contains(&word)
    }

    /// Whether the guards read nothing outside this phase's namespaces.
    pub fn is_confined(&self, phase: &Phase) -> bool {
        phase.namespaces.is_some() && self.allows(phase, Allowance::ClusterWideUsers)
    }
}
