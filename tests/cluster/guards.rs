//! The guards `controlled` and `helm-managed`, and how `allow` lifts a guard.

use crate::scenario::*;

/// Makes the ConfigMap `shop/guarded`, which only this guard keeps.
fn guarded_by(cluster: &Cluster, guard: &str) -> Id {
    let guarded = retired(config_map("shop", "guarded"));
    let operator = app("Deployment", "shop", "operator", json!({}));
    match guard {
        "in-use" => {
            let guarded = cluster.create(guarded);
            cluster.create(mounting(operator, &guarded));
            guarded
        }
        "controlled" => cluster.create_controlled_by(&cluster.create(operator), guarded),
        "helm-managed" => {
            let guarded = cluster.create(guarded);
            cluster.adopt_into_release(&guarded);
            guarded
        }
        _ => unreachable!(),
    }
}

const GUARDS: [(&str, &str); 3] =
    [("in-use", "residue"), ("controlled", "kept"), ("helm-managed", "kept")];

#[test]
fn what_helm_has_just_applied_is_kept() {
    let cluster = Cluster::lease();
    let [applied, orphan] = ["applied", "orphan"].map(|name| {
        let mut object = config_map("shop", name);
        object["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "shop"});
        cluster.create(object)
    });
    cluster.adopt_into_release(&applied);

    let run = cluster.preview_and_run(&version_2(
        "phases: [{resource: configmaps, labels: app.kubernetes.io/instance=shop}]",
    ));

    run.assert_outcome("clean").assert_stays(&applied, "kept", "helm-managed");
    assert_eq!([applied, orphan].map(|id| cluster.exists(&id)), [true, false]);
}

#[test]
fn what_a_live_operator_controls_is_kept_and_its_controller_is_named() {
    let cluster = Cluster::lease();
    let controller = cluster
        .create(json!({"kind": "PodGroup", "metadata": {"namespace": "shop", "name": "orders"}}));
    let controlled = cluster
        .create_controlled_by(&controller, retired(app("StatefulSet", "shop", "db", json!({}))));

    let run = cluster.preview_and_run(&version_2(&retired_phases("shop", &["statefulsets.apps"])));

    run.assert_outcome("clean").assert_no_writes().assert_stays(&controlled, "kept", "controlled");
    let reason = text(&run.reported(&controlled)["reason"]);
    assert!(reason.contains("PodGroup") && reason.contains("orders"), "{reason}");
}

#[test]
fn an_owner_that_is_not_the_controller_keeps_nothing() {
    let cluster = Cluster::lease();
    let mut owner =
        cluster.owner_reference(&cluster.create(app("Service", "shop", "web", json!({}))));
    owner["controller"] = json!(false);
    let mut owned = retired(config_map("shop", "old"));
    owned["metadata"]["ownerReferences"] = json!([owner]);
    let owned = cluster.create(owned);

    let run = cluster.preview_and_run(&version_2(&retired_phases("shop", &["configmaps"])));

    run.assert_outcome("clean").assert_deleted_in_order(&[&owned]);
}

#[test]
fn a_controller_that_is_known_to_be_gone_keeps_nothing() {
    let cluster = Cluster::dedicated_with(Setup {
        crds: Crds::NoKueue,
        garbage_collector: false,
        ..Setup::default()
    });
    let controller = cluster.create(app("Service", "shop", "web", json!({})));
    let left_behind = cluster.create_controlled_by(&controller, retired(config_map("shop", "old")));
    cluster.delete(&controller);

    let run =
        cluster.preview_and_run(&version_2(&retired_phases("shop", &["services", "configmaps"])));

    run.assert_outcome("clean").assert_deleted_in_order(&[&left_behind]);
}

#[test]
fn a_guard_is_lifted_by_its_own_word_which_its_remedy_names() {
    let in_the_phase = |words: &str| {
        format!("phases: [{{resource: configmaps, labels: retired=true, allow: [{words}]}}]")
    };
    let at_the_top = |words: &str| {
        format!("allow: [{words}]\nphases: [{{resource: configmaps, labels: retired=true}}]")
    };
    for (guard, result) in GUARDS {
        for allowing in [in_the_phase, at_the_top] {
            let cluster = Cluster::lease();
            let guarded = guarded_by(&cluster, guard);
            let others = GUARDS.iter().map(|(word, _)| *word).filter(|word| *word != guard);
            let others = others.collect::<Vec<_>>().join(", ");

            let held = cluster.preview_and_run(&version_2(&allowing(&others)));
            let lifted = cluster.preview_and_run(&version_2(&allowing(guard)));

            held.assert_no_writes().assert_stays(&guarded, result, guard);
            held.assert_remedy(guard, &format!("allow: [{guard}]"));
            lifted.assert_outcome("clean").assert_deleted_in_order(&[&guarded]);
        }
    }
}

#[test]
fn a_word_in_one_phase_lifts_nothing_in_another() {
    for (guard, result) in GUARDS {
        let cluster = Cluster::lease();
        let guarded = guarded_by(&cluster, guard);
        let other = cluster.create(config_map("shop", "other"));

        let run = cluster.preview_and_run(&version_2(&format!(
            "phases:
  - {{resource: configmaps, names: [other], allow: [{guard}]}}
  - {{resource: configmaps, labels: retired=true}}"
        )));

        run.assert_stays(&guarded, result, guard).assert_deleted_in_order(&[&other]);
    }
}

#[test]
fn a_guard_that_is_allowed_on_purpose_gives_no_warning() {
    let cluster = Cluster::lease();
    guarded_by(&cluster, "helm-managed");
    let phases = retired_phases("shop", &["configmaps"]);

    let run = cluster.preview_and_run(&version_2(&format!("allow: [helm-managed]\n{phases}")));

    run.assert_outcome("clean");
    assert_eq!(run.report["warnings"], json!([]));
}

#[test]
fn version_1_has_every_guard_and_the_changelogs_words_lift_them() {
    for (guard, result) in GUARDS {
        let cluster = Cluster::lease();
        let guarded = guarded_by(&cluster, guard);
        let phases = retired_phases("shop", &["configmaps"]);

        cluster.preview_and_run(&version_1(&phases)).assert_stays(&guarded, result, guard);

        cluster.preview_and_run(&unguarded(&phases)).assert_outcome("clean");
        assert!(!cluster.exists(&guarded));
    }
}

#[test]
fn what_argo_cd_or_flux_has_applied_is_kept_but_an_operators_copy_of_their_marks_is_not() {
    let cluster = Cluster::lease();
    let tracked = |name: &str, id: &str| {
        let mut object = retired(config_map("shop", name));
        object["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": id});
        cluster.create(object)
    };
    let applied = |name: &str, manager: &str| {
        let mut object = retired(config_map("shop", name));
        object["apiVersion"] = json!("v1");
        object["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] = json!("shop");
        let manager = format!("--field-manager={manager}");
        cluster.kubectl(&["apply", "--server-side", &manager, "--filename=-"], object.to_string());
        Id::namespaced("ConfigMap", "shop", name)
    };
    let kept =
        [tracked("argo", "shop:/ConfigMap:shop/argo"), applied("flux", "kustomize-controller")];
    let copies = [
        tracked("copy-1", "shop:/ConfigMap:shop/argo"),
        tracked("copy-2", "shop:apps/Deployment:shop/copy-2"),
        tracked("copy-3", "shop:/ConfigMap:other/copy-3"),
        applied("copy-4", "shop-operator"),
    ];
    let patch = "{resource: configmaps, namespaces: [shop], labels: retired=true, patch: {data: {seen: 'yes'}}}";
    let plan = format!(
        "phases: [{patch}, {{resource: configmaps, namespaces: [shop], labels: retired=true}}]"
    );

    let run = cluster.preview_and_run(&version_2(&plan));

    run.assert_outcome("clean")
        .assert_says("an Argo CD application")
        .assert_says("a Flux Kustomization");
    assert!(
        kept.iter().all(|id| cluster.exists(id)) && !copies.iter().any(|id| cluster.exists(id)),
        "{run}"
    );
}
