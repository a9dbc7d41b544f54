use serde_json::json;

use super::{
    drain::Drain,
    estimates::Estimates,
    waves::{Next, Wave},
    world::{World, stopped},
    *,
};
use crate::{cluster::Change, engine::Pace, model::StayReason};

#[test]
fn work_that_will_be_drained_delays_but_does_not_hold() {
    let mut world = World::new();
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
        let mut world = World::new();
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
        let mut world = World::new();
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
    let mut world = World::new();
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
    let mut world = World::new();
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
    let mut world = World::new();
    world.put("Cohort", "old-cohort", json!({}));
    let owner =
        json!({"apiVersion": "v1", "kind": "Cohort", "name": "old-cohort", "uid": "old-cohort"});
    world.pool("old", json!({"metadata": {"ownerReferences": [owner]}}));
    world.put("ResourceFlavor", "old-flavor", json!({}));
    world.inner.pass.remaining =
        Some(["old", "old-local", "old-cohort", "old-flavor"].map(Uid::from).into());
    world.put("ResourceFlavor", "old-newcomer", json!({}));
    assert_eq!(["old-flavor", "old-newcomer"].map(|name| world.fate(name)), ["ready", "NextPass"]);

    world.lender("live", "alone", "old-flavor");
    world.inner.pass.given_up.insert("old-local".into(), StayReason::KeepsChanging);
    assert_eq!(
        ["old-flavor", "old-cohort"].map(|name| world.fate(name)),
        ["live", "KeepsChanging"]
    );
}

#[test]
fn the_drain_reaches_work_through_a_local_queue_that_is_not_on_hold() {
    let mut world = World::new();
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
    let mut world = World::new();
    world.pool("live", json!({}));
    for name in ["old-1", "old-2"] {
        world.lender(name, "shared", "gpu");
        world.running(&format!("train-in-{name}"), name);
    }
    let estimates =
        Estimates { pace: Pace::new(Duration::ZERO), drains: Default::default(), evicts: true };
    let next =
        |seconds| waves::next(world.pools().iter(), &estimates, Duration::from_secs(seconds));

    let (Next::Wave(wave), Next::NoTimeFor(rest)) = (next(3), next(2)) else { panic!() };
    assert_eq!([wave.pools.concat(), rest.pools.concat()], ["old-1old-2"; 2]);
    assert_eq!(waves::time_needed(&world.pools(), &estimates).as_secs(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_drain_is_stuck_only_if_nothing_was_evicted_or_released_for_the_whole_timeout() {
    let (mut world, mut drain, timeout) = (World::new(), Drain::start(), Duration::from_secs(60));
    let wave = Wave { pools: vec!["old".into()], ..Wave::default() };
    world.pool("old", stopped(json!({})));
    world.running("a", "old");
    world.running("b", "old");
    let evicted = json!({"admission": {"clusterQueue": "old"}, "conditions": [{"type": "Evicted", "status": "True"}]});
    for (name, status, is_stuck) in [
        ("c", json!({}), true),
        ("a", json!({}), false),
        ("b", evicted, false),
        ("c", json!({}), true),
    ] {
        tokio::time::advance(timeout).await;
        world.put("Workload", name, json!({"status": status}));
        let pools = world.pools();
        drain.note_progress(&wave, &pools);
        let reason = drain.reason_to_stay(pools.get("old").unwrap(), timeout).unwrap();
        assert_eq!(reason != StayReason::NoTime, is_stuck, "{name}");
    }
}

#[test]
fn a_stop_is_recorded_once_and_never_weakens_an_admins() {
    let noted = |policy, before, set| {
        let note = json!({"before": before, "set": set}).to_string();
        json!({"metadata": {"annotations": {"upgrade-sweep/stop-policy": note}}, "spec": {"stopPolicy": policy}})
    };
    let plain = |policy| json!({"spec": {"stopPolicy": policy}});
    let given_back = |policy| json!({"metadata": {"annotations": {"upgrade-sweep/stop-policy": null}}, "spec": {"stopPolicy": policy}});
    let (hold, drain) = ("Hold", "HoldAndDrain");
    let evict: fn(&Record) -> _ = |queue| patches::hold(queue, Busy::Evict);
    for (queue, change, expected) in [
        (plain("None"), evict, Some(noted(hold, "None", hold))),
        (plain(hold), evict, None),
        (json!({"metadata": {"deletionTimestamp": "now"}}), evict, None),
        (noted(drain, "None", drain), evict, None),
        (
            noted(drain, "None", drain),
            |queue| patches::hold(queue, Busy::Wait),
            Some(noted(hold, "None", hold)),
        ),
        (plain(drain), |queue| patches::hold(queue, Busy::Wait), None),
        (plain(hold), patches::drain, Some(noted(drain, hold, drain))),
        (noted(hold, "None", hold), patches::drain, Some(noted(drain, "None", drain))),
        (noted(drain, hold, drain), patches::resume, Some(given_back(hold))),
        (noted(drain, "None", hold), patches::resume, Some(given_back(drain))),
        (plain(hold), patches::resume, None),
    ] {
        let record = World::new().put("ClusterQueue", "old", queue.clone());
        assert_eq!(change(&record), expected.map(Change::Patch), "{queue}");
    }
    let digest = |queue| World::new().put("ClusterQueue", "old", queue).digest;
    assert_eq!(
        digest(noted(drain, hold, drain)),
        digest(plain(hold)),
        "the backup is of the queue before its stop"
    );
}

#[test]
fn only_a_workload_that_a_run_deactivated_is_reactivated() {
    let workload =
        |labels: Value, active| json!({"metadata": {"labels": labels}, "spec": {"active": active}});
    let ours = |value: Value| json!({"upgrade-sweep/deactivated": value});
    let changes = |object| {
        let record = World::new().put("Workload", "train", object);
        [patches::deactivate(&record), patches::resume(&record)]
    };
    let patch = |value| Some(Change::Patch(value));

    assert_eq!(
        changes(workload(json!({}), true)),
        [patch(workload(ours("true".into()), false)), None]
    );
    assert_eq!(changes(workload(json!({}), false)), [None, None]);
    assert_eq!(
        changes(workload(ours("true".into()), false)),
        [None, patch(workload(ours(Value::Null), true))]
    );
}
