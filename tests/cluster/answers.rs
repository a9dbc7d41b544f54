//! What the API server's refusals mean.

use std::sync::atomic::{AtomicUsize, Ordering};

use http::Method;

use crate::scenario::*;

#[test]
fn a_policy_that_forbids_one_delete_holds_only_that_pool() {
    let cluster = Cluster::dedicated(Crds::Default);
    cluster.upgraded_worker();
    let [guarded, free] = [0, 1].map(|n| cluster.old_pool(n).create());
    let local_queue = &guarded.local_queues[0];
    let rules = json!([{"apiGroups": [KUEUE], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["localqueues"]}]);
    let expression =
        format!("request.name != '{}' || request.namespace != 'team-0'", local_queue.name);
    let validation =
        json!({"expression": expression, "reason": "Forbidden", "message": "ask team 0 first"});
    let policy = json!({"matchConstraints": {"resourceRules": rules}, "validations": [validation]});
    let binding = json!({"policyName": "guard", "validationActions": ["Deny"]});
    for (kind, spec) in
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        cluster.create(json!({"kind": kind, "metadata": {"name": "guard"}, "spec": spec}));
    }
    let dry_run = format!("{}?dryRun=All", cluster.path(local_queue));
    wait_until("the policy is in force", || {
        cluster.request(Method::DELETE, &dry_run, None).is_err()
    });

    for _ in 0..2 {
        let run = cluster.sweep().env("SWEEP_CONCURRENCY", "1").run();

        run.assert_outcome("residue").assert_says("ValidatingAdmissionPolicy").assert_stays(
            &guarded.queue,
            "residue",
            "write-failed",
        );
        cluster.assert_gone(&free);
        cluster.assert_given_back(&guarded, "None");
    }
}

#[test]
fn the_objects_of_a_crd_that_the_run_has_deleted_are_gone() {
    let cluster = Cluster::dedicated(Crds::Default);
    cluster.create(json!({"kind": "Queue", "metadata": {"name": "old"}}));
    cluster.create(json!({"kind": "PodGroup", "metadata": {"namespace": "shop", "name": "old"}}));
    // The first CRD leaves its group served, and the second takes the group with it.
    for plural in ["queues", "podgroups"] {
        let plan = format!(
            "apiVersion: upgrade-sweep/v1
phases:
  - {{resource: {plural}.scheduling.run.ai, names: [old]}}
  - resource: customresourcedefinitions.apiextensions.k8s.io
    names: [{plural}.scheduling.run.ai]
    allow: [customresourcedefinitions]"
        );

        cluster.sweep().plan(plan).run().assert_outcome("clean").assert_says("clean: 2 deleted");
    }
}

#[test]
fn an_object_that_outlived_its_namespace_is_residue_and_the_rest_goes_on() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let stuck = cluster.create(config_map("doomed", "old"));
    cluster.set_finalizers(&stuck, &[FOREIGN]);
    let later = cluster.create(app("Service", "shop", "old", json!({})));
    let namespace = Id::new("Namespace", "doomed");
    cluster.delete(&namespace);
    let mut finalized = cluster.get(&namespace);
    finalized["spec"]["finalizers"] = json!([]);
    cluster.request(Method::PUT, "/api/v1/namespaces/doomed/finalize", Some(&finalized)).unwrap();
    let probe = format!("{}?dryRun=All", cluster.path(&stuck));
    wait_until("patches fail", || {
        cluster.request(Method::PATCH, &probe, Some(&json!({}))).is_err()
    });
    let plan = format!(
        "apiVersion: upgrade-sweep/v2
allow: [unfinished-phase]
phases: [{{resource: configmaps, names: [old]}}, {{resource: services, names: [old]}}]
finalizers: [{FOREIGN}]"
    );

    let run = cluster.sweep().plan(plan).env("SWEEP_FINALIZER_GRACE", "0").run();

    run.assert_outcome("residue")
        .assert_stays(&stuck, "residue", "write-failed")
        .assert_says(r#"namespaces "doomed" not found"#);
    assert!(run.writes_to(&stuck).len() <= 2 && !cluster.exists(&later), "{run}");
}

#[test]
fn no_write_is_retried_without_a_pause() {
    let cluster = upgraded();
    let pool = cluster.old_pool(0).create();
    for (code, is_faulty) in
        [(409, "create"), (409, "patch"), (409, "delete"), (404, "delete"), (500, "create")]
    {
        let tries = std::sync::Arc::new(AtomicUsize::new(0));
        let counted = tries.clone();
        let proxy = cluster.proxy(move |seen, _| match seen.is_write() && seen.verb == is_faulty {
            true => {
                counted.fetch_add(1, Ordering::SeqCst);
                Action::status(code, "the quota has been modified")
            }
            false => Action::Pass,
        });

        let run = cluster
            .sweep()
            .via(&proxy)
            .env("SWEEP_DRAIN_TIMEOUT", "2s")
            .env("SWEEP_CONCURRENCY", "1")
            .run();

        // The shortest pause is 20 ms.
        let (tries, most) =
            (tries.load(Ordering::SeqCst), 2 + run.elapsed.as_millis() as usize / 20);
        assert!(run.code != 0 && (1..=most).contains(&tries), "{tries} times {is_faulty}: {run}");
        cluster.assert_given_back(&pool, "None");
    }
}

#[test]
fn a_token_that_is_wrong_fails_without_waiting_for_the_timeout() {
    let cluster = Cluster::lease();
    let config = plane::kubeconfig(&cluster.plane().url(), &cluster.plane().authority, "wrong");
    let path = cluster.plane().folder.write("wrong.kubeconfig", config.to_string());

    let run = cluster.sweep().env("KUBECONFIG", path).env("SWEEP_TIMEOUT", "1h").run();

    run.assert_outcome("failed").assert_says("401 Unauthorized");
}
