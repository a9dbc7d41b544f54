//! Parts that are missing, forged, damaged or too large.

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
    part["data"][key] = content;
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

/// As a killed run leaves its backup.
fn unseal(cluster: &Cluster) {
    ["seal", "report"]
        .iter()
        .for_each(|own| cluster.delete(&Id::of(&cluster.left_by_runs(own)[0])));
}

fn document(object: &Value) -> String {
    format!("---\n# {{}}\n{object}\n")
}

/// A part of format 1, of the run `by-hand`.
fn part_by_hand(number: usize, content: Value) -> Value {
    let mut part = config_map("default", &format!("upgrade-sweep-backup-by-hand-{number:03}"));
    part["metadata"]["labels"] = json!({"upgrade-sweep/run": "by-hand"});
    part["binaryData"] = json!({OBJECTS: content});
    part
}

fn restore_in_little_memory(cluster: &Cluster, run: &str, kibibytes: u32) -> Outcome {
    let script = format!("ulimit -v {kibibytes}; exec \"$BINARY\" restore {run} -n default");
    cluster.shell(
        &script,
        &[("BINARY", product::BINARY), ("MALLOC_ARENA_MAX", "1"), ("SWEEP_TIMEOUT", "1h")],
    )
}

#[test]
fn without_a_seal_a_damaged_or_missing_part_is_named_and_the_rest_are_restored() {
    let cluster = Cluster::lease();
    let (run, ids) = one_in_each_part(&cluster, 4);
    unseal(&cluster);
    let [cut, missing, _, last] = cluster.backups().try_into().unwrap();
    let half = text(&cut["data"][BACKUP_KEY])[..400_000].into();
    let cut = replace(&cluster, cut, BACKUP_KEY, half);
    let [missing, last] = [&missing, &last].map(Id::of);
    [&missing, &last].iter().for_each(|id| cluster.delete(id));

    let restore = cluster.restore(&run).run();

    restore.assert_exit(1).assert_says("1 restored, 0 already there, 3 other problems");
    for (part, state) in [(cut, "damaged"), (missing, "missing"), (last, "missing")] {
        restore.assert_says(&format!("{} is {state}", part.name));
    }
    assert_eq!(ids.iter().filter(|id| cluster.exists(id)).count(), 1);
}

#[test]
fn only_the_seal_shows_that_a_part_of_a_later_save_is_missing() {
    let cluster = Cluster::lease();
    ["old-1", "paused"].iter().for_each(|name| drop(cluster.create(config_map("shop", name))));
    let run = sweep(
        &cluster,
        &format!(
            "{OLD_CONFIG_MAPS}, {{resource: configmaps, names: [paused], patch: {{data: {{a: b}}}}}}"
        ),
    );
    let [_, last] = cluster.backups().try_into().unwrap();
    [&last, &cluster.left_by_runs("report")[0]]
        .iter()
        .for_each(|object| cluster.delete(&Id::of(object)));

    cluster.restore(&run).run().assert_exit(1).assert_says("-002 is missing");

    cluster.delete(&Id::of(&cluster.left_by_runs("seal")[0]));
    let restore = cluster.restore(&run).run();
    restore.assert_exit(0).assert_says("unsealed: ").assert_says("parts may be missing");
}

#[test]
fn a_part_that_the_run_did_not_write_is_refused_and_a_config_map_never_joins() {
    let cluster = Cluster::lease();
    let (run, _) = one_in_each_part(&cluster, 2);
    let mut planted = config_map("shop", "planted");
    planted["apiVersion"] = json!("v1");
    let content = zipped(document(&planted).as_bytes());
    let [_, mut added] = cluster.backups().try_into().unwrap();
    let changed = replace(&cluster, added.clone(), BACKUP_KEY, content.clone());
    let name = format!("upgrade-sweep-backup-{run}-003");
    added["metadata"] =
        json!({"namespace": "default", "name": name, "labels": added["metadata"]["labels"]});
    added["data"][BACKUP_KEY] = content.clone();
    cluster.create(json!({"kind": "ConfigMap", "metadata": added["metadata"], "binaryData": {OBJECTS: content, BACKUP_KEY: content}}));
    cluster.create(added);

    let restore = cluster.restore(&run).run();

    restore.assert_exit(1).assert_says("1 restored, 0 already there, 2 other problems");
    restore
        .assert_says(&format!("{} is refused", changed.name))
        .assert_says(&format!("Secret {name} is refused"));
    cluster.kubectl(&["delete", "secrets", "-n", "default", "-l", "upgrade-sweep/run"], "");
    cluster.restore(&run).run().assert_exit(2);
    assert!(!cluster.exists(&Id::of(&planted)));
}

#[test]
fn a_part_that_would_fill_the_memory_is_refused_and_the_rest_are_restored() {
    let cluster = Cluster::lease();
    let made = |script: &str| {
        json!(cluster.shell(&format!("{{ {script}; }} | gzip | base64 -w 0"), &[]).stdout)
    };
    let maps = |count: u32| {
        format!(r#"printf '['; yes '{{"a":0}},' | head -n {count} | tr -d '\n'; echo '0]'"#)
    };
    let sound = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "sound"}});
    let contents = [
        made("head -c 400000000 /dev/zero"),
        made(&maps(3_000_000)),
        made(&maps(1_000_000)),
        zipped(sound.to_string().as_bytes()),
    ];
    cluster.create_all(
        contents.into_iter().zip(1..).map(|(content, number)| part_by_hand(number, content)),
    );

    let restore = restore_in_little_memory(&cluster, "by-hand", 600_000);

    restore.assert_exit(1).assert_says("1 restored, 0 already there, 3 other problems");
    restore.assert_says("-001 is damaged: objects.yaml.gz unzips to more than 128Mi");
    restore.assert_says("-003 is damaged: object 1: it is larger than any object");
}

#[test]
fn a_backup_that_is_larger_than_what_a_restore_holds_at_once_comes_back_whole() {
    let cluster = Cluster::lease();
    let content = |n: usize| json!({"text": n.to_string().repeat(300_000)});
    let ids =
        cluster.create_all((10..80).map(|n| with_data("shop", &format!("old-{n}"), content(n))));
    let run = sweep(
        &cluster,
        "{resource: configmaps, match: ^old-, patch: {data: {mode: paused}}}, {resource: configmaps, match: ^old-}",
    );

    cluster.restore(&run).run().assert_exit(0).assert_says("complete: 70 restored");

    assert!(ids.iter().zip(10..).all(|(id, n)| cluster.get(id)["data"] == content(n)));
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
    cluster.create(part_by_hand(1, zipped(objects.concat().as_bytes())));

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

#[test]
fn a_part_whose_reply_a_signal_cut_off_is_still_the_runs_own() {
    let cluster = Cluster::lease();
    ["old-1", "paused"].iter().for_each(|name| drop(cluster.create(config_map("shop", name))));
    let proxy = cluster.proxy_once(
        |seen| {
            seen.is("create", "secrets") && text(&seen.body["metadata"]["name"]).ends_with("-002")
        },
        |seen, _| {
            let sender = seen.sender();
            Action::then(move || {
                sender.signal(Signal::TERM);
                std::thread::sleep(Duration::from_secs(2));
            })
        },
    );
    let patch = "{resource: configmaps, names: [paused], patch: {data: {a: b}}}";
    let plan = version_2(&format!("phases: [{OLD_CONFIG_MAPS}, {patch}]"));
    cluster.sweep().plan(plan).via(&proxy).run().assert_outcome("interrupted");

    cluster.restore_all().assert_says("1 restored, 1 already there");
}
