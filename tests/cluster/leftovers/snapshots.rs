//! The snapshot's file.

use super::*;

/// Every later release must read this file. Do not change it.
const FIRST_FORMAT: &str = include_str!("snapshot-v1.json");

/// The objects that [`FIRST_FORMAT`] names. Each value is `private`.
fn create_the_expected(cluster: &Cluster) {
    let private = json!({"expected": "private"});
    let mut settings = config_map("shop", "expected");
    (settings["data"], settings["metadata"]["labels"]) = (private.clone(), private.clone());
    let metadata = json!({"name": "first", "labels": private, "annotations": private, "finalizers": [FOREIGN]});
    let taint = json!({"key": "expected", "value": "private", "effect": "NoSchedule"});
    let node = cluster.create(json!({"kind": "Node", "metadata": metadata}));
    cluster.patch(&node, json!({"spec": {"taints": [taint]}}));
    cluster.create(settings);
}

#[test]
fn it_has_names_and_keys_in_the_first_format_and_no_values() {
    let cluster = Cluster::lease();
    create_the_expected(&cluster);

    let snapshot = cluster.snapshot();

    assert!(!snapshot.contains("private"), "{snapshot}");
    let [ours, first] =
        [&*snapshot, FIRST_FORMAT].map(|json| serde_json::from_str::<Value>(json).unwrap());
    for place in [
        "/apiVersion",
        "/kind",
        "/objects/configmaps/shop",
        "/objects/nodes",
        "/objects/podgroups.scheduling.run.ai",
        "/keys/nodes",
        "/keys/namespaces/shop",
    ] {
        assert_eq!(ours.pointer(place), Some(first.pointer(place).unwrap()), "{place}");
    }
}

#[test]
fn the_first_format_is_still_read() {
    let cluster = Cluster::dedicated(Crds::Default);
    create_the_expected(&cluster);

    cluster.create_all([
        config_map("shop", "new"),
        object("PodGroup", "shop", "new"),
        object("Secret", "shop", "unknown"),
        object("Queue", "", "unknown"),
    ]);

    let found = cluster.leftovers(FIRST_FORMAT);

    found.assert_exit(3).assert_says("secrets could not be read for the snapshot");
    found.assert_says("# Not compared: label values and cordons");
    found.assert_says("queues.scheduling.run.ai could not be read for the snapshot");
    assert!(!found.stdout.contains("expected") && !found.stdout.contains("unknown"), "{found}");
    for leftover in ["ConfigMap shop/new", "PodGroup shop/new"] {
        assert!(found.left().contains(&leftover), "{leftover}: {found}");
    }
}

#[test]
fn it_is_read_as_any_shell_or_editor_saves_it() {
    let cluster = Cluster::lease();
    cluster.create(config_map("shop", "expected"));
    let snapshot = cluster.snapshot();
    cluster.create(config_map("shop", "new"));
    let clean = cluster.leftovers(&snapshot);
    let windows = format!("\u{feff}{}", snapshot.replace('\n', "\r\n"));

    for saved in
        [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        assert_eq!(cluster.leftovers(saved).assert_exit(1).stdout, clean.stdout);
    }
}

#[test]
fn any_other_file_gets_a_clear_error_and_makes_no_request() {
    let cluster = Cluster::lease();
    let later = FIRST_FORMAT.replace("upgrade-sweep/v1", "upgrade-sweep/v2");
    for (content, words) in [
        (&*later, "is upgrade-sweep/v2, from a later release"),
        (&FIRST_FORMAT[..FIRST_FORMAT.len() / 2], "is cut off"),
        ("", "is empty"),
        ("{}", "not a snapshot"),
        ("[1, 2]", "not a snapshot"),
        (r#"{"apiVersion": "v1", "kind": "List", "items": []}"#, "not a snapshot"),
        (r#"{"apiVersion": "upgrade-sweep/v2", "phases": []}"#, "not a snapshot"),
        (&project_file("tests/released/report.json"), "not a snapshot"),
        ("apiVersion: upgrade-sweep/v1", "not a snapshot, which is JSON"),
        (&FIRST_FORMAT.replace("\"objects\"", "\"things\""), "damaged (missing field `objects`"),
    ] {
        let run = cluster.leftovers(content);

        run.assert_exit(2).assert_says("expected.json: ").assert_says(words);
        assert!(run.stdout.is_empty() && run.requests.is_empty(), "{run}");
    }
    let (start, end) = FIRST_FORMAT.split_once("expected").unwrap();
    let as_cp1252 = [start.as_bytes(), b"caf\xe9", end.as_bytes()].concat();
    cluster.leftovers(as_cp1252).assert_exit(2).assert_says("the file is not valid UTF-8");
    let missing = cluster.sweep().arg("leftovers").arg("missing.json").run();
    missing.assert_exit(2).assert_says("missing.json: No such file");
}

#[test]
fn a_snapshot_that_cannot_be_written_or_has_a_bad_setting_is_a_failure() {
    let cluster = Cluster::lease();

    let full = cluster.shell("$BINARY snapshot >/dev/full", &[("BINARY", product::BINARY)]);
    let mistaken = cluster.sweep().env("SWEEP_TIMEOUT", "soon").arg("snapshot").run();

    full.assert_exit(3).assert_says("could not write the output");
    mistaken.assert_exit(2).assert_says("SWEEP_TIMEOUT=soon");
}
