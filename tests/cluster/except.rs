//! A phase's `except`.

use crate::scenario::*;

#[test]
fn each_selector_key_can_make_an_exception() {
    for except in [
        "match: ^spa",
        "names: [spared]",
        "nameFrom: data.tier, names: [gold]",
        "namespaces: [other]",
        "labels: tier=gold",
        "fields: {data.tier: ^gold$}",
    ] {
        let cluster = Cluster::lease();
        let [spared, chosen] = [("other", "spared", "gold"), ("shop", "chosen", "tin")].map(
            |(namespace, name, tier)| {
                let metadata =
                    json!({"namespace": namespace, "name": name, "labels": {"tier": tier}});
                let object =
                    json!({"kind": "ConfigMap", "metadata": metadata, "data": {"tier": tier}});
                cluster.create(retired(object))
            },
        );

        let run = cluster.preview_and_run(&version_2(&format!(
            "phases: [{{resource: configmaps, labels: retired=true, except: {{{except}}}}}]"
        )));

        run.assert_outcome("clean");
        assert!(run.reported(&spared).is_null(), "{except}: {run}");
        assert_eq!([spared, chosen].map(|id| cluster.exists(&id)), [true, false], "{except}");
    }
}

#[test]
fn only_an_object_that_passes_all_of_its_keys_is_spared() {
    for version in [unguarded, version_2] {
        let cluster = Cluster::lease();
        let objects = [("shop", "main"), ("shop", "extra"), ("other", "main")]
            .map(|(namespace, name)| cluster.create(retired(config_map(namespace, name))));
        let except = "except: {namespaces: [shop], names: [main]}";

        let run = cluster.preview_and_run(&version(&format!(
            "phases: [{{resource: configmaps, labels: retired=true, {except}}}]"
        )));

        run.assert_outcome("clean");
        assert_eq!(objects.map(|id| cluster.exists(&id)), [true, false, false]);
    }
}

#[test]
fn a_later_phase_can_select_what_an_earlier_one_spared() {
    let cluster = Cluster::lease();
    let [last, first] = ["a", "b"].map(|name| cluster.create(retired(config_map("shop", name))));

    let run = cluster.preview_and_run(&version_2(
        "phases:
  - {resource: configmaps, labels: retired=true, except: {names: [a]}}
  - {resource: configmaps, names: [a]}",
    ));

    run.assert_outcome("clean").assert_deleted_in_order(&[&first, &last]);
}

#[test]
fn an_empty_exception_is_refused_and_none_narrows_a_phase_enough() {
    let cluster = Cluster::lease();
    for (keys, named) in [
        ("labels: retired=true, except: {}", "except"),
        ("namespaces: [shop], except: {names: [main]}", "every-object"),
    ] {
        let plan = version_2(&format!("phases: [{{resource: configmaps, {keys}}}]"));

        cluster.sweep().plan(plan).run().assert_outcome("invalid").assert_says(named);
    }
}
