//! The words of `allow`, and the one place where version 1 differs from version 2 in its guards.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Phase, Plan, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Allowance {
    EveryObject,
    Namespaces,
    Nodes,
    #[serde(rename = "customresourcedefinitions")]
    CustomResourceDefinitions,
    InUse,
    Controlled,
    HelmManaged,
    UnfinishedPhase,
    Contents,
    KeepMarker,
}

const GUARDS: [Allowance; 5] = [
    Allowance::InUse,
    Allowance::Controlled,
    Allowance::HelmManaged,
    Allowance::UnfinishedPhase,
    Allowance::Contents,
];

impl Plan {
    pub fn allows(&self, phase: &Phase, word: Allowance) -> bool {
        self.says_allow(phase, word) || (self.version == Version::V1 && GUARDS.contains(&word))
    }

    /// Whether the plan's author wrote the word.
    pub fn says_allow(&self, phase: &Phase, word: Allowance) -> bool {
        phase.allow.contains(&word) || self.allow.contains(&word)
    }
}
