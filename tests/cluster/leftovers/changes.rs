//! What has changed or vanished since the snapshot.

use super::*;

const LEVEL: &str = "pod-security.kubernetes.io/enforce";

#[test]
fn a_changed_label_value_and_a_cordon_count() {
    let cluster = Cluster::lease();
    let node = cluster.node("first", &["pool"]);
    let namespace =
        cluster.create(labelled(object("Namespace", "", "guarded"), json!({LEVEL: "restricted"})));
    let snapshot = cluster.snapshot();
    let set = |level, is_cordoned| {
        cluster.patch(&namespace, json!({"metadata": {"labels": {LEVEL: level}}}));
        cluster.patch(&node, json!({"spec": {"unschedulable": is_cordoned}}));
    };

    set("privileged", true);
    let changed = cluster.leftovers(&snapshot);
    set("restricted", false);

    let level = format!("the label {LEVEL} on Namespace guarded has changed to privileged");
    assert_eq!(changed.assert_exit(1).left(), ["Node first has been cordoned", &level]);
    assert!(changed.stdout.contains(&format!("# No phase undoes this: {level}\n")), "{changed}");
    cluster.leftovers(&snapshot).assert_exit(0);
}

#[test]
fn what_has_vanished_is_named_and_not_counted() {
    let cluster = Cluster::lease();
    let node = cluster.node("first", &["pool"]);
    let ids =
        cluster.create_all([config_map("shop", "theirs"), object("Endpoints", "shop", "web")]);
    let snapshot = cluster.snapshot();
    ids.iter().for_each(|id| cluster.delete(id));
    cluster.patch(&node, json!({"metadata": {"labels": {"pool": null}}}));

    let found = cluster.leftovers(&snapshot);

    let vanished =
        found.assert_exit(0).stdout.lines().filter_map(|line| line.split_once("it has vanished: "));
    assert_eq!(
        Vec::from_iter(vanished.map(|(_, name)| name)),
        [r#""ConfigMap shop/theirs""#, r#""pool on Node first""#]
    );
}
