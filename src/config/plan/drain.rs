//! What a phase's `drain` asks of a plan and of a cluster.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::ResourceName;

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
