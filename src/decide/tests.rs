use std::rc::Rc;

use serde_json::json;

use super::{Listing, world::World};

#[test]
fn a_name_without_a_namespace_means_every_namespace() {
    let mut world = World::with_plan(
        "phases: [{resource: configmaps, match: ^old}]\nreferences: [{from: nodes, to: configmaps, paths: [uses]}]",
    );
    ["old-1", "old-2", "old-3"]
        .iter()
        .for_each(|name| drop(world.put("ConfigMap", name, json!({}))));
    world.put(
        "Node",
        "node",
        json!({"uses": [{"name": "old-1"}, {"name": "old-2", "namespace": "other"}]}),
    );

    assert_eq!(
        ["old-1", "old-2", "old-3"].map(|name| world.decisions().fate(name)),
        ["node", "ready", "ready"]
    );
}

#[test]
fn an_inventory_goes_last_and_only_as_it_was_read() {
    for (entry, version, expected) in [
        ("team_app__ConfigMap", "1", "later"),
        ("team_app__ConfigMap", "0", "NextPass"),
        ("team_app__Pod", "1", "NotInPlan"),
    ] {
        let mut world = World::with_plan(
            "inventory: {namespace: team, name: list, policy: adopt}\nphases: [{resource: configmaps}]",
        );
        let metadata = json!({"resourceVersion": version, "labels": {"cli-utils.sigs.k8s.io/inventory-id": "id"}});
        let found =
            serde_json::from_value(json!({"metadata": metadata, "data": {entry: ""}})).unwrap();
        world.snapshot.inventory =
            Some(Rc::new(Listing::new(world.plan.inventory.as_ref().unwrap(), found).unwrap()));
        world.put("ConfigMap", "app", json!({}));
        world.put("ConfigMap", "list", json!({}));

        assert_eq!(world.decisions().fate("list"), expected);
        assert!(!world.decisions().is_clean());
    }
}

#[test]
fn what_the_live_owner_of_a_kept_object_uses_is_kept_too() {
    let mut world = World::with_plan(
        "phases: [{resource: configmaps, match: ^old}]\nreferences: [{from: configmaps, to: configmaps, paths: [uses]}]",
    );
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "live", "uid": "live"});
    let metadata =
        json!({"annotations": {"helm.sh/resource-policy": "keep"}, "ownerReferences": [owner]});
    world.put("ConfigMap", "old-marked", json!({"metadata": metadata}));
    world.put("ConfigMap", "live", json!({"uses": "old-used"}));
    world.put("ConfigMap", "old-used", json!({}));

    assert_eq!(world.decisions().fate("old-used"), "KeepMarker");
    assert!(world.decisions().is_clean());
}
