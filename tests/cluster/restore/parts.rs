//! Parts that are missing, damaged or too large.

use std::io::Write;

use base64::prelude::*;
use flate2::{Compression, write::GzEncoder};

use super::*;

const OBJECTS: &str = "objects.yaml.gz";

fn zipped(bytes: &[u8]) -> Value {
    let mut file = GzEncoder::new(Vec::new(), Compression::best());
    file.write_all(bytes).unwrap();
    BASE64_STANDARD.encode(file.finish().unwrap()).into()
}

/// Parts are immutable, so it is made again.
fn replace(cluster: &Cluster, mut part: Value, key: &str, content: Value) -> Id {
    cluster.delete(&Id::of(&part));
    part["metadata"]["resourceVersion"].take();
    part["binaryData"][key] = content;
    cluster.create(part)
}

/// A backup of one object in each part.
fn one_in_each_part(cluster: &Cluster, parts: u64) -> (String, Vec<Id>) {
    let large = |seed| {
        let mut noise = vec![0; 550 << 10];
        fastrand::Rng::with_seed(seed).fill(&mut noise);
        let mut object = config_map("shop", &format!("old-{seed}"));
        object["binaryData"] = json!({"noise": BASE64_STANDARD.encode(noise)});
        object
    };
    let ids = cluster.create_all((0..parts).map(large));
    let run = sweep(cluster, OLD_CONFIG_MAPS);
    assert_eq!(cluster.backups().len(), ids.len());
    (run, ids)
}

#[test]
fn a_damaged_or_missing_part_is_named_and_the_rest_are_restored() {
    let cluster = Cluster::lease();
    let (run, ids) = one_in_each_part(&cluster, 5);
    let [cut, missing, without_extras, _, last] = cluster.backups().try_into().unwrap();
    let half = text(&cut["binaryData"][OBJECTS])[..400_000].into();
    let cut = replace(&cluster, cut, OBJECTS, half);
    let without_extras = replace(&cluster, without_extras, "extras.v2.jsonl.gz", zipped(b"{"));
    // A killed run leaves no report.
    let [missing, last, _] = [&missing, &last, &cluster.left_by_runs("report")[0]].map(|object| {
        cluster.delete(&Id::of(object));
        Id::of(object)
    });

    let restore = cluster.restore(&run).run();

    restore.assert_exit(1).assert_says("2 restored, 0 already there, 4 other problems");
    for (part, state) in
        [(cut, "damaged"), (without_extras, "damaged"), (missing, "missing"), (last, "missing")]
    {
        restore.assert_says(&format!("{} is {state}", part.name));
    }
    assert_eq!(ids.iter().filter(|id| cluster.exists(id)).count(), 2);
}

#[test]
fn a_part_that_unzips_past_the_limit_is_refused() {
    let cluster = Cluster::lease();
    let (run, _) = one_in_each_part(&cluster, 2);
    let bomb = cluster.shell("head -c 400000000 /dev/zero | gzip | base64 -w 0", &[]).stdout;
    let part = replace(&cluster, cluster.backups().remove(0), OBJECTS, bomb.into());

    let restore = cluster.restore(&run).run();

    restore.assert_exit(1).assert_says("1 restored");
    restore.assert_says(&format!("{} is damaged: {OBJECTS} unzips to more than 128Mi", part.name));
}

#[test]
fn text_in_a_part_reaches_neither_a_path_nor_the_terminal() {
    let cluster = Cluster::lease();
    let object = |version: &str, kind: &str, namespace: &str, name: &str| {
        let metadata = json!({"namespace": namespace, "name": name});
        format!("---\n{}\n", json!({"apiVersion": version, "kind": kind, "metadata": metadata}))
    };
    let objects = [
        object("v1", "ConfigMap", "default/secrets?", "a"),
        object("v1/../../elsewhere", "ConfigMap", "default", "b"),
        object("v1", "Odd\u{1b}[2J", "default", "c"),
        "---\n[1]\n---\nnot JSON\n".to_owned(),
        object("v1", "ConfigMap", "default", "sound"),
    ];
    let mut part = config_map("default", "upgrade-sweep-backup-by-hand-001");
    part["metadata"]["labels"] = json!({"upgrade-sweep/run": "by-hand"});
    part["binaryData"] = json!({OBJECTS: zipped(objects.concat().as_bytes())});
    cluster.create(part);

    let restore = cluster.restore("by-hand").run();

    restore.assert_exit(1).assert_says("is damaged: object 1:").assert_says(r"Odd\u{1b}[2J");
    assert!(!restore.stdout.contains('\u{1b}') && restore.writes().len() == 1, "{restore}");
    assert!(
        restore
            .requests
            .iter()
            .all(|request| !request.uri.contains("secrets") && !request.uri.contains("elsewhere"))
    );
    assert!(cluster.exists(&Id::namespaced("ConfigMap", "default", "sound")));
}
