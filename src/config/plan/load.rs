//! From a file and the settings to a checked plan.

use std::path::Path;

use super::{Gate, Phase, Plan, ResourceName, check, mistake::Mistake, source};
use crate::config::Settings;

const BUILT_IN: &str = include_str!("../../../chart-hook/plans/gpustack-v0.5.yaml");

impl Plan {
    /// The plan that the settings name, with their overrides.
    pub fn load(settings: &Settings) -> Result<Self, String> {
        let Some(path) = &settings.plan else {
            return Self::parse(BUILT_IN, settings);
        };
        let source =
            source::read(path).map_err(|why| format!("SWEEP_PLAN={}: {why}", path.display()))?;
        Self::parse_file(path, &source, settings)
    }

    pub fn parse_file(path: &Path, source: &str, settings: &Settings) -> Result<Self, String> {
        let mut plan = Self::parse(source, settings)
            .map_err(|why| format!("SWEEP_PLAN={}: {why}", path.display()))?;
        if plan.name.is_empty() {
            plan.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(plan)
    }

    pub fn parse(source: &str, settings: &Settings) -> Result<Self, String> {
        Self::from_source(source, settings).map_err(|mistake| mistake.describe(source))
    }

    fn from_source(source: &str, settings: &Settings) -> Result<Self, Mistake> {
        let mut plan: Self = source::parse(source)?;
        plan.apply(settings)?;
        check::plan(&plan, settings)?;
        if let Some(inventory) = &plan.inventory {
            plan.phases.push(Phase {
                resource: ResourceName::new("configmaps", ""),
                names: Some(vec![inventory.name.clone()]),
                namespaces: Some(vec![inventory.namespace.clone()]),
                is_inventory: true,
                ..Phase::default()
            });
        }
        plan.complete_references();
        Ok(plan)
    }

    fn apply(&mut self, settings: &Settings) -> Result<(), Mistake> {
        if let Some(pattern) = &settings.old_names {
            if self.names.old.is_none() || !self.phases.iter().any(Phase::uses_old_names) {
                let message = "SWEEP_MATCH replaces names.old, which this plan does not use";
                return Err(Mistake::at("", message));
            }
            self.names.old = Some(pattern.clone());
        }
        if let Some(name) = &settings.worker_deployment {
            let gate = self.gate.get_or_insert_with(Gate::default);
            (gate.deployment, gate.labels) = (Some(name.clone()), None);
        }
        match (&mut self.gate, &settings.worker_namespace) {
            (Some(gate), Some(namespace)) => gate.namespace = Some(namespace.clone()),
            (None, Some(_)) => {
                tracing::warn!("SWEEP_WORKER_NAMESPACE has no effect: the plan has no gate")
            }
            (_, None) => {}
        }
        Ok(())
    }
}
