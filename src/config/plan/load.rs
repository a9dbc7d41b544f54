//! From a file and the settings to a checked plan.

use std::{fs::File, io::Read, path::Path};

use serde_yaml::Value;

use super::{Gate, Phase, Plan, ResourceName, check, mistake::Mistake, yaml};
use crate::config::Settings;

const BUILT_IN: &str = include_str!("../../../chart-hook/plans/gpustack-v0.5.yaml");
/// The most that a ConfigMap can hold.
const MOST_BYTES: u64 = 1 << 20;

impl Plan {
    /// The plan that the settings name, with their overrides.
    pub fn load(settings: &Settings) -> Result<Self, String> {
        let Some(path) = &settings.plan else {
            return Self::parse(BUILT_IN, settings);
        };
        let in_file = |message| format!("SWEEP_PLAN={}: {message}", path.display());
        let mut plan = Self::parse(&read(path).map_err(in_file)?, settings).map_err(in_file)?;
        if plan.name.is_empty() {
            plan.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(plan)
    }

    pub fn parse(source: &str, settings: &Settings) -> Result<Self, String> {
        Self::from_source(source, settings).map_err(|mistake| mistake.describe(source))
    }

    fn from_source(source: &str, settings: &Settings) -> Result<Self, Mistake> {
        let document = yaml::parse(source)?;
        check_values(&document, "")?;
        let mut plan: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| Mistake::from_serde(&error))?;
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
        Ok(plan)
    }

    fn apply(&mut self, settings: &Settings) -> Result<(), Mistake> {
        if let Some(pattern) = &settings.old_names {
            if self.names.old.is_none() || !self.phases.iter().any(Phase::uses_old_names) {
                return Err(Mistake::at(
                    "",
                    "SWEEP_MATCH replaces names.old, which this plan does not use",
                ));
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

fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > MOST_BYTES {
        return Err("the file is larger than 1 MiB".to_owned());
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// A selector that a template rendered to nothing must not be read as "select everything".
fn check_values(value: &Value, place: &str) -> Result<(), Mistake> {
    let is_empty = match value {
        Value::Null => true,
        Value::Sequence(items) => items.is_empty() && !matches!(place, "references" | "finalizers"),
        Value::Mapping(map) => map.is_empty(),
        _ => false,
    };
    match value {
        _ if is_empty => Err(Mistake::at(place, "this is empty; give it a value or remove it")),
        Value::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err(Mistake::at(place, "this is not valid text; save the file as UTF-8"))
        }
        Value::Sequence(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check_values(item, &format!("{place}[{index}]"))),
        Value::Mapping(map) => map.iter().try_for_each(|(key, item)| {
            check_values(
                item,
                format!("{place}.{}", key.as_str().unwrap_or("?")).trim_start_matches('.'),
            )
        }),
        _ => Ok(()),
    }
}
