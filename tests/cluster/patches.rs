//! Phases that patch in place of deleting.

mod cost;
mod entries;
mod foreseen;
mod judged;
mod random;
mod secrets;

use crate::scenario::*;

const PAUSE: &str = "{resource: configmaps, labels: retired=true, patch: {data: {mode: paused}}}";

fn pausing() -> String {
    version_2(&format!("phases: [{PAUSE}]"))
}

fn patching(resource: &str, name: &str, patch: &str) -> String {
    version_2(&format!("phases: [{{resource: {resource}, names: [{name}], patch: {patch}}}]"))
}

fn with_mode(cluster: &Cluster, name: &str, mode: &str) -> Id {
    let mut object = retired(config_map("shop", name));
    object["data"] = json!({"mode": mode, "other": "unchanged"});
    cluster.create(object)
}

fn mode(cluster: &Cluster, id: &Id) -> Value {
    cluster.get(id)["data"]["mode"].take()
}

#[test]
fn a_patch_is_previewed_backed_up_and_reported() {
    for version in [unguarded, version_2] {
        let cluster = Cluster::lease();
        let object = with_mode(&cluster, "settings", "active");
        let plan = version(&format!("phases: [{PAUSE}]"));

        let preview = cluster.sweep().plan(&plan).arg("--dry-run").run();
        let run = cluster.sweep().plan(&plan).run();

        run.assert_outcome("clean").assert_foretold_by(&preview);
        assert_eq!(preview.reported(&object)["result"], "would-patch");
        assert_eq!(preview.report["phases"][0]["wouldPatch"], 1);
        assert_eq!(run.reported(&object)["result"], "patched");
        assert_eq!(run.report["phases"][0]["patched"], 1);
        assert_eq!(cluster.get(&object)["data"], json!({"mode": "paused", "other": "unchanged"}));
        assert!(cluster.saved_text().contains(r#""mode":"active""#));
        assert!(run.writes()[0].is("create", "secrets"), "{run}");
    }
}

#[test]
fn an_object_that_the_patch_would_not_change_gets_no_write() {
    let cluster = Cluster::lease();
    let (due, done) = (with_mode(&cluster, "due", "active"), with_mode(&cluster, "done", "paused"));

    let first = cluster.preview_and_run(&pausing());
    let second = cluster.preview_and_run(&pausing());

    first.assert_outcome("clean").assert_untouched(&[done]);
    assert_eq!(first.writes_to(&due).len(), 1);
    second.assert_outcome("clean").assert_no_writes();
}

#[test]
fn null_removes_a_field_even_the_one_that_selected_the_object() {
    let cluster = Cluster::lease();
    let object = with_mode(&cluster, "settings", "active");
    let patch = "{metadata: {labels: {retired: null}}, data: {mode: null, absent: null}}";

    let run = cluster.preview_and_run(&version_2(&format!(
        "phases: [{{resource: configmaps, labels: retired=true, patch: {patch}}}]"
    )));

    run.assert_outcome("clean");
    assert_eq!(run.reported(&object)["result"], "patched");
    assert_eq!(cluster.get(&object)["data"], json!({"other": "unchanged"}));
}

#[test]
fn an_object_that_changes_just_before_its_patch_is_judged_again() {
    for (change, expected) in [(json!({"retired": null}), "active"), (json!({"a": "b"}), "paused")]
    {
        let cluster = Cluster::lease();
        let object = with_mode(&cluster, "settings", "active");
        let same = object.clone();
        let proxy = cluster.proxy_once(
            |seen| seen.is("patch", "configmaps") && seen.is_write(),
            move |_, cluster| {
                cluster.patch(&same, json!({"metadata": {"labels": change}}));
                Action::Pass
            },
        );

        let run = cluster.sweep().via(&proxy).plan(pausing()).run();

        run.assert_outcome("clean");
        assert_eq!(run.writes_to(&object)[0].code, 409);
        assert_eq!(mode(&cluster, &object), expected);
        assert_eq!(run.reported(&object).is_null(), expected == "active", "{run}");
    }
}

#[test]
fn only_sweep_protect_stops_a_patch() {
    let cluster = Cluster::lease();
    let [marked, used, controlled, helms, protected] =
        ["marked", "used", "controlled", "helms", "protected"]
            .map(|name| with_mode(&cluster, name, "active"));
    let operator = cluster.create(mounting(app("Deployment", "shop", "op", json!({})), &used));
    let owners = json!([cluster.owner_reference(&operator)]);
    cluster.patch(&controlled, json!({"metadata": {"ownerReferences": owners}}));
    cluster.keep(&marked);
    cluster.adopt_into_release(&helms);
    let sweep = || cluster.sweep().plan(pausing()).env("SWEEP_PROTECT", "^protected$");

    let preview = sweep().arg("--dry-run").run();
    let run = sweep().run();

    run.assert_outcome("clean").assert_foretold_by(&preview);
    run.assert_stays(&protected, "kept", "protected").assert_untouched(&[protected]);
    assert_eq!([marked, used, controlled, helms].map(|id| mode(&cluster, &id)), ["paused"; 4]);
}

#[test]
fn a_patch_that_someone_keeps_undoing_is_residue() {
    let cluster = Cluster::lease();
    let object = with_mode(&cluster, "settings", "active");
    let same = object.clone();
    let proxy = cluster.proxy(move |seen, cluster| {
        let (cluster, object) = (cluster.clone(), same.clone());
        match seen.is("patch", "configmaps") && seen.is_write() {
            true => Action::then(move || {
                cluster.patch(&object, json!({"data": {"mode": "active"}}));
            }),
            false => Action::Pass,
        }
    });

    let run = cluster.sweep().via(&proxy).plan(pausing()).run();

    run.assert_outcome("residue").assert_stays(&object, "residue", "keeps-changing");
}

#[test]
fn a_refused_patch_is_residue_and_holds_the_later_phases() {
    let cluster = Cluster::lease();
    let [frozen, free] = ["frozen", "free"].map(|name| with_mode(&cluster, name, "active"));
    cluster.patch(&frozen, json!({"immutable": true}));
    let later = cluster.create(retired(app("Service", "shop", "web", json!({}))));
    let plan = format!("phases: [{PAUSE}, {{resource: services, labels: retired=true}}]");

    let run = cluster.sweep().plan(version_2(&plan)).run();

    run.assert_outcome("residue").assert_stays(&frozen, "residue", "write-failed");
    run.assert_says("immutable").assert_stays(&later, "residue", "unfinished-phase");
    assert_eq!(mode(&cluster, &free), "paused");
}

#[test]
fn a_later_phase_can_delete_what_was_patched() {
    let cluster = Cluster::lease();
    let object = with_mode(&cluster, "settings", "active");
    let plan = format!("phases: [{PAUSE}, {{resource: configmaps, labels: retired=true}}]");

    let run = cluster.preview_and_run(&version_2(&plan));

    run.assert_outcome("clean");
    let writes = run.writes_to(&object).into_iter().filter(|write| write.code == 200);
    assert_eq!(writes.map(|write| &*write.verb).collect::<Vec<_>>(), ["patch", "delete"]);
    assert!(!cluster.exists(&object));
}

#[test]
fn a_keep_marker_that_one_phase_sets_holds_in_the_next() {
    let cluster = Cluster::lease();
    let [spared, other] = ["spared", "other"].map(|name| with_mode(&cluster, name, "active"));

    let run = cluster.preview_and_run(&version_2(
        "phases:
  - resource: configmaps
    names: [spared]
    patch: {metadata: {annotations: {helm.sh/resource-policy: keep}}}
  - {resource: configmaps, labels: retired=true}",
    ));

    run.assert_outcome("clean");
    assert_eq!([spared, other].map(|id| cluster.exists(&id)), [true, false]);
}

#[test]
fn an_object_that_is_only_patched_still_holds_what_it_uses() {
    let cluster = Cluster::lease();
    let used = cluster.create(retired(config_map("shop", "used")));
    let user = cluster.create(mounting(app("Deployment", "shop", "web", json!({})), &used));

    let run = cluster.preview_and_run(&version_2(
        "phases:
  - {resource: deployments.apps, names: [web], patch: {spec: {paused: true}}}
  - {resource: configmaps, labels: retired=true}",
    ));

    run.assert_outcome("residue").assert_stays(&used, "residue", "in-use");
    assert_eq!(cluster.get(&user)["spec"]["paused"], true);
}
