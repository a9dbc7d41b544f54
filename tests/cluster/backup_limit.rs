//! A backup is bounded, so that it cannot fill etcd.

use base64::prelude::*;

use crate::scenario::*;

const PLAN: &str = "apiVersion: upgrade-sweep/v2\nphases: [{resource: configmaps, match: ^old-}]";

/// A ConfigMap with 300 KiB that do not compress.
fn large(cluster: &Cluster, name: &str) -> Id {
    let mut noise = vec![0; 300 << 10];
    fastrand::fill(&mut noise);
    let mut object = config_map("shop", name);
    object["binaryData"] = json!({"noise": BASE64_STANDARD.encode(noise)});
    cluster.create(object)
}

fn stored_bytes(cluster: &Cluster) -> usize {
    let parts = cluster.backups();
    let files = parts.iter().flat_map(|part| part["data"].as_object().unwrap().values());
    files.map(|file| BASE64_STANDARD.decode(text(file)).unwrap().len()).sum()
}

#[test]
fn one_over_the_limit_is_refused_before_any_write_and_the_preview_gives_its_size() {
    let cluster = Cluster::lease();
    let orphans = [1, 2, 3, 4, 5].map(|n| large(&cluster, &format!("old-{n}")));
    let sweep = |limit: &str| cluster.sweep().plan(PLAN).env("SWEEP_MAX_BACKUP", limit);

    let preview = sweep("64Mi").arg("--dry-run").run();
    preview.assert_outcome("dry-run").assert_says("The backup would take");
    let size = preview.report["backupBytes"].as_u64().unwrap();
    // The order in which objects are read changes the size by a few bytes.
    let (a_little_less, a_little_more) = (size - 1000, size + 1000);
    for limit in ["100Ki".to_owned(), a_little_less.to_string()] {
        sweep(&limit).arg("--dry-run").run().assert_says("a real run would be refused");
        let refused = sweep(&limit).run();
        refused.assert_outcome("failed").assert_no_writes().assert_says("SWEEP_MAX_BACKUP is");
    }
    let run = sweep(&a_little_more.to_string()).run();

    run.assert_outcome("clean");
    assert!(orphans.iter().all(|id| !cluster.exists(id)));
    assert_eq!(run.report["backupBytes"], stored_bytes(&cluster));
    assert!(stored_bytes(&cluster) as u64 > a_little_less);
}

#[test]
fn orphans_that_stay_do_not_count_however_large() {
    let cluster = Cluster::lease();
    let held = [1, 2, 3, 4].map(|n| large(&cluster, &format!("old-{n}")));
    let mut user = app("Deployment", "shop", "live", json!({}));
    let volume = |id: &Id| json!({"name": id.name, "configMap": {"name": id.name}});
    user["spec"]["template"]["spec"]["volumes"] = held.iter().map(volume).collect();
    cluster.create(user);
    // With more than a few, they are read in one list, and this one comes last.
    cluster.create_all((0..9).map(|n| config_map("shop", &format!("old-0{n}"))));
    let unused = large(&cluster, "old-9");

    let run = cluster.sweep().plan(PLAN).env("SWEEP_MAX_BACKUP", "500Ki").run();

    run.assert_outcome("residue").assert_untouched(&held);
    assert!(!cluster.exists(&unused) && (300 << 10..500 << 10).contains(&stored_bytes(&cluster)));
}
