//! The images on the node. All go through the project's Dockerfile.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::runtime::ctr;
use crate::command::{Run, outside_cargo};
use crate::support::plane::process::Scratch;
use crate::support::plane::tools::project_root;

/// Never resolved: the images are on the node before any Pod asks for them.
pub const REGISTRY: &str = "registry.test";
pub const SANDBOX_IMAGE: &str = "registry.test/idle:sandbox";

fn static_binary() -> PathBuf {
    project_root().join("dist/upgrade-sweep")
}

/// Builds what `make static` builds.
pub fn build_static_binary() {
    let mut build = outside_cargo(project_root().join("scripts/static.sh"));
    build.arg(static_binary()).run().succeeded();
}

/// Loads the hook, the sandbox image, and the stand-in worker as `idle:v0.5.4` and `idle:v0.7.0`.
pub fn load_all() {
    let folder = Scratch::new();
    let idle = folder.join("idle");
    let mut rustc = Command::new("rustc");
    rustc.args(["-Ctarget-feature=+crt-static", "-Cstrip=symbols", "-o"]).arg(&idle);
    rustc.arg(project_root().join("tests/e2e/node/idle.rs")).run().succeeded();

    let hook = format!("{REGISTRY}/upgrade-sweep:{}", env!("CARGO_PKG_VERSION"));
    load(&static_binary(), &hook, &folder.join("hook.tar"));
    load(&idle, SANDBOX_IMAGE, &folder.join("idle.tar"));
    let workers = ["v0.5.4", "v0.7.0"].map(|tag| format!("{REGISTRY}/idle:{tag}"));
    ctr().args(["images", "tag", SANDBOX_IMAGE]).args(workers).run().succeeded();
}

fn load(binary: &Path, name: &str, archive: &Path) {
    let mut build = Command::new(project_root().join("scripts/image-archive.sh"));
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    build.arg(name).arg(archive).arg(format!("{arch}={}", binary.display())).run().succeeded();
    ctr().args(["images", "import", "--snapshotter=native"]).arg(archive).run().succeeded();
}
