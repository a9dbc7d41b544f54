//! The pinned Helm releases, cut off from the user's Helm state and kubeconfig.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use serde_json::{Value, json};

use crate::support::plane::process::Scratch;
use crate::support::plane::tools::{install, project_root};

#[derive(Clone, Copy, Debug)]
pub enum Helm {
    V3,
    V4,
}

impl Helm {
    /// The folder that holds this version's `helm`.
    pub fn folder(self) -> PathBuf {
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| install("helm"));
        project_root().join(match self {
            Self::V3 => ".tools/helm3/bin",
            Self::V4 => ".tools/helm4/bin",
        })
    }

    pub fn command(self, home: &Path) -> Command {
        let mut command = Command::new(self.folder().join("helm"));
        command.env_clear().env("HOME", home);
        command
    }
}

pub fn chart() -> PathBuf {
    project_root().join("chart-hook")
}

/// Makes `folder` a parent chart that depends on the hook, once under each of `aliases`.
pub fn write_parent(folder: &Scratch, aliases: &[&str]) {
    let dependencies: Vec<Value> = aliases
        .iter()
        .map(|alias| json!({"name": "upgrade-sweep", "version": "*", "alias": alias}))
        .collect();
    let metadata = json!({
        "apiVersion": "v2", "name": "gpustack-operator", "version": "1.0.0", "dependencies": dependencies,
    });
    folder.write("Chart.yaml", metadata.to_string());
    if !aliases.is_empty() {
        std::fs::create_dir(folder.join("charts")).unwrap();
        copy_chart(&folder.join("charts/upgrade-sweep"));
    }
}

pub fn copy_chart(to: &Path) {
    assert!(Command::new("cp").arg("-R").arg(chart()).arg(to).status().unwrap().success());
}
