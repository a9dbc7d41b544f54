//! From a file and the settings to a checked plan.

use std::{fs::File, io, path::Path};

use super::{Gate, Phase, Plan, ResourceName, check, mistake::Mistake, source};
use crate::config::Settings;

const BUILT_IN: &str = include_str!("../../../chart-hook/plans/gpustack-v0.5.yaml");

/// `origin` is the flag or the variable that names the file.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{origin}: {cause}")]
    Unreadable { origin: String, cause: io::Error },
    #[error("{origin}: {mistake}")]
    InFile { origin: String, mistake: Mistake },
    #[error(transparent)]
    BuiltIn(Mistake),
}

impl Plan {
    /// The plan that the settings name, with their overrides.
    pub fn load(settings: &Settings) -> Result<Self, PlanError> {
        let Some(path) = &settings.plan else {
            return Self::parse(BUILT_IN, settings).map_err(PlanError::BuiltIn);
        };
        let read = match settings.reads_plan_from_stdin() {
            true => source::read(io::stdin()),
            false => File::open(path).and_then(source::read),
        };
        let source =
            read.map_err(|cause| PlanError::Unreadable { origin: origin(path, settings), cause })?;
        Self::parse_file(path, &source, settings)
    }

    pub fn parse_file(path: &Path, source: &str, settings: &Settings) -> Result<Self, PlanError> {
        let mut plan = Self::parse(source, settings)
            .map_err(|mistake| PlanError::InFile { origin: origin(path, settings), mistake })?;

        if plan.name.is_empty() {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            plan.name = if stem == "-" { "stdin".to_owned() } else { stem.into_owned() };
        }
        Ok(plan)
    }

    pub fn parse(source: &str, settings: &Settings) -> Result<Self, Mistake> {
        Self::from_source(source, settings).map_err(|mistake| mistake.located_in(source))
    }

    /// The plan's file as one line, without the settings' overrides.
    pub fn to_json(&self) -> String {
        let mut document = source::document(&self.source).expect("it has been parsed before");
        document["name"] = self.name.as_str().into();
        serde_json::to_string(&document).expect("a plan has only what JSON has")
    }

    fn from_source(source: &str, settings: &Settings) -> Result<Self, Mistake> {
        let mut plan = Self { source: source.to_owned(), ..source::parse(source)? };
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
        plan.phases.iter_mut().for_each(Phase::sort_names);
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

/// The flag or the variable that names the plan, as the user gave it.
fn origin(path: &Path, settings: &Settings) -> String {
    let key = if settings.has_plan_flag { "--plan " } else { "SWEEP_PLAN=" };
    format!("{key}{}", path.display())
}
