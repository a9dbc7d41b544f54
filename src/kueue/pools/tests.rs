use std::time::Duration;

use serde_json::json;

use super::{
    world::{KueueWorld, stopped},
    *,
};
use crate::{
    cluster::Pace,
    config::Busy,
    model::{StayReason, Uid},
};

#[test]
fn work_that_will_be_drained_delays_but_does_not_hold() {
    let mut world = KueueWorld::new();
    world.pool("old", stopped(json!({})));
    world.put("ResourceFlavor", "old-flavor", json!({}));
    world.running("train", "old");
    assert_eq!(
        ["old-local", "old", "old-flavor"].map(|name| world.fate(name)),
        ["ready", "later", "later"]
    );

    world.clear("old");
    assert!(world.decisions().to_remove().next().is_none());
    assert_eq!(world.fate("old-flavor"), "train");
}

#[test]
fn work_in_a_live_or_missing_queue_holds_its_flavor() {
    for queue_exists in [true, false] {
        let mut world = KueueWorld::new();
        if queue_exists {
            world.pool("live", json!({}));
        }
        world.put("ResourceFlavor", "old-flavor", json!({}));
        world.running("train", "live");
        assert_eq!(world.fate("old-flavor"), "train");
        assert!(!world.decisions().is_clean());
    }
}

#[test]
fn a_cleared_pool_goes_only_while_it_is_stopped_and_nothing_can_be_admitted() {
    let seen =
        |generation| json!({"conditions": [{"type": "Active", "observedGeneration": generation}]});
    let terminating =
        json!({"metadata": {"deletionTimestamp": "now"}, "status": {"reservingWorkloads": 1}});
    for (queue, has_waiting_work, expected) in [
        (json!({}), false, "NextPass"),
        (stopped(seen(1)), false, "ready"),
        (stopped(seen(1)), true, "NextPass"),
        (stopped(seen(2)), true, "ready"),
        (stopped(json!({"reservingWorkloads": 1})), true, "NextPass"),
        (stopped(json!({})), true, "ready"),
        (terminating, true, "ready"),
    ] {
        let mut world = KueueWorld::new();
        world.pool("old", queue.clone());
        if has_waiting_work {
            world.waiting("next", "old");
        }
        assert_eq!(world.fate("old-local"), "ready");
        world.clear("old");
        assert_eq!(world.fate("old-local"), expected, "{queue}");
    }
}

#[test]
fn skip_keeps_pools_with_unfinished_work() {
    let mut world = KueueWorld::new();
    world.inner.settings.busy = Busy::Skip;
    ["old-1", "old-2", "old-3"].iter().for_each(|name| world.pool(name, json!({})));
    world.pool("old-4", json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
    world.running("train", "old-1");
    world.waiting("next", "old-2");
    world.waiting("marked", "old-4");
    assert!(world.fate("old-4-local").starts_with("KeepMarker"));
    let finished = json!({"admission": {"clusterQueue": "old-3"}, "conditions": [{"type": "Finished", "status": "True"}]});
    world.put(
        "Workload",
        "done",
        json!({"spec": {"queueName": "old-3-local"}, "status": finished}),
    );

    assert_eq!(
        ["old-1", "old-2", "old-3"].map(|name| world.fate(&format!("{name}-local"))),
        ["skipped", "skipped", "ready"]
    );
    assert!(!world.decisions().is_clean());
    world.waiting("another", "old-3");
    assert!(world.decisions().is_clean());
}

#[test]
fn a_queue_lends_within_its_cohort_tree_and_flavor() {
    let mut world = KueueWorld::new();
    for (cohort, parent) in
        [("left", "root"), ("right", "root"), ("x", "y"), ("y", "z"), ("z", "y")]
    {
        world.put("Cohort", cohort, json!({"spec": {"parentName": parent}}));
    }
    world.lender("live", "left", "gpu");
    world.lender("live-in-loop", "x", "gpu");
    for (name, cohort, flavor, expected) in [
        ("old-cousin", "right", "gpu", "live"),
        ("old-other-flavor", "left", "cpu", "ready"),
        ("old-other-tree", "alone", "gpu", "ready"),
        ("old-in-loop", "z", "gpu", "live-in-loop"),
    ] {
        world.lender(name, cohort, flavor);
        assert_eq!(world.fate(name), expected, "{name}");
    }
}

#[test]
fn a_pass_takes_no_newcomer_and_what_it_gave_up_holds_the_rest() {
    let mut world = KueueWorld::new();
    world.put("Cohort", "old-cohort", json!({}));
    let owner =
        json!({"apiVersion": "v1", "kind": "Cohort", "name": "old-cohort", "uid": "old-cohort"});
    world.pool("old", json!({"metadata": {"ownerReferences": [owner]}}));
    world.put("ResourceFlavor", "old-flavor", json!({}));
    world.inner.state.pass.remaining =
        Some(["old", "old-local", "old-cohort", "old-flavor"].into_iter().map(Uid::from).collect());
    world.put("ResourceFlavor", "old-newcomer", json!({}));
    assert_eq!(["old-flavor", "old-newcomer"].map(|name| world.fate(name)), ["ready", "NextPass"]);

    world.lender("live", "alone", "old-flavor");
    world.inner.state.setbacks.given_up.insert("old-local".into(), StayReason::KeepsChanging);
    assert_eq!(
        ["old-flavor", "old-cohort"].map(|name| world.fate(name)),
        ["live", "KeepsChanging"]
    );
}

#[test]
fn the_drain_reaches_work_through_a_local_queue_that_is_not_on_hold() {
    let mut world = KueueWorld::new();
    world.pool("old", json!({}));
    let workload = world.running("train", "old");
    for (spec, is_reached) in [
        (json!({"clusterQueue": "old"}), true),
        (json!({"clusterQueue": "old", "stopPolicy": "Hold"}), false),
        (json!({"clusterQueue": "live"}), false),
    ] {
        world.put("LocalQueue", "old-local", json!({"spec": spec}));
        assert_eq!(world.pools().get("old").unwrap().drain_reaches(&workload), is_reached);
    }
}

#[test]
fn pools_that_borrow_from_each_other_are_one_wave() {
    let mut world = KueueWorld::new();
    world.pool("live", json!({}));
    for name in ["old-1", "old-2"] {
        world.lender(name, "shared", "gpu");
        world.running(&format!("train-in-{name}"), name);
    }
    let estimates =
        waves::Estimates { pace: Pace::new(Duration::ZERO), eviction: Some(waves::EVICTION_TIME) };
    let next =
        |seconds| waves::next(world.pools().iter(), &estimates, Duration::from_secs(seconds));

    let (Ok(wave), Err(rest)) = (next(3), next(2)) else { panic!() };
    assert_eq!([wave.pools.concat(), rest.pools.concat()], ["old-1old-2"; 2]);
    assert_eq!(waves::time_needed(&world.pools(), &estimates).as_secs(), 2);
}
