//! The README's upgrade where Helm must adopt objects that GPUStack has made.

use crate::helm::Helm;
use crate::node::images::REGISTRY;
use crate::node::on_a_node;
use crate::release::{NAME, Release, operator, operator_with_hook};
use crate::support::{Cluster, json};

fn flags_in_the_readme(helm: Helm) -> Vec<&'static str> {
    let row = match helm {
        Helm::V3 => "| 3 | `",
        Helm::V4 => "| 4 | `",
    };
    let (_, rest) = include_str!("../../README.md").split_once(row).unwrap();
    rest.split('`').next().unwrap().split(' ').collect()
}

/// A cluster that the server has registered has no release, and so no Helm that `installed_with`.
fn assert_adopts(cluster: &Cluster, installed_with: Option<Helm>, helm: Helm) {
    let mut release = Release::new(cluster, installed_with.unwrap_or(helm));
    if installed_with.is_some() {
        release.install(operator().path(), &["--set=tag=v0.5.4"]);
    }
    release.helm = helm;
    let settings = |version: &str| {
        let metadata = json!({"namespace": release.namespace, "name": format!("{NAME}-settings")});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"version": version}})
    };
    let adopted = cluster.create(settings("old"));
    let chart = operator_with_hook();
    chart.write("templates/settings.yaml", settings("new").to_string());
    let pool = cluster.old_pool(0).create();
    let registry = format!("--set=global.imageRegistry={REGISTRY}");
    let flags = [vec!["--set=tag=v0.7.0", &registry], flags_in_the_readme(helm)].concat();

    release.upgrade_as_in_the_readme(chart.path(), &flags).succeeded().printed("clean: 5 deleted");

    assert_eq!(cluster.get(&adopted)["data"]["version"], "new");
    cluster.assert_gone(&pool);
    release.uninstall().succeeded();
}

#[test]
fn with_either_helm_whichever_made_the_release() {
    use Helm::{V3, V4};
    on_a_node(|cluster| {
        cluster.start_kueue();
        for (installed_with, helm) in
            [(None, V3), (None, V4), (Some(V3), V3), (Some(V3), V4), (Some(V4), V4)]
        {
            assert_adopts(cluster, installed_with, helm);
        }
    });
}
