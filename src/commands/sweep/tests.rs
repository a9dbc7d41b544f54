use serde_json::json;

use super::Report;
use crate::{
    decide::world::World,
    engine::Ending,
    kueue::{Concern, WorkEntry, WorkReport, WorkResult, WorkState},
    model::{Key, ObjectName, StayReason},
    report::{Account, Holds, ObjectEntry, ObjectStatus},
};

fn config_map(name: &str) -> ObjectName {
    ObjectName {
        resource: "configmaps".into(),
        kind: "ConfigMap".into(),
        key: Key::new(Some("shop"), name),
    }
}

/// A Node uses two of three orphans.
fn report_of(node: serde_json::Value, ending: &Ending) -> Report {
    let plan = "phases: [{resource: configmaps, match: ^old}]\n\
        references: [{from: nodes, to: configmaps, paths: [uses]}]";
    let mut world = World::with_plan(plan);
    let orphans = ["old-1", "old-2", "old-3"].map(|name| world.put("ConfigMap", name, json!({})));
    world.put("Node", "user", json!({"metadata": node, "uses": ["old-1", "old-3"]}));
    if let Ending::Verified { .. } = ending {
        world.state.deletes.planned.insert(orphans[1].uid.clone(), orphans[1].clone());
        world.snapshot.remove(&orphans[1]);
    }
    let (World { catalog, snapshot, state, .. }, decisions) = (&world, &world.decisions());
    let mut holds = Holds::default();
    let objects = Account { catalog, snapshot, state, decisions, leftover: ending.leftover() }
        .objects(&mut holds);
    Report { objects, holds: holds.sorted(), ..Report::default() }.concluded("shop", ending)
}

#[test]
fn what_a_holder_keeps_is_clean_and_what_it_merely_holds_is_residue() {
    for (node, verdict, command) in [
        (
            json!({"annotations": {"helm.sh/resource-policy": "keep"}}),
            "clean: 1 deleted, 2 kept on purpose",
            "annotate nodes/user helm.sh/resource-policy-",
        ),
        (json!({}), "residue: 1 deleted, 2 residue; ConfigMap team/old-3 stays", "edit nodes/user"),
    ] {
        let report = report_of(node, &Ending::Verified { leftover: StayReason::NextPass });

        let summary = report.summary(false);
        assert!(summary.lines().last().unwrap().starts_with(verdict), "{summary}");
        assert_eq!(report.holds[0].command, Some(format!("kubectl {command}")));
        assert!(report.objects[0].reason.starts_with("held by Node user, which"));
    }
}

#[test]
fn orphans_share_their_holder_and_what_could_have_gone_blames_the_run() {
    let report = report_of(json!({}), &Ending::Interrupted(15));

    let causes = report.objects.iter().map(|entry| entry.cause.unwrap());
    assert!(causes.eq(["in-use", "run-ended", "in-use"]));
    assert!(report.holds.iter().map(|hold| hold.objects).eq([2, 1]));
}

#[test]
fn a_saved_report_loses_deleted_objects_first_and_never_any_work() {
    let object = |n: usize| {
        let result = if n == 99 { ObjectStatus::Residue } else { ObjectStatus::Deleted };
        ObjectEntry::new(config_map(&n.to_string()), result, "an orphan that nothing uses".into())
    };
    let work = |n: usize| WorkEntry {
        key: Key::new(Some("shop"), &n.to_string()),
        owner: None,
        cluster_queue: "old".into(),
        result: WorkResult::Evicted,
        state: WorkState::Stranded,
        reason: None,
        moved_to: None,
        controller: None,
        remedy: None,
        command: None,
        concern: Concern::Stranded,
    };
    for (workloads, expected_parts) in [(2, 1), (40, 3)] {
        let mut report = Report {
            objects: (0..100).map(object).collect(),
            ..Report::unstarted("shop", &Ending::Previewed)
        };
        report.work =
            WorkReport { workloads: (0..workloads).map(work).collect(), ..WorkReport::default() };

        let parts = report.parts(3500);

        assert!(
            parts.len() == expected_parts && parts.iter().all(|part| part.len() < 3600),
            "{parts:?}"
        );
        assert_eq!(parts.concat().matches(r#""state":"stranded""#).count(), workloads);
        let first: serde_json::Value = serde_json::from_str(&parts[0]).unwrap();
        let listed = first["objects"].as_array().unwrap();
        assert!(listed.len() < 100 && (workloads > 2 || !listed.is_empty()));
        assert!(listed.first().is_none_or(|object| object["name"] == "99"));
    }
}
