//! Phases with `expect: none`.

use crate::scenario::*;

const NO_POD_GROUPS: &str = "{resource: podgroups.scheduling.run.ai, expect: none}";
const OLD_MAPS: &str = "{resource: configmaps, namespaces: [shop], labels: retired=true}";
const PAUSING: &str =
    "{resource: configmaps, namespaces: [shop], names: [mode], patch: {data: {mode: paused}}}";

fn plan(phases: &[&str]) -> String {
    version_2(&format!("phases: [{}]", phases.join(", ")))
}

fn pod_group(cluster: &Cluster, name: &str) -> Id {
    cluster.create(json!({"kind": "PodGroup", "metadata": {"namespace": "shop", "name": name}}))
}

/// Deletes `object` once the run has listed its kind a few times, and so is waiting.
fn deleting_during_the_wait(cluster: &Cluster, object: &Id) -> FaultProxy {
    let (object, lists) = (object.clone(), std::sync::atomic::AtomicUsize::new(0));
    cluster.proxy(move |seen, cluster| {
        if seen.is("list", "podgroups")
            && lists.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 5
        {
            cluster.delete(&object);
        }
        Action::Pass
    })
}

#[test]
fn what_still_exists_is_residue_with_any_marker_and_no_later_phase_runs() {
    let cluster = Cluster::lease();
    let there = pod_group(&cluster, "orders");
    cluster.keep(&there);
    let earlier = cluster.create(retired(app("Service", "shop", "old", json!({}))));
    let later =
        cluster.create_all([retired(config_map("shop", "old")), config_map("shop", "mode")]);
    let services = OLD_MAPS.replace("configmaps", "services");
    let plan = format!(
        "allow: [unfinished-phase]\n{}",
        plan(&[&services, NO_POD_GROUPS, OLD_MAPS, PAUSING])
    );
    let sweep = || cluster.sweep().plan(&plan);

    // It would outlast the test if it waited.
    let preview =
        sweep().env("SWEEP_DRAIN_TIMEOUT", "1h").env("SWEEP_TIMEOUT", "2h").arg("--dry-run").run();
    let run = sweep().env("SWEEP_DRAIN_TIMEOUT", "1s").run();

    run.assert_outcome("residue").assert_foretold_by(&preview).assert_deleted_in_order(&[&earlier]);
    run.assert_stays(&there, "residue", "still-exists")
        .assert_remedy("still-exists", "SWEEP_DRAIN_TIMEOUT");
    later.iter().for_each(|id| _ = run.assert_stays(id, "residue", "unfinished-phase"));
    run.assert_untouched(&later).assert_untouched(&[there]);
}

#[test]
fn the_later_phases_run_as_soon_as_the_last_object_has_gone() {
    let cluster = Cluster::lease();
    let there = pod_group(&cluster, "orders");
    let [old, mode] = [retired(config_map("shop", "old")), config_map("shop", "mode")]
        .map(|map| cluster.create(map));
    let proxy = deleting_during_the_wait(&cluster, &there);

    let run = cluster.sweep().via(&proxy).plan(plan(&[NO_POD_GROUPS, OLD_MAPS, PAUSING])).run();

    run.assert_outcome("clean").assert_deleted_in_order(&[&old]);
    assert_eq!(run.reported(&mode)["result"], "patched");
    assert!(run.reported(&there).is_null() && !cluster.backups().is_empty(), "{run}");
}

#[test]
fn what_an_earlier_phase_removes_is_foreseen_to_be_gone() {
    let cluster = Cluster::lease();
    let (group, old) =
        (pod_group(&cluster, "orders"), cluster.create(retired(config_map("shop", "old"))));
    let first = "{resource: podgroups.scheduling.run.ai, names: [orders]}";

    let run = cluster.preview_and_run(&plan(&[first, NO_POD_GROUPS, OLD_MAPS]));

    run.assert_outcome("clean").assert_deleted_in_order(&[&group, &old]);
}

#[test]
fn an_object_that_an_earlier_write_brings_about_holds_the_later_phases() {
    let cluster = Cluster::lease();
    let [old, _] = [retired(config_map("shop", "old")), config_map("shop", "mode")]
        .map(|map| cluster.create(map));
    let proxy = cluster.proxy_once(
        |seen| seen.is("patch", "configmaps") && seen.is_write(),
        |_, cluster| {
            pod_group(cluster, "cleanup");
            Action::Pass
        },
    );

    let run = cluster.sweep().via(&proxy).plan(plan(&[PAUSING, NO_POD_GROUPS, OLD_MAPS]));
    let run = run.env("SWEEP_DRAIN_TIMEOUT", "1s").run();

    run.assert_outcome("residue")
        .assert_stays(&old, "residue", "unfinished-phase")
        .assert_untouched(&[old]);
}

#[test]
fn the_limit_counts_the_phases_after_the_wait_before_any_write() {
    let cluster = Cluster::lease();
    pod_group(&cluster, "orders");
    cluster.create_all([
        retired(config_map("shop", "a")),
        retired(config_map("shop", "b")),
        config_map("shop", "mode"),
    ]);

    let run = cluster.sweep().plan(plan(&[PAUSING, NO_POD_GROUPS, OLD_MAPS]));
    let run = run.env("SWEEP_MAX_DELETES", "1").run();

    run.assert_outcome("failed").assert_says("SWEEP_MAX_DELETES").assert_no_writes();
}

#[test]
fn it_needs_only_the_permission_to_list_and_a_failed_list_is_no_success() {
    let cluster = Cluster::lease();
    let user = cluster.user(&[rule("scheduling.run.ai", &["podgroups"], &["list"])]);
    let sweep = || cluster.sweep().as_user(&user).plan(plan(&[NO_POD_GROUPS]));

    sweep().run().assert_outcome("clean").assert_no_writes();
    user.revoke();
    sweep().run().assert_outcome("failed").assert_says("list podgroups.scheduling.run.ai");
}

#[test]
fn a_kind_whose_crd_goes_during_the_wait_has_no_objects() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let definition =
        cluster.define_kind("scheduling.run.ai/v1", "PodGroup", "podgroups", "Namespaced");
    pod_group(&cluster, "orders");
    let proxy = deleting_during_the_wait(&cluster, &definition);

    cluster.sweep().via(&proxy).plan(plan(&[NO_POD_GROUPS])).run().assert_outcome("clean");

    cluster.wait_until("the CRD is gone", |cluster| !cluster.exists(&definition));
}
