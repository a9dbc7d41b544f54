//! A draft for a release fits another install, and leaves everyone else alone.

use super::*;
use crate::released::helm::write_parent;

/// What an operator makes. `suffix` is one that its own code has chosen.
fn operate(cluster: &Cluster, release: &str, namespace: &str, suffix: &str) -> Vec<Id> {
    let generated = |kind, prefix: &str| json!({"kind": kind, "metadata": {"namespace": namespace, "generateName": prefix}});
    let labels = json!({
        "app.kubernetes.io/instance": release, "app.kubernetes.io/name": "shop", "app.kubernetes.io/managed-by": "Helm",
    });
    let owner = json!({"shop.example.com/owner": format!("{namespace}.{release}")});
    let objects = [
        labelled(object("Secret", namespace, &format!("cert-{suffix}")), labels.clone()),
        generated("ConfigMap", &format!("{release}-state-")),
        labelled(
            config_map(namespace, &format!("{release}-lock")),
            json!({"app.kubernetes.io/managed-by": "Helm"}),
        ),
        labelled(config_map(&format!("tenant-{suffix}"), &format!("ca-{suffix}")), owner),
        labelled(object("ClusterRole", "", &format!("{namespace}-{release}")), labels),
        object("PodGroup", namespace, &format!("{release}-orders")),
    ];
    objects.map(|object| cluster.create(object)).into()
}

impl Cluster {
    #[track_caller]
    fn draft_for(&self, snapshot: &str, flags: &[&str]) -> Outcome {
        let flags = [&["--release", "alpha", "-n", "trial"], flags].concat();
        self.leftovers_with_flags(self.sweep(), snapshot, &flags)
    }

    /// The Job and the plan that a parent chart with these values gives this release.
    #[track_caller]
    fn rendered(&self, values: &str, release: &str, namespace: &str) -> (Value, String) {
        let parent = Scratch::new();
        write_parent(&parent, &["upgrade-sweep"]);
        parent.write("values.yaml", values);
        let script = format!("$HELM template {release} $CHART --namespace {namespace}");
        let run = self.shell_with_helm(&script, &[("CHART", parent.path().to_str().unwrap())]);
        let objects = run.assert_exit(0).stdout.split("\n---\n");
        let objects: Vec<Value> = objects.map(|yaml| serde_yaml::from_str(yaml).unwrap()).collect();
        let of_kind = |kind| objects.iter().find(|object| object["kind"] == kind).unwrap();
        (of_kind("Job").clone(), text(&of_kind("ConfigMap")["data"]["inline.yaml"]).to_owned())
    }
}

#[test]
fn it_cleans_up_another_install_and_nothing_else() {
    let cluster = Cluster::lease();
    ["trial", "tenant-1a"].iter().for_each(|name| cluster.ensure_namespace(name));
    let snapshot = cluster.snapshot();
    let first = operate(&cluster, "alpha", "trial", "1a");
    let values = cluster.draft_for(&snapshot, &[]).assert_exit(1).stdout.clone();
    let second = operate(&cluster, "beta", "prod", "2b");
    let others = [
        operate(&cluster, "beta-2", "prod", "3c"),
        operate(&cluster, "beta", "staging", "4d"),
        cluster.create_all([
            config_map("prod", "beta-state-admin"),
            labelled(object("Secret", "prod", "admins"), json!({"app.kubernetes.io/name": "shop"})),
            labelled(config_map("prod", "admins"), json!({"app.kubernetes.io/managed-by": "Helm"})),
        ]),
    ];

    let (job, plan) = cluster.rendered(&values, "beta", "prod");
    let run = cluster.sweep().plan(plan).run();

    assert!(
        !["alpha", "trial", "1a", "managed-by", "#"].iter().any(|word| values.contains(word)),
        "{values}"
    );
    assert_eq!(job["metadata"]["annotations"]["helm.sh/hook"], "post-delete");
    run.assert_outcome("clean").assert_untouched(&others.concat()).assert_untouched(&first);
    assert!(!second.iter().any(|id| cluster.exists(id)), "{values}");
}

