//! The Dockerfile with no build argument. This needs no node.

use std::process::Command;

use crate::command::Run;
use crate::support::plane::process::Scratch;
use crate::support::plane::tools::project_root;

/// The Rust image is a stand-in, so this tests which stages are built, not that they compile.
#[test]
fn a_bare_build_takes_the_binary_from_the_compiling_stage() {
    let dockerfile = std::fs::read_to_string(project_root().join("Dockerfile")).unwrap();
    let rust_image = dockerfile.lines().find_map(|line| line.strip_prefix("ARG RUST_IMAGE="));
    let folder = Scratch::new();
    let build = |context: &str, flags: &[&str]| {
        let mut buildah = Command::new("buildah");
        buildah.arg("--root").arg(folder.join("storage")).arg("--runroot").arg(folder.join("run"));
        buildah.args(["--storage-driver=vfs", "build", "--isolation=chroot", "--pull-never"]);
        buildah.args(flags).arg(".").current_dir(folder.join(context)).run().succeeded()
    };
    // Its shell succeeds at everything, and the binary is there already.
    folder.write("rust/Dockerfile", "FROM scratch\nCOPY sh /bin/sh\nCOPY sh /upgrade-sweep\n");
    let mut rustc = Command::new("rustc");
    rustc.args(["-Ctarget-feature=+crt-static", "-o"]).arg(folder.join("rust/sh"));
    rustc.arg(folder.write("sh.rs", "fn main() {}")).run().succeeded();
    build("rust", &["--tag", rust_image.unwrap()]);

    folder.write("project/Dockerfile", &dockerfile);
    build("project", &[]).printed("RUN scripts/static.sh");
}
