use serde_json::{Value, json};

use super::{MoveCheck, Pods, successor::NoSuccessor, world::KueueWorld};
use crate::{
    config::{Busy, Plan, Settings},
    model::StayReason,
};

#[test]
fn the_built_in_plan_has_a_rule_for_each_system_architecture_and_kind_of_pool() {
    let plan = Plan::load(&Settings::read([]).0).unwrap();
    let selector = |name: &str| {
        let mut rules = plan.phases[1].successors.iter();
        rules.find_map(|rule| rule.selector(name)).map(|selector| selector.unwrap().to_string())
    };
    for (os, long_os) in [("ln", "linux"), ("wn", "windows")] {
        for (arch, long_arch) in [("x64", "amd64"), ("a64", "arm64")] {
            let name = format!("gpustack--intel-xeon-{os}-{arch}-12c-46g");
            let labels = format!(
                "resource.gpustack.ai/type=instancetypes,kubernetes.io/os={long_os},\
                 kubernetes.io/arch={long_arch},feature.gpustack.ai/acceleratable"
            );
            let device =
                format!("{labels}=true,acceleratable.feature.gpustack.ai/ascend-910c-64g=true");
            assert_eq!(selector(&name), Some(format!("{labels}=false")));
            assert_eq!(selector(&format!("{name}--ascend-910c-64g-1d")).as_ref(), Some(&device));
            assert_eq!(selector(&format!("{name}-98g--ascend-910c-64g-8d")), Some(device));
            assert_eq!(selector(&format!("{name}--ascend-910c-64g-1d-4s")), None);
        }
    }
}

fn queue(quota: Value) -> Value {
    let flavors = json!([{"name": "new", "resources": [{"name": "cpu", "nominalQuota": quota}]}]);
    let status = json!({"conditions": [{"type": "Active", "status": "True"}]});
    json!({"spec": {"namespaceSelector": {}, "resourceGroups": [{"flavors": flavors}]}, "status": status})
}

fn moving_to(successor: Value) -> KueueWorld {
    let mut world = KueueWorld::new();
    world.inner.settings.busy = Busy::Move;
    world.inner.settings.successors.insert("old".into(), "new".into());
    world.pool("old", json!({}));
    world.put("ClusterQueue", "new", successor);
    world
}

#[test]
fn a_successor_is_live_and_active_and_has_quota() {
    let with = |key: &str, value: Value| {
        let mut queue = queue("1".into());
        queue[key] = value;
        queue
    };
    for (successor, expected) in [
        (queue("500m".into()), None),
        (queue(2.into()), None),
        (queue("0e3".into()), Some(NoSuccessor::NoQuota("new".into()))),
        (with("spec", json!({})), Some(NoSuccessor::NoQuota("new".into()))),
        (with("spec", json!({"stopPolicy": "Hold"})), None),
        (
            with("spec", json!({"stopPolicy": "HoldAndDrain"})),
            Some(NoSuccessor::Stopped("new".into())),
        ),
        (with("status", json!({})), Some(NoSuccessor::Inactive("new".into()))),
        (
            with("metadata", json!({"deletionTimestamp": "now"})),
            Some(NoSuccessor::NotLive("new".into())),
        ),
    ] {
        let world = moving_to(successor.clone());
        assert_eq!(super::successor(world.queues(), "old").err(), expected, "{successor}");
    }
}

#[test]
fn only_a_need_for_a_stale_label_or_a_changed_resource_ties_work_to_the_old_version() {
    let affinity = |operator| {
        let terms = json!([{"matchExpressions": [{"key": "a.z-queue", "operator": operator}]}]);
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
    };
    let limit = |name: &str| json!({"initContainers": [{"resources": {"limits": {name: 1}}}]});
    for (pod, is_tied) in [
        (json!({"nodeSelector": {"disk": "ssd"}}), false),
        (json!({"nodeSelector": {"a.z-queue": "x"}}), true),
        (affinity("Exists"), true),
        (affinity("DoesNotExist"), false),
        (limit("nvidia.com/gpu"), false),
        (limit("nvidia.com/gpu.sliced.units"), true),
    ] {
        let mut world = moving_to(queue("1".into()));
        let spec = json!({"queueName": "old-local", "podSets": [{"template": {"spec": pod}}]});
        world.put("Workload", "train", json!({"spec": spec}));
        let check = MoveCheck {
            flavors: Default::default(),
            queues: world.queues(),
            pods: &Pods::default(),
            namespaces: Default::default(),
        };
        let reason = check.reason_to_stay(world.pools().get("old").unwrap());
        assert_eq!(
            reason.map(
                |why| matches!(why, StayReason::OfDrain(_, words) if words.cause == "cannot-move")
            ),
            is_tied.then_some(true),
            "{pod}"
        );
    }
}
