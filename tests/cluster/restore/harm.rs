//! A restore leaves nothing worse than it found it.

use super::*;
use crate::{
    contents::{bound, claim},
    data::volume,
};

#[test]
fn a_forwarder_or_a_finishing_queue_is_there_afterwards_whenever_the_create_is_refused() {
    for resource in ["localqueues", "clusterqueues"] {
        for is_refused_early in [true, false] {
            let cluster = upgraded_with_kueue();
            let (old, new) = (cluster.old_pool(0).create(), cluster.successor_pool().create());
            cluster.running_job(&old, "train");
            cluster.sweep().run().assert_outcome("clean");
            let in_the_way =
                if resource == "localqueues" { &old.local_queues[0] } else { &old.queue };
            let before = cluster.get(in_the_way);
            let proxy = cluster.proxy(move |seen, _| {
                let metadata = &seen.body["metadata"];
                let is_put_back = metadata["finalizers"].is_array()
                    || metadata["labels"]["upgrade-sweep/forwarded"].is_string();
                let is_trial = seen.query("dryRun").is_some();
                match seen.is("create", resource) && !is_put_back && (is_refused_early || !is_trial)
                {
                    true => {
                        Action::status(400, r#"admission webhook "strict.test" denied the request"#)
                    }
                    false => Action::Pass,
                }
            });

            let restore = cluster.restore(&cluster.backed_up_runs()[0]).via(&proxy).run();

            restore.assert_exit(1).assert_says("strict.test");
            cluster.assert_forwarded(&old.local_queues[0], &old, &new);
            let after = cluster.get(in_the_way);
            assert_eq!(
                after["metadata"]["uid"] == before["metadata"]["uid"],
                is_refused_early,
                "{restore}"
            );
            let state = |object: &Value| {
                (object["spec"].clone(), object["metadata"]["deletionTimestamp"].is_null())
            };
            assert_eq!(state(&after), state(&before), "{restore}");
        }
    }
}

#[test]
fn what_was_only_patched_or_had_finished_is_named_and_not_made() {
    let cluster = Cluster::lease();
    let node = cluster
        .create(json!({"kind": "Node", "metadata": {"name": "gone", "labels": {"old": "true"}}}));
    let pod = cluster.create(cluster.pod_manifest("shop", "old-migration"));
    cluster.patch_status(&pod, json!({"phase": "Succeeded"}));
    let pool = cluster.current_pool().create();
    let job = cluster.admitted_workload(&pool, "old-job");
    let now = "2026-01-01T00:00:00Z";
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    cluster.patch_status(
        &job.job,
        json!({"conditions": conditions, "startTime": now, "completionTime": now}),
    );
    let phases = "{resource: nodes, names: [gone], remove: {labels: ^old$}}, {resource: pods, match: ^old-}, {resource: jobs.batch, match: ^old-}";
    let run = sweep(&cluster, phases);
    cluster.delete(&node);

    let restore = cluster.restore(&run).run();

    restore
        .assert_exit(0)
        .assert_no_writes()
        .assert_says("0 restored, 0 already there, 3 left out");
    for id in [node, pod, job.job] {
        restore.assert_says(&format!("left out: {id}"));
    }
}

#[test]
fn a_claim_whose_volume_is_gone_is_not_made() {
    let cluster = Cluster::lease();
    let (disk, data) =
        (cluster.create(volume("disk", "Retain")), cluster.create(bound(claim("old-data"))));
    cluster.set_finalizers(&data, &[]);
    let run = sweep(&cluster, "{resource: persistentvolumeclaims, match: ^old-}");
    cluster.set_finalizers(&disk, &[]);
    cluster.delete(&disk);

    let restore = cluster.restore(&run).run();

    restore.assert_exit(1).assert_no_writes().assert_says("its volume disk is gone");
}

#[test]
fn two_restores_at_once_give_each_service_its_own_address_and_port() {
    let cluster = Cluster::lease();
    let spec = json!({"type": "NodePort", "ports": [{"port": 80}]});
    let service = |n| json!({"kind": "Service", "metadata": {"namespace": "shop", "name": format!("old-{n}")}, "spec": spec});
    let services = cluster.create_all((0..30).map(service));
    let specs = || Vec::from_iter(services.iter().map(|id| cluster.get(id)["spec"].take()));
    let before = specs();
    for _ in 0..3 {
        let run = sweep(&cluster, "{resource: services, match: ^old-}");

        for restore in [(); 2].map(|()| cluster.restore(&run).spawn()) {
            restore.wait().assert_exit(0);
        }

        assert_eq!(specs(), before);
    }
}

#[test]
fn what_grants_rights_is_named_before_it_is_made() {
    let cluster = Cluster::lease();
    let role =
        cluster.create(json!({"kind": "Role", "metadata": {"namespace": "shop", "name": "old-1"}}));
    let run = sweep(&cluster, "{resource: roles.rbac.authorization.k8s.io, match: ^old-}");

    let preview = cluster.restore(&run).arg("--dry-run").run();

    assert!(preview.stdout.contains(&format!("{role}, which grants rights")), "{preview}");
    assert!(!preview.stdout.contains("ConfigMaps"), "{preview}");
}
