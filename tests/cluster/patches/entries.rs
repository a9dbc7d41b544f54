//! Phases that `remove` single entries.

use crate::scenario::*;

const OURS: &str = r"'^shop\.io/'";

fn plan() -> String {
    let remove =
        ["labels", "annotations", "taints", "finalizers"].map(|key| format!("{key}: {OURS}"));
    version_2(&format!(
        "phases: [{{resource: nodes, match: ^gpu-, remove: {{{}}}}}]",
        remove.join(", ")
    ))
}

/// A Node with each of these keys as a label, an annotation, a taint and a finalizer.
fn node(cluster: &Cluster, name: &str, keys: &[&str]) -> Id {
    let id = cluster.node(name, keys);
    let annotations: Value = keys.iter().map(|&key| (key, "a")).collect();
    let taints: Vec<_> =
        keys.iter().map(|key| json!({"key": key, "effect": "NoSchedule"})).collect();
    let metadata = json!({"annotations": annotations, "finalizers": keys});
    cluster.patch(&id, json!({"metadata": metadata, "spec": {"taints": taints}}));
    id
}

/// The keys of its labels, annotations, taints and finalizers.
fn keys(cluster: &Cluster, id: &Id) -> [String; 4] {
    let Value::Object(node) = cluster.get(id) else { unreachable!() };
    let (metadata, spec) = (&node["metadata"], &node["spec"]);
    [&metadata["labels"], &metadata["annotations"], &spec["taints"], &metadata["finalizers"]].map(
        |entries| {
            let of_map = entries.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            let of_list =
                items(entries).iter().map(|item| item.as_str().unwrap_or(text(&item["key"])));
            of_map.chain(of_list).collect::<Vec<_>>().join(" ")
        },
    )
}

#[test]
fn only_the_entries_that_match_go_and_a_restore_brings_them_back() {
    let cluster = Cluster::lease();
    let mixed = node(&cluster, "gpu-a", &["other.io/a", "shop.io/a", "shop.io/b", "x.shop.io/a"]);
    let only_ours = node(&cluster, "gpu-b", &["shop.io/c"]);
    let untouched =
        [node(&cluster, "gpu-c", &["other.io/a"]), node(&cluster, "cpu", &["shop.io/a"])];
    let before = [&mixed, &only_ours].map(|id| keys(&cluster, id));

    let run = cluster.preview_and_run(&plan());

    run.assert_outcome("clean").assert_says("2 patched").assert_untouched(&untouched);
    assert_eq!(keys(&cluster, &mixed), ["other.io/a x.shop.io/a"; 4]);
    assert_eq!(keys(&cluster, &only_ours), [""; 4]);
    cluster.preview_and_run(&plan()).assert_outcome("clean").assert_no_writes();

    cluster.restore(&cluster.backed_up_runs()[0]).run().assert_exit(0);
    assert_eq!([&mixed, &only_ours].map(|id| keys(&cluster, id)), before);
}

#[test]
fn an_entry_that_someone_adds_just_before_the_write_is_not_lost() {
    let cluster = Cluster::lease();
    let id = node(&cluster, "gpu-a", &["shop.io/a"]);
    let same = id.clone();
    let proxy = cluster.proxy_once(
        |seen| seen.is("patch", "nodes") && seen.is_write(),
        move |_, cluster| {
            cluster.set_finalizers(&same, &["shop.io/a", FOREIGN, "shop.io/b"]);
            Action::Pass
        },
    );

    cluster.sweep().via(&proxy).plan(plan()).run().assert_outcome("clean");

    assert_eq!(keys(&cluster, &id), ["", "", "", FOREIGN]);
}

#[test]
fn a_lost_reply_is_settled_by_a_read() {
    let cluster = Cluster::lease();
    let id = node(&cluster, "gpu-a", &["other.io/a", "shop.io/a"]);
    let proxy = cluster
        .proxy_once(|seen| seen.is("patch", "nodes") && seen.is_write(), |_, _| Action::LoseReply);

    let run = cluster.sweep().via(&proxy).plan(plan()).run();

    assert_eq!(run.assert_outcome("clean").reported(&id)["result"], "patched");
    assert_eq!(keys(&cluster, &id), ["other.io/a"; 4]);
}

#[test]
fn an_entry_that_the_server_puts_back_is_residue() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");
    let shop = Id::new("Namespace", "shop");
    cluster.patch(&shop, json!({"metadata": {"labels": {"shop.io/name": "a"}}}));
    // The server gives each Namespace the label kubernetes.io/metadata.name.
    let plan =
        version_2("phases: [{resource: namespaces, names: [shop], remove: {labels: 'name$'}}]");

    let run = cluster.sweep().plan(plan).run();

    run.assert_outcome("residue").assert_stays(&shop, "residue", "write-failed").assert_no_writes();
    run.assert_says("the removal of metadata.labels.kubernetes.io/metadata.name");
    cluster.patch(&shop, json!({"metadata": {"labels": {"shop.io/name": null}}}));
}

#[test]
fn with_values_an_entry_goes_only_if_its_value_matches_too() {
    let cluster = Cluster::lease();
    let [ours, theirs] = ["shop", "workshop"].map(|value| {
        let (id, entries) =
            (cluster.node(value, &[]), json!({"managed-by": value, "owner": "shop"}));
        let taints = json!([
            {"key": "managed-by", "value": value, "effect": "NoSchedule"},
            {"key": "managed-by", "effect": "NoExecute"},
        ]);
        let metadata = json!({"labels": entries, "annotations": entries});
        cluster.patch(&id, json!({"metadata": metadata, "spec": {"taints": taints}}));
        id
    });
    let remove =
        "{labels: ^managed-by$, annotations: ^managed-by$, taints: ^managed-by$, values: ^shop$}";
    let plan = version_2(&format!("phases: [{{resource: nodes, match: shop, remove: {remove}}}]"));

    cluster.preview_and_run(&plan).assert_outcome("clean").assert_untouched(&[theirs]);

    assert_eq!(keys(&cluster, &ours), ["owner", "owner", "managed-by", ""]);
}