#[test]
fn a_label_or_a_prefix_that_selects_more_than_the_leftovers_is_not_used() {
    let cluster = Cluster::lease();
    let of_the_release = |mut object: Value| {
        object["metadata"]["generateName"] = json!("alpha-");
        labelled(object, json!({"app.kubernetes.io/instance": "alpha"}))
    };
    let live = cluster.create(of_the_release(config_map("trial", "alpha-bcdfg")));
    let snapshot = cluster.snapshot();
    let old = cluster.create(of_the_release(config_map("trial", "alpha-hjklm")));

    let values = cluster.draft_for(&snapshot, &["--hook=post-upgrade"]).stdout;
    let (job, plan) = cluster.rendered(&values, "alpha", "trial");

    assert_eq!(job["metadata"]["annotations"]["helm.sh/hook"], "post-upgrade");
    cluster.sweep().plan(plan).run().assert_outcome("clean").assert_untouched(&[live]);
    assert!(!cluster.exists(&old));
}

#[test]
fn what_another_release_may_share_is_commented_out_and_a_crd_stays_while_it_has_objects() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    cluster.ensure_namespace("trial");
    let snapshot = cluster.snapshot();
    // Its name has the release's, and still is the same for every release.
    let definition = cluster.define_kind("alpha.example.com/v1", "Cart", "carts", "Namespaced");
    let own = cluster.create(object("Cart", "trial", "main"));
    let shared = cluster.create_all([
        labelled(object("ClusterRole", "", "shop"), json!({"app.kubernetes.io/name": "shop"})),
        object("Lease", "kube-system", "shop-leader"),
    ]);

    let found = cluster.draft_for(&snapshot, &[]);
    let neighbours = cluster.create(object("Cart", "prod", "main"));
    let run = |release, namespace| {
        cluster.sweep().plan(cluster.rendered(&found.stdout, release, namespace).1).run()
    };

    found.assert_exit(1).assert_says("# Commented out, since nothing ties it to the release");
    run("alpha", "trial").assert_outcome("clean").assert_stays(&definition, "kept", "has-objects");
    assert!(!cluster.exists(&own) && cluster.exists(&neighbours));
    run("beta", "prod").assert_outcome("clean").assert_untouched(&shared);
    assert!(!cluster.exists(&definition));
}

#[test]
fn a_key_is_removed_from_any_node_if_it_or_its_value_names_the_release() {
    let cluster = Cluster::lease();
    let first = cluster.node("first", &[]);
    let snapshot = cluster.snapshot();
    let mark = |node: &Id, release: &str| {
        let labels = json!({"managed-by": release, format!("shop.io/{release}"): "ready", "shop.io/gpu": "true"});
        let annotations = json!({"shop.io/token": format!("{release}-private")});
        cluster.patch(node, json!({"metadata": {"labels": labels, "annotations": annotations}}));
    };
    mark(&first, "alpha");
    let values = cluster.draft_for(&snapshot, &[]).stdout;
    let (second, third) = (cluster.node("second", &[]), cluster.node("third", &[]));
    mark(&second, "beta");
    mark(&third, "gamma");

    let run = cluster.sweep().plan(cluster.rendered(&values, "beta", "prod").1).run();

    run.assert_outcome("clean").assert_untouched(&[first, third]);
    assert_eq!(cluster.get(&second)["metadata"]["labels"], json!({"shop.io/gpu": "true"}));
    assert!(!values.contains("private"), "{values}");
}

#[test]
fn names_stay_text_in_the_template() {
    let cluster = Cluster::dedicated(Crds::NoKueue);
    let snapshot = cluster.snapshot();
    let count = || cluster.list("ClusterRole").len();
    let before = count();
    let names = ["{{ fail 1 }}", "{alpha}", "{{alpha", "alpha\"\n  hook: x", "alpha*", "é alpha "];
    cluster.create_all(names.map(|name| object("ClusterRole", "", name)));

    let (_, plan) = cluster.rendered(&cluster.draft_for(&snapshot, &[]).stdout, "alpha", "trial");

    cluster.sweep().plan(plan).run().assert_outcome("clean");
    assert_eq!(count(), before + 1, "only the first has no tie");
}

#[test]
fn a_release_needs_a_valid_name_its_namespace_and_a_known_event() {
    let cluster = Cluster::lease();
    for (flags, words) in [
        (&["--release", "alpha"][..], "--namespace"),
        (&["-n", "trial"], "--release"),
        (&["--hook", "pre-delete"], "--release"),
        (&["--release", "{{ x }}", "-n", "trial"], "lower-case letters"),
        (&["--release", "alpha", "-n", "trial", "--hook", "test"], "post-delete"),
    ] {
        cluster.leftovers_with_flags(cluster.sweep(), "", flags).assert_exit(2).assert_says(words);
    }
}
