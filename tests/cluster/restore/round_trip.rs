//! Random objects, a random plan and sometimes a kill: after the restore, all is as it began.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const KINDS: [(&str, &str); 9] = [
    ("ConfigMap", "configmaps"),
    ("ServiceAccount", "serviceaccounts"),
    ("Service", "services"),
    ("Deployment", "deployments.apps"),
    ("StatefulSet", "statefulsets.apps"),
    ("Job", "jobs.batch"),
    ("Role", "roles.rbac.authorization.k8s.io"),
    ("ClusterRole", "clusterroles.rbac.authorization.k8s.io"),
    ("PodGroup", "podgroups.scheduling.run.ai"),
];

#[test]
fn the_cluster_ends_as_it_began() {
    let (mut kills, mut patches, mut deletes) = (0, 0, 0);
    for seed in 0..12 {
        let (cluster, rng) = (Cluster::lease(), &mut Rng::with_seed(seed));
        let ids = fill(&cluster, rng);
        let (before, plan) = (contents(&cluster, &ids), plan(rng));
        println!("seed {seed}: {plan}");
        let proxy =
            cluster.kill_after_write(if rng.bool() { rng.usize(2..30) } else { usize::MAX });

        // One write at a time, so that none is still on its way after the kill.
        let run = cluster.evicting().plan(&plan).via(&proxy).env("SWEEP_CONCURRENCY", "1").run();
        assert!(run.killed || run.code <= 1, "{run}");
        if run.killed && rng.bool() {
            cluster.evicting().plan(&plan).run();
        }
        cluster.wait_for_garbage_collector();
        cluster.restore_all();

        cluster.wait_for_garbage_collector();
        contents(&cluster, &ids).assert_same_as(&before);
        kills += usize::from(run.killed);
        patches += run.writes().iter().filter(|write| write.verb == "patch").count();
        deletes += run.deletes().len();
    }
    assert!(kills >= 2 && patches >= 20 && deletes >= 50, "{kills}, {patches}, {deletes}");
}

/// What goes along with an owner is not backed up, so an orphan owns only orphans of its own kind.
fn fill(cluster: &Cluster, rng: &mut Rng) -> Vec<Id> {
    let mut ids = vec![cluster.create(config_map("shop", "live"))];
    let mut owner = ids[0].clone();
    for n in 0..30 {
        let (kind, is_old) = (KINDS[rng.usize(..KINDS.len())].0, rng.u8(..4) > 0);
        let mut object = object(kind, rng);
        object["metadata"] = json!({
            "name": format!("{}-{n}", if is_old { "old" } else { "new" }),
            "namespace": (kind != "ClusterRole").then_some("shop"),
            "labels": rng.bool().then(|| json!({"tier": "web", "mode": "on"})),
            "annotations": rng.bool().then(|| json!({"note": word(rng)})),
        });
        let is_old_map = is_old && kind == "ConfigMap";
        if kind != "ClusterRole" && rng.bool() {
            let owner = if is_old_map { &owner } else { &ids[0] };
            object["metadata"]["ownerReferences"] = json!([cluster.owner_reference(owner)]);
        }
        ids.push(cluster.create(object));
        if is_old_map {
            owner = ids[ids.len() - 1].clone();
        }
    }
    ids
}

fn object(kind: &str, rng: &mut Rng) -> Value {
    let mut object = app(kind, "", "", json!({}));
    let mut template = object["spec"]["template"].clone();
    match kind {
        "ConfigMap" => object = json!({"kind": kind, "data": {"a": word(rng), "b": word(rng)}}),
        "ServiceAccount" => {
            object = json!({"kind": kind, "automountServiceAccountToken": rng.bool()})
        }
        "Service" => object["spec"]["type"] = json!(["ClusterIP", "NodePort"][rng.usize(..2)]),
        "Job" => {
            template["spec"]["restartPolicy"] = json!("Never");
            object["spec"] = json!({"template": template});
        }
        "Role" | "ClusterRole" => {
            object = json!({"kind": kind, "rules": [rule("", &["pods"], &["get"])]})
        }
        "PodGroup" => object["spec"] = json!({"a": value(rng, 2), "b": value(rng, 2)}),
        _ => object["spec"]["replicas"] = json!(rng.u8(..3)),
    }
    object
}

fn word(rng: &mut Rng) -> &'static str {
    rng.choice(["yes", "1_000", "", "a\n---\nb", "\u{85}\t", "é 🙂", "null"]).unwrap()
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => Value::Null,
        1 => json!(rng.f64()),
        2 => json!(rng.i64(..)),
        3 => json!(word(rng)),
        4 => json!([value(rng, 0), value(rng, depth - 1)]),
        _ => json!({"a": value(rng, depth - 1), ["b", "c"][rng.usize(..2)]: value(rng, depth - 1)}),
    }
}

fn plan(rng: &mut Rng) -> String {
    let (mut patches, mut deletes) = (Vec::new(), Vec::new());
    for (kind, resource) in KINDS {
        let phase =
            json!({"resource": resource, "match": "^old-", "allow": ["controlled", "in-use"]});
        for _ in 0..rng.u8(..3) {
            let mut patching = json!({"resource": resource, "match": "^old-"});
            patching["patch"] = patch(kind, rng);
            patches.push(patching);
        }
        deletes.extend((rng.u8(..3) > 0).then_some(phase));
    }
    rng.shuffle(&mut patches);
    rng.shuffle(&mut deletes);
    json!({"apiVersion": "upgrade-sweep/v2", "phases": ([patches, deletes].concat())}).to_string()
}

fn patch(kind: &str, rng: &mut Rng) -> Value {
    match (kind, rng.u8(..3)) {
        ("PodGroup", 0) => json!({"spec": {"a": word(rng), "new": {"a": [value(rng, 1)]}}}),
        ("PodGroup", _) => json!({"spec": {"a": {"a": {"b": rng.f64()}}, "b": [value(rng, 1)]}}),
        (_, 0) => json!({"metadata": {"labels": {"mode": "off", "tier": null}}}),
        ("ConfigMap", _) => json!({"data": {"a": null, "b": word(rng), "c": "added"}}),
        ("Deployment" | "StatefulSet", _) => json!({"spec": {"replicas": rng.u8(..3)}}),
        ("Job", _) => json!({"spec": {"suspend": true}}),
        ("Role" | "ClusterRole", _) => json!({"rules": [rule("", &["pods"], &["list"])]}),
        _ => json!({"metadata": {"annotations": {"note": word(rng), "paused": "true"}}}),
    }
}

/// Each whole object, less what the manual says does not come back, with names in place of UIDs.
fn contents(cluster: &Cluster, ids: &[Id]) -> State {
    let objects: BTreeMap<_, _> = ids.iter().map(|id| (id.clone(), cluster.get(id))).collect();
    let comparable = |(id, object): (&Id, &Value)| {
        let name_for_uid = |json: String, (id, other): (&Id, &Value)| {
            json.replace(text(&other["metadata"]["uid"]), &id.name)
        };
        let mut object: Value =
            serde_json::from_str(&objects.iter().fold(object.to_string(), name_for_uid)).unwrap();
        object["status"] = Value::Null;
        for key in ["resourceVersion", "generation", "creationTimestamp", "managedFields"] {
            object["metadata"][key] = Value::Null;
        }
        if let Some(labels) = object["metadata"].get_mut("labels").and_then(Value::as_object_mut) {
            labels.retain(|key, _| !key.ends_with("controller-uid"));
        }
        (id.clone(), object)
    };
    State(objects.iter().map(comparable).collect())
}
