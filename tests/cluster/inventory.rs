//! The plan that destroys a cli-utils inventory.

use crate::{scenario::*, support::product::Sweep};

fn inventory(cluster: &Cluster, keys: &[&str]) -> Id {
    let mut inventory = config_map("default", "inventory");
    inventory["metadata"]["labels"] = json!({"cli-utils.sigs.k8s.io/inventory-id": "ours"});
    inventory["data"] = keys.iter().map(|&key| (key, "")).collect();
    cluster.create(inventory)
}

fn owned(cluster: &Cluster, object: Value, owner: &str) -> Id {
    let id = cluster.create(object);
    cluster.annotate(&id, "config.k8s.io/owning-inventory", owner);
    id
}

fn destroy<'a>(cluster: &'a Cluster, policy: &str) -> Sweep<'a> {
    cluster.sweep().plan(
        project_file("chart-hook/plans/inventory.yaml")
            .replace("policy: strict", &format!("policy: {policy}")),
    )
}

#[test]
fn each_policy_deletes_its_share_and_then_the_inventory() {
    for (policy, deleted) in [("strict", 1), ("adopt", 2), ("force-adopt", 3)] {
        let cluster = Cluster::lease();
        let listed = [
            owned(&cluster, config_map("shop", "ours"), "ours"),
            cluster.create(app("Service", "shop", "nobodys", json!({}))),
            owned(&cluster, app("Deployment", "shop", "theirs", json!({})), "theirs"),
        ];
        let unlisted = owned(&cluster, config_map("other", "ours"), "ours");
        let inventory = inventory(
            &cluster,
            &[
                "shop_ours__ConfigMap",
                "shop_nobodys__Service",
                "shop_theirs_apps_Deployment",
                "shop_gone__Service",
            ],
        );

        let run = destroy(&cluster, policy).run();

        run.assert_outcome("clean")
            .assert_untouched(&listed[deleted..])
            .assert_untouched(&[unlisted]);
        listed[..deleted].iter().for_each(|id| _ = run.assert_deleted_in_order(&[id, &inventory]));
        listed[deleted..].iter().for_each(|id| {
            _ = run.assert_stays(id, "kept", "not-owned").assert_says(&id.to_string())
        });
        destroy(&cluster, policy).run().assert_outcome("clean").assert_no_writes();
    }
}

#[test]
fn an_entry_that_the_plan_cannot_reach_is_residue_and_holds_the_inventory() {
    let cluster = Cluster::lease();
    let ours = owned(&cluster, config_map("shop", "ours"), "ours");
    let inventory =
        inventory(&cluster, &["shop_ours__ConfigMap", "shop_db_apps_StatefulSet", "garbled"]);

    let run = destroy(&cluster, "strict").run();

    run.assert_outcome("residue").assert_stays(&inventory, "residue", "not-in-plan");
    run.assert_says("residue: StatefulSet shop/db").assert_says("malformed entry garbled");
    assert_eq!((cluster.exists(&ours), cluster.exists(&inventory)), (false, true));
}

#[test]
fn the_inventory_outlives_an_object_that_does_not_go() {
    let cluster = Cluster::lease();
    let stuck = owned(&cluster, config_map("shop", "stuck"), "ours");
    cluster.set_finalizers(&stuck, &[FOREIGN]);
    let inventory = inventory(&cluster, &["shop_stuck__ConfigMap"]);

    let run = destroy(&cluster, "strict").env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("residue")
        .assert_stays(&inventory, "residue", "finalizer")
        .assert_untouched(&[inventory]);
}

#[test]
fn an_entry_that_is_added_in_mid_run_is_not_lost() {
    let cluster = Cluster::lease();
    let late = owned(&cluster, config_map("shop", "late"), "ours");
    let inventory = inventory(&cluster, &["shop_gone__Service"]);
    let same = inventory.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.verb == "delete",
        move |_, cluster| {
            cluster.patch(&same, json!({"data": {"shop_late__ConfigMap": ""}}));
            Action::Pass
        },
    );

    destroy(&cluster, "strict")
        .via(&proxy)
        .run()
        .assert_outcome("clean")
        .assert_deleted_in_order(&[&late, &inventory]);
}

#[test]
fn a_config_map_that_only_has_the_name_is_not_deleted() {
    let cluster = Cluster::lease();
    cluster.create(config_map("default", "inventory"));

    destroy(&cluster, "force-adopt")
        .run()
        .assert_outcome("failed")
        .assert_no_writes()
        .assert_says("is no inventory");
}

#[test]
fn a_missing_inventory_is_a_warning() {
    let run = Cluster::lease().sweep().plan(project_file("chart-hook/plans/inventory.yaml")).run();

    run.assert_outcome("clean").assert_says("the inventory default/inventory does not exist");
}
