use super::*;
use crate::{
    engine::{Holder, ObjectFate, ObjectResult},
    model::{KeepMarker, Key, ObjectName, StayReason, WorkResult, WorkState},
};

fn config_map(name: &str) -> ObjectName {
    ObjectName {
        resource: "configmaps".into(),
        kind: "ConfigMap".into(),
        key: Key::new(Some("shop"), name),
    }
}

#[test]
fn what_a_holder_keeps_is_clean_and_what_it_merely_holds_is_residue() {
    for (keeps, reason, verdict, command) in [
        (
            true,
            StayReason::KeepMarker(KeepMarker::Annotation("a/b")),
            "clean: 1 deleted, 1 kept on purpose",
            "annotate -n shop configmaps/user a/b-",
        ),
        (
            false,
            StayReason::InUse,
            "residue: 1 deleted, 1 residue; ConfigMap shop/held stays",
            "edit -n shop configmaps/user",
        ),
    ] {
        let object = |(name, fate)| ObjectResult {
            name: config_map(name),
            phase: Some(0),
            pool: None,
            fate,
        };
        let report = Report::from(RunResult {
            objects: [("gone", ObjectFate::Deleted), ("held", ObjectFate::Stays(0))]
                .map(object)
                .into(),
            holders: vec![Holder { object: Some(config_map("user")), reason, keeps }],
            ..RunResult::unstarted("shop", Ending::Verified { leftover: StayReason::NextPass })
        });

        assert!(
            report.summary(false).lines().last().unwrap().starts_with(verdict),
            "{}",
            report.verdict
        );
        assert_eq!(report.holds[0].command, Some(format!("kubectl {command}")));
        assert!(report.objects[1].reason.starts_with("held by ConfigMap shop/user, which"));
    }
}

#[test]
fn a_saved_report_loses_deleted_objects_first_and_never_any_work() {
    let object = |n: usize| {
        let fate = if n == 99 { ObjectFate::NotInPlan } else { ObjectFate::Deleted };
        ObjectResult { name: config_map(&n.to_string()), phase: None, pool: None, fate }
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
        is_kept: false,
        is_lost: false,
    };
    for (workloads, expected_parts) in [(2, 1), (40, 3)] {
        let mut report = Report::from(RunResult {
            objects: (0..100).map(object).collect(),
            work: (0..workloads).map(work).collect(),
            ..RunResult::unstarted("shop", Ending::Previewed)
        });

        let parts = report.parts(3500);

        assert!(
            parts.len() == expected_parts && parts.iter().all(|part| part.len() < 3600),
            "{parts:?}"
        );
        assert_eq!(parts.concat().matches(r#""state":"stranded""#).count(), workloads);
        assert_eq!(parts[0].contains(r#""name":"99""#), workloads == 2);
    }
}
