use super::*;
use crate::{
    engine::{Holder, ObjectFate, ObjectResult},
    model::{Key, ObjectName, StayReason},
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
            StayReason::KeepMarker("a/b"),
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
            group: None,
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
