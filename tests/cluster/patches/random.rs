//! Random plans: a run deletes and patches only what its preview lists.

use fastrand::Rng;

use crate::scenario::*;

const SEEDS: u64 = 30;
const KINDS: [(&str, &str); 2] =
    [("ConfigMap", "configmaps"), ("ServiceAccount", "serviceaccounts")];
const LABELS: [&str; 3] = ["a", "b", "c"];

fn pick<T: Copy>(random: &mut Rng, all: &[T]) -> T {
    all[random.usize(..all.len())]
}

/// Six objects, each of which may be owned by one before it, and use another.
fn fill(cluster: &Cluster, random: &mut Rng, namespace: &str) -> Vec<Id> {
    let mut ids: Vec<Id> = Vec::new();
    for number in 0..6 {
        let mut metadata = json!({"namespace": namespace, "name": format!("object-{number}")});
        for label in LABELS.into_iter().filter(|_| random.bool()) {
            metadata["labels"][label] = json!("set");
        }
        match random.u8(..8) {
            0 => metadata["annotations"][KEEP.0] = json!(KEEP.1),
            1 | 2 => metadata["annotations"]["uses"] = json!(format!("object-{}", random.u8(..6))),
            _ => {}
        }
        if !ids.is_empty() && random.u8(..5) < 2 {
            let mut owner = cluster.owner_reference(&ids[random.usize(..ids.len())]);
            owner["controller"] = json!(random.bool());
            metadata["ownerReferences"] = json!([owner]);
        }
        ids.push(cluster.create(json!({"kind": pick(random, &KINDS).0, "metadata": metadata})));
    }
    ids
}

fn phase(random: &mut Rng, namespace: &str) -> Value {
    let (resource, labels) = (pick(random, &KINDS).1, pick(random, &LABELS));
    let mut phase = json!({"resource": resource, "namespaces": [namespace], "labels": labels});
    match random.u8(..5) {
        0 => phase["except"] = json!({"labels": pick(random, &LABELS)}),
        1 | 2 => {
            phase["except"] = json!({"fields": {"metadata.ownerReferences[].name": "^object"}})
        }
        _ => {}
    }
    let (label, value) = (pick(random, &LABELS), pick(random, &[Some("set"), Some("new"), None]));
    let metadata = match random.u8(..12) {
        0..3 => json!({"labels": {label: value}}),
        3 => json!({"annotations": {KEEP.0: value.map(|_| KEEP.1)}}),
        4 => json!({"annotations": {"uses": value.map(|_| "object-0")}}),
        5 => json!({"ownerReferences": null}),
        _ => {
            phase["propagation"] =
                json!(pick(random, &["Background", "Foreground", "Orphan", "Orphan"]));
            return phase;
        }
    };
    phase["patch"] = json!({"metadata": metadata});
    phase
}

fn plan(random: &mut Rng, namespace: &str) -> String {
    let phases: Vec<_> = (0..random.usize(3..7)).map(|_| phase(random, namespace)).collect();
    let deleting = phases.iter().filter(|phase| phase["patch"].is_null());
    let reference = |phase: &Value| json!({"from": "configmaps", "to": phase["resource"], "paths": ["metadata.annotations.uses"], "sameNamespace": true});
    let references: Value = deleting.map(reference).collect();
    let version = pick(random, &["upgrade-sweep/v1", "upgrade-sweep/v2"]);
    json!({"apiVersion": version, "phases": phases, "references": references}).to_string()
}

/// `PREVIEW_SEEDS=500` runs more of them.
#[test]
fn the_preview_lists_every_write_of_the_run() {
    let cluster = Cluster::lease();
    let seeds = std::env::var("PREVIEW_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let (mut deletes, mut patches) = (0, 0);
    for seed in 0..seeds {
        let (mut random, namespace) = (Rng::with_seed(seed), format!("seed-{seed}"));
        let (ids, plan) = (fill(&cluster, &mut random, &namespace), plan(&mut random, &namespace));
        let objects: Vec<_> = ids.iter().map(|id| cluster.get(id)).collect();
        println!("seed {seed}: {plan}");
        cluster.wait_for_garbage_collector();

        let preview = cluster.evicting().plan(&plan).arg("--dry-run").run();
        let run = cluster.evicting().plan(&plan).run();

        let foretells = |id: &Id, result: &str| {
            let mut entries = items(&preview.report["objects"]).iter();
            entries.any(|entry| entry["name"] == id.name && entry["result"] == result)
        };
        let mut has_cascaded = false;
        for id in &ids {
            for write in run.writes_to(id).into_iter().filter(|write| write.code < 300) {
                assert!(foretells(id, &format!("would-{}", write.verb)), "{id}: {preview}\n{run}");
                *if write.verb == "delete" { &mut deletes } else { &mut patches } += 1;
                let owns =
                    |child: &Value| child["metadata"]["ownerReferences"][0]["name"] == id.name;
                has_cascaded |= write.verb == "delete"
                    && write.body["propagationPolicy"] != "Orphan"
                    && objects.iter().any(owns);
            }
            if foretells(id, "would-delete") {
                wait_until(&format!("{id} is gone after {run}"), || !cluster.exists(id));
            }
        }
        // Only the garbage collector's timing can spare the run a write.
        if !has_cascaded {
            run.assert_foretold_by(&preview);
        }
    }
    assert!(deletes.min(patches) >= seeds / 2, "only {deletes} deletes and {patches} patches");
}
