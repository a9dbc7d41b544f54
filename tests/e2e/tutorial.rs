//! Runs `docs/tutorial.md`: each `sh` block must succeed, and print the `text` block after it.

use std::path::Path;
use std::process::Command;

use crate::command::Run;
use crate::helm::Helm;
use crate::node::images::REGISTRY;
use crate::node::on_a_node;
use crate::support::plane::Plane;
use crate::support::plane::process::Scratch;
use crate::support::plane::tools::{cluster_tools, project_root};
use crate::support::product::BINARY;

#[test]
fn works_with_helm_3() {
    on_a_node(|cluster| follow_the_tutorial(cluster.plane(), Helm::V3));
}

#[test]
fn works_with_helm_4() {
    on_a_node(|cluster| follow_the_tutorial(cluster.plane(), Helm::V4));
}

fn follow_the_tutorial(plane: &Plane, helm: Helm) {
    let page = std::fs::read_to_string(project_root().join("docs/tutorial.md")).unwrap();
    let (home, folder) = (Scratch::new(), Scratch::new());
    let product = Path::new(BINARY).parent().unwrap().display();
    let path = format!(
        "{product}:{}:{}:/usr/bin:/bin",
        helm.folder().display(),
        cluster_tools().display()
    );
    let (mut printed, mut compared) = (String::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => {
                let mut shell = Command::new("/bin/sh");
                shell.env_clear().env("PATH", &path).env("HOME", home.path());
                shell.env("KUBECONFIG", plane.admin_kubeconfig());
                shell.env("CHECKOUT", project_root()).env("REGISTRY", REGISTRY);
                shell.current_dir(folder.path()).args(["-euc", script]);
                printed = shell.run().succeeded().stdout;
            }
            ("text", expected) => {
                assert_eq!(printed, expected);
                compared += 1;
            }
            (language, _) => panic!("a {language:?} block would go untested"),
        }
    }
    assert!(compared > 0, "the tutorial shows no result");
}
