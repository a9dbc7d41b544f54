//! Taking patches back.

use super::*;
use crate::released::helm::Helm;

const PAUSE: &str = "{resource: configmaps, match: ^old-, patch: \
    {metadata: {annotations: {paused: 'true'}}, data: {mode: paused, added: 'yes', removed: null}}}";

fn active(name: &str) -> Value {
    with_data("shop", name, json!({"mode": "active", "removed": "here", "other": "old"}))
}

#[test]
fn a_patch_is_taken_back_where_its_value_still_stands_and_later_changes_stay() {
    let cluster = Cluster::lease();
    let [plain, edited] = ["old-1", "old-2"].map(|name| cluster.create(active(name)));
    let before = cluster.state();
    let run = sweep(&cluster, PAUSE);
    cluster.patch(&edited, json!({"data": {"mode": "mine", "other": "new"}}));

    cluster.restore(&run).run().assert_exit(0).assert_says("2 restored");

    assert_eq!(cluster.state().0[&plain], before.0[&plain]);
    assert_eq!(
        cluster.state().0[&edited],
        json!({"data": {"mode": "mine", "removed": "here", "other": "new"}})
    );
    cluster.restore(&run).run().assert_exit(0).assert_no_writes();
}

#[test]
fn objects_that_were_suspended_and_then_deleted_come_back_unsuspended() {
    let cluster = Cluster::lease();
    let ids = cluster.create_all((0..30).map(|n| active(&format!("old-{n}"))));
    // As a controller would, so that these are saved again with the patch's values.
    let touched = ids[..12].to_vec();
    let mut expected = cluster.state();
    touched
        .iter()
        .for_each(|id| expected.0.get_mut(id).unwrap()["annotations"] = json!({"seen": "yes"}));
    let proxy = cluster.proxy(move |seen, cluster| {
        for id in touched.iter().filter(|id| seen.verb == "delete" && seen.is_about(id)) {
            cluster.annotate(id, "seen", "yes");
        }
        Action::Pass
    });
    let plan = version_2(&format!("phases: [{PAUSE}, {OLD_CONFIG_MAPS}]"));
    cluster.sweep().plan(plan).via(&proxy).run().assert_outcome("clean");

    cluster.restore_all().assert_says("30 restored");

    cluster.state().assert_same_as(&expected);
}

#[test]
fn a_patch_and_a_later_runs_delete_are_undone_one_by_one() {
    let cluster = Cluster::lease();
    let object = cluster.create(active("old-1"));
    sweep(&cluster, PAUSE);
    cluster.patch(&object, json!({"data": {"other": "new"}}));
    sweep(&cluster, OLD_CONFIG_MAPS);

    cluster.restore_all();

    assert_eq!(
        cluster.state().0[&object],
        json!({"data": {"mode": "active", "removed": "here", "other": "new"}})
    );
}

#[test]
fn another_object_with_the_patchs_values_is_left_alone() {
    let cluster = Cluster::lease();
    cluster.create(active("old-1"));
    let run = sweep(&cluster, &format!("{PAUSE}, {OLD_CONFIG_MAPS}"));
    cluster.create(with_data("shop", "old-1", json!({"mode": "paused"})));

    cluster.restore(&run).run().assert_exit(1).assert_no_writes();
}

#[test]
fn finalizers_and_owners_that_a_patch_removed_come_back_but_never_an_owner_that_is_gone() {
    let cluster = Cluster::lease();
    let [live, gone] = ["live", "gone"].map(|name| cluster.create(config_map("shop", name)));
    let held = cluster.create_controlled_by(&live, active("old-1"));
    let freed = cluster.create_controlled_by(&gone, active("old-2"));
    cluster.set_finalizers(&held, &[FOREIGN]);
    let before = cluster.state();
    let patch = "{metadata: {finalizers: null, ownerReferences: null}}";
    let run = sweep(&cluster, &format!("{{resource: configmaps, match: ^old-, patch: {patch}}}"));
    cluster.delete(&gone);

    cluster.restore(&run).run().assert_exit(0);

    cluster.wait_for_garbage_collector();
    assert_eq!(cluster.state().0[&held], before.0[&held]);
    assert!(cluster.get(&freed)["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_patch_of_most_of_a_megabyte_still_fits_its_part() {
    let cluster = Cluster::lease();
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..900_000).map(|_| rng.alphanumeric()).collect();
    let object = cluster.create(with_data("shop", "old-1", json!({"removed": noise})));
    sweep(&cluster, PAUSE);

    cluster.restore_all();

    assert!(cluster.get(&object)["data"] == json!({"removed": noise}));
}

#[test]
fn helm_4_upgrades_an_object_whose_patch_was_taken_back() {
    let cluster = Cluster::lease();
    let settings = helm_upgrade(&cluster, Helm::V4, "first");
    sweep(&cluster, PAUSE);

    cluster.restore_all();

    assert_eq!(cluster.get(&settings)["data"], json!({"mode": "first"}));
    helm_upgrade(&cluster, Helm::V4, "second");
}
