//! After a draft has run, `leftovers` finds only what was commented out.

use super::*;

impl Cluster {
    /// Runs the draft, and returns it with the next one.
    #[track_caller]
    fn run_the_draft(&self, snapshot: &str) -> (Outcome, Outcome) {
        let found = self.leftovers(snapshot);
        self.preview_and_run(&found.assert_exit(1).stdout).assert_outcome("clean");
        (found, self.leftovers(snapshot))
    }
}

#[test]
fn the_queues_that_a_cohort_owns_are_stopped_and_backed_up() {
    let cluster = Cluster::lease();
    cluster.start_kueue();
    (0..2).for_each(|n| cluster.ensure_namespace(&fixtures::team(n)));
    let snapshot = cluster.snapshot();
    let pool = cluster.old_pool(0).create();

    let found = cluster.leftovers(&snapshot);
    let run = cluster.sweep().plan(&found.assert_exit(1).stdout).run();

    assert_eq!(run.assert_outcome("clean").policies_set(&pool.queue), ["Hold"]);
    assert!(pool.ids().iter().all(|id| run.reported(id)["result"] == "deleted"), "{run}");
    cluster.leftovers(&snapshot).assert_exit(0);
}

#[test]
fn an_object_whose_controllers_kind_is_gone_is_removed() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");
    let snapshot = cluster.snapshot();
    let mut child = config_map("shop", "child");
    child["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "gone.example.com/v1", "kind": "Shop", "name": "main", "uid": "0", "controller": true,
    }]);
    cluster.create_all([child, config_map("shop", "plain")]);

    let (found, next) = cluster.run_the_draft(&snapshot);

    let allowed = Vec::from_iter(found.phases().into_iter().map(|mut phase| phase["allow"].take()));
    assert_eq!(allowed, [Value::Null, json!(["controlled"])]);
    next.assert_exit(0);
}

#[test]
fn two_objects_that_own_each_other_are_removed() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");
    let snapshot = cluster.snapshot();
    let first = cluster.create(config_map("shop", "first"));
    let second = cluster.create_controlled_by(&first, config_map("shop", "second"));
    let uid = cluster.get(&second)["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "second", "uid": uid, "controller": true});
    cluster.patch(&first, json!({"metadata": {"ownerReferences": [owner]}}));

    let (found, next) = cluster.run_the_draft(&snapshot);

    assert_eq!(found.left(), ["ConfigMap shop/first", "ConfigMap shop/second"]);
    next.assert_exit(0);
}

#[test]
fn what_a_live_object_uses_is_only_named_and_so_is_its_owner() {
    let cluster = Cluster::lease();
    let mut ingress = object("Ingress", "shop", "web");
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    ingress["spec"] = json!({"defaultBackend": backend, "tls": [{"secretName": "tls"}]});
    cluster.create(ingress);
    let snapshot = cluster.snapshot();
    let owner = cluster.create(object("PodGroup", "shop", "certificate"));
    let used = cluster.create_controlled_by(&owner, object("Secret", "shop", "tls"));
    cluster.create(object("Secret", "shop", "unused"));

    let (found, next) = cluster.run_the_draft(&snapshot);

    assert_eq!(found.left(), ["Secret shop/unused"]);
    next.assert_exit(0)
        .assert_says(r#"# Not counted, since Ingress shop/web uses it: "Secret shop/tls""#);
    assert!(cluster.exists(&owner) && cluster.exists(&used));
}

#[test]
fn an_owner_is_treated_as_carefully_as_what_it_owns() {
    let cluster = Cluster::lease();
    cluster.ensure_namespace("shop");
    let snapshot = cluster.snapshot();
    let of_kept = cluster.create(config_map("shop", "of-kept"));
    let kept = cluster.create_controlled_by(&of_kept, object("Secret", "shop", "kept"));
    cluster.keep(&kept);
    let tenant = cluster.create(object("ClusterRole", "", "tenant"));
    let namespace = cluster.create_controlled_by(&tenant, object("Namespace", "", "tenant"));
    let mut of_helm = config_map("shop", "of-helm");
    of_helm["metadata"]["annotations"] = json!({"meta.helm.sh/release-name": "other"});
    cluster.create_all([of_helm, config_map("shop", "plain")]);

    let (found, next) = cluster.run_the_draft(&snapshot);

    assert_eq!(found.phases().len(), 1, "{found}");
    assert_eq!(next.left(), ["ConfigMap shop/of-helm", "ClusterRole tenant", "Namespace tenant"]);
    next.assert_says("# Commented out, since it belongs to a Helm release.");
    assert!([of_kept, kept, tenant, namespace].iter().all(|id| cluster.exists(id)));
}

#[test]
fn many_secrets_are_not_read_one_by_one() {
    let cluster = Cluster::lease();
    let theirs = cluster.create(object("Secret", "shop", "theirs"));
    let snapshot = cluster.snapshot();
    cluster.create_all((0..20).map(|n| object("Secret", "shop", &format!("token-{n}"))));

    let run = cluster.sweep().plan(&cluster.leftovers(&snapshot).stdout).run();

    run.assert_outcome("clean").assert_untouched(&[theirs]);
    assert!(run.requests.iter().filter(|request| request.is("list", "secrets")).count() < 20);
    cluster.leftovers(&snapshot).assert_exit(0);
}
