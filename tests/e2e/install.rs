//! `cargo install`, and the installed binary at work outside the checkout. These need no node.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::command::{Run, outside_cargo};
use crate::support::Cluster;
use crate::support::plane::process::Scratch;
use crate::support::plane::tools::project_root;

#[test]
fn from_the_packaged_crate() {
    let folder = Scratch::new();
    let name = concat!(env!("CARGO_PKG_NAME"), "-", env!("CARGO_PKG_VERSION"));
    let mut package = outside_cargo(env!("CARGO"));
    package.args(["package", "--locked", "--no-verify", "--allow-dirty", "--target-dir"]);
    package.arg(folder.path()).current_dir(project_root()).run().succeeded();
    // A crate's files all carry one old date, which would pass for unchanged since the last build.
    let mut unpack = Command::new("tar");
    unpack.args(["--extract", "--touch", "--file", &format!("package/{name}.crate")]);
    unpack.current_dir(folder.path()).run().succeeded();

    let binary = install(&folder, &["--path", name]);
    std::fs::remove_dir_all(folder.join(name)).unwrap();
    assert_does_the_main_job(&binary);
}

#[test]
fn from_a_git_url() {
    let folder = Scratch::new();
    let name = format!("upgrade-sweep-clone-{}", fastrand::u64(..));
    let mut clone = Command::new("git");
    clone.args(["clone", "--quiet"]).arg(project_root()).arg(folder.join(&name)).run().succeeded();

    let copies = CargosCopies(&name);
    let binary = install(&folder, &["--git", &format!("file://{}", folder.join(&name).display())]);
    drop(copies);
    assert_does_the_main_job(&binary);
}

fn install(folder: &Scratch, source: &[&str]) -> PathBuf {
    let mut cargo = outside_cargo(env!("CARGO"));
    cargo.args(["install", "--quiet", "--locked", "--debug"]).args(source);
    // Shared and kept, so that the dependencies are compiled once.
    cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
    cargo.arg("--root").arg(folder.path()).env("CARGO_INCREMENTAL", "0");
    cargo.current_dir(folder.path()).run().succeeded();
    folder.join("bin/upgrade-sweep")
}

fn assert_does_the_main_job(binary: &Path) {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    cluster.upgraded_worker();
    let (old, current) = (cluster.old_pool(0).create(), cluster.current_pool().create());
    let work = cluster.running_job(&old, "training");

    cluster.sweep().env("SWEEP_BUSY", "evict").program(binary).run().assert_exit(0);

    cluster.assert_gone(&old);
    cluster.assert_whole(&current);
    assert!(!cluster.is_running(&work));
}

/// Removes what Cargo has cached in its home of the repository with this name.
struct CargosCopies<'a>(&'a str);

impl Drop for CargosCopies<'_> {
    fn drop(&mut self) {
        let default = || std::env::home_dir().unwrap().join(".cargo");
        let home = std::env::var_os("CARGO_HOME").map_or_else(default, PathBuf::from);
        let caches = ["git/db", "git/checkouts"].map(|cache| std::fs::read_dir(home.join(cache)));
        for entry in caches.into_iter().flatten().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(self.0) {
                std::fs::remove_dir_all(entry.path()).unwrap();
            }
        }
    }
}
