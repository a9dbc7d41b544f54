//! The image's name, and how a parent's `global.image*` values change it.

use serde_json::json;

use crate::helm::chart;
use crate::render::{render, render_in_parent};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_chart_and_its_image_have_the_crates_version() {
    let metadata = std::fs::read(chart().join("Chart.yaml")).unwrap();
    let metadata: serde_json::Value = serde_yaml::from_slice(&metadata).unwrap();
    assert_eq!(metadata["version"], VERSION);
    assert_eq!(render(json!({})).container()["image"], format!("upgrade-sweep:{VERSION}"));
}

#[test]
fn registry_tag_and_digest_make_up_the_name() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let image = json!({"registry": "registry.test/", "tag": 20260101, "digest": digest});
    assert_eq!(
        render(json!({"image": image})).container()["image"],
        format!("registry.test/upgrade-sweep:20260101@{digest}")
    );
}

#[test]
fn a_parents_registry_and_namespace_replace_the_host_and_the_path() {
    let registry = json!({"imageRegistry": "mirror.test"});
    let namespace = json!({"imageNamespace": "gpu"});
    let both = json!({"imageRegistry": "mirror.test", "imageNamespace": "gpu"});
    let unset = json!({"imageRegistry": "", "imageNamespace": null});
    for (repository, global, expected) in [
        ("sweep", &both, "mirror.test/gpu/sweep:1"),
        ("a/b/sweep", &registry, "mirror.test/a/b/sweep:1"),
        ("origin.test:5000/a/sweep", &registry, "mirror.test/a/sweep:1"),
        ("origin.test/a/b/sweep", &namespace, "origin.test/gpu/sweep:1"),
        ("origin.test/a/sweep", &unset, "origin.test/a/sweep:1"),
    ] {
        let values = json!({"image": {"repository": repository, "tag": "1"}});
        assert_eq!(render_in_parent(values, global.clone()).container()["image"], expected);
    }
}

#[test]
fn a_parents_hub_places_only_an_image_that_has_no_place() {
    let hub = json!({"hub": "hub.test/mesh/"});
    for (image, global, expected) in [
        (json!({}), hub.clone(), "hub.test/mesh/upgrade-sweep"),
        (json!({"registry": "own.test"}), hub.clone(), "own.test/upgrade-sweep"),
        (json!({"repository": "team/sweep"}), hub, "team/sweep"),
        (json!({}), json!({"hub": "hub.test", "imageRegistry": "m.test"}), "m.test/upgrade-sweep"),
        (json!({}), json!({"hub": {"replicas": 1}}), "upgrade-sweep"),
    ] {
        let rendered = render_in_parent(json!({"image": image}), global);
        assert_eq!(rendered.container()["image"], format!("{expected}:{VERSION}"));
    }
}

#[test]
fn a_parents_pull_policy_wins_and_its_secrets_are_added() {
    let rendered = render_in_parent(
        json!({"imagePullSecrets": ["b", {"name": "c"}]}),
        json!({"imagePullPolicy": "Always", "imagePullSecrets": ["a", {"name": "b"}], "other": 1}),
    );
    assert_eq!(rendered.container()["imagePullPolicy"], "Always");
    assert_eq!(
        rendered.pod()["spec"]["imagePullSecrets"],
        json!([{"name": "a"}, {"name": "b"}, {"name": "c"}])
    );
}
