//! What `make dist` writes for amd64 and arm64. These need no node.

use std::process::Command;

use crate::command::{Run, outside_cargo};
use crate::scenario::*;
use crate::support::plane::process::Scratch;
use crate::support::plane::tools::project_root;

#[test]
fn the_arm64_binary_does_the_main_job() {
    let binary = project_root().join("dist/upgrade-sweep-linux-arm64");
    let mut build = outside_cargo(project_root().join("scripts/release-binary.sh"));
    build.arg(&binary).arg("arm64").run().succeeded();
    let cluster = upgraded_with_kueue();
    let (idle, busy) = (cluster.old_pool(0).create(), cluster.old_pool(1).create());
    let successor = cluster.successor_pool().create();
    let job = cluster.running_job(&busy, "training");

    let run = cluster.sweep().program("qemu-aarch64-static").arg(binary).run();

    run.assert_outcome("clean").assert_stays(&busy.queue, "kept", "finishing");
    cluster.assert_gone(&idle);
    cluster.assert_whole(&successor);
    assert!(cluster.is_running(&job));
}

#[test]
fn the_image_index_gives_each_architecture_its_own_binary() {
    let folder = Scratch::new();
    let mut build = Command::new(project_root().join("scripts/image-archive.sh"));
    build.args(["upgrade-sweep:1", "image.tar"]).current_dir(folder.path());
    for arch in ["amd64", "arm64"] {
        build.arg(format!("{arch}={}", folder.write(arch, format!("for {arch}")).display()));
    }
    build.run().succeeded();

    let tar = |args: &[&str]| {
        Command::new("tar").args(args).current_dir(folder.path()).run().succeeded().stdout
    };
    tar(&["--extract", "--file=image.tar"]);
    let read = |path: &str| -> Value {
        serde_json::from_slice(&std::fs::read(folder.join(path)).unwrap()).unwrap()
    };
    let blob = |entry: &Value| format!("blobs/{}", text(&entry["digest"]).replace(':', "/"));
    let index = read(&blob(&read("index.json")["manifests"][0]));
    let images = items(&index["manifests"]).iter().map(|entry| {
        let manifest = read(&blob(entry));
        let layer = blob(&manifest["layers"][0]);
        let binary = tar(&["--extract", "--to-stdout", "--file", &layer, "upgrade-sweep"]);
        json!([
            entry["platform"]["architecture"],
            read(&blob(&manifest["config"]))["architecture"],
            binary
        ])
    });
    assert_eq!(
        Value::from_iter(images),
        json!([["amd64", "amd64", "for amd64"], ["arm64", "arm64", "for arm64"]])
    );
}
