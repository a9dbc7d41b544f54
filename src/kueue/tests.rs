use std::time::Duration;

use serde_json::{Value, json};

use super::{
    drain::DrainProgress,
    patches,
    pools::{
        waves::Wave,
        world::{KueueWorld, stopped},
    },
};
use crate::{
    cluster::Change,
    config::Busy,
    model::{Record, StayReason},
};

#[tokio::test(start_paused = true)]
async fn a_drain_is_stuck_only_if_nothing_was_evicted_or_released_for_the_whole_timeout() {
    let (mut world, mut drain, timeout) =
        (KueueWorld::new(), DrainProgress::start(), Duration::from_secs(60));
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
        let record = KueueWorld::new().put("ClusterQueue", "old", queue.clone());
        assert_eq!(change(&record), expected.map(Change::Patch), "{queue}");
    }
    let digest = |queue| KueueWorld::new().put("ClusterQueue", "old", queue).digest;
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
        let record = KueueWorld::new().put("Workload", "train", object);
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

#[test]
fn kueue_gives_no_reason_until_it_knows_the_local_queue() {
    for (message, is_a_reason) in
        [("ClusterQueue  doesn't exist", false), ("ClusterQueue new doesn't exist", true)]
    {
        let condition = json!({
            "type": "QuotaReserved", "status": "False", "message": message,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let work =
            KueueWorld::new().put("Workload", "a", json!({"status": {"conditions": [condition]}}));
        assert_eq!(work.workload().unwrap().why_pending.is_some(), is_a_reason, "{message}");
    }
}
