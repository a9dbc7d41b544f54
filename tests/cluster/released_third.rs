//! What the third release wrote still works. The files are in tests/released/third.

use crate::released::released_json;
use crate::scenario::*;

/// `backup.json` was made from this: do not change it.
fn fill(cluster: &Cluster) -> [Id; 3] {
    let owner = cluster.create(retired(app("Deployment", "shop", "web", json!({}))));
    let child = cluster.create_controlled_by(&owner, retired(config_map("shop", "child")));
    let mut settings = config_map("shop", "settings");
    settings["data"] = json!({"mode": "active", "note": "é\n---\n"});
    [owner, child, cluster.create(settings)]
}

#[test]
fn a_backup_of_format_2_restores_with_its_owners_and_takes_its_patch_back() {
    let cluster = Cluster::lease();
    let [owner, child, settings] = fill(&cluster);
    let before = cluster.state();
    [&child, &owner].iter().for_each(|id| cluster.delete(id));
    cluster.patch(&settings, json!({"data": {"mode": "paused"}}));
    cluster.create_all(items(&released_json("third/backup.json")).to_vec());

    let restore = cluster.restore_all();

    restore
        .assert_says("complete: 3 restored")
        .assert_says("trusts whoever can write ConfigMaps in default");
    cluster.state().assert_same_as(&before);
    let list = cluster.sweep().arg("restore").run().stdout;
    cluster.run_command(&list[list.find("kubectl").unwrap()..]);
    assert!(cluster.backups().is_empty() && cluster.left_by_runs("report").is_empty());
}
